import numpy as np
import pytest

from kernspace.rows import disk
from kernspace.tables import table


@pytest.fixture
def X(rng):
    """Curved, off-centre and sorted, so that no two stretches of it are alike."""
    t = np.sort(rng.uniform(-3, 3, 3000))
    return np.column_stack([t, np.sin(t), t**2, 50 + np.cos(2 * t)]) + rng.normal(0, 0.3, (3000, 4))


@pytest.fixture
def small_memory(monkeypatch):
    """Make a few hundred rows count as more than memory holds."""
    monkeypatch.setattr(disk, "PARTITION_VALUES", 1000)
    monkeypatch.setattr(table, "PARTITION_VALUES", 1000)
    monkeypatch.setattr(disk, "MOST_BYTES_IN_MEMORY", 4000)


@pytest.fixture
def assert_same_model():
    def check(actual, expected, X):
        assert actual.n_samples_seen_ == expected.n_samples_seen_
        for name in ("explained_variance_", "explained_variance_ratio_"):
            np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-9)
        scores = [model.transform(X[::10]) for model in (actual, expected)]
        np.testing.assert_allclose(*scores, rtol=0, atol=1e-9 * np.abs(scores[1]).max())

    return check
