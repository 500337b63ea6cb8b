"""What the files of the supervised models hold."""

from kernspace.persistence.codecs import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    SEED,
    At,
    Floats,
    Integers,
    Labels,
    ListOf,
    Record,
)
from kernspace.persistence.core_schema import (
    BASIS,
    CLASS_OFFSETS,
    COMPONENT_COUNT,
    ESTIMATOR,
    HALF_LIFE,
    INCREMENTAL,
    KERNEL,
    LANDMARKS,
    MOMENTS,
    N_ROWS,
    RECIPE,
    SCALER,
    SUBSPACE,
    kernel_codec,
)
from kernspace.persistence.model_file import ModelSchema
from kernspace.streaming.schema import (
    ONLINE_PLAN,
    ONLINE_SOLVER,
    RESERVOIR,
    buffer_codec,
    stream_codec,
)
from kernspace.supervised.class_streams import Classes, ClassLearner, ClassStreams, ValidationRows
from kernspace.supervised.class_subspaces import ClassSummary, Regularisation
from kernspace.supervised.discriminant import Discriminant, Link
from kernspace.supervised.kernel_search import KernelSettings
from kernspace.supervised.metric import Bends, Metric
from kernspace.supervised.pairs import Constant, JointSubspace
from kernspace.supervised.ramps import Ramps
from kernspace.supervised.ridge import Features, RidgeModel, RidgePlan, TargetMoments
from kernspace.supervised.ridge_stream import RidgeLearner

_METRIC = Record(
    "metric",
    Metric,
    shift=Floats("columns"),
    scale=Floats("columns"),
    knee=Floats("columns"),
    bends=Record(
        "bends", Bends, knots=Floats("knots", "columns"), slopes=Floats("segments", "columns")
    )
    | None,
    mixing=Floats("columns", "columns") | None,
)
_ANY_SCALER = SCALER | _METRIC

_REGULARISATION = Record(
    "regularisation", Regularisation, n_components=COMPONENT_COUNT, ridge=NON_NEGATIVE
)
_CLASS_SUMMARY = Record("class_summary", ClassSummary, basis=BASIS, moments=MOMENTS)
_CLASS_LEARNER = Record(
    "class_learner",
    ClassLearner,
    plan=ONLINE_PLAN,
    n_components=COMPONENT_COUNT,
    kernel=KERNEL,
    summary=_CLASS_SUMMARY.apart("landmarks", "rank") | ONLINE_SOLVER,
    time=NON_NEGATIVE,
)
_CLASSES = Record(
    "classes",
    Classes,
    scaler=_ANY_SCALER,
    kernel=KERNEL,
    regularisation=_REGULARISATION,
    streams=ListOf(stream_codec(_CLASS_LEARNER, "time_and_columns")),
)
_VALIDATION_ROWS = Record(
    "validation_rows",
    ValidationRows,
    classes=_CLASSES,
    records=Floats("rows", "class_time_and_columns"),
    options=ListOf(_REGULARISATION),
)
_CLASS_STREAMS = Record(
    "class_streams",
    ClassStreams,
    kernel_settings=At("recipe", RECIPE),
    plan=ONLINE_PLAN,
    classes=_CLASSES,
    options=ListOf(_REGULARISATION),
    learns_scaling=FLAG,
    prior_strength=NON_NEGATIVE,
    calibration=_VALIDATION_ROWS | POSITIVE | None,
    n_seen=COUNT,
    settled=Floats("columns") | None,
    recent=buffer_codec("class_time_and_columns"),
    reviewed=_CLASSES | None,
    reviewed_at=COUNT,
    reservoir=RESERVOIR | None,
)
SUBSPACE_CLASSIFIER = ModelSchema(
    "subspace_classifier",
    1,
    **INCREMENTAL,
    classes=At("classes_", Labels("classes")),
    class_numbers=At("_numbers", Integers("classes")),
    streams=At("_state", _CLASS_STREAMS),
)

_RAMPS = Record(
    "ramps",
    Ramps,
    columns=Integers("ramps"),
    starts=Floats("ramps"),
    stops=Floats("ramps"),
    heights=Floats("ramps"),
)
_FEATURES = Record(
    "features",
    Features,
    kernel=KERNEL,
    landmarks=LANDMARKS,
    scaler=_ANY_SCALER,
    ramps=_RAMPS | None,
)
_DISCRIMINANT = Record(
    "discriminant",
    Discriminant,
    features=_FEATURES,
    coefficients=Floats("features", "directions"),
    mean_scores=Floats("directions"),
    class_coefficients=Floats("classes", "directions"),
    offsets=Floats("classes"),
    separations=Floats("directions"),
    temperature=POSITIVE | None,
    link=Record("link", Link, multipliers=Floats(2), offsets=Floats("classes")) | None,
)
FISHER = ModelSchema(
    "fisher",
    1,
    **ESTIMATOR,
    n_rows=N_ROWS,
    n_components=At("n_components_", POSITIVE_COUNT),
    classes=At("classes_", Labels("classes")),
    class_offsets=CLASS_OFFSETS,
    discriminant=At("_discriminant", _DISCRIMINANT),
)

_TARGET_MOMENTS = Record(
    "target_moments",
    TargetMoments,
    weight=POSITIVE,
    mean=Floats("features"),
    scatter=Floats("features", "features"),
    target_mean=Floats("targets"),
    cross_scatter=Floats("features", "targets"),
)
_SEARCH = Record(
    "kernel_search",
    KernelSettings,
    kernel_settings=At("recipe", RECIPE),
    learns_kernel=FLAG,
    learns_scaling=FLAG,
)
_RIDGE_LEARNER = Record(
    "ridge_learner",
    RidgeLearner,
    plan=Record(
        "ridge_plan",
        RidgePlan,
        search=At("settings", _SEARCH),
        n_landmarks=POSITIVE_COUNT | None,
        seed=SEED,
    ),
    ridge=POSITIVE | None,
    half_life=HALF_LIFE,
    errors=Floats("errors", "targets"),
    kept=Floats("kept", "columns_targets_and_weight"),
    draws=Floats("kept"),
    blend_sums=Floats(2, "targets"),
    model=Record(
        "ridge_model", RidgeModel, features=_FEATURES, moments=_TARGET_MOMENTS, ridge=POSITIVE
    ),
    n_seen=COUNT,
    reviewed_at=COUNT,
)
REGRESSOR = ModelSchema(
    "regressor",
    1,
    **INCREMENTAL,
    is_flat=At("_is_flat", FLAG),
    stream=At("_stream", stream_codec(_RIDGE_LEARNER, "columns_targets_and_weight")),
)

_JOINT_SUBSPACE = Record(
    "joint_subspace",
    JointSubspace,
    inputs=SUBSPACE,
    output_kernel=kernel_codec("output_kernel", Record("constant", Constant)),
    output_landmarks=Integers("landmarks"),
    outputs=Floats("outputs", "output_columns"),
    pair_scores=Floats("pairs", "components"),
    pair_codes=Integers("pairs"),
    by_error=FLAG,
)
JOINT_KERNEL_PCA = ModelSchema(
    "joint_kernel_pca",
    1,
    **ESTIMATOR,
    n_rows=N_ROWS,
    classes=At("classes_", Labels("outputs") | None),
    class_offsets=At("_class_offsets", Floats("outputs") | None),
    outputs=At("outputs_", Floats("outputs", "output_columns")),
    scaler=At("_scaler", SCALER),
    output_scaler=At("_output_scaler", SCALER.apart(columns="output_columns")),
    joint=At("_joint", _JOINT_SUBSPACE),
)
