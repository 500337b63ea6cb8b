"""What the files of the supervised models hold."""

from kernspace.persistence.codecs import (
    COUNT,
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    At,
    Floats,
    Integers,
    Labels,
    ListOf,
    Record,
)
from kernspace.persistence.core_schema import (
    BASIS,
    COMPONENT_COUNT,
    ESTIMATOR,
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
from kernspace.supervised.discriminant import Discriminant
from kernspace.supervised.pairs import Constant, JointSubspace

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
    scaler=SCALER,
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

_DISCRIMINANT = Record(
    "discriminant",
    Discriminant,
    kernel=KERNEL,
    landmarks=LANDMARKS,
    coefficients=Floats("landmarks", "directions"),
    mean_scores=Floats("directions"),
    centroids=Floats("classes", "directions"),
    offsets=Floats("classes"),
    separations=Floats("directions"),
)
FISHER = ModelSchema(
    "fisher",
    1,
    **ESTIMATOR,
    n_rows=N_ROWS,
    n_components=At("n_components_", POSITIVE_COUNT),
    classes=At("classes_", Labels("classes")),
    scaler=At("_scaler", SCALER),
    discriminant=At("_discriminant", _DISCRIMINANT),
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
    outputs=At("outputs_", Floats("outputs", "output_columns")),
    scaler=At("_scaler", SCALER),
    output_scaler=At("_output_scaler", SCALER.apart(columns="output_columns")),
    joint=At("_joint", _JOINT_SUBSPACE),
)
