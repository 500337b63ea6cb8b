"""The command line. Commands import numerical libraries only when they run."""

import gc
import os
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

import kernspace
from kernspace.cli import (
    classify,
    cluster,
    demo,
    denoise,
    fit,
    info,
    monitor,
    regress,
    stream,
    track,
    transform,
)
from kernspace.cli.console import note
from kernspace.cli.signals import termination_signals
from kernspace.exceptions import OutlierWarning

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
app.command()(demo.demo)
app.command()(fit.fit)
app.command()(transform.transform)
app.command()(stream.stream)
app.command()(denoise.denoise)
app.command()(cluster.cluster)
app.command()(track.track)
app.command()(info.info)
app.add_typer(monitor.app, name="monitor")
app.add_typer(classify.app, name="classify")
app.add_typer(regress.app, name="regress")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kernspace {kernspace.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Kernel PCA and its uses, from a table or an endless stream, in fixed memory."""


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    note(f"Warning: {message}")
    if category is OutlierWarning:
        note("If such a value stands for no reading, name it with --na-values.")


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status. Errors become a line on standard error."""
    command = typer.main.get_command(app)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            with command.make_context("kernspace", arguments or ["--help"]) as context:
                command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Keep Python from flushing to it at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"Error: {place}{error.strerror or error}")
        return 1
    except (ValueError, MemoryError, ImportError) as error:
        note(f"Error: {str(error) or 'out of memory'}")
        return 1
    except Exception as error:
        if type(error).__name__ == "OutOfMemoryError":  # PyTorch's, which is no MemoryError
            note("Error: the device is out of memory. Use fewer landmarks, or leave out --device.")
            return 1
        if not hasattr(error, "format_message"):  # typer does not export its usage error
            raise
        where = getattr(getattr(error, "ctx", None), "command_path", "kernspace")
        note(f"Error: {error.format_message()} See `{where} --help`.")
        return 2
    return 0


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Unwind as for Ctrl-C, so that no unfinished file is left behind.
    for number in termination_signals():
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    # Collecting among the objects of imported libraries takes a fifth of a short command's time.
    gc.set_threshold(20_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
