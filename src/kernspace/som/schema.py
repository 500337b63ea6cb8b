"""What the files of the subspace maps hold."""

from kernspace.core.subspace_map import SubspaceMap
from kernspace.persistence.codecs import POSITIVE_COUNT, At, Floats, Integers, Labels, Record, Tuple
from kernspace.persistence.core_schema import BASIS, CLASS_OFFSETS, ESTIMATOR, N_ROWS, SCALER
from kernspace.persistence.model_file import ModelSchema
from kernspace.som.kernel_map import KernelMap

_UNITS = Record(
    "subspace_map",
    SubspaceMap,
    means=Floats("units", "rank"),
    directions=Floats("units", "components", "rank"),
    variances=Floats("units", "components"),
)
_MAP = Record(
    "kernel_map",
    KernelMap,
    basis=BASIS,
    units=_UNITS,
    shape=Tuple(rows=POSITIVE_COUNT, columns=POSITIVE_COUNT),
)
_COMMON = ESTIMATOR | {"n_rows": N_ROWS, "scaler": At("_scaler", SCALER), "map": At("_map", _MAP)}

SUBSPACE_SOM = ModelSchema("subspace_som", 1, **_COMMON, labels=At("labels_", Integers("rows")))
SUBSPACE_SOM_CLASSIFIER = ModelSchema(
    "subspace_som_classifier",
    1,
    **_COMMON,
    classes=At("classes_", Labels("classes")),
    class_offsets=CLASS_OFFSETS,
    unit_classes=At("_unit_codes", Integers("units")),
)
