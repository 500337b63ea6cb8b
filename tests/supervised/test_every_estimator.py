import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from truth import KERNELS, gram

import kernspace
from examples.subspace_map import rings
from kernspace.core.arrays import to_host

CLASSIFIERS = [
    kernspace.KernelSubspaceClassifier,
    kernspace.KernelFDA,
    kernspace.JointKernelPCA,
    kernspace.SubspaceSOMClassifier,
]
ALL = [*CLASSIFIERS, kernspace.SubspaceSOM]
X, y = load_iris(return_X_y=True)


def numbers(model, rows):
    return getattr(model, "decision_function", getattr(model, "transform", None))(rows)


@parametrize_with_checks([kind() for kind in ALL])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("kernel", [*KERNELS, gram])
def test_every_kernel_is_saved_and_loaded(kind, kernel, tmp_path):
    labels = np.array(["a", "b", "c"], dtype=object)[y]
    model = kind(kernel=kernel).fit(X, labels)
    model.save(tmp_path / "model")
    loaded = kernspace.load(tmp_path / "model", kernel=gram)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_allclose(numbers(loaded, X), numbers(model, X), atol=1e-6)
    assert kind not in CLASSIFIERS or model.score(X, labels) > 0.85


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_grid_search_over_a_pipeline(kind):
    pipeline = make_pipeline(StandardScaler(), kind())
    name = f"{kind.__name__.lower()}__gamma"
    assert GridSearchCV(pipeline, {name: [0.1, 0.5]}, cv=3).fit(X, y).best_score_ > 0.9


@pytest.mark.parametrize("kind", ALL)
def test_offset_storage_and_threads_change_nothing(kind):
    rows, labels = make_blobs(120, 4, cluster_std=2, random_state=0)
    expected = numbers(kind().fit(rows, labels), rows)
    for model, variant in ((kind(), rows + 1e6), (kind(n_jobs=2), sparse.csr_array(rows))):
        np.testing.assert_allclose(
            numbers(model.fit(variant, labels), variant), expected, atol=1e-3
        )


@pytest.mark.parametrize("kind", ALL)
def test_a_bad_value_is_named_and_the_model_is_kept(kind):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = kind().fit(frame, y)
    before, spoiled = model.predict(frame), frame.copy()
    spoiled.iloc[7, 2] = np.inf
    with pytest.raises(ValueError, match="row 7, column 'c'"):
        model.fit(spoiled, y + 5)
    np.testing.assert_array_equal(model.predict(frame), before)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_label_is_named(kind, gap):
    labels = np.array(["a", "b", "c"], dtype=object)[y]
    labels[4] = gap
    with pytest.raises(ValueError, match="row 4"):
        kind().fit(X, labels)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_class_of_one_row_and_a_class_with_no_spread(kind, rng):
    rows = np.vstack([rng.normal(size=(40, 3)), [[8, 8, 8]], np.full((10, 3), -8)])
    labels = np.repeat([0, 1, 2], [40, 1, 10])
    assert kind().fit(rows, labels).score(rows + 0.01, labels) == 1


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_identical_rows_give_an_answer(kind):
    rows = np.ones((300, 2))
    assert len(set(kind().fit(rows, np.arange(300) % 2).predict(rows))) == 1


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_rare_class_among_many_rows_is_covered(kind, rng):
    rows = np.vstack([rng.normal(size=(6000, 2)), rng.normal(10, 0.1, size=(5, 2))])
    labels = np.repeat([0, 1], [6000, 5])
    model = kind(n_landmarks=30).fit(rows, labels)
    assert model.predict([[0, 0], [10, 10]]).tolist() == [0, 1]


@pytest.mark.parametrize("kind", ALL)
def test_100_000_rows_train_in_bounded_memory(kind, rng):
    training = rings(100_000, rng)
    tracemalloc.start()
    model = kind(n_landmarks=100).fit(*training)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 65e6  # their coordinates alone would take 80 MB
    assert kind not in CLASSIFIERS or model.score(*rings(1000, rng)) > 0.99


@pytest.mark.parametrize("kind", ALL)
def test_dask_and_device_rows_give_the_same_answers_in_their_own_kind(kind):
    dask, strict = pytest.importorskip("dask.array"), pytest.importorskip("array_api_strict")
    rows, labels = make_blobs(5200, 4, random_state=0)
    expected = kind(n_landmarks=30).fit(rows, labels).predict(rows)
    device = strict.Device("device1")
    for variant in (dask.from_array(rows, (1500, 4)), strict.asarray(rows, device=device)):
        answers = kind(n_landmarks=30).fit(variant, labels).predict(variant)
        assert type(answers) is type(variant)
        np.testing.assert_array_equal(to_host(answers), expected)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("labels", [["a", "b", np.nan], ["a", "b", None], [0, 1, None]])
def test_a_gap_in_a_list_of_labels_is_no_class(kind, labels):
    with pytest.raises(ValueError, match="at row 100"):
        kind().fit(X, [labels[code] for code in y])
