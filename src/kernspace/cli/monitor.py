"""kernspace monitor"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

import kernspace
from kernspace.cli import options
from kernspace.cli.console import note, progress_bars
from kernspace.cli.files import check_outputs, load_model, read_all, save_model
from kernspace.cli.live import LiveRun
from kernspace.cli.options import STDIN, KernelFlags, Missing, TableFlags, with_flag_groups
from kernspace.cli.signals import exit_if_signalled
from kernspace.core.wording import counted
from kernspace.exceptions import FrozenSensorWarning

if TYPE_CHECKING:
    from kernspace.monitoring.backtest import Backtest
    from kernspace.monitoring.clock import Timed
    from kernspace.tables.table import Table

app = Typer(
    help="Raise alarms on a feed, and name the sensors to blame.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_TOO_MANY = 3  # times the alarms that were asked for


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
    missing: options.MissingPolicy = Missing.FILL,
    table_flags: TableFlags,
) -> None:
    """Learn normal operation from a table in time order, and test that on its last rows."""
    from kernspace.monitoring.backtest import backtest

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
    with progress_bars(), warnings.catch_warnings(record=True) as warned:
        table = table_flags.open(data, categories="recurring")
        rows, times = timed = _read(table, missing)
        model = kernspace.KernelMonitor(**parameters).fit(timed)
        tested = backtest(model, rows, times)
    save_model(model, output, table)
    note(f"Learned {counted(rows.n_rows, 'row')} of {counted(rows.n_columns, 'column')}.")
    _note_findings(model, warned)
    note(_verdict(tested, false_alarm_rate), f"{_settings(model)} Saved {output}.")


@app.command()
@with_flag_groups
def run(
    model_file: options.ModelIn,
    data: options.Data = STDIN,
    *,
    output: options.TableOut = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Keep a page of events and charts up to date.")
    ] = None,
    events: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write a line to this table as each event opens and closes."),
    ] = None,
    state: Annotated[
        Path | None,
        Option(metavar="FILE", help="Go on from this file if it exists, and keep it up to date."),
    ] = None,
    table_flags: TableFlags,
) -> None:
    """Judge each row of a feed as it arrives.

    Writes its statistics, alarm and leading variables. A row with a missing or bad value is
    judged from its other sensors.
    """
    from kernspace.cli.monitor_feed import MonitorFeed

    if str(events) == str(output or "-") == "-":
        raise ValueError("The rows and the events cannot share standard output: give -o a file.")
    check_outputs(state, report, live=[output, events], inputs=[model_file, data])
    warnings.simplefilter("always", FrozenSensorWarning)
    with LiveRun(state, output, events=events) as live:
        model = _resumed(model_file, state)
        table = table_flags.open(data, model=model)
        feed = MonitorFeed(model, table, live, report, _settings(model))
        stopped_by = live.follow(model, table, feed.answer, feed.write_report)
    if feed.n_rows:
        note(feed.summary(), *(f"Saved {path}." for path in (state, report) if path))
    exit_if_signalled(stopped_by)


@app.command()
@with_flag_groups
def accept(
    model_file: options.ModelIn,
    data: options.Data,
    output: options.ModelOut,
    *,
    missing: options.MissingPolicy = Missing.FILL,
    table_flags: TableFlags,
) -> None:
    """Take DATA as normal too, such as a new operating mode."""
    check_outputs(output, inputs=[data])
    model = _load(model_file)
    with progress_bars(), warnings.catch_warnings(record=True) as warned:
        table = table_flags.open(data, model=model)
        timed = _read(table, missing)
        model.accept(timed)
    save_model(model, output, table)
    _note_findings(model, warned)
    note(f"Accepted {counted(timed.table.n_rows, 'row')} as normal. Saved {output}.")


def _read(table: "Table", missing: Missing) -> "Timed":
    from kernspace.cli.monitor_feed import time_labels
    from kernspace.monitoring.clock import Timed

    clock = table.clock if table.clock and table.clock.is_ordered else None
    rows, carried = read_all(table, missing, clock.columns if clock else ())
    if clock is None:
        return Timed(rows, None)

    def label(position: int) -> str:
        return f"{rows.row_label(position)} ({time_labels(clock, carried[position])[0]})"

    return Timed(rows.labelled(label), clock.times(carried))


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


def _note_findings(model: Any, warned: list[warnings.WarningMessage]) -> None:
    """Some of the findings were warnings too, and are shown only as such."""
    texts = [str(warning.message) for warning in warned]
    note(*(text for text in model.findings_ if text not in texts))
    note(*(f"Warning: {text}" for text in texts))


def _verdict(tested: "Backtest | None", rate: float) -> str:
    if tested is None:
        return "The file is too short to spare its last rows for a backtest."
    n_rows, n_alarms, n_events = tested
    text = (
        f"Backtest: fitted without the last {n_rows:,} rows, it raised {n_alarms / n_rows:.1%} "
        f"alarms and {counted(n_events, 'event')} on them."
    )
    if n_alarms <= _TOO_MANY * (rate * n_rows + 1):
        return text
    return (
        f"{text} Warning: that is far more than {100 * rate:g}%. Unless those rows hold a fault, "
        "the file does not cover all normal operation: use a longer one, or --half-life."
    )
