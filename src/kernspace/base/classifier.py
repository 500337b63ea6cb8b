"""What all classifiers share: reading labels, and turning class scores into answers."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from kernspace.base import checks
from kernspace.base.supervised import Supervised
from kernspace.core.arrays import Array, look_up, namespace, to_device_of, to_host
from kernspace.core.groups import are_measurements
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows

ClassScores = Callable[[Array], Array]


class Classifier(ClassifierMixin, Supervised):
    """Subclasses supply `classes_` and `_scoring`."""

    classes_: np.ndarray
    class_weight: Any
    _class_offsets: np.ndarray | None = None
    """Added to the class scores, for the classes' sizes and weights."""

    def decision_function(self, X: Any) -> Array:
        """Score each class; the predicted one scores highest.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows,)
            With two classes, the second one's score minus the first one's.
        """
        return self._map_scores(X, _difference if len(self._known_classes) == 2 else _unchanged)

    def predict(self, X: Any) -> Array:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.
        """
        return look_up(self._known_classes, self._map_scores(X, _best))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the share of rows whose class is predicted correctly.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.
        y : array-like of shape (n_rows,)
            Their true labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row.

        Returns
        -------
        float
            The accuracy, from 0 to 1.
        """
        y, predicted, weights = map(to_host, (y, self.predict(X), sample_weight))
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def _scoring(self, rows: Rows) -> tuple[Rows, ClassScores, int]:
        """The scaled rows, the function that scores a block, and its working values per row."""
        raise NotImplementedError

    @property
    def _known_classes(self) -> np.ndarray:
        self._require_fitted()
        return self.classes_

    def _map_scores(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        rows, scores, width = self._scoring(self._rows(X))
        if self._class_offsets is not None:
            scores = partial(_offset, scores, self._class_offsets)
        return rows.map(partial(_finished, finish, scores), width=width)

    def _responses(self, rows: np.ndarray) -> np.ndarray:
        table, scoring, _ = self._scoring(ArrayRows(rows))
        scores = scoring(table.whole())
        scores = scores[:, np.isfinite(scores).all(axis=0)]
        return scores - scores.mean(axis=1, keepdims=True)

    def _log_class_weights(self, sizes: np.ndarray) -> np.ndarray:
        """For each of `classes_`, which hold these numbers of rows."""
        given, labels = self.class_weight, self.classes_.tolist()
        if given is None:
            return np.zeros(len(labels))
        if not isinstance(given, Mapping):
            checks.one_of("class_weight, if not a dict or None,", given, ["balanced"])
            return -np.log(np.where(sizes > 0, sizes / sizes.max(), 1.0))
        if (unknown := given.keys() - set(labels)) and not given.keys() >= set(labels):
            raise ValueError(f"class_weight names {unknown.pop()!r}, but the classes are {labels}.")
        weights = [checks.number("class_weight", given.get(x, 1), may_be_low=True) for x in labels]
        return np.log(np.maximum(weights, 1e-300))


def read_labels(y: Any, n_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and each row's position among them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1):
        given, y = y, column_or_1d(np.asarray(to_host(y)), warn=True)
        if y.dtype.kind == "U" and isinstance(given, list | tuple):
            _read_objects(np.array(given, dtype=object).ravel())  # NumPy has made NaN into "nan"
    if n_rows is not None and len(y) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(y):,} labels.")
    if y.dtype.kind == "O":
        return _read_objects(y)
    if y.dtype.kind == "f":
        for row in np.flatnonzero(~np.isfinite(y))[:1]:
            raise ValueError(f"Input y contains NaN or infinity at row {row}: it needs a label.")
    classes, codes = np.unique(y, return_inverse=True)
    if y.dtype.kind == "f" and are_measurements(classes, codes):
        raise ValueError(
            f"Unknown label type: continuous. y has {len(classes):,} different numbers. To predict "
            "a number, use KernelRegressor; if they are classes, give them as integers or text."
        )
    if y.dtype.kind not in "biuU":
        check_classification_targets(classes[:1].repeat(2) if len(classes) < 2 else y)
    return classes, codes.astype(np.int32)


def _read_objects(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hashing is many times faster than sorting Python strings."""
    labels = y.tolist()
    distinct = set(labels)
    if not all(isinstance(label, str) for label in distinct):
        if all(isinstance(label, int | np.integer) for label in distinct):
            return read_labels(np.array(labels))
        kind = str if any(isinstance(label, str) for label in distinct) else int | np.integer
        row = next(at for at, label in enumerate(labels) if not isinstance(label, kind))
        raise ValueError(
            f"Unknown label type: y has {labels[row]!r} at row {row}, "
            "but labels must be all text or all integers, with none missing."
        )
    positions = {label: at for at, label in enumerate(sorted(distinct))}
    codes = np.fromiter(map(positions.__getitem__, labels), np.int32, len(labels))
    return np.array(list(positions), dtype=object), codes


def on_input_device(function: Callable[[Array], np.ndarray]) -> Callable[[Array], Array]:
    """For work that is done in host memory: its result goes back to the block's device."""
    return partial(_finished, _unchanged, function)


def _finished(finish: Callable[[Array], Array], scores: ClassScores, block: Array) -> Array:
    return finish(to_device_of(scores(block), block))


def _offset(scores: ClassScores, offsets: np.ndarray, block: Array) -> Array:
    found = scores(block)
    return found + to_device_of(offsets, found)


def _best(scores: Array) -> Array:
    return namespace(scores).argmax(scores, axis=1)


def _difference(scores: Array) -> Array:
    return scores[:, 1] - scores[:, 0]


def _unchanged(scores: Array) -> Array:
    return scores
