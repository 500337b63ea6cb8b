"""A live command's outputs and state file, kept in step through any kind of stop.

A checkpoint first commits the outputs, and then saves the model with a mark at the end of
each. So an output is never behind the state, and the next run can cut it back to its mark.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import is_open_as, note_emptiest_column
from kernspace.cli.signals import deferred_signals
from kernspace.core.wording import counted

if TYPE_CHECKING:
    import polars as pl

    from kernspace.persistence.run_record import OutputMark, RunRecord
    from kernspace.tables.chunks import Chunk
    from kernspace.tables.live_files import LiveFile
    from kernspace.tables.output import Write
    from kernspace.tables.table import Table

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.05  # the most of the time that checkpoints may take


class LiveRun:
    """Owns the state file and the result tables of one run.

    Enter it before loading the model from `state`: it waits for no input, and refuses at once
    an output that is another run's. `output=None` is standard output. Further tables are given
    by the name of their flag, and are left out if None.
    """

    def __init__(self, state: Path | None, output: Path | None, **others: Path | None) -> None:
        from kernspace.persistence.run_record import RunRecord, read_record

        self._state = state
        self._stack = ExitStack()
        self._files: dict[str, LiveFile] = {}
        self._writers: dict[str, Write] = {}
        self._has_started = self._is_unsaved = False
        self._is_in_step = True
        self._n_writes = 0
        with self._stack:
            for flag, path in ({"output": output or Path("-")} | others).items():
                if path:
                    self._open(flag, path)
            self._is_resumed = bool(state and state.exists())
            self._record = read_record(state) if state and self._is_resumed else RunRecord()
            if self._is_resumed:
                self._refuse_foreign_outputs()
            self._stack = self._stack.pop_all()

    @property
    def extra(self) -> dict[str, Any]:
        """JSON data of the command's own. It is saved with the model, and is back on resuming."""
        return self._record.extra

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(
        self, carried: "pl.DataFrame", results: Mapping[str, Any], *, to: str = "output"
    ) -> None:
        """Add rows to the table of the flag `to`, if the user asked for that table."""
        if to in self._writers:
            self._n_writes += 1
            self._start()
            self._writers[to](carried, results)

    def follow(
        self,
        model: Any,
        table: "Table",
        process: Callable[["Chunk"], None],
        after_checkpoint: Callable[[], None] = lambda: None,
    ) -> int:
        """Call `process` on each chunk, which must update `model` and `write` the results.

        There is a checkpoint every few seconds and at the end. Ctrl-C, SIGTERM and SIGHUP wait
        for the rows that have been read. Returns the number of such a signal, or else 0.
        """
        from kernspace.cli import feed

        n_incomplete, mark, is_in_files = 0, None, feed.is_in_files(table)
        chunks: Iterator[tuple[Chunk, Any]] = ((chunk, None) for chunk in table.chunks())
        if self._state:
            has_results = "output" in self._files and not self._files["output"].is_empty
            chunks = feed.unread_chunks(table, self._record.input, has_results)
        with (
            progress_bars(writes_stdout="output" not in self._files),
            deferred_signals() as signals,
            self.checkpoints(model, after_checkpoint) as checkpoint_if_due,
        ):
            for arrival in feed.as_they_arrive(chunks, is_stopping=lambda: bool(signals)):
                if signals and is_in_files:
                    break
                if arrival is not None:
                    chunk, mark = arrival
                    n_new = int((~chunk.is_complete).sum())
                    if n_new and not n_incomplete:
                        note(f"Warning: {table.name}, {chunk.problem}. The feed goes on.")
                    n_incomplete += n_new
                    with self.step(model):
                        process(chunk)
                    model._na_values = table.na_values
                    self._record = replace(self._record, input=mark)
                checkpoint_if_due()
            if mark and not signals:
                self._record = replace(self._record, input=replace(mark, is_finished=True))
                self._is_unsaved = True
        if n_incomplete:
            note(f"{counted(n_incomplete, 'row')} had a missing or bad value.")
            note_emptiest_column(table)
        return signals[0] if signals else 0

    @contextmanager
    def checkpoints(
        self, model: Any, after_each: Callable[[], None] = lambda: None
    ) -> Iterator[Callable[[], None]]:
        """Yield a function to call between steps. There is a last checkpoint at any kind of end."""
        due = time.monotonic() + _CHECKPOINT_SECONDS

        def checkpoint() -> None:
            self._checkpoint(model)
            after_each()

        def checkpoint_if_due() -> None:
            nonlocal due
            if self._is_unsaved and (started := time.monotonic()) > due:
                checkpoint()
                taken = time.monotonic() - started
                due = started + max(_CHECKPOINT_SECONDS, taken / _CHECKPOINT_SHARE)

        try:
            yield checkpoint_if_due
        except BaseException:
            if self._is_in_step and self._is_unsaved:
                checkpoint()
            elif self._has_started:
                for file in self._files.values():
                    with suppress(OSError):  # the first error is the one to report
                        file.commit()
            raise
        if self._is_unsaved:
            checkpoint()
        elif not self._is_resumed:
            self._start()  # an input with no rows has an empty output, not the last run's

    @contextmanager
    def step(self, model: Any) -> Iterator[None]:
        """Encloses learning some rows and writing their results.

        If that fails halfway, the model is not saved again, and the last checkpoint stands.
        """
        if self._state and self._is_resumed and not self._has_started:
            from kernspace.persistence.run_record import replace_record

            self._start()
            # A new file is entered in the state first, or a kill could leave it unrecognised.
            if any(file.is_empty for file in self._files.values()):
                replace_record(self._committed(), self._state)
        before = _n_learned(model), self._n_writes
        try:
            yield
        except BaseException as error:
            if isinstance(error, BrokenPipeError) and not self._files:
                # The reader wants no more results, so none are owed.
                self._record, self._is_unsaved = replace(self._record, input=None), True
            else:
                self._is_in_step = before == (_n_learned(model), self._n_writes)
            raise
        self._is_unsaved = True

    def _open(self, flag: str, path: Path) -> None:
        from kernspace.tables.live_files import live_file
        from kernspace.tables.output import table_writer

        if str(path) == "-" or is_open_as(path, sys.stdout):
            self._writers[flag] = self._stack.enter_context(table_writer(None))
        elif path.exists() and not path.is_file():  # a pipe or a device cannot be resumed
            self._writers[flag] = self._stack.enter_context(table_writer(path))
        else:
            self._files[flag] = self._stack.enter_context(closing(live_file(path)))
            self._writers[flag] = self._files[flag].write

    def _refuse_foreign_outputs(self) -> None:
        for flag, file in self._files.items():
            mark = self._record.outputs.get(flag)
            if not (file.is_empty or (mark and file.holds(mark))):
                raise ValueError(
                    f"{file.path} is not the file that {self._state} has been writing, or it has "
                    f"been changed since. Move it away, or give --{flag} another name."
                )

    def _start(self) -> None:
        """Bring the files back to the state's marks. Until now they have not been touched."""
        if self._has_started:
            return
        for flag, file in self._files.items():
            mark = None if file.is_empty else self._record.outputs.get(flag)
            if self._state and file.goes_past(mark):
                _set_aside(file, mark, self._state)
            file.start_at(mark)
            if mark and mark.length:
                note(f"Adding to {file.path}.")
        self._has_started = True

    def _checkpoint(self, model: Any) -> None:
        from kernspace.persistence.run_record import save_with_record

        self._start()
        self._is_unsaved = False  # so that a checkpoint that fails is not tried again
        record = self._committed()
        if self._state and _n_learned(model):
            save_with_record(model, record, self._state)

    def _committed(self) -> "RunRecord":
        marks = {flag: file.commit() for flag, file in self._files.items()}
        return replace(self._record, outputs=self._record.outputs | marks)


def _n_learned(model: Any) -> int:
    return getattr(model, "n_samples_seen_", 0)


def _set_aside(file: "LiveFile", mark: "OutputMark | None", state: Path) -> None:
    """Keep the results of rows that the state has not learned, since they may hold alarms."""
    folder = file.path.parent if os.access(file.path.parent, os.W_OK) else state.parent
    names = (folder / f"set-aside-{number}.{file.path.name}" for number in count(1))
    copy = next(name for name in names if not name.exists())
    file.copy_rest(mark, copy)
    note(f"{file.path} had results for rows that {state} has not learned. They are now in {copy}.")
