"""A live command is stopped at a random point and run again: no result is lost or repeated."""

import gzip
import os
import resource
import shutil
import signal
import sys
import zipfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kernspace import StreamingKernelPCA, load
from kernspace.cli import feed as feed_module
from kernspace.cli import live
from kernspace.cli.live import LiveRun
from kernspace.tables import output as output_module

N_ROWS = 240
TAGS = [f"row{number}" for number in range(N_ROWS)]
WRITING_MODULES = ("live.py", "live_files.py", "output.py", "atomic.py", "run_record.py")

every_format = pytest.mark.parametrize("output", ["out.csv", "out.csv.gz", "out.parquet"])


@pytest.fixture(autouse=True)
def feed(run, rng, monkeypatch):
    """Six files, each of which is one chunk and is followed by a checkpoint."""
    monkeypatch.setattr(live, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(live, "_CHECKPOINT_SHARE", np.inf)
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), TAGS, list("abc")).rename_axis("tag")
    Path("feed").mkdir()
    for start in range(0, N_ROWS, 40):
        table[start : start + 40].to_csv(f"feed/{start}.csv")


class Command:
    def __init__(self, run, arguments, n_trained=0):
        self._run, self._arguments, self._n_trained = run, arguments, n_trained

    def __call__(self, data, output, state="state.ks"):
        return self._run(*self._arguments, data, "-o", output, "--state", state)

    @property
    def n_learned(self):
        return load("state.ks").n_samples_seen_ - self._n_trained if files("state.ks") else 0


@pytest.fixture
def stream(run):
    return Command(run, ["stream", "--n-landmarks", 8])


@pytest.fixture(params=["stream", "monitor run"])
def command(request, run, stream):
    if request.param == "stream":
        return stream
    assert run("monitor", "fit", "feed", "-o", "feed/monitor.ks", "--n-landmarks", 10).status == 0
    return Command(run, ["monitor", "run", "feed/monitor.ks"], N_ROWS)


def files(pattern="*"):
    return {x.name: x.read_bytes() for x in Path().glob(pattern) if x.is_file()}


def restore(contents):
    for name in files():
        Path(name).unlink()
    for name, content in contents.items():
        Path(name).write_bytes(content)


def read(name):
    if not files(name).get(name):
        return pd.DataFrame({"tag": []})
    return pd.read_parquet(name) if name.endswith(".parquet") else pd.read_csv(name)


def tags(name):
    return read(name).tag.tolist()


@contextmanager
def at_each_call(action):
    """Run `action` whenever the code that writes outputs and states calls a function."""

    def hook(frame, event, _):
        name = frame.f_code.co_filename
        if "kernspace" in name and name.endswith(WRITING_MODULES):
            action()

    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(None)


@contextmanager
def files_limited_to(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def assert_resumes(command, output, unbroken):
    before, n_learned = tags(output), command.n_learned
    assert before == TAGS[: len(before)]
    assert n_learned <= len(before)
    assert command("feed", output).status == 0
    assert command.n_learned == N_ROWS
    pd.testing.assert_frame_equal(read(output), unbroken)
    assert tags(f"set-aside-1.{output}") == before[n_learned:]


@every_format
def test_a_kill_at_any_point(command, output, rng):
    """What a kill leaves behind is what the files hold at that moment."""
    moments = [{}]

    def remember():
        if (now := files("[!.]*")) != moments[-1]:
            moments.append(now)

    with at_each_call(remember):
        assert command("feed", output).status == 0
    unbroken = read(output)
    assert unbroken.tag.tolist() == TAGS
    assert len(moments) > 12
    for moment in rng.choice(moments[:-1], 5, replace=False):
        restore(moment)
        assert_resumes(command, output, unbroken)


@every_format
def test_a_kill_while_resuming_into_a_new_file(stream, output):
    stream("feed/0.csv", "earlier.csv")
    moments = []
    with at_each_call(lambda: (now := files("[!.]*")) in moments or moments.append(now)):
        stream("feed/40.csv", output)
    for moment in moments[:-1]:
        restore(moment)
        n_learned = stream.n_learned
        assert stream("feed/80.csv", output).status == 0
        assert tags(output) == TAGS[40:n_learned] + TAGS[80:120]


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz"])
def test_a_kill_in_the_middle_of_a_write(stream, output):
    stream("feed/0.csv", output)
    state = files("state.ks")
    stream("feed/40.csv", output)
    restore(state | {output: files()[output][:-25]})
    assert stream("feed/40.csv", output).status == 0
    assert tags(output) == TAGS[:80]


@every_format
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal(stream, output, number, request):
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, earlier))
    stream("feed", output)
    unbroken = read(output)
    restore({})
    sent = []

    def send_once():
        if not sent and Path("state.ks").exists():
            sent.append(os.kill(os.getpid(), number))

    with at_each_call(send_once):
        assert stream("feed", output).status == 128 + number
    assert 0 < stream.n_learned == len(tags(output)) < N_ROWS
    assert_resumes(stream, output, unbroken)


