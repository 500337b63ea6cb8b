"""Kernels: a block k(A, B), the diagonal k(x, x), and gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import ClassVar

import numpy as np

from kernspace.core.arrays import (
    Array,
    at_least,
    dense,
    exp_in_place,
    lowest_exponent,
    namespace,
    products,
    root_in_place,
    squared_norms,
    to_device_of,
)
from kernspace.core.distances import NegatedDistances, Products, summed_differences

CUSP_MARGIN = 1e-12
"""Comes off r^2 for nu = 0.5, where the root of a rounding error would put k(x, x) 1e-8 below 1."""


class Kernel(ABC):
    takes_any_point: ClassVar[bool] = True
    """Whether a mean of rows is a valid argument, or only a real row is."""
    takes_float32: ClassVar[bool] = False
    """Whether it works in float32, and is quicker for it, when it is given that."""

    @property
    def is_definite(self) -> bool:
        """Whether its Gram matrices are known to be positive semidefinite."""
        return True

    @abstractmethod
    def __call__(self, rows: Array, landmarks: Array) -> Array:
        """k(x, y) for every pair, as a new array."""

    @abstractmethod
    def diagonal(self, rows: Array) -> Array:
        """k(x, x) for every row."""

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        """rows -> k(rows, landmarks), with the work on the landmarks done once."""
        return partial(self, landmarks=landmarks)

    def combined(self, landmarks: Array, coefficients: Array) -> Callable[[Array], Array]:
        """rows -> k(rows, landmarks) @ coefficients"""
        return partial(_combined, self.against(landmarks), coefficients)

    def gradient(self, rows: Array, landmarks: Array, weights: Array) -> Array:
        """The gradient of sum_i weights[n, i] k(x_n, y_i) at each row x_n."""
        xp = namespace(rows)
        steps = 1e-6 * at_least(xp.max(xp.abs(rows), axis=0), 1e-3)
        identity = xp.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)

        def slope(j: int) -> Array:
            step = steps[j] * identity[j, :]
            rise = self(rows + step, landmarks) - self(rows - step, landmarks)
            return xp.sum(weights * rise, axis=1) / (2 * steps[j])

        return xp.stack([slope(j) for j in range(rows.shape[1])], axis=1)


def _combined(similarities: Callable[[Array], Array], coefficients: Array, rows: Array) -> Array:
    return similarities(rows) @ coefficients


@dataclass(frozen=True)
class LocalKernel(Kernel):
    """A kernel that falls from 1 with the distance between its arguments."""

    gamma: float
    takes_float32 = True

    def diagonal(self, rows: Array) -> Array:
        return to_device_of(np.ones(rows.shape[0]), rows)


@dataclass(frozen=True)
class RBF(LocalKernel):
    """exp(-gamma |x - y|^2)"""

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return self.against(landmarks)(rows)

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        return partial(_exponentiated, NegatedDistances(landmarks, self.gamma))

    def gradient(self, rows: Array, landmarks: Array, weights: Array) -> Array:
        terms = self(rows, landmarks) * weights
        return (2 * self.gamma) * weighted_offsets(terms, rows, landmarks)


def weighted_offsets(weights: Array, rows: Array, landmarks: Array) -> Array:
    """sum_i weights[n, i] (y_i - x_n) for each row x_n."""
    return weights @ landmarks - namespace(rows).sum(weights, axis=1, keepdims=True) * rows


def _exponentiated(exponents: NegatedDistances, rows: Array) -> Array:
    return exp_in_place(exponents(rows, lowest_exponent(rows)))


@dataclass(frozen=True)
class Matern(LocalKernel):
    """p(r) exp(-r), with r = sqrt(4 nu gamma) |x - y|

    p(r) is 1 for nu = 0.5, 1 + r for nu = 1.5, and 1 + r + r^2 / 3 for nu = 2.5. As nu grows,
    the kernel approaches the RBF kernel of the same gamma.
    """

    nu: float

    @staticmethod
    def checked_order(nu: object) -> float:
        if not isinstance(nu, Real) or nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {nu!r}.")
        return float(nu)

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return self.against(landmarks)(rows)

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        return partial(self._values, NegatedDistances(landmarks, self.sharpness))

    def gradient(self, rows: Array, landmarks: Array, weights: Array) -> Array:
        xp = namespace(rows)
        radii = self._radii(NegatedDistances(landmarks, self.sharpness), rows)
        terms = exp_in_place(-radii) * weights  # times the factor below, it is -k'(r) / r
        if self.nu == 0.5:  # the kernel has a cusp at r = 0, where the slope counts as 0
            terms /= xp.where(radii > 0, radii, xp.full_like(radii, xp.inf))
        elif self.nu == 2.5:
            terms *= (1 + radii) / 3
        return self.sharpness * weighted_offsets(terms, rows, landmarks)

    @property
    def sharpness(self) -> float:
        """r^2 / |x - y|^2"""
        return 4 * self.nu * self.gamma

    def _radii(self, negated_squares: NegatedDistances, rows: Array) -> Array:
        squares = negated_squares(rows, -(lowest_exponent(rows) ** 2))
        squares *= -1
        if self.nu == 0.5:
            squares -= CUSP_MARGIN
        return root_in_place(squares)

    def _values(self, negated_squares: NegatedDistances, rows: Array) -> Array:
        radii = self._radii(negated_squares, rows)
        values = exp_in_place(-radii)
        if self.nu == 0.5:
            return values
        if self.nu == 2.5:
            radii *= radii / 3 + 1
        radii += 1
        values *= radii
        return values


@dataclass(frozen=True)
class Laplacian(LocalKernel):
    """exp(-gamma sum_j |x_j - y_j|)"""

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        exponents = summed_differences(rows, landmarks, 1)
        exponents *= -self.gamma
        if namespace(exponents).min(exponents) < (lowest := lowest_exponent(exponents)):
            exponents = at_least(exponents, lowest)
        return exp_in_place(exponents)

    def gradient(self, rows: Array, landmarks: Array, weights: Array) -> Array:
        xp = namespace(rows)
        terms = self(rows, landmarks) * weights
        landmarks = dense(landmarks)
        slopes = [
            xp.vecdot(terms, xp.sign(landmarks[None, :, j] - rows[:, j, None]))
            for j in range(rows.shape[1])
        ]
        return self.gamma * xp.stack(slopes, axis=1)


class ProductKernel(Kernel):
    """A function of x'y."""

    takes_float32 = True

    @abstractmethod
    def value(self, product: Array) -> Array:
        """The kernel's value. It may overwrite `product`."""

    @abstractmethod
    def slope(self, product: Array) -> Array: ...

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return self.against(landmarks)(rows)

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        return partial(self._values, Products(landmarks))

    def _values(self, with_landmarks: Products, rows: Array) -> Array:
        return self.value(with_landmarks(rows))

    def diagonal(self, rows: Array) -> Array:
        return self.value(squared_norms(rows))

    def gradient(self, rows: Array, landmarks: Array, weights: Array) -> Array:
        return (self.slope(products(rows, landmarks)) * weights) @ landmarks


