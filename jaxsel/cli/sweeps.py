"""`jaxsel gather`: a sweep's folders as tables and figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import Argument, Option

from jaxsel.console import plain_table, printable, stderr, stdout, warn
from jaxsel.errors import InputError, first_few, unknown_name
from jaxsel.files import staged

if TYPE_CHECKING:
    from jaxsel.engine.results.result import Result
    from jaxsel.report.simulation.estimates import Estimate


def gather(
    folder: Annotated[Path, Argument(help="The folder that holds the runs.")],
    table: Annotated[
        str | None,
        Option(metavar="tex|md", help="Write and print collections × strategies in this format."),
    ] = None,
    measure: Annotated[
        str | None,
        Option(help="The table's measure, such as labels_to_95, labels_to_stay_90 or regret_50."),
    ] = None,
    pdf: Annotated[bool, Option("--pdf", help="Write each figure as a PDF too.")] = False,
) -> None:
    """Join the runs of a sweep in tables and figures, with their seeds pooled."""
    from jaxsel.report.simulation import estimates, sweep
    from jaxsel.report.simulation.folder import files_in, write_csv, write_figure

    folder = folder.expanduser()
    found = sweep.gather(folder)
    results = found.results()
    text = None if table is None and measure is None else _league(results, table, measure)
    headlines = estimates.estimates(found, results)
    with staged(folder) as scratch:
        write_csv(scratch / "gathered.csv", found.rows)
        write_figure(scratch, "gathered", estimates.plot(headlines, [*results.values()]), pdf)
        if results:
            _write_pooled(scratch, results, pdf)
        if text:
            (scratch / f"gathered.{table}").write_text(text, encoding="utf-8")
        written = files_in(scratch)
    if text:
        print(text, end="")  # alone on standard output, and never wrapped
    else:
        stdout.print(_overview(headlines, has_stays=bool(results)))
    if found.unfinished:
        warn(f"Unfinished: {first_few(found.unfinished, 10)}. Run the sweep with resume=true.")
    (stderr if text else stdout).print(
        printable(f"Wrote {', '.join(written)} in {folder}."), soft_wrap=True
    )


def _league(results: Mapping[str, "Result"], form: str | None, name: str | None) -> str:
    from jaxsel.engine.results.comparisons import Measure
    from jaxsel.report.simulation.league import league
    from jaxsel.report.simulation.markup import FORMATS

    if form is None:
        raise InputError("--measure is for a table. Add --table tex or --table md.")
    if form not in FORMATS:
        raise unknown_name("--table", form, FORMATS)
    if not results:
        raise InputError("--table compares strategies, and no run here has a results.npz.")
    first = next(iter(results.values()))
    measure = Measure.usual(first.protocol)[0] if name is None else Measure.named(name)
    table = league(results, measure)
    if not table.headings:
        raise InputError(f"no strategy here has a belief, so none has {measure.name}.")
    return FORMATS[form](table)


def _write_pooled(folder: Path, results: Mapping[str, "Result"], pdf: bool) -> None:
    from jaxsel.engine.results.comparisons import COLUMNS
    from jaxsel.report.simulation.figures import plot
    from jaxsel.report.simulation.folder import write_csv, write_figure

    summary, paired = [], []
    for title, result in results.items():
        about = {"collection": title, "realisations": result.protocol.realisations}
        summary += [about | row for row in result.summary()]
        paired += [about | row for row in result.paired()]
    write_csv(folder / "gathered_summary.csv", summary)
    write_csv(folder / "gathered_paired.csv", paired, (*about, *COLUMNS))
    for measure in ("success", "gap"):
        write_figure(folder, f"gathered_{measure}", plot(results, measure=measure)[measure], pdf)


def _overview(found: Sequence["Estimate"], has_stays: bool) -> Table:
    from jaxsel.report.simulation.styles import BEST_OF_GRID

    measure = " or ".join(dict.fromkeys(each.measure for each in found))
    table = plain_table("Method", measure, "95% interval", *(["Stays from"] if has_stays else []))
    for each in found:
        ends = each.value, each.low, each.high, each.stays
        value, low, high, stays = ("never" if end is None else f"{end:g}" for end in ends)
        name = f"{each.panel}: {each.name}" if each.panel else each.name
        table.add_row(printable(name), value, f"{low} to {high}", *([stays] if has_stays else []))
    if any(each.is_best_of_grid for each in found):
        table.caption = BEST_OF_GRID
    return table
