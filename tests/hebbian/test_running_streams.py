"""What every learner of a stream does when its input or its parameters change under it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kernspace import GHA, StreamingKernelPCA, SubKHA, load


@pytest.mark.parametrize(
    "model",
    [
        StreamingKernelPCA(half_life=10),
        StreamingKernelPCA(0.9, half_life=10),
        SubKHA(forgetting=0.9),
        GHA(forgetting=0.9),
    ],
)
def test_a_frozen_stream_is_still_judged_and_its_next_move_is_seen(rng, model):
    assert np.isnan(model.update(np.zeros((20, 3))).error).all()
    model.update(rng.normal(size=(400, 3)))
    frozen = model.update(np.ones((2500, 3)))
    assert not model.explained_variance_.any()
    assert np.isfinite(frozen.scores).all()
    assert frozen.error[-1] < 1e-4 < 0.1 < model.update(np.full((1, 3), 3.0)).error[0]


def test_a_new_half_life_applies_from_the_next_row(rng, tmp_path):
    X = rng.normal(size=(1500, 3)) * [3, 2, 1]
    model = StreamingKernelPCA(3, kernel="linear").partial_fit(X[:1000])
    model.set_params(half_life=100).save(tmp_path / "model")
    weights = 0.5 ** (np.minimum(np.arange(1500)[::-1], 500) / 100)
    expected = np.linalg.eigvalsh(np.cov(X.T, aweights=weights, ddof=0))[::-1]
    for going_on in (model, load(tmp_path / "model")):
        assert_allclose(going_on.partial_fit(X[1000:]).explained_variance_, expected)


@pytest.mark.parametrize("learner", [StreamingKernelPCA, SubKHA, GHA])
def test_other_changes_are_refused_until_undone_or_refitted(rng, learner):
    X = rng.normal(size=(300, 4))
    model = learner().fit(X).set_params(n_components=4).set_params(n_components=3)
    for call in (model.partial_fit, model.update):
        with pytest.raises(ValueError, match=r"n_components cannot change .* back to 2"):
            call(X)
    assert model.set_params(n_components=2).partial_fit(X).n_samples_seen_ == 600
    assert model.set_params(n_components=3).fit(X).update(X).scores.shape == (300, 3)


@pytest.mark.parametrize("learner", [StreamingKernelPCA, SubKHA])
@pytest.mark.parametrize("standardize", [False, True])
def test_an_early_glitch_does_not_set_the_scale(rng, learner, standardize):
    X = rng.normal(size=(2000, 3)) * [3, 2, 1]
    spoiled = X.copy()
    spoiled[40, 1] = 1e6
    clean, model = (learner(n_landmarks=40, standardize=standardize).fit(x) for x in (X, spoiled))
    errors = [x.reconstruction_error(X).mean() for x in (model, clean)]
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


def test_update_takes_a_row_in_any_form_or_none(rng):
    X = rng.normal(size=(50, 3))
    frame = pd.DataFrame(X, columns=list("abc"))
    expected = StreamingKernelPCA().fit(X).update(X[:1]).scores
    for rows, row in ((X, X[0]), (X, X[0].tolist()), (frame, frame.iloc[0])):
        model = StreamingKernelPCA().fit(rows)
        assert model.update(rows[:0]).scores.shape == model.update([]).scores.shape == (0, 2)
        np.testing.assert_allclose(model.update(row).scores, expected)
        assert model.n_samples_seen_ == 51
