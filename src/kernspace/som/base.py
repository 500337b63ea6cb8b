"""What the subspace map and its classifier share: their parameters, and the fitted map."""

from typing import Any, ClassVar

import numpy as np

from kernspace.base import checks
from kernspace.base.classifier import on_input_device
from kernspace.base.estimator import Estimator
from kernspace.base.transformer import FeatureExtractor
from kernspace.core.arrays import Array
from kernspace.core.kernels import Kernel
from kernspace.core.scaling import Scaler
from kernspace.som.kernel_map import KernelMap
from kernspace.som.training import MapPlan


class MapEstimator(FeatureExtractor, Estimator):
    _GAMMA_FACTOR: ClassVar[float]
    _AUTO_COMPONENTS: ClassVar[int]

    n_components: Any
    solver: str
    n_epochs: Any
    learning_rate: Any
    width: Any
    n_landmarks: int
    random_state: Any
    _scaler: Scaler
    _map: KernelMap

    def transform(self, X: Any) -> Array:
        """Measure how far each row lies from each unit.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_units)
            Squared distances from the units' subspaces, in feature space.
        """
        rows = self._rows(X).scaled(self._scaler)
        return rows.map(on_input_device(self._map.errors), width=self._map.width)

    @property
    def shape_(self) -> tuple[int, int]:
        """The rows and columns of the grid. Units are numbered row by row."""
        return self._fitted.shape

    @property
    def n_components_(self) -> int:
        """The number of directions of each unit."""
        return self._fitted.units.rank

    @property
    def _kernel(self) -> Kernel:
        return self._map.basis.kernel

    @property
    def _n_features_out(self) -> int:
        return self._fitted.units.n_units

    @property
    def _fitted(self) -> KernelMap:
        self._require_fitted()
        return self._map

    def _plan(self, n_units: Any) -> MapPlan:
        is_online = checks.one_of("solver", self.solver, ("batch", "online")) == "online"
        sides = n_units if isinstance(n_units, tuple | list) and len(n_units) == 2 else (1, n_units)
        down, across = (checks.whole("n_units, or each of its two sides,", x) for x in sides)
        n_epochs = (100 if is_online else 20) if self.n_epochs is None else self.n_epochs
        return MapPlan(
            recipe=checks.kernel_recipe(self, gamma_factor=self._GAMMA_FACTOR),
            n_landmarks=checks.whole("n_landmarks", self.n_landmarks),
            shape=(down, across),
            n_components=checks.whole_or_auto("n_components", self.n_components, least=0),
            auto_components=self._AUTO_COMPONENTS,
            is_online=is_online,
            n_epochs=checks.whole("n_epochs", n_epochs),
            rates=_first_and_last("learning_rate", self.learning_rate, high=1),
            widths=_first_and_last("width", self.width),
            seed=checks.seed(self.random_state),
        )


def _first_and_last(name: str, value: Any, high: float = np.inf) -> tuple[float, float]:
    ends = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    first, last = (checks.number(f"{name}, or each of its two ends,", x, high=high) for x in ends)
    return first, last