@every_format
def test_a_full_disk(run, output, rng):
    stream = Command(run, ["stream", "--n-landmarks", 2, "--gamma", 0.3, "--no-standardize"])
    for path in Path("feed").iterdir():  # so that the output outgrows the state
        table = pd.read_csv(path)
        table.assign(note=[f"x{rng.bytes(150).hex()}" for _ in table.tag]).to_csv(path, index=False)
    stream("feed", output)
    unbroken, size = read(output), Path(output).stat().st_size
    for share in rng.uniform([0.02, 0.3, 0.6], [0.3, 0.6, 0.9]):
        restore({})
        with files_limited_to(int(share * size)):
            outcome = stream("feed", output)
        assert outcome.status == 1
        assert "File too large" in outcome.err.splitlines()[-1]
        assert not list(Path().glob(".*"))
        assert_resumes(stream, output, unbroken)


@every_format
def test_a_bad_line_that_is_then_mended(command, output):
    command("feed", output)
    unbroken, good = read(output), Path("feed/120.csv").read_text()
    restore({})
    Path("feed/120.csv").write_text(good.replace("tag,a,b,c", "tag,a,b,x"))
    assert command("feed", output).status == 1
    assert tags(output) == TAGS[:120]
    Path("feed/120.csv").write_text(good)
    assert_resumes(command, output, unbroken)


def test_rows_are_skipped_only_if_they_are_the_ones_that_were_read(stream):
    Path("feed/120.csv").write_text("tag,x\nrow,1.5\n")
    stream("feed", "out.csv")
    stopped = files()
    assert stream("feed/160.csv", "out.csv").status == 0
    assert tags("out.csv") == TAGS[:120] + TAGS[160:200]
    restore(stopped)
    pd.read_csv("feed/80.csv")[:-1].to_csv("feed/80.csv", index=False)
    shutil.copy("feed/200.csv", "feed/120.csv")
    assert "stopped after row 120" in stream("feed", "out.csv").err
    assert files() == stopped


def piped(stream, lines, monkeypatch):
    reader, writer = os.pipe()
    os.write(writer, "".join(lines).encode())
    os.close(writer)
    with os.fdopen(reader) as stdin, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", stdin)
        return stream("-", "out.csv")


@pytest.mark.parametrize("again", ["the same rows", "new tags", "one row over and over"])
def test_a_pipe_that_starts_from_the_top_again(stream, rng, again, monkeypatch):
    rows = [f"{a:.3f},{b:.3f}\n" for a, b in rng.normal(size=(N_ROWS, 2))]
    first = second = [f"{tag},{row}" for tag, row in zip(TAGS, rows, strict=True)]
    if again == "new tags":
        second = [f"new {line}" for line in first]
    elif again == "one row over and over":
        first = second = first[:1] * 120 + first[120:]
    with monkeypatch.context() as patch:  # a signal arrives just as the pipe has been emptied
        patch.setattr(live, "deferred_signals", lambda: nullcontext([signal.SIGTERM]))
        patch.setattr(feed_module, "as_they_arrive", lambda chunks, is_stopping: chunks)
        assert piped(stream, ["tag,a,b\n", *first[:150]], monkeypatch).status == 143
    assert piped(stream, ["tag,a,b\n", *second], monkeypatch).status == 0
    expected = first if again == "the same rows" else first[:150] + second
    assert tags("out.csv") == [line.split(",")[0] for line in expected]
    assert stream.n_learned == len(expected)


