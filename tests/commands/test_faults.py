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
def fed_without_end(arguments):
    header, *lines = Path("rows.csv").read_bytes().splitlines(keepends=True)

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
            writers = [stack.enter_context(fed_without_end(command)) for _ in range(n_writers)]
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
