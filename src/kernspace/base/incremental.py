"""Guarding the parameters of a model that goes on learning after `fit`."""

from typing import Any, ClassVar

from kernspace.base.estimator import Estimator


class Incremental(Estimator):
    """What has been learned holds only for the parameters that it was learned with."""

    _ADJUSTABLE: ClassVar[tuple[str, ...]] = ()
    """The parameters that may change between two calls that learn."""

    _params_in_use: dict[str, Any]

    def _adopt_params(self) -> None:
        self._params_in_use = self.get_params(deep=False)

    def _params_were_adjusted(self) -> bool:
        """Whether an adjustable parameter has a new value. A change to any other raises."""
        if self._params_in_use.items() <= vars(self).items():
            return False
        for name, value in self._params_in_use.items():
            if name not in self._ADJUSTABLE and getattr(self, name) != value:
                raise ValueError(
                    f"{name} cannot change while a model goes on learning: set it back to "
                    f"{value!r}, or call fit to start afresh."
                )
        self._adopt_params()
        return True