@dataclass(frozen=True)
class Linear(ProductKernel):
    """x'y"""

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        count, width = landmarks.shape
        if (
            count == width
            and isinstance(landmarks, np.ndarray)
            and (landmarks == np.eye(width)).all()
        ):
            return _copied  # the landmarks are the axes, as in plain PCA
        return super().against(landmarks)

    def combined(self, landmarks: Array, coefficients: Array) -> Callable[[Array], Array]:
        return partial(_projected, landmarks.T @ coefficients)

    def value(self, product: Array) -> Array:
        return product

    def slope(self, product: Array) -> Array:
        return namespace(product).ones_like(product)


def _projected(axes: Array, rows: Array) -> Array:
    return rows @ axes


def _copied(rows: Array) -> Array:
    return dense(rows).copy()


@dataclass(frozen=True)
class Polynomial(ProductKernel):
    """(gamma x'y + coef0)^degree"""

    gamma: float
    degree: float
    coef0: float

    @property
    def is_definite(self) -> bool:
        return self.coef0 >= 0 and self.degree == int(self.degree)

    def value(self, product: Array) -> Array:
        product *= self.gamma
        product += self.coef0
        return _power(product, self.degree)

    def slope(self, product: Array) -> Array:
        return self.gamma * self.degree * _power(self.gamma * product + self.coef0, self.degree - 1)


def _power(base: Array, exponent: float) -> Array:
    if exponent != int(exponent) or exponent < 3:
        return base**exponent
    result = base * base  # repeated products are many times faster than pow
    for _ in range(int(exponent) - 2):
        result *= base
    return result


@dataclass(frozen=True)
class Sigmoid(ProductKernel):
    """tanh(gamma x'y + coef0)"""

    gamma: float
    coef0: float

    @property
    def is_definite(self) -> bool:
        return False

    def value(self, product: Array) -> Array:
        return namespace(product).tanh(self.gamma * product + self.coef0)

    def slope(self, product: Array) -> Array:
        return self.gamma * (1 - namespace(product).tanh(self.gamma * product + self.coef0) ** 2)


@dataclass(frozen=True)
class Cosine(Kernel):
    """x'y / (|x| |y|), and 0 for a row of zeros"""

    takes_float32 = True

    def __call__(self, rows: Array, landmarks: Array) -> Array:
        return self.against(landmarks)(rows)

    def against(self, landmarks: Array) -> Callable[[Array], Array]:
        return partial(_cosines, Products(landmarks * (1 / lengths_or_one(landmarks))[:, None]))

    def combined(self, landmarks: Array, coefficients: Array) -> Callable[[Array], Array]:
        axes = landmarks.T @ (coefficients / lengths_or_one(landmarks)[:, None])
        return partial(_cosines, partial(_projected, axes))

    def diagonal(self, rows: Array) -> Array:
        return namespace(rows).sign(squared_norms(rows))

    def gradient(self, rows: Array, landmarks: Array, weights: Array) -> Array:
        lengths = lengths_or_one(rows)[:, None]
        along = namespace(rows).sum(weights * self(rows, landmarks), axis=1, keepdims=True)
        return (
            (weights / lengths_or_one(landmarks)) @ landmarks - along * rows / lengths
        ) / lengths


def _cosines(with_directions: Callable[[Array], Array], rows: Array) -> Array:
    block = with_directions(rows)
    block *= (1 / lengths_or_one(rows))[:, None]
    return block


def lengths_or_one(rows: Array) -> Array:
    """Each row's length, safe to divide by."""
    xp = namespace(rows)
    lengths = xp.sqrt(squared_norms(rows))
    return xp.where(lengths > 0, lengths, xp.ones_like(lengths))
