"""What the file of a `KernelDenoiser` holds."""

from typing import Any

from kernspace.denoising.cleaner import Cleaner, ValueBounds
from kernspace.denoising.damage import Restorer
from kernspace.denoising.gaps import GapFiller, MixtureBlend, column_sets
from kernspace.denoising.impulses import ImpulseRule
from kernspace.denoising.linear_model import LinearModel
from kernspace.denoising.mixture import Mixture
from kernspace.denoising.table_model import TableModel
from kernspace.persistence.codecs import (
    FLAG,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    At,
    Booleans,
    Converted,
    Floats,
    ListOf,
    ReadContext,
    Record,
    StateError,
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
_IMPULSE_RULE = Record(
    "impulse_rule",
    ImpulseRule,
    scales=Floats("columns"),
    tail_shares=Floats("columns"),
    tail_scales=Floats(2, "columns"),
    limits=Floats(2, "columns"),
    reaches=Floats(2, "columns"),
    widths=Floats("columns"),
    rate=FRACTION,
    burst_evidence=NON_NEGATIVE,
)
_RESTORER = Record(
    "restorer",
    Restorer,
    cleaner=_CLEANER,
    rule=_IMPULSE_RULE,
    noise=NON_NEGATIVE,
    is_known=FLAG,
    probe=POSITIVE,
    codes=Floats("codes", "columns"),
    example_noise=NON_NEGATIVE,
    usual_noise=NON_NEGATIVE,
)
_MIXTURE = Record(
    "gaussian_mixture",
    Mixture,
    weights=Floats("components"),
    means=Floats("components", "columns"),
    covariances=Floats("components", "columns", "columns"),
)
_BLEND = Record(
    "mixture_blend",
    MixtureBlend,
    mixtures=ListOf(_MIXTURE.apart("components"), "mixtures"),
    shares=Floats("mixtures", "columns"),
)
_FILLER = Record(
    "gap_filler",
    GapFiller,
    centre=Floats("columns"),
    scale=Floats("columns"),
    low=Floats("columns"),
    high=Floats("columns"),
    blends=ListOf(_BLEND.apart("columns", "mixtures")),
)


class _NumberMask(Booleans):
    """Its count of true entries is the length of the axis "numbers"."""

    def read(self, data: Any, context: ReadContext) -> Any:
        mask = super().read(data, context)
        context.require_length("numbers", int(mask.sum()))
        return mask


def _whole(model: TableModel) -> TableModel:
    if model.filler:
        widths = [blend.shares.shape[1] for blend in model.filler.blends]
        sets = column_sets(len(model.is_number), len(widths) or 1)
        if widths != [len(columns) for _, columns in sets]:
            raise StateError("has mixtures that do not cover its columns")
    elif not (model.restorer and model.is_number.all()):
        raise StateError("lacks filler")
    return model


_TABLE_MODEL = Record(
    "table_model",
    TableModel,
    is_number=_NumberMask("columns"),
    filler=_FILLER | None,
    scaler=SCALER.apart(columns="numbers"),
    restorer=(_RESTORER | None).apart(columns="numbers"),
)

DENOISER = ModelSchema(
    "denoiser", 1, **ESTIMATOR, model=At("_model", Converted(_TABLE_MODEL, lambda x: x, _whole))
)
