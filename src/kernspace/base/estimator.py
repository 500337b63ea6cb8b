"""What all estimators share: reading input, all-or-nothing fitting, and saving."""

import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from threading import RLock
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from kernspace.base import checks
from kernspace.core.arrays import Array, is_lazy, on_device, to_host
from kernspace.core.encoder import ColumnEncoder, Levels
from kernspace.core.kernels import Kernel
from kernspace.persistence.saveable import Saveable
from kernspace.rows.blocks import Rows
from kernspace.rows.devices import device_table, require_numpy_kernel
from kernspace.rows.disk import array_rows
from kernspace.rows.encoding import EncodedRows, MissingCells, encoded, learn_encoder
from kernspace.rows.frames import coded, frame_levels, has_text, with_level_names

E = TypeVar("E", bound="Estimator")
P = ParamSpec("P")
R = TypeVar("R")

# By the estimator's id. A lock among its attributes could not be pickled or copied.
_locks: dict[int, "RLock"] = {}


def atomic(method: Callable[Concatenate[E, P], R]) -> Callable[Concatenate[E, P], R]:
    """If the method raises, the estimator gets its attributes back.

    That restores the whole model, since fitted state is replaced and never changed in place.
    Calls from several threads take turns, so that none undoes what another has learned.
    """

    @wraps(method)
    def guarded(self: E, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with _locks.get(id(self)) or _new_lock(self):
            before = self.__dict__.copy()
            try:
                return method(self, *args, **kwargs)
            except BaseException:
                self.__dict__ = before
                raise

    return guarded


def _new_lock(estimator: "Estimator") -> "RLock":
    weakref.finalize(estimator, _locks.pop, id(estimator), None)
    return _locks.setdefault(id(estimator), RLock())


class Estimator(Saveable, BaseEstimator):
    n_features_in_: int
    feature_names_in_: np.ndarray
    _encoder: ColumnEncoder | None = None
    _na_values: tuple[str, ...] | None = None
    """What a command was told marks a missing value in the files of this model."""

    @property
    def _missing_cells(self) -> MissingCells | None:
        """What the column encoder does with missing cells. None takes only tables of numbers."""
        return None

    @property
    def gamma_(self) -> float | None:
        """The gamma in use, or None for a kernel without one."""
        self._require_fitted()
        return getattr(self._kernel, "gamma", None)

    @property
    def _kernel(self) -> Kernel:
        raise NotImplementedError

    def _saved_params(self) -> dict[str, Any]:
        self._require_fitted()
        return self.get_params(deep=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        with suppress(ValueError):  # a bad parameter is reported by fit
            tags.input_tags.allow_nan = self._missing_cells in ("fill", "flag")
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _rows(self, X: Any, *, reset: bool = False, n_slots: int = 0) -> Rows:
        """X as encoded rows. With `reset` its columns become the model's; else they must match.

        `n_slots` starts a stream, with room for that many levels in each category.
        """
        rows = self._coded_rows(X, reset)
        if reset:
            missing = self._missing_cells
            if missing and (encoder := learn_encoder(rows, missing, n_slots)):
                self._encoder = encoder
        return encoded(rows, self._encoder)

    def _coded_rows(self, X: Any, reset: bool) -> Rows:
        """X with a column of floats for each of its columns, in which levels are numbered."""
        if not reset:
            self._require_fitted()
        n_jobs = checks.n_jobs(self.__dict__.get("n_jobs"))
        if isinstance(X, Rows):
            rows = X.source if isinstance(X, EncodedRows) else X
            self._match_columns(rows.n_columns, rows.names, reset)
            return rows.threaded(n_jobs)
        levels = {} if reset else self._levels
        if levels and not hasattr(X, "columns"):
            raise ValueError("The model was fitted on categorical columns: X must be a data frame.")
        if self._is_plain(X, reset):
            self._match_columns(X.shape[1], None, reset)
            return array_rows(X, self._names, n_jobs)
        if on_device(X):
            names = None if reset else self._names
            if reset:
                require_numpy_kernel(self.__dict__.get("kernel"), device_table(X))
        else:
            # Only the names are checked here: scikit-learn would load all of a Dask collection.
            named = getattr(X, "_meta", X) if is_lazy(X) else X
            validate_data(self, named, reset=reset, skip_check_array=True, ensure_2d=False)
            names = self._names
        if levels or (self._missing_cells and has_text(X)):
            self._match_columns(len(X.columns), names, reset)
            levels = frame_levels(X) if reset else levels
            X = coded(X, levels)
        rows = as_rows(X, names)
        self._match_columns(rows.n_columns, names, reset)
        return rows.with_levels(levels).threaded(n_jobs)

    @property
    def _levels(self) -> Levels:
        return self._encoder.levels if self._encoder else {}

    def _by_input_column(self, values: np.ndarray) -> np.ndarray:
        """A quantity per encoded column, along the last axis, summed by the user's columns."""
        return self._encoder.summed(values) if self._encoder else values

    def _as_input(self, X: Any, decoded: Array) -> Any:
        """Decoded rows in the form of X, with the model's column names and its levels' names."""
        return with_level_names(framed_like(X, decoded, self._names), self._levels)

    @property
    def _names(self) -> Any:
        return self.__dict__.get("feature_names_in_")

    def _is_plain(self, X: Any, reset: bool) -> bool:
        """Whether X can skip scikit-learn's validation, which costs more than scoring a row."""
        return (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.size > 0
            and X.dtype.kind in "fiu"
            and (reset or self._names is None)
        )

    def _match_columns(self, count: int, names: Any, reset: bool) -> None:
        if reset:
            self.n_features_in_ = count
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.pop("_encoder", None)
            self.__dict__.pop("_na_values", None)
            if names is not None:
                self.feature_names_in_ = np.array(names, dtype=object)
        elif count != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )


def as_rows(X: Any, names: Sequence[str] | None = None) -> Rows:
    """X as rows, wherever it lies. Its values are checked later, block by block."""
    if not is_lazy(X):
        return array_rows(as_table(X), names)
    from kernspace.rows.dask_rows import DaskFrameRows, DaskRows

    if X.ndim != 2:
        raise ValueError(f"Expected a 2D Dask array or DataFrame, got a {X.ndim}D one.")
    if not hasattr(X, "columns"):
        return DaskRows(X, names)
    _refuse_text_columns(X)
    return DaskFrameRows(X, names)


def as_table(X: Any) -> Array:
    """X as a two-dimensional numeric array, whose values have not been checked."""
    if on_device(X):
        return device_table(X)
    X = to_host(X)
    if isinstance(X, np.ma.MaskedArray):  # a masked cell is a missing one
        X = np.asarray(np.where(np.ma.getmaskarray(X), np.nan, X.data))
    if hasattr(X, "columns"):
        _refuse_text_columns(X)
    return check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")


def _refuse_text_columns(frame: Any) -> None:
    for name, dtype in zip(frame.columns, getattr(frame, "dtypes", ()), strict=False):
        if str(dtype).lower().startswith(("str", "date", "time", "duration")):
            raise ValueError(f"Column {name!r} holds {dtype}, not numbers: drop or encode it.")


def framed_like(source: Any, values: Array, columns: Any) -> Any:
    """`values` as the kind of data frame that `source` is, with its index; else unchanged."""
    if not hasattr(source, "columns"):
        return values
    names = [f"x{j}" for j in range(values.shape[1])] if columns is None else list(columns)
    if is_lazy(source):
        return values.rename(columns=dict(enumerate(names)))
    library = sys.modules.get(type(source).__module__.partition(".")[0])
    if library is None or not isinstance(source, getattr(library, "DataFrame", ())):
        return values
    if hasattr(source, "index"):
        return library.DataFrame(values, index=source.index, columns=names)
    return library.DataFrame(values, schema=names, orient="row")
