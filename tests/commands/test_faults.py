"""Live commands that are killed, run out of disk, or share a state file."""

import json
import os
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from kernspace import load
from kernspace.persistence.atomic import replacing

# Frequent saves make it likely that a kill lands in the middle of a save.
EAGER = "from kernspace import cli; cli.live._CHECKPOINT_SECONDS = 0; cli.main()"


@pytest.fixture(params=["stream", "monitor run"])
def command(request, run, rng):
    """The arguments of a live command whose state file exists and has learned some rows."""
    np.savetxt("rows.csv", rng.normal(size=(400, 3)), delimiter=",", header="a,b,c", comments="")
    arguments = ["stream", "--n-landmarks", "30"]
    if request.param == "monitor run":
        run("monitor", "fit", "rows.csv", "-o", "monitor.ks", "--half-life", 500)
        arguments = ["monitor", "run", "monitor.ks"]
    assert run(*arguments, "rows.csv", "--state", "state.ks").status == 0
    return [*arguments, "--state", "state.ks"]


@contextmanager
def fed_without_end(arguments, rng):
    header, *lines = Path("rows.csv").read_bytes().splitlines(keepends=True)
    rng.shuffle(lines)  # a feed that starts as the last one did would be skipped as a replay

    def feed():
        with suppress(OSError, ValueError):
            process.stdin.write(header)
            for _ in range(20_000):
                process.stdin.write(b"".join(lines[:50]))
                time.sleep(0.005)

    program = [sys.executable, "-c", EAGER, *arguments]
    with subprocess.Popen(program, 0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        Thread(target=feed, daemon=True).start()
        try:
            yield process
        finally:
            process.kill()


def rows_learned():
    return load("state.ks").n_samples_seen_


@pytest.mark.parametrize("n_writers", [1, 2])
def test_the_state_loads_at_any_moment_and_after_a_kill(command, run, rng, n_writers):
    for pause in rng.uniform(0, 0.5, 2):
        before = rows_learned()
        with ExitStack() as stack:
            writers = [stack.enter_context(fed_without_end(command, rng)) for _ in range(n_writers)]
            while rows_learned() == before:
                assert all(writer.poll() is None for writer in writers)
                time.sleep(0.02)
            time.sleep(pause)
        assert json.loads(run("info", "state.ks", "--json").out)["n_samples_seen"] > before


def test_a_full_disk_is_reported_and_leaves_the_old_state(command):
    before = Path("state.ks").read_bytes()
    result = subprocess.run(
        [sys.executable, "-m", "kernspace", *command, "rows.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr.splitlines()[-1]) == (
        1,
        "Error: state.ks: File too large",
    )
    assert Path("state.ks").read_bytes() == before
    assert not list(Path().glob(".*"))


def test_a_closed_output_ends_it_quietly_with_the_state_saved(command):
    before = rows_learned()
    program = [sys.executable, "-m", "kernspace", *command, "rows.csv"]
    with subprocess.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141
    assert rows_learned() == before + 400


def test_a_file_behind_a_standard_stream_is_not_overwritten(run, rng, monkeypatch):
    np.savetxt("rows.csv", rng.normal(size=(50, 2)), delimiter=",")
    before = Path("rows.csv").read_bytes()
    with Path("rows.csv").open() as stdin, Path("rows.csv").open("a") as stdout:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", stdin)
            assert "already in use" in run("stream", "-o", "rows.csv").err
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stdout)
            assert "Standard output goes to rows.csv" in run("stream", "rows.csv").err
    assert Path("rows.csv").read_bytes() == before


def test_a_temporary_copy_is_never_more_open_than_its_file(tmp_path):
    path = tmp_path / "results.csv"
    path.touch()
    path.chmod(0o640)
    with replacing(path) as temporary:
        temporary.write_text("secret")
        assert temporary.stat().st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_folder_that_cannot_be_written_is_reported_first(run, rng, monkeypatch):
    np.savetxt("rows.csv", rng.normal(size=(50, 2)), delimiter=",")
    Path("locked").mkdir()
    for name in ("model.ks", "scores.csv"):
        Path("locked", name).touch()
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).name != "locked")  # even for root
    assert "permission denied in" in run("fit", "absent.csv", "-o", "locked/model.ks").err
    assert run("stream", "rows.csv", "-o", "locked/scores.csv").status == 0  # written in place


def test_a_full_disk_under_parquet_is_one_line(run, rng):
    np.savetxt("rows.csv", rng.normal(size=(900, 2)), delimiter=",", header="a,b", comments="")
    run("fit", "rows.csv", "-o", "model.ks", "--n-landmarks", 10)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))
    try:
        outcome = run("transform", "model.ks", "rows.csv", "-o", "scores.parquet")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert outcome.err.startswith("Error: Cannot write scores.parquet: File too large")
    assert sorted(x.name for x in Path().iterdir()) == ["model.ks", "rows.csv"]


def test_sigterm_leaves_no_unfinished_file(run, rng):
    np.savetxt("rows.csv", rng.normal(size=(400, 3)), delimiter=",", header="a,b,c", comments="")
    run("fit", "rows.csv", "-o", "model.ks")
    with fed_without_end(["transform", "model.ks", "-", "-o", "scores.csv"], rng) as process:
        while not any(x.stat().st_size for x in Path().glob(".*")) and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert process.wait() == 143
    assert not list(Path().glob("*scores.csv"))


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_under_standard_output_is_reported(run, rng, unbuffered):
    np.savetxt("rows.csv", rng.normal(size=(900, 2)), delimiter=",", header="a,b", comments="")
    with Path("scores.csv").open("w") as scores:
        result = subprocess.run(
            [
                sys.executable,
                "-m",
                "kernspace",
                "stream",
                "rows.csv",
                "--n-landmarks=4",
                "--state=s",
            ],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": unbuffered},
            stdout=scores,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (result.returncode, result.stderr) == (1, "Error: File too large\n")
    assert not Path("s").exists()
