"""What models that go on learning share: guarded parameters, late levels and missing cells."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from kernspace.base.estimator import Estimator
from kernspace.rows.blocks import Rows
from kernspace.rows.encoding import EncodedRows, filled_forward
from kernspace.rows.frames import levels_in_order
from kernspace.rows.values import bad_values

_LEVEL_SLOTS = 32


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

    def _rows_to_learn(self, X: Any, is_first: bool) -> Rows:
        """The next rows of a stream, whose new levels become known. `_filled` fills their gaps."""
        if not is_first and self._encoder and self._encoder.n_slots and self._levels:
            self._encoder = self._encoder.with_levels(levels_in_order(X, self._levels))
        rows = self._rows(X, reset=is_first, n_slots=_LEVEL_SLOTS)
        if isinstance(rows, EncodedRows) and self._last_readings is not None:
            return EncodedRows(rows.source, replace(rows.encoder, fills=None)).with_gaps()
        return rows

    def _filled(self, block: np.ndarray) -> np.ndarray:
        """A missing cell takes its column's last reading, which follows a drifting stream."""
        if self._encoder is None or (last := self._last_readings) is None:
            return block
        block = filled_forward(block, last)
        self._encoder = replace(
            self._encoder, fills=np.where(bad_values(block[-1]), last, block[-1])
        )
        return block

    @property
    def _last_readings(self) -> np.ndarray | None:
        """None if missing cells are refused, or take the medians of a table that was fitted."""
        return self._encoder.fills if self._encoder and self._encoder.n_slots else None
