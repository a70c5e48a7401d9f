"""`jaxsel gather`: a sweep's folders in one table and one figure."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from jaxsel.console import plain_table, printable, say, stdout, warn
from jaxsel.errors import first_few
from jaxsel.files import staged


def gather(folder: Annotated[Path, Argument(help="The folder that holds the runs.")]) -> None:
    """Write gathered.csv and gathered.png, from the runs of a sweep."""
    from jaxsel.report import sweep
    from jaxsel.report.folder import write_csv

    found = sweep.gather(folder)
    with staged(folder) as scratch:
        write_csv(scratch / "gathered.csv", found.rows)
        sweep.plot(found).savefig(scratch / "gathered.png")
    has_stays = found.measure == "labels_to_90"
    stay_heading = ["Stays at 90% from"] if has_stays else []
    table = plain_table("Run and method", found.measure, "95% interval", *stay_heading)
    for row in found.headlines():
        value, low, high = (cell or "never" for cell in found.estimate(row))
        cells = [f"{row['run']}: {found.name(row)}", value, f"{low} to {high}"]
        if has_stays:
            cells.append(row["labels_to_stay_90"] or "never")
        table.add_row(*map(printable, cells))
    stdout.print(table)
    if found.unfinished:
        warn(f"Unfinished: {first_few(found.unfinished, 10)}. Run the sweep with resume=true.")
    say(f"Wrote all {len(found.rows):,} rows to {folder / 'gathered.csv'}, and gathered.png.")
