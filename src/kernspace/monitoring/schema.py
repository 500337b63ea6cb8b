"""What the file of a `KernelMonitor` holds."""

from kernspace.monitoring.detector import Detector
from kernspace.monitoring.following import Follower
from kernspace.monitoring.frozen import Stillness
from kernspace.monitoring.hotelling import Ellipsoid
from kernspace.monitoring.plan import MonitorPlan
from kernspace.monitoring.run import Run
from kernspace.persistence.codecs import (
    COUNT,
    FLAG,
    FRACTION,
    POSITIVE_COUNT,
    SEED,
    At,
    Floats,
    Integer,
    Integers,
    ListOf,
    Record,
)
from kernspace.persistence.core_schema import (
    HALF_LIFE,
    INCREMENTAL,
    MOMENTS,
    N_ROWS,
    RECIPE,
    SCALER,
    SUBSPACE,
)
from kernspace.persistence.model_file import ModelSchema
from kernspace.streaming.schema import ONLINE_SOLVER, stream_codec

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
_ELLIPSOID = Record(
    "ellipsoid",
    Ellipsoid,
    n_columns=Integer(length_of="columns"),
    mean=Floats("window"),
    scale=Floats("window"),
    axes=Floats("window", "directions"),
    whitening=Floats("window", "directions"),
    outside=Floats("window"),
    slack=Floats("stretches", "directions"),
).apart("directions", "stretches")
_DETECTOR = Record(
    "detector",
    Detector,
    ellipsoid=_ELLIPSOID,
    scaler=SCALER.apart(columns="lagged_columns"),
    subspace=SUBSPACE.apart("landmarks", "components", columns="lagged_columns"),
    limits=Floats(2),
    levels=Floats(2),
)
_FOLLOWER = Record(
    "drift_follower",
    Follower,
    plan=_PLAN,
    detector=_DETECTOR,
    origin=_ELLIPSOID,
    scores=MOMENTS,
    solver=ONLINE_SOLVER.apart(columns="lagged_columns"),
    shares=Floats(2),
    tail_widths=Floats(2),
    heights=Floats(2),
    recent=Floats("recent", "window"),
    held_back=Floats("held_back", "held_back_entries") | None,
    n_alarms=COUNT,
    in_fault=FLAG,
)
_FROZEN_SENSORS = Record(
    "frozen_sensors",
    Stillness,
    patience=Floats("columns"),
    latest=Floats("columns"),
    repeats=Integers("columns"),
)
_RUN = Record(
    "monitor_run",
    Run,
    plan=_PLAN,
    trained=_DETECTOR,
    following=stream_codec(_FOLLOWER, "judged_entries") | None,
    frozen_sensors=At("stillness", _FROZEN_SENSORS),
    past=Floats("past", "columns") | None,
    statistics=Floats(2) | None,
    contributions=Floats("columns") | None,
)

MONITOR = ModelSchema(
    "monitor",
    1,
    **INCREMENTAL,
    n_rows=N_ROWS,
    fingerprint=At("fingerprint_", COUNT),
    run=At("_run", _RUN),
    modes=At("_modes", ListOf(Floats("examples", "window").apart("examples"))),
)
