"""What the file of a `KernelMonitor` holds."""

import numpy as np

from kernspace.monitoring.clock import Cadence
from kernspace.monitoring.detector import Detector
from kernspace.monitoring.event_log import EventLog, OpenEvent
from kernspace.monitoring.events import KINDS, Event
from kernspace.monitoring.following import Follower
from kernspace.monitoring.kernel_error import KernelError
from kernspace.monitoring.mixture import ModeMixture
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.run import Run
from kernspace.monitoring.sensors import Sensors, Streaks
from kernspace.persistence.codecs import (
    COUNT,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    REAL,
    SEED,
    At,
    Booleans,
    Choice,
    Converted,
    Floats,
    Integer,
    Integers,
    Labels,
    ListOf,
    Record,
    Tuple,
)
from kernspace.persistence.core_schema import (
    HALF_LIFE,
    INCREMENTAL,
    N_ROWS,
    RECIPE,
    SCALER,
    SUBSPACE,
)
from kernspace.persistence.model_file import ModelSchema
from kernspace.streaming.schema import stream_codec

_PLAN = Record(
    "monitor_plan",
    MonitorPlan,
    false_alarm_rate=FRACTION,
    lags=COUNT,
    smoothing=FRACTION,
    half_life=HALF_LIFE,
    kernel_settings=At("recipe", RECIPE),
    n_components=POSITIVE_COUNT | None,
    n_landmarks=POSITIVE_COUNT,
    seed=SEED,
)
_BY_COLUMN = Floats("columns")
_SENSORS = Record(
    "sensors",
    Sensors,
    constants=Floats("columns"),
    patience=Converted(
        Tuple(dead=_BY_COLUMN, frozen=_BY_COLUMN, moved=_BY_COLUMN), tuple, np.array
    ),
    placeholders=Floats("placeholders", "columns"),
    bounds=Converted(Tuple(lower=_BY_COLUMN, upper=_BY_COLUMN), tuple, np.array),
    steps=Floats(2, "columns"),
)
_MIXTURE = Record(
    "mixture",
    ModeMixture,
    means=Floats("modes", "window"),
    precisions=Floats("modes", "window", "window"),
    costs=Floats("modes"),
)
_KERNEL_ERROR = Record(
    "kernel_error",
    KernelError,
    scaler=SCALER.apart(columns="lagged_columns"),
    subspace=SUBSPACE.apart("landmarks", "components", columns="lagged_columns"),
    factor=POSITIVE,
)
_DETECTOR = Record(
    "detector",
    Detector,
    sources=Integers("columns"),
    centre=Floats("window"),
    scale=Floats("window"),
    mixture=_MIXTURE,
    kernel_errors=ListOf(_KERNEL_ERROR, "kernels"),
    kernel_of_mode=Integers("modes"),
    limits=Floats(2),
    levels=Floats(2),
    usual_terms=Floats("columns"),
    spike_noise=Floats("columns"),
    rounding=Floats("window") | None,
)
_FOLLOWER = Record(
    "drift_follower",
    Follower,
    plan=_PLAN,
    detector=_DETECTOR,
    first_limits=Floats(2),
    first_levels=Floats(2),
    speed=Floats("columns"),
    margin=POSITIVE,
    held_back=Floats("held_back", "held_back_entries") | None,
    n_alarms=COUNT,
    n_fault_rows=COUNT,
)
_EVENT = Record(
    "event",
    Event,
    kind=Choice(*KINDS),
    start=COUNT,
    end=COUNT,
    blame=Floats("input_columns"),
    peak=NON_NEGATIVE | None,
    n_alarms=COUNT,
    opened=COUNT | None,
    number=COUNT,
)
_OPEN_EVENT = Record(
    "open_event", OpenEvent, event=_EVENT, aside=Booleans("input_columns"), memory=Floats(2)
)
_EVENT_LOG = Record(
    "event_log",
    EventLog,
    n_sensors=Integer(1, length_of="input_columns"),
    n_opened=COUNT,
    evidence=REAL,
    current=_EVENT | None,
    current_aside=Booleans("input_columns") | None,
    latest_blame=Floats("input_columns") | None,
    others=ListOf(_OPEN_EVENT),
    memory=Floats(2) | None,
    levels=Floats(3, "columns") | None,
)
_CADENCE = Tuple(interval=NON_NEGATIVE, latest=REAL | None, step=REAL)
_STREAKS = Tuple(latest=Floats("columns"), lengths=Integers(3, "columns"))
_RUN = Record(
    "monitor_run",
    Run,
    plan=_PLAN,
    sensors=_SENSORS,
    trained=_DETECTOR,
    following=stream_codec(_FOLLOWER, "judged_entries") | None,
    cadence=Converted(_CADENCE, tuple, Cadence._make),
    events=_EVENT_LOG,
    streaks=Converted(_STREAKS, tuple, Streaks._make),
    steps=Floats("columns"),
    n_rows=COUNT,
    past=Floats("past", "columns") | None,
    statistics=Floats(2) | None,
    contributions=Floats("input_columns") | None,
)
_FINDINGS = Converted(
    Labels("findings"), lambda texts: np.array(texts, dtype=str), lambda x: tuple(x.tolist())
)

MONITOR = ModelSchema(
    "monitor",
    1,
    **INCREMENTAL,
    n_rows=N_ROWS,
    fingerprint=At("fingerprint_", COUNT),
    findings=At("findings_", _FINDINGS),
    run=At("_run", _RUN),
)
