"""How the parts that all models share are saved."""

from typing import Any

import numpy as np

from kernspace.core import kernels
from kernspace.core.basis import Basis
from kernspace.core.diffusion import Diffusion
from kernspace.core.encoder import ColumnEncoder
from kernspace.core.moments import Moments
from kernspace.core.recipe import KERNELS, KernelRecipe
from kernspace.core.scaling import Scaler
from kernspace.core.subspace import Subspace
from kernspace.core.user_kernels import Custom, Precomputed
from kernspace.persistence.codecs import (
    COUNT,
    FLAG,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    REAL,
    At,
    Choice,
    Codec,
    Converted,
    Either,
    Floats,
    Function,
    Integer,
    Labels,
    ListOf,
    Number,
    Parameters,
    ReadContext,
    Record,
    StateError,
    Tuple,
)

_LEVELS = Converted(
    ListOf(Tuple(column=COUNT, levels=Labels("levels").apart("levels"))),
    lambda levels: [(column, np.array(names)) for column, names in levels.items()],
    lambda pairs: {column: tuple(names.tolist()) for column, names in pairs},
)


class _EncoderCodec(Either):
    """A column encoder or None. Either way it sets the length of the axis "columns"."""

    def __init__(self) -> None:
        record = Record(
            "column_encoder",
            ColumnEncoder,
            n_columns=Integer(1, length_of="input_columns"),
            levels=_LEVELS,
            fills=Floats("columns") | None,
            flagged=ListOf(COUNT),
            n_slots=Integer(0, 1000),
        )
        super().__init__(record, Choice(None))

    def read(self, data: Any, context: ReadContext) -> Any:
        encoder, count = super().read(data, context), context.lengths["input_columns"]
        if encoder and max([0, *encoder.levels, *encoder.flagged]) >= count:
            raise StateError("names a column that the model lacks")
        context.require_length("columns", len(encoder.sources) if encoder else count)
        return encoder


def _texts(labels: np.ndarray) -> tuple[str, ...]:
    return tuple(map(str, labels))


ESTIMATOR = {
    "n_columns": At("n_features_in_", Integer(1, length_of="input_columns")),
    "column_names": At("feature_names_in_", Labels("input_columns") | None),
    "encoder": At("_encoder", _EncoderCodec()),
    "na_values": At("_na_values", Converted(Labels("marks"), np.array, _texts) | None),
    "set_output": At("_sklearn_output_config", Parameters() | None),
}
"""The tags of every scikit-learn estimator."""

INCREMENTAL = ESTIMATOR | {"params_in_use": At("_params_in_use", Parameters())}

CLASS_OFFSETS = At("_class_offsets", Floats("classes") | None)
N_ROWS = At("n_samples_seen_", POSITIVE_COUNT)
COMPONENT_COUNT = POSITIVE_COUNT | FRACTION | None
HALF_LIFE = POSITIVE | None
_DEGREE = Number(0, 100)
_NU = Converted(Number(0.5, 2.5), float, kernels.Matern.checked_order)


def kernel_codec(parameter: str, *others: Codec) -> Codec:
    """Any kernel that the estimator's `parameter` can give."""
    return Either(
        Record("rbf", kernels.RBF, gamma=POSITIVE),
        Record("matern", kernels.Matern, gamma=POSITIVE, nu=_NU),
        Record("laplacian", kernels.Laplacian, gamma=POSITIVE),
        Record("diffusion", Diffusion),
        Record("linear", kernels.Linear),
        Record("cosine", kernels.Cosine),
        Record("poly", kernels.Polynomial, gamma=POSITIVE, degree=_DEGREE, coef0=REAL),
        Record("sigmoid", kernels.Sigmoid, gamma=POSITIVE, coef0=REAL),
        Record("precomputed", Precomputed),
        Record("callable", Custom, function=Function(parameter)),
        *others,
        name="kernel",
    )


KERNEL = kernel_codec("kernel")

RECIPE = Record(
    "kernel_settings",
    KernelRecipe,
    kernel=Choice(*KERNELS) | Function("kernel"),
    gamma=POSITIVE | Choice("scale") | None,
    degree=_DEGREE,
    coef0=REAL,
    standardize=FLAG,
    center=FLAG,
    gamma_factor=POSITIVE,
    nu=_NU,
    categories=ListOf(Tuple(start=COUNT, stop=COUNT)),
)

SCALER = Record("scaler", Scaler, shift=Floats("columns") | None, scale=Floats("columns") | None)

LANDMARKS = Floats("landmarks", "columns", may_be_sparse=True)

BASIS = Record(
    "basis", Basis, kernel=KERNEL, landmarks=LANDMARKS, whitening=Floats("landmarks", "rank")
)

MOMENTS = Record(
    "moments",
    Moments,
    weight=POSITIVE,
    mean=Floats("rank"),
    scatter=Floats("rank", "rank"),
    mean_square=REAL,
)

SUBSPACE = Record(
    "subspace",
    Subspace,
    kernel=KERNEL,
    landmarks=LANDMARKS,
    coefficients=Floats("landmarks", "components"),
    mean=Floats("landmarks"),
    mean_scores=Floats("components"),
    mean_norm=REAL,
    variances=Floats("components"),
    total_variance=NON_NEGATIVE,
)
