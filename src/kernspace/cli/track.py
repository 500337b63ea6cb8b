"""kernspace track"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, load_model
from kernspace.cli.live import LiveRun
from kernspace.cli.signals import deferred_signals, exit_if_signalled
from kernspace.core import progress
from kernspace.core.wording import counted

if TYPE_CHECKING:
    from kernspace.tracking.tracker import Sighting, Tracker

_COLUMNS = "frame", "x", "y", "w", "h", "confidence", "lost"
_ROWS_PER_WRITE = 50


def track(
    source: Annotated[
        Path, Argument(metavar="VIDEO", help="A video file, or a folder with an image per frame.")
    ],
    box: Annotated[
        str | None,
        Option(
            metavar="X,Y,W,H",
            help="The object in the first frame: its top-left corner, counted from 0, and its "
            "size, in pixels. [default: the first box of --truth]",
        ),
    ] = None,
    output: options.TableOut = None,
    video: Annotated[
        Path | None, Option(metavar="OUT", help="Write a copy with the boxes drawn in, as H.264.")
    ] = None,
    truth: Annotated[
        Path | None,
        Option(metavar="CSV", help="The true boxes (x, y, w, h). Prints overlap and precision."),
    ] = None,
    state: Annotated[
        Path | None,
        Option(
            metavar="MODEL", help="Go on from this tracker if it exists, and save it at the end."
        ),
    ] = None,
) -> None:
    """Follow an object through a video, and write its boxes.

    If the video breaks off or the run is stopped, all that was found so far is kept.
    """
    from kernspace.media.video import frame_files, open_clip, video_writer
    from kernspace.tables.true_boxes import read_true_boxes
    from kernspace.tracking.drawing import annotated

    images = frame_files(source) if source.is_dir() else [source]
    check_outputs(video, state, live=[output], inputs=[images, truth])
    true_boxes = read_true_boxes(truth) if truth else {}
    resumed = _resumed(state, box) if state and state.exists() else None
    first_box = None if resumed else _first_box(box, true_boxes)
    summary = _TrackingSummary(_counted_like(first_box, true_boxes))
    problem: Exception | None = None

    with LiveRun(state, output) as run, ExitStack() as stack:
        clip = stack.enter_context(open_clip(source))
        if (frame := next(clip.frames, None)) is None:
            raise ValueError(f"{source} holds no frame.")
        tracker, sighting = _begun(resumed, frame, first_box)
        film = video and stack.enter_context(video_writer(video, clip.rate, frame.shape))
        stack.enter_context(progress_bars(writes_stdout=output is None))
        advance = stack.enter_context(progress.task("Tracking", clip.n_frames))
        signals = stack.enter_context(deferred_signals())
        stack.enter_context(run.checkpoints(tracker))
        stack.enter_context(run.step(tracker))
        write = stack.enter_context(_box_writer(run))
        while frame is not None:
            summary.add(sighting, is_given=tracker.n_samples_seen_ == 1)
            write(summary.n_frames, sighting)
            if film:
                film(annotated(frame, sighting))
            advance(1)
            try:
                if (frame := None if signals else next(clip.frames, None)) is not None:
                    sighting = tracker.update(frame)
            except (ValueError, OSError) as error:  # the outputs are finished before it is told
                frame, problem = None, error

    saved = [str(path) for path in (output, video, state) if path and str(path) != "-"]
    note(summary.outcome() + (f" Saved {', '.join(saved)}." if saved else ""))
    if truth:
        note(summary.accuracy())
    if problem:
        raise ValueError(f"Stopped after frame {summary.n_frames:,}. {problem}")
    exit_if_signalled(signals[0] if signals else 0)


def _resumed(state: Path, box: str | None) -> "Tracker":
    tracker = load_model(state, "box", "follow an object")
    if box is not None:
        raise ValueError(
            f"{state} is already following an object. Leave out --box to go on with it, or "
            "choose a new state file."
        )
    note(f"Going on from {counted(tracker.n_samples_seen_, 'frame')} in {state}.")
    return tracker


def _first_box(text: str | None, true_boxes: dict[int, Any]) -> list[float]:
    if text is None and 1 in true_boxes:
        return true_boxes[1].tolist()
    try:
        x, y, w, h = map(float, (text or "").strip("()[] ").replace(",", " ").split())
    except ValueError:
        given = "" if text is None else f", not {text!r}"
        raise BadParameter(f"give the object's place as --box X,Y,W,H{given}.") from None
    return [x, y, w, h]


def _counted_like(first_box: list[float] | None, true_boxes: dict[int, Any]) -> dict[int, Any]:
    """Published boxes often count pixels from 1, which shows if they start one pixel off."""
    offset = (1, 1, 0, 0)
    if first_box is None or 1 not in true_boxes or (true_boxes[1] - offset).tolist() != first_box:
        return true_boxes
    note("The true boxes start one pixel from --box, so they are taken to count pixels from 1.")
    return {number: box - offset for number, box in true_boxes.items()}


def _begun(resumed: "Tracker | None", frame: Any, box: Any) -> tuple["Tracker", "Sighting"]:
    from kernspace.tracking.tracker import Sighting

    if resumed:
        return resumed, resumed.update(frame)
    tracker = kernspace.Tracker(frame, box)
    return tracker, Sighting(tracker.box, 1.0, False)


@contextmanager
def _box_writer(run: LiveRun) -> Iterator[Any]:
    """Yield `write(frame number, sighting)`. A table is written faster in batches."""
    import polars as pl

    rows: list[tuple[float, ...]] = []

    def flush() -> None:
        if rows:
            run.write(pl.DataFrame(), dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)))
            rows.clear()

    def write(number: int, sighting: "Sighting") -> None:
        box = (round(value, 2) for value in sighting.box)
        rows.append((number, *box, round(sighting.confidence, 3), int(sighting.lost)))
        if len(rows) == _ROWS_PER_WRITE:
            flush()

    try:
        yield write
    finally:
        flush()


class _TrackingSummary:
    """What is said about the run at its end."""

    def __init__(self, true_boxes: dict[int, Any]) -> None:
        self.n_frames = self._n_lost = 0
        self._true_boxes = true_boxes
        self._pairs: list[tuple[Any, Any]] = []
        self._started = 0.0

    def add(self, sighting: "Sighting", *, is_given: bool) -> None:
        self._started = self._started or time.perf_counter()
        self.n_frames += 1
        self._n_lost += sighting.lost
        if self.n_frames in self._true_boxes and not is_given:
            self._pairs.append((sighting.box, self._true_boxes[self.n_frames]))

    def outcome(self) -> str:
        rate = self.n_frames / (time.perf_counter() - self._started)
        lost = f"lost in {self._n_lost:,}" if self._n_lost else "never lost"
        frames = counted(self.n_frames, "frame")
        return f"Tracked {frames} at {rate:,.0f} a second; the object was {lost}."

    def accuracy(self) -> str:
        from kernspace.tracking.boxes import PRECISION_PIXELS, overlap, precision

        if not self._pairs:
            return "None of the tracked frames has a true box."
        found, true = zip(*self._pairs, strict=True)
        return (
            f"Over {counted(len(found), 'frame')} with a true box: mean overlap "
            f"{overlap(found, true).mean():.3f}, precision {precision(found, true):.1%} "
            f"(centres within {PRECISION_PIXELS} pixels)."
        )
