"""kernspace stream, on files and on real pipes."""

import io
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kernspace import StreamingKernelPCA, load
from kernspace.cli.console import note


def lines_of(X):
    return [",".join(map(str, row)) + "\n" for row in X.tolist()]


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "kernspace", *map(str, arguments)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def test_two_runs_with_a_state_equal_one_in_python(run, rng):
    X = rng.normal(size=(1500, 3))
    results = []
    for part in np.split(X, [700]):
        Path("part.csv").write_text("".join(["a,b,c\n", *lines_of(part)]))
        outcome = run(
            "stream", "part.csv", "--state", "s.ks", "--half-life", 300, "--plot", "s.png"
        )
        results.append(pd.read_csv(io.StringIO(outcome.out)))
    expected = StreamingKernelPCA(half_life=300, standardize=True).update(X)
    assert_allclose(pd.concat(results), np.column_stack(expected), atol=1e-9)
    assert "has learned 1,500 rows" in outcome.err
    assert Path("s.png").exists()
    assert "has half_life 300" in run("stream", "part.csv", "--state", "s.ks", "--half-life", 9).err


def test_it_goes_on_from_a_fitted_model(run, rng):
    Path("rows.csv").write_text("".join(["a,b\n", *lines_of(rng.normal(size=(200, 2)))]))
    run("fit", "rows.csv", "-o", "model.ks")
    outcome = run("stream", "rows.csv", "--state", "model.ks", "--half-life", 500)
    assert pd.read_csv(io.StringIO(outcome.out)).notna().all(axis=None)
    assert load("model.ks").n_samples_seen_ == 400


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_slow_pipe_is_answered_row_by_row_and_saved_on_a_signal(rng, tmp_path, stop):
    lines = lines_of(rng.normal(size=(12, 2)))
    lines[8] = "0.5,oops\n"
    answers = []
    with started("stream", "--state", tmp_path / "state.ks") as process:
        process.stdin.write("when,a,b\n")
        for index, line in enumerate(lines):
            process.stdin.write(f"t{index},{line}")
            answers += [process.stdout.readline() for _ in range(1 + (index == 0))]
        process.send_signal(stop)
        assert process.wait() == 128 + stop
        notes = process.stderr.read()
    assert answers[0] == "when,pc1,pc2,error\n"
    assert answers[9] == "t8,,,\n"
    assert float(answers[12].split(",")[-1]) >= 0
    assert "line 10, column 'b'" in notes
    assert "1 row had a missing or bad value" in notes
    assert load(tmp_path / "state.ks").n_samples_seen_ == 11


def test_a_quiet_pipe_is_checkpointed(rng, tmp_path):
    state = tmp_path / "state.ks"
    with started("stream", "--state", state) as process:
        process.stdin.write("".join(["a,b\n", *lines_of(rng.normal(size=(20, 2)))]))
        while not state.exists() and process.poll() is None:
            time.sleep(0.1)
    assert load(state).n_samples_seen_ == 20


def test_a_bad_flag_leaves_earlier_results_alone(run):
    Path("rows.csv").write_text("a,b\n1.5,2\n")
    Path("scores.csv").write_text("yesterday's")
    assert run("stream", "rows.csv", "--n-landmarks", 0, "-o", "scores.csv").status == 1
    assert Path("scores.csv").read_text() == "yesterday's"


def test_it_warns_of_a_narrow_kernel_as_fit_does(run, rng):
    Path("rows.csv").write_text("".join(lines_of(rng.normal(size=(100, 5)))))
    assert "too narrow" in run("stream", "rows.csv", "--gamma", 1000).err


def test_a_note_is_one_write_so_that_two_threads_cannot_mix_theirs(monkeypatch):
    written = []
    monkeypatch.setattr("sys.stderr", SimpleNamespace(write=written.append, flush=lambda: None))
    note("one", "two")
    assert [text for text in written if text] == ["one\ntwo\n"]
