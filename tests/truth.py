"""Slow, literal formulas that the fast code is tested against."""

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import pairwise_kernels

KERNELS = ["rbf", "matern", "linear", "poly", "laplacian", "cosine"]


def gram(A, B, kernel="rbf", gamma=None, nu=1.5):
    if kernel == "matern":
        return Matern((2 * (gamma or 1 / A.shape[1])) ** -0.5, nu=nu)(A, B)
    return pairwise_kernels(A, B, metric=kernel, filter_params=True, gamma=gamma)


def dense_kernel_pca(X, new, rank, kernel="rbf", gamma=None, weights=None, center=True):
    """Variances, and the scores and errors of `new`, from the full Gram matrix."""
    shares = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    mean = shares * center
    K, cross = gram(X, X, kernel, gamma), gram(new, X, kernel, gamma)
    centring = np.eye(len(X)) - mean
    half = np.sqrt(shares)[:, None] * centring
    values, vectors = np.linalg.eigh(half @ K @ half.T)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    scores = (cross - mean @ K) @ half.T @ vectors / np.sqrt(values)
    from_mean = gram(new, new, kernel, gamma).diagonal() - 2 * cross @ mean + mean @ K @ mean
    return values, scores, from_mean - (scores**2).sum(axis=1)


def assert_same_up_to_sign(actual, expected, atol=1e-8):
    signs = np.sign((actual * expected).sum(axis=0))
    np.testing.assert_allclose(actual * signs, expected, atol=atol, rtol=0)
