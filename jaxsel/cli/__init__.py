"""The `jaxsel` command. Each command imports what it needs when it runs, to keep --help quick."""

import atexit
import contextlib
import gc
import sys
from typing import Annotated

import typer

from jaxsel import __version__
from jaxsel.cache import keep_compilations
from jaxsel.cli import (
    answers,
    audits,
    changes,
    collections,
    data,
    inspection,
    new_selection,
    races,
    server,
    sweeps,
    verdicts,
)
from jaxsel.console import escape_unencodable, printable
from jaxsel.errors import InputError
from jaxsel.live.verdict.device import without_accelerators

# These are soon over, and run no code of the user's that might count on the garbage collector.
_BRIEF_COMMANDS = {"plan", "start", "ask", "tell", "status", "confirm", "compare"}

app = typer.Typer(
    help="Find the best of many models with the fewest labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    inspection.inspect,
    new_selection.plan,
    new_selection.start,
    races.race,
    answers.ask,
    answers.tell,
    answers.undo,
    answers.label,
    server.serve,
    verdicts.status,
    verdicts.confirm,
    verdicts.compare,
    verdicts.report,
    verdicts.export,
    changes.add,
    changes.drop,
):
    app.command(rich_help_panel="Choosing a model")(command)
for other in (collections.collect, collections.rankings, audits.audit, sweeps.gather):
    app.command()(other)
app.add_typer(data.app, name="data")


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"jaxsel {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Declares the options that come before a command."""


def main() -> None:
    escape_unencodable()
    keep_compilations()
    thresholds = gc.get_threshold()
    if _BRIEF_COMMANDS.intersection(sys.argv[1:2]):
        # Searching JAX's objects for garbage, at import and at exit, would take a fifth of `ask`.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    try:
        # A race first runs the user's script, and collect their models.
        is_users = {"race", "collect"}.intersection(sys.argv[1:2])
        with contextlib.nullcontext() if is_users else without_accelerators():
            app(prog_name="jaxsel")
    except (InputError, OSError) as error:
        print(f"Error: {printable(error)}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.set_threshold(*thresholds)
