"""`jaxsel data`: the catalogue of published collections."""

from pathlib import Path
from typing import Annotated

import typer

from jaxsel.console import say, stdout

app = typer.Typer(
    help="List and fetch published collections, or write an example.", no_args_is_help=True
)


@app.command("list")
def list_collections() -> None:
    """Show the catalogue, and which collections are on this machine."""
    from rich import box
    from rich.table import Table

    from jaxsel.data.catalogue import CATALOGUE, TABLES, data_folder, find
    from jaxsel.data.stand_ins import STAND_INS

    table = Table("Name", "About", "Here", box=box.SIMPLE_HEAD)
    for name, entry in (CATALOGUE | TABLES).items():
        absent = "no; runs are simulated" if name in STAND_INS | TABLES else "no"
        table.add_row(name, entry.about, "yes" if find(name) else absent)
    stdout.print(table)
    say(f"The data folder is {data_folder()}. JAXSEL_DATA sets another.")


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="The collection's name in `jaxsel data list`.")],
    server: Annotated[
        str | None, typer.Option(help="A mirror to download from, instead of GitHub's raw files.")
    ] = None,
) -> None:
    """Download a collection, and verify its checksums."""
    from jaxsel.data import download

    say(f"{name} is in {download.fetch(name, server or download.GITHUB)}")


@app.command()
def example(folder: Annotated[Path, typer.Argument(help="The folder to write it to.")]) -> None:
    """Write a small simulated job to try the commands on."""
    from jaxsel.formats.example import write_example

    write_example(folder)
    say(f"Wrote simulated predictions.csv, texts.csv and truth.csv, and colleague.py, to {folder}.")
