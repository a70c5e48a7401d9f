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
    from rich.table import Column, Table

    from jaxsel.data.catalogue import BUILT, CATALOGUE, TABLES, data_folder, find
    from jaxsel.data.stand_ins import STAND_INS

    table = Table("Name", "About", "Here", box=box.SIMPLE_HEAD)
    for name, entry in (CATALOGUE | TABLES).items():
        absent = "no; runs are simulated" if name in STAND_INS | TABLES else "no"
        table.add_row(name, entry.about, "yes" if find(name) else absent)
    stdout.print(table)

    names, sizes = Column("Name", no_wrap=True), Column("MB", justify="right")
    about = Column("Built from its source", overflow="fold")
    table = Table(names, about, sizes, "Here", box=box.SIMPLE_HEAD)
    for name, built in BUILT.items():
        text = f"{built.about}. {_credit(name)}"
        table.add_row(name, text, f"{built.megabytes:.1f}", "yes" if find(name) else "no")
    stdout.print(table)
    say(f"The data folder is {data_folder()}. JAXSEL_DATA sets another.")


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="The collection's name in `jaxsel data list`.")],
    server: Annotated[
        str | None, typer.Option(help="A mirror to download from, instead of GitHub's raw files.")
    ] = None,
) -> None:
    """Download a collection or build it from its source, and verify its checksums."""
    from jaxsel.data import download
    from jaxsel.data.catalogue import BUILT

    say(f"{name} is in {download.fetch(name, server or download.GITHUB)}")
    if name in BUILT:
        say(_credit(name))


def _credit(name: str) -> str:
    from jaxsel.data.catalogue import BUILT

    return f"From {BUILT[name].credit}. Licence: {BUILT[name].licence}."


@app.command()
def example(folder: Annotated[Path, typer.Argument(help="The folder to write it to.")]) -> None:
    """Write a small simulated job to try the commands on."""
    from jaxsel.formats.exchange.example import write_example

    write_example(folder)
    say(f"Wrote simulated predictions.csv, texts.csv and truth.csv, and colleague.py, to {folder}.")
