"""What the files of the Hebbian learners hold."""

from kernspace.hebbian.gha_solver import GHAPlan, GHASolver
from kernspace.hebbian.rule import HebbianRule, Neurons
from kernspace.hebbian.subkha_solver import SubKHAPlan, SubKHASolver
from kernspace.persistence.codecs import (
    COUNT,
    FLAG,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    REAL,
    SEED,
    At,
    Floats,
    Record,
)
from kernspace.persistence.core_schema import (
    COMPONENT_COUNT,
    ESTIMATOR,
    INCREMENTAL,
    KERNEL,
    N_ROWS,
    SCALER,
    SUBSPACE,
)
from kernspace.persistence.model_file import ModelSchema
from kernspace.streaming.schema import settling_stream_codec

_RULE = Record(
    "hebbian_rule",
    HebbianRule,
    rate=POSITIVE | None,
    tau=POSITIVE | None,
    forgetting=FRACTION,
    center=FLAG,
)
_NEURONS = Record(
    "neurons",
    Neurons,
    axes=Floats("components", "rank"),
    mean=Floats("rank"),
    variances=Floats("components"),
    weight=NON_NEGATIVE,
    mean_square=REAL,
    n_steps=COUNT,
)
_PLAN = {"n_components": COMPONENT_COUNT, "rule": _RULE, "seed": SEED}
_STREAM = INCREMENTAL | {"n_repeats": At("_n_repeats", COUNT | None)}

_GHA_PLAN = Record("gha_plan", GHAPlan, **_PLAN)
_GHA_SOLVER = Record(
    "gha_solver", GHASolver, plan=_GHA_PLAN, neurons=_NEURONS.apart(rank="columns")
)
GHA_SCHEMA = ModelSchema("gha", 1, **_STREAM, stream=settling_stream_codec(_GHA_PLAN, _GHA_SOLVER))

_SUBKHA_PLAN = Record(
    "subkha_plan",
    SubKHAPlan,
    **_PLAN,
    n_landmarks=POSITIVE_COUNT,
    alpha=REAL,
    threshold=NON_NEGATIVE | None,
    ridge=POSITIVE,
)
_SUBKHA_SOLVER = Record(
    "subkha_solver",
    SubKHASolver,
    plan=_SUBKHA_PLAN,
    neurons=_NEURONS,
    kernel=KERNEL,
    landmarks=Floats("rank", "columns"),
    factor=Floats("rank", "rank"),
    residual_moments=Floats(2),
)
SUBKHA_SCHEMA = ModelSchema(
    "subkha", 1, **_STREAM, stream=settling_stream_codec(_SUBKHA_PLAN, _SUBKHA_SOLVER)
)

KHA_SCHEMA = ModelSchema(
    "kha",
    1,
    **ESTIMATOR,
    n_rows=N_ROWS,
    scaler=At("_scaler", SCALER),
    subspace=At("_subspace", SUBSPACE),
    coefficients=At("coefficients_", Floats("landmarks", "axes")),
)
