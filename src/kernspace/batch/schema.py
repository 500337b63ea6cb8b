"""What the file of a `KernelPCA` holds."""

from kernspace.batch.solver import BatchFit
from kernspace.persistence.codecs import POSITIVE, POSITIVE_COUNT, At, Choice, Floats, Record, Tuple
from kernspace.persistence.core_schema import BASIS, ESTIMATOR, MOMENTS, SCALER, SUBSPACE
from kernspace.persistence.model_file import ModelSchema

_FIT = Record(
    "batch_fit",
    BatchFit,
    scaler=SCALER,
    # Under a precomputed kernel a landmark is a row number, whatever the number of columns.
    subspace=SUBSPACE.apart("columns"),
    solver=Choice("exact", "subset"),
    n_rows=POSITIVE_COUNT,
    weight=POSITIVE,
    summary=Tuple(basis=BASIS, moments=MOMENTS) | None,
    row_weights=Floats("landmarks") | None,
)

KERNEL_PCA = ModelSchema("kernel_pca", 1, **ESTIMATOR, fit=At("_batch", _FIT))
