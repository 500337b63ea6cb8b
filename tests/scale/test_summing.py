"""However the pass sums, it must give the moments of the whitened rows."""

import numpy as np
import pytest
from truth import gram

from kernspace.batch import subset
from kernspace.core.basis import Basis
from kernspace.core.kernels import RBF
from kernspace.rows.in_memory import ArrayRows


@pytest.mark.parametrize(("gamma", "is_split"), [(3.0, False), (0.17, True)])
def test_sums_whitened_once_match_rows_whitened_one_by_one(rng, gamma, is_split):
    X, weights = rng.normal(size=(4000, 3)), rng.random(4000)
    X[-5:] += 30
    basis = Basis.of(RBF(gamma), X[:250])
    assert (subset._shortcut(basis, len(X))[0].leading is not None) == is_split

    moments = subset.basis_moments(ArrayRows(X).weighted(weights), basis)
    coordinates = gram(X, basis.landmarks, gamma=gamma) @ basis.whitening
    np.testing.assert_allclose(moments.mean, np.average(coordinates, 0, weights), atol=1e-9)
    expected = np.cov(coordinates.T, aweights=weights, ddof=0)
    np.testing.assert_allclose(moments.covariance(), expected, atol=1e-8)