@every_format
def test_a_finished_input_adds_only_the_rows_that_it_has_gained(command, output):
    Path("feed/200.csv").rename("later")
    for _ in range(2):
        assert command("feed", output).status == 0
        assert tags(output) == TAGS[:200]
    Path("later").rename("feed/200.csv")
    assert "Skipped the 200 rows" in command("feed", output).err
    assert tags(output) == TAGS
    assert command.n_learned == N_ROWS


def test_a_finished_input_is_read_again_for_a_new_output(stream):
    stream("feed", "out.csv")
    assert "It is all read again" in stream("feed", "again.csv").err
    assert tags("again.csv") == TAGS
    assert stream.n_learned == 2 * N_ROWS


@every_format
def test_an_output_of_another_run_is_refused(stream, output):
    stream("feed/0.csv", output)
    stream("feed/40.csv", "x" + output, state="third.ks")
    Path("x" + output).replace(output)
    before = files()
    assert "is not the file that state.ks has been writing" in stream("feed/80.csv", output).err
    assert files() == before


@every_format
def test_a_new_state_sets_the_old_results_aside(stream, output):
    stream("feed/0.csv", output)
    Path(output).chmod(0o600)
    assert f"set-aside-1.{output}" in stream("feed/40.csv", output, state="new.ks").err
    assert (tags(f"set-aside-1.{output}"), tags(output)) == (TAGS[:40], TAGS[40:80])
    assert {x.stat().st_mode & 0o777 for x in Path().glob(f"*{output}")} == {0o600}


@every_format
def test_other_columns_are_refused(stream, output):
    stream("feed/0.csv", output)
    before = files()
    pd.read_csv("feed/40.csv").drop(columns="tag").to_csv("feed/40.csv", index=False)
    assert "but this input gives pc1" in stream("feed/40.csv", output).err
    assert files() == before


@every_format
def test_two_runs_cannot_share_an_output(stream, output):
    stream("feed/0.csv", output)
    with LiveRun(Path("state.ks"), Path(output)):
        assert "Another run is writing" in stream("feed/40.csv", output).err
    assert tags(output) == TAGS[:40]


def test_a_second_table_and_extra_data_follow_the_state(rng):
    def follow(model, numbers, n_saved):
        with LiveRun(Path("s.ks"), Path("a.csv"), events=Path("b.csv")) as run:
            resumed_at = run.extra.get("last")
            with run.checkpoints(model) as checkpoint:
                for number in numbers:
                    with run.step(model):
                        model.partial_fit(rng.normal(size=(5, 2)))
                        run.extra["last"] = number
                        run.write(pl.DataFrame(), {"tag": [number]})
                        if number == n_saved:
                            raise OSError("the second table cannot be written")
                        run.write(pl.DataFrame(), {"tag": [-number]}, to="events")
                    checkpoint()
        return resumed_at

    with pytest.raises(OSError, match="second table"):
        follow(StreamingKernelPCA(), range(5), n_saved=3)
    assert follow(load("s.ks"), range(3, 5), n_saved=None) == 2
    assert (tags("a.csv"), tags("b.csv")) == ([0, 1, 2, 3, 4], [0, -1, -2, -3, -4])


def test_long_parquet_results_wait_on_disk(run, monkeypatch):
    monkeypatch.setattr(live, "_CHECKPOINT_SECONDS", 1000)
    monkeypatch.setattr(output_module, "_MOST_BYTES_IN_MEMORY", 2000)
    assert run("stream", "feed", "-o", "out.parquet").status == 0
    assert tags("out.parquet") == TAGS
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("arguments", [["stream"], ["transform", "model.ks"]], ids=str)
def test_gzip_output_unpacks_under_its_own_name(run, arguments):
    run("fit", "feed", "-o", "model.ks")
    run(*arguments, "feed", "-o", "out.csv.gz")
    content = Path("out.csv.gz").read_bytes()
    assert content[10:].startswith(b"out.csv\0")
    assert gzip.decompress(content).count(b"\n") == pl.read_csv("out.csv.gz").height + 1 == 241


def test_a_damaged_record_is_reported(stream):
    StreamingKernelPCA(standardize=True).fit(np.eye(3)).save("state.ks")
    with zipfile.ZipFile("state.ks", "a") as archive:
        archive.writestr("run.json", '{"outputs": {"output": {"length": -1}}}')
    assert "state.ks is damaged" in stream("feed", "out.csv").err
