"""`jaxsel gather`: a sweep's folders in one table and one figure."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from jaxsel.errors import first_few
from jaxsel.files import staged
from jaxsel.report.console import plain_table, printable, say, stdout, warn


def gather(folder: Annotated[Path, Argument(help="It holds the folders of the runs.")]) -> None:
    """Write gathered.csv and gathered.png, from the runs of a sweep."""
    from jaxsel.report import sweep
    from jaxsel.report.folder import write_csv

    found = sweep.gather(folder)
    with staged(folder) as scratch:
        write_csv(scratch / "gathered.csv", found.rows)
        sweep.plot(found).savefig(scratch / "gathered.png")
    table = plain_table("Run and method", found.measure, "95% interval")
    for row in found.headlines():
        value, low, high = (cell or "never" for cell in found.estimate(row))
        table.add_row(
            *map(printable, (f"{row['run']}: {found.name(row)}", value, f"{low} to {high}"))
        )
    stdout.print(table)
    if found.unfinished:
        warn(f"Unfinished: {first_few(found.unfinished, 10)}. Run the sweep with resume=true.")
    say(f"Wrote all {len(found.rows):,} rows to {folder / 'gathered.csv'}, and gathered.png.")
