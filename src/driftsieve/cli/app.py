"""The `driftsieve` command. Commands import their machinery when they run, so that `--help` is quick."""

import atexit
import gc
import os
import sys
import warnings
from typing import Annotated

import typer

from driftsieve import __version__
from driftsieve.cli import bench, check, classes, experiments, history, inspect, learn, predict, review, score, serve
from driftsieve.cli.options import reads_files
from driftsieve.cli.terminal import note, progress_bars, write_utf8
from driftsieve.core.errors import DriftsieveError, DriftsieveWarning

OBJECTS_A_COLLECTION = 50_000
"""At Python's own 700, the garbage collector adds about a fifth to the time of imports and of compiling."""
OBJECTS_AT_START = 400_000
"""Before the first collection. It is more than the imports of a command on tables make, which leave no garbage."""

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    experiments.demo,
    reads_files(learn.learn),
    reads_files(check.check),
    reads_files(predict.predict),
    reads_files(review.audit),
    inspect.status,
    review.review,
    reads_files(review.correct),
    reads_files(score.score),
    classes.classes,
    inspect.report,
    serve.serve,
    history.history,
    history.forget,
    history.rebuild,
    history.rollback,
    predict.export,
    reads_files(experiments.evaluate),
    bench.bench,
    bench.sweep,
    inspect.methods,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"driftsieve {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    """Keep a classifier up to date from a drifting stream with noisy labels."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake is one message and exit status 2."""
    if arguments is None:  # the process is ours
        gc.set_threshold(OBJECTS_AT_START)
        gc.callbacks.append(lambda phase, details: gc.set_threshold(OBJECTS_A_COLLECTION))
        atexit.register(gc.freeze)  # spares a last search through every imported object
    write_utf8()
    shown = set()

    def show(message: Warning | str, *details: object, **more: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"warning: {message}")

    with warnings.catch_warnings(), progress_bars():
        warnings.simplefilter("always", DriftsieveWarning)
        warnings.showwarning = show
        try:
            app(arguments, prog_name="driftsieve")
        except DriftsieveError as error:
            note(f"error: {error}")
            sys.exit(2)
        except OSError as error:
            place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            note(f"error: {place}{error.strerror or error}.")
            sys.exit(2)
