"""What the file of a `KernelDenoiser` holds."""

from kernspace.denoising.cleaner import Cleaner, ValueBounds
from kernspace.denoising.linear_model import LinearModel
from kernspace.denoising.repair import Repairer
from kernspace.persistence.codecs import (
    FLAG,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    At,
    Booleans,
    Floats,
    Record,
)
from kernspace.persistence.core_schema import ESTIMATOR, SCALER, SUBSPACE
from kernspace.persistence.model_file import ModelSchema

_LINEAR_MODEL = Record(
    "linear_model",
    LinearModel,
    mean=Floats("columns"),
    axes=Floats("columns", "directions"),
    variances=Floats("directions"),
    n_rows=POSITIVE_COUNT,
)
_CLEANER = Record(
    "cleaner",
    Cleaner,
    linear=_LINEAR_MODEL,
    bounds=Record("value_bounds", ValueBounds, low=Floats("columns"), high=Floats("columns")),
    subspace=SUBSPACE,
    threshold=NON_NEGATIVE,
    levels=Floats("levels"),
    blends=Floats("levels", 3),
)
_REPAIRER = Record(
    "repairer",
    Repairer,
    cleaner=_CLEANER,
    noise=NON_NEGATIVE,
    is_known=FLAG,
    probe=POSITIVE,
    misfit=Floats("columns"),
    widths=Floats("columns"),
    heavy_tailed=Booleans("columns"),
    codes=Floats("codes", "columns"),
    outliers=Floats("outliers", "columns"),
    usual_noise=NON_NEGATIVE,
)

DENOISER = ModelSchema(
    "denoiser", 1, **ESTIMATOR, scaler=At("_scaler", SCALER), repairer=At("_repairer", _REPAIRER)
)
