"""From a user's kernel parameters and the data's spread to a scaler and a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kernspace.core import kernels
from kernspace.core.arrays import Array
from kernspace.core.diffusion import Diffusion
from kernspace.core.measuring import measure_spread
from kernspace.core.row_source import RowSource
from kernspace.core.scaling import Scaler, Spread
from kernspace.core.user_kernels import Custom

KERNELS = ("rbf", "matern", "linear", "poly", "laplacian", "cosine")
BATCH_KERNELS = (*KERNELS, "diffusion", "sigmoid", "precomputed")
"""Those of `KernelPCA`. Every other estimator takes only `KERNELS`."""
_WITH_WIDTH = ("rbf", "matern", "laplacian", "poly", "sigmoid")


@dataclass(frozen=True)
class KernelRecipe:
    kernel: str | Callable[[Array, Array], Array] = "rbf"
    gamma: float | str | None = "scale"
    degree: float = 3
    coef0: float = 1.0
    standardize: bool = False
    center: bool = True
    gamma_factor: float = 1.0
    """Multiplies the gamma that "scale" gives, for estimators that want another width."""
    nu: float = 1.5
    categories: tuple[tuple[int, int], ...] = ()
    """The start and the stop of each category's indicator columns, which share one scale."""

    @property
    def follows_scale(self) -> bool:
        """Whether the data's spread changes the kernel's values."""
        return self.standardize or (self.gamma == "scale" and self.kernel in _WITH_WIDTH)

    @property
    def _shifts(self) -> bool:
        # Centred linear results do not depend on the origin, but their rounding does.
        return self.kernel == "linear" and self.center

    def for_columns_of(self, rows: RowSource) -> "KernelRecipe":
        return replace(self, categories=rows.categories)

    def fit(self, rows: RowSource) -> tuple[Scaler, kernels.Kernel]:
        """The scaler and the kernel for `rows`. It passes over them only if it has to."""
        if self.follows_scale:
            return self.for_columns_of(rows).settle(measure_spread(rows, self.standardize))
        if self._shifts:  # any point near the rows will do, and zero costs no time
            near = Spread.of(rows.sample(256, np.random.default_rng(0)))
            if (near.mean**2).sum() > 10 * near.variance.sum():
                return self.settle(near)
        unknown = Spread(0.0, np.zeros(rows.n_columns), np.ones(rows.n_columns))
        return Scaler(), self._kernel(self._gamma(unknown))

    def settle(self, spread: Spread) -> tuple[Scaler, kernels.Kernel]:
        scaler = Scaler()
        if self.standardize:
            scaler = Scaler.standardizing(spread, self.categories)
        elif self._shifts:
            scaler = Scaler(spread.mean)
        return scaler, self._kernel(self._gamma(scaler.of_spread(spread)))

    def _gamma(self, spread: Spread) -> float:
        if self.gamma is None:
            return 1 / len(spread.mean)
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        # Each makes the kernel's argument about 1 for a typical pair of rows.
        if self.kernel in ("rbf", "matern"):
            size = 2 * spread.variance.sum()
        elif self.kernel == "laplacian":
            size = np.sqrt(spread.variance).sum()
        else:
            size = (spread.variance + spread.mean**2).sum()
        return float(self.gamma_factor / size) if size > 1e-300 else 1.0

    def _kernel(self, gamma: float) -> kernels.Kernel:
        if callable(self.kernel):
            return Custom(self.kernel)
        return {
            "rbf": kernels.RBF(gamma),
            "matern": kernels.Matern(gamma, self.nu),
            "laplacian": kernels.Laplacian(gamma),
            "diffusion": Diffusion(),
            "linear": kernels.Linear(),
            "cosine": kernels.Cosine(),
            "poly": kernels.Polynomial(gamma, float(self.degree), float(self.coef0)),
            "sigmoid": kernels.Sigmoid(gamma, float(self.coef0)),
        }[self.kernel]
