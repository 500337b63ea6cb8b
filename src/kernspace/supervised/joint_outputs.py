"""Reading the outputs that joint kernel PCA pairs with its rows, and their kernel's parameters."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from kernspace.base import checks
from kernspace.base.classifier import read_labels
from kernspace.base.estimator import as_table
from kernspace.core.arrays import dense, to_host
from kernspace.core.recipe import KERNELS, KernelRecipe
from kernspace.rows.blocks import Rows
from kernspace.rows.in_memory import ArrayRows

_GAMMA_FACTOR = 0.25


class Outputs(NamedTuple):
    vectors: np.ndarray
    """One for each class, or for each row if there are no classes."""
    classes: np.ndarray | None = None
    codes: np.ndarray | None = None
    """Each row's position among the classes."""


def read_outputs(y: Any, class_outputs: Any, rows: Rows) -> Outputs:
    if y is not None and _holds_vectors(y := to_host(y)):
        vectors = read_vectors("y", y)
        if len(vectors) != rows.n_rows or class_outputs is not None:
            raise ValueError(
                f"y must have an output vector for each of the {rows.n_rows:,} rows, and then "
                "class_outputs does not apply."
            )
        return Outputs(vectors)
    classes, codes = read_labels(y, rows.n_rows)
    if class_outputs is None:
        vectors = dense(rows.take(np.unique(codes, return_index=True)[1]))
    else:
        vectors = read_vectors("class_outputs", _in_order(class_outputs, classes))
    return Outputs(vectors, classes, codes)


def read_vectors(name: str, table: Any, n_columns: int | None = None) -> np.ndarray:
    try:
        rows = ArrayRows(as_table(to_host(table)))
        if n_columns not in (None, rows.n_columns):
            raise ValueError(f"It has {rows.n_columns} columns, but the outputs have {n_columns}.")
        return dense(rows.whole())
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def output_recipe(estimator: Any) -> KernelRecipe | None:
    """From its parameters named `output_*`. None is the constant kernel."""
    if estimator.output_kernel == "constant":
        return None
    if not callable(estimator.output_kernel):
        checks.one_of("output_kernel", estimator.output_kernel, (*KERNELS, "constant"))
    names = "kernel", "gamma", "degree", "coef0", "nu"
    given = {name: getattr(estimator, f"output_{name}") for name in names}
    parameters = SimpleNamespace(center=False, standardize=estimator.standardize, **given)
    try:
        return checks.kernel_recipe(parameters, gamma_factor=_GAMMA_FACTOR)
    except ValueError as error:
        raise ValueError(f"output_{error}") from None


def _holds_vectors(y: Any) -> bool:
    """A single column of whole numbers or text is labels, as everywhere in scikit-learn."""
    values = np.asarray(dense(y))
    if values.ndim == 2 and values.shape[1] == 1:
        return values.dtype.kind == "f" and bool((values != np.round(values)).any())
    return values.ndim >= 2


def _in_order(class_outputs: Any, classes: np.ndarray) -> Any:
    if not isinstance(class_outputs, Mapping):
        if len(class_outputs) != len(classes):
            raise ValueError(f"class_outputs needs a row for each of the {len(classes)} classes.")
        return class_outputs
    if absent := [label for label in classes.tolist() if label not in class_outputs]:
        raise ValueError(f"class_outputs has no output for the class {absent[0]!r}.")
    return [class_outputs[label] for label in classes.tolist()]
