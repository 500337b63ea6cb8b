"""kernspace monitor"""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, load_model, read_all
from kernspace.cli.live import LiveRun
from kernspace.cli.options import STDIN, KernelFlags, Missing, TableFlags, with_flag_groups
from kernspace.cli.signals import exit_if_signalled
from kernspace.core.wording import counted
from kernspace.exceptions import BadValueWarning, FrozenSensorWarning

if TYPE_CHECKING:
    import polars as pl

    from kernspace.monitoring.episodes import GapLog

app = Typer(
    help="Raise alarms on a feed, and name the sensors to blame.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_N_LEADING = 3
_TIME_NAME = re.compile("time|date|epoch|^ts?$", re.IGNORECASE)
_TIME_VALUE = re.compile(r"\d\d?:\d\d|\d+([-./])\d\d?\1\d+")


@app.command()
@with_flag_groups
def fit(
    data: options.Data,
    output: options.ModelOut,
    *,
    false_alarm_rate: Annotated[
        float, Option(metavar="RATE", help="The share of normal rows that may raise an alarm.")
    ] = 0.01,
    lags: Annotated[int, Option(metavar="L", help="Judge each row with so many before it.")] = 0,
    smoothing: Annotated[
        float, Option(metavar="S", help="From 0 to below 1. More finds smaller faults, later.")
    ] = 0.0,
    half_life: options.HalfLife = None,
    n_components: Annotated[
        int | None, Option("--n-components", "-n", metavar="K", help="[default: from the data]")
    ] = None,
    n_landmarks: options.Landmarks = None,
    n_jobs: Annotated[int | None, Option(help="Threads. [default: all cores]")] = None,
    kernel_flags: KernelFlags,
    missing: options.MissingPolicy = Missing.STOP,
    table_flags: TableFlags,
) -> None:
    """Learn normal operation from a table in time order."""
    check_outputs(output, inputs=[data])
    parameters = kernel_flags.parameters(
        false_alarm_rate=false_alarm_rate,
        lags=lags,
        smoothing=smoothing,
        half_life=half_life,
        n_components=n_components,
        n_landmarks=n_landmarks,
        n_jobs=n_jobs,
    )
    with progress_bars():
        rows = read_all(table_flags.open(data), missing).rows
        model = kernspace.KernelMonitor(**parameters).fit(rows)
    model.save(output)
    note(
        f"Learned {counted(rows.n_rows, 'row')} of {counted(rows.n_columns, 'column')}.",
        f"{_settings(model)} Saved {output}.",
    )


@app.command()
@with_flag_groups
def run(
    model_file: options.ModelIn,
    data: options.Data = STDIN,
    *,
    output: options.TableOut = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Keep a page of charts and episodes up to date.")
    ] = None,
    state: Annotated[
        Path | None,
        Option(metavar="FILE", help="Go on from this file if it exists, and keep it up to date."),
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Judge each row of a feed as it arrives.

    Writes its statistics, alarm and leading variables. A row with a missing or bad value comes
    out with empty results: it raises no alarm and is not learned.
    """
    import numpy as np

    from kernspace.monitoring.episodes import GapLog
    from kernspace.persistence.atomic import replacing
    from kernspace.rows.blocks import ArrayRows
    from kernspace.tables.chunks import Chunk

    check_outputs(state, report, live=[output], inputs=[model_file, data])
    warnings.simplefilter("ignore", BadValueWarning)  # `follow` names the line instead
    warnings.simplefilter("always", FrozenSensorWarning)
    page, n_alarms = None, 0

    def answer(chunk: Chunk) -> None:
        nonlocal n_alarms
        if not len(chunk.values):
            return
        statistics, parts = model.update_and_explain(ArrayRows(chunk.values, table.features))
        live.write(chunk.carried, _results(statistics, parts, table.features, chunk.is_complete))
        _note_silence(gaps, np.isnan(chunk.values), table.features)
        n_alarms += int(statistics.alarm.sum())
        if page:
            page.add(statistics, parts, _times(chunk.carried))

    def write_report() -> None:
        if page and report:
            with replacing(report) as temporary:
                temporary.write_text(page.html(), encoding="utf-8", errors="replace")

    with LiveRun(state, output) as live:
        model = _resumed(model_file, state)
        table = table_flags.open(data, model=model)
        n_before, gaps = model.n_samples_seen_, GapLog(len(table.features))
        if report:
            from kernspace.monitoring.report import Report

            page = Report(table.name, table.features, _settings(model), gaps)
        stopped_by = live.follow(model, table, answer, write_report)
    if n_rows := model.n_samples_seen_ - n_before:
        unjudged = f" that could be judged, of {n_rows:,}" if gaps.n_rows else ""
        note(f"{counted(n_alarms, 'alarm')} in {counted(n_rows - gaps.n_rows, 'row')}{unjudged}.")
        note(*(f"Saved {path}." for path in (state, report) if path))
    exit_if_signalled(stopped_by)


@app.command()
@with_flag_groups
def accept(
    model_file: options.ModelIn,
    data: options.Data,
    output: options.ModelOut,
    *,
    missing: options.MissingPolicy = Missing.STOP,
    table_flags: TableFlags,
) -> None:
    """Take DATA as normal too, such as a new operating mode."""
    check_outputs(output, inputs=[data])
    model = _load(model_file)
    with progress_bars():
        rows = read_all(table_flags.open(data, model=model), missing).rows
        model.accept(rows)
    model.save(output)
    note(f"Accepted {counted(rows.n_rows, 'row')} as normal. Saved {output}.")


def _load(path: Path) -> Any:
    return load_model(path, "contributions", "monitor a feed")


def _resumed(model_file: Path, state: Path | None) -> Any:
    model = _load(model_file)
    if state is None or not state.exists():
        return model.reset()
    resumed = _load(state)
    if resumed.fingerprint_ != model.fingerprint_:
        raise ValueError(
            f"{state} began with another model than {model_file}. Choose a new state file."
        )
    note(f"Going on from {counted(resumed.n_samples_seen_, 'row')} in {state}.")
    return resumed


def _settings(model: Any) -> str:
    drift = f", half-life {model.half_life:g} rows" if model.half_life else ""
    return (
        f"Limits set for {100 * model.false_alarm_rate:g}% false alarms, with "
        f"{counted(model.lags, 'lag')} and smoothing {model.smoothing:g}{drift}."
    )


def _note_silence(gaps: "GapLog", is_missing: Any, names: list[str]) -> None:
    """A dead sensor stops every alarm, which must not pass for a quiet plant."""
    from kernspace.core.wording import listed
    from kernspace.monitoring.episodes import SILENT_ROWS

    died, returned = (
        listed([repr(names[j]) for j in x.nonzero()[0]]) for x in gaps.add(is_missing)
    )
    if died:
        note(
            f"Warning: no reading from {died} for {SILENT_ROWS} rows on end. No row is judged "
            "meanwhile, so no alarm can be raised. If it lasts, fit again with --ignore."
        )
    if returned:
        note(f"There are readings from {returned} again.")


def _results(statistics: Any, parts: Any, names: list[str], is_complete: Any) -> dict[str, Any]:
    import polars as pl

    gaps = (~is_complete).nonzero()[0]
    leading = (-parts).argsort(axis=1)[:, :_N_LEADING].T
    words = {"alarm": pl.Series(statistics.alarm).cast(pl.Int8)} | {
        f"leading{place}": pl.Series(names).gather(columns)
        for place, columns in enumerate(leading, 1)
    }
    return statistics._asdict() | {
        name: column.scatter(gaps, None) if len(gaps) else column for name, column in words.items()
    }


def _times(carried: "pl.DataFrame") -> Any:
    """Each row's time as text, if the table has any."""
    import polars as pl

    firsts = {x.name: str(x.drop_nulls().first()) for x in carried}
    names = [name for name, x in firsts.items() if _TIME_NAME.search(name) or _TIME_VALUE.match(x)]
    if not names:
        return None
    return carried.select(pl.concat_str(carried[names], separator=" ").fill_null("")).to_series()
