"""The `jaxsel` command."""

import sys

import typer

from jaxsel.cli import data
from jaxsel.errors import InputError

app = typer.Typer(
    help="Find the best of many classifiers with the fewest labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(data.app, name="data")


def main() -> None:
    try:
        app(prog_name="jaxsel")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
