"""kernspace stream"""

from collections import deque
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kernspace
from kernspace.cli import options
from kernspace.cli.console import counted, note, progress_bars
from kernspace.cli.files import check_outputs, draw_components, load_model
from kernspace.cli.live import exit_if_signalled, follow
from kernspace.cli.options import STDIN, KernelFlags, TableFlags, with_flag_groups
from kernspace.cli.results import score_columns, with_gaps

_PLOTTED_ROWS = 5000


@with_flag_groups
def stream(
    data: options.Data = STDIN,
    *,
    state: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Go on from this model if it exists, and keep it up to date."),
    ] = None,
    output: options.TableOut = None,
    n_components: Annotated[
        int | None, Option("--n-components", "-n", metavar="K", help="[default: 2]")
    ] = None,
    half_life: options.HalfLife = None,
    n_landmarks: options.Landmarks = None,
    plot: options.Plot = None,
    kernel_flags: KernelFlags,
    table_flags: TableFlags,
) -> None:
    """Score each row as it arrives, then learn it.

    A row with a missing or bad value comes out with empty results and is not learned.
    """
    import numpy as np

    from kernspace.core.rows import ArrayRows
    from kernspace.io.formats import Chunk
    from kernspace.io.output import table_writer

    check_outputs(state, output, plot, inputs=[data])
    flags = {"n_components": n_components, "half_life": half_life, "n_landmarks": n_landmarks}
    resumes = state is not None and state.exists()
    if state and resumes:
        model = _resumed(state, kernel_flags.given(**flags))
    else:
        model = kernspace.StreamingKernelPCA(**kernel_flags.parameters(**flags))
    table = table_flags.open(data, model=model if resumes else None)
    latest: deque[np.ndarray] = deque(maxlen=_PLOTTED_ROWS)

    def answer(chunk: Chunk) -> None:
        complete = chunk.is_complete
        rows = chunk.values[complete]
        scores, error = np.empty((0, model.n_components)), np.empty(0)
        if len(rows):
            scores, error = model.update(ArrayRows(rows, table.features))
        if plot:
            latest.extend(rows[-_PLOTTED_ROWS:].copy())
        results = score_columns(with_gaps(scores, complete))
        write(chunk.carried, results | {"error": with_gaps(error, complete)})

    def checkpoint() -> None:
        if state and hasattr(model, "n_samples_seen_"):
            model.save(state)

    with progress_bars(writes_stdout=output is None), table_writer(output, live=True) as write:
        stopped_by = follow(table, answer, checkpoint)
    n_seen = getattr(model, "n_samples_seen_", 0)
    saved = f" Saved {state}." if state and n_seen else ""
    note(f"The model has learned {counted(n_seen, 'row')}.{saved}")
    if plot and latest:
        draw_components(plot, model, np.array(latest))
    exit_if_signalled(stopped_by)


def _resumed(state: Path, given: dict[str, Any]) -> Any:
    model = load_model(state, "inverse_transform", "learn components from a stream")
    if isinstance(model, kernspace.KernelPCA):
        own = {name: given[name] for name in given.keys() & {"half_life", "n_landmarks"}}
        model = kernspace.StreamingKernelPCA.from_batch(model, **own)
    for name, value in given.items():
        if (saved := getattr(model, name, None)) != value:
            raise ValueError(
                f"{state} has {name} {saved}, not {value}. Leave out "
                f"--{name.replace('_', '-')} to go on with it, or choose a new state file."
            )
    if not isinstance(model.n_components, int):
        raise ValueError(f"{state} has no fixed number of components, so its columns would vary.")
    note(f"Going on from {counted(model.n_samples_seen_, 'row')} in {state}.")
    return model
