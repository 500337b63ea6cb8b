import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kernspace import KHA, SubKHA, load


@pytest.fixture
def X(run, rng):
    table = pd.DataFrame(rng.normal(size=(600, 3)).round(6), columns=list("abc"))
    for name, rows in {"all": table, "first": table[:333], "rest": table[333:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    return table.to_numpy()


def results(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), skip_blank_lines=False).to_numpy()


def test_it_gives_what_the_library_does_across_a_restart(run, X):
    flags = ["--solver=subkha", "--learning-rate=0.1", "--tau=500", "--alpha=1", "--half-life=200"]
    first = results(run("stream", "first.csv", "--state", "model", *flags))
    rest = results(run("stream", "rest.csv", "--state", "model"))
    options = {"learning_rate": 0.1, "tau": 500, "alpha": 1, "forgetting": 0.5 ** (1 / 200)}
    expected = SubKHA(standardize=True, **options).update(X)
    assert_allclose(np.vstack([first, rest]), np.column_stack(expected), atol=1e-5)
    assert run("stream", "rest.csv", "--state", "model", *flags).status == 0


def test_a_diverging_rate_keeps_the_state_and_can_be_lowered(run, X):
    results(run("stream", "first.csv", "--solver", "subkha", "--state", "model"))
    failed = run("stream", "rest.csv", "--state", "model", "--learning-rate", 50)
    assert (failed.status, "diverged" in failed.err) == (1, True)
    assert load("model").n_samples_seen_ == 333
    assert np.isfinite(results(run("stream", "rest.csv", "--state", "model"))).all()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--alpha 1", "only with --solver subkha"),
        ("--solver subkha --half-life 9 --forgetting 0.9", "not both"),
        ("--solver subkha --half-life 0", "half_life"),
        ("--solver subkha --learning-rate fast", "learning_rate"),
        ("--solver streaming --state subkha", "Leave out --solver"),
        ("--state subkha --half-life 50", "Leave out --half-life"),
        ("--state kha", "holds a KHA"),
    ],
)
def test_flags_that_do_not_fit_are_named(run, X, flags, complaint):
    SubKHA().fit(X).save("subkha")
    KHA().fit(X[:30]).save("kha")
    outcome = run("stream", "all.csv", *flags.split())
    assert outcome.status == 1
    assert complaint in outcome.err
