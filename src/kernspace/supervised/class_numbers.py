"""A stream numbers its classes in the order of arrival, while its results go by sorted label.

`numbers[i]` is the number of the label `classes[i]`, or -1 until that label has had a row.
"""

import numpy as np

from kernspace.base.classifier import ClassScores
from kernspace.core.arrays import Array, namespace, to_device_of


def with_labels(
    classes: np.ndarray, numbers: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The classes and their numbers, with a place for each of these labels."""
    known = classes if len(classes) else labels[:0]
    if len(known) and isinstance(known[0], str) != isinstance(labels[0], str):
        raise ValueError(
            f"Labels must be all text or all numbers, but the model knows {known[:1].tolist()} "
            f"and y has {labels[:1].tolist()}."
        )
    classes = np.union1d(known, labels)
    extended = np.full(len(classes), -1)
    extended[np.searchsorted(classes, known)] = numbers
    return classes, extended


def after_rows(numbers: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The numbers after rows whose classes are at these places."""
    arrivals = places[np.sort(np.unique(places, return_index=True)[1])]
    new, numbers = arrivals[numbers[arrivals] < 0], numbers.copy()
    numbers[new] = numbers.max() + 1 + np.arange(len(new))
    return numbers


def by_label(measure: ClassScores, numbers: np.ndarray, unseen: float, block: Array) -> Array:
    """`measure` with its columns in the labels' order; `unseen` for a class that has had no row."""
    columns = to_device_of(np.maximum(numbers, 0), block)
    values = namespace(block).take(measure(block), columns, axis=1)
    return values + to_device_of(np.where(numbers < 0, unseen, 0.0), block)
