"""The mixture's shortcuts, against Gaussians that are cut down to the entries that were read."""

import numpy as np
import pytest
from scipy import stats

from kernspace.monitoring.mixture import ModeMixture


@pytest.fixture
def modes(rng):
    factors = rng.normal(size=(3, 6, 9))
    return np.array([0.5, 0.3, 0.2]), 2 * rng.normal(size=(3, 6)), factors @ factors.mT


def by_each_mode(window, weights, means, covariances):
    """Each mode's log probability, squared distance, and expected value of the window."""
    read, parts = ~np.isnan(window), []
    for weight, mean, covariance in zip(weights, means, covariances, strict=True):
        block, deviation = covariance[np.ix_(read, read)], (window - mean)[read]
        slope = np.linalg.solve(block, deviation)
        chance = np.log(weight) + stats.multivariate_normal(cov=block).logpdf(deviation)
        parts.append((chance, deviation @ slope, mean + covariance[:, read] @ slope))
    return map(np.array, zip(*parts, strict=True))


@pytest.mark.parametrize("n_windows", [1, 20, 150])
def test_a_window_is_matched_by_the_entries_that_it_has(n_windows, modes, rng):
    windows = 4 * rng.normal(size=(n_windows, 6))
    windows[:, :4][rng.random((n_windows, 4)) < 0.3] = np.nan
    match = ModeMixture.of(*modes).match(windows)
    for window, mode, distance, completed in zip(windows, *match, strict=True):
        chances, distances, expected = by_each_mode(window, *modes)
        assert mode == chances.argmax()
        np.testing.assert_allclose(completed, expected[mode], atol=1e-9)
        if (n_read := np.isfinite(window).sum()) == 6:
            assert distance == pytest.approx(distances[mode])
        assert stats.chi2.sf(distance, 6) == pytest.approx(
            stats.chi2.sf(distances[mode], n_read), abs=0.02
        )


@pytest.mark.parametrize("n_entries", [5, 6])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_single_precision_never_changes_a_mode(n_entries, offset, modes, rng):
    weights, means, covariances = modes
    means = means[:, :n_entries] + [[0], [offset], [offset]]
    covariances = covariances[:, :n_entries, :n_entries]
    windows = offset + 3 * rng.normal(size=(3000, n_entries))
    chances = [
        np.log(weight) + stats.multivariate_normal(mean, covariance).logpdf(windows)
        for weight, mean, covariance in zip(weights, means, covariances, strict=True)
    ]
    match = ModeMixture.of(weights, means, covariances).match(windows)
    np.testing.assert_array_equal(match.modes, np.argmax(chances, axis=0))


def test_leaving_a_sensor_out_gives_its_mean_given_the_others(modes, rng):
    windows, sensors = 4 * rng.normal(size=(30, 6)), np.array([[0, 3], [1, 4], [2, 5]])
    windows[:10, 1] = windows[12, 0] = windows[13, [2, 4]] = np.nan
    actual, _ = ModeMixture.of(*modes).leave_out(windows, [sensors])
    for window, values in zip(windows, actual, strict=True):
        for entries in sensors:
            rest = window.copy()
            rest[entries] = np.nan
            chances, _, expected = by_each_mode(rest, *modes)
            mean = np.average(expected, axis=0, weights=np.exp(chances - chances.max()))
            read = entries[~np.isnan(window[entries])]
            np.testing.assert_allclose(values[read], mean[read], atol=1e-8)


def test_widening_adds_to_the_variances(modes):
    weights, means, covariances = modes
    noise = np.arange(6.0)
    actual = ModeMixture.of(*modes).widened(noise)
    expected = ModeMixture.of(weights, means, covariances + np.diag(noise))
    np.testing.assert_allclose(actual.precisions, expected.precisions, atol=1e-12)
    np.testing.assert_allclose(actual.costs, expected.costs)
