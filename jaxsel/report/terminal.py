"""A run as a person follows it in the terminal."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table

from jaxsel.engine.results import Result
from jaxsel.engine.simulation import Progress

# Without markup, so that brackets in users' names stay brackets.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


@contextlib.contextmanager
def progress_bars(names: Sequence[str], realisations: int) -> Iterator[Progress]:
    """A bar for each strategy, which vanishes at the end."""
    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
    ) as bars:
        tasks = {name: bars.add_task(name, total=realisations, start=False) for name in names}

        def advance(name: str, done: int) -> None:
            bars.start_task(tasks[name])
            bars.advance(tasks[name], done)

        yield advance


def summary_table(result: Result) -> Table:
    protocol, rows = result.protocol, result.summary()
    stops = any("stop_share" in row for row in rows)
    legend = [
        "Success is finding a pool's best model. Regret is the gap to it in points, summed over "
        f"the first {min(protocol.budget, 100)} labels."
    ]
    if any(len(runs.variants) > 1 for runs in result.runs.values()):
        legend.append("* marks the best of a grid, on these pools.")
    if stops:
        legend.append(f"A stop is at {100 * protocol.confidence:g}% confidence.")
    table = Table(
        title=f"{result.title}: {protocol.realisations:,} pools of {protocol.pool_size:,} items",
        caption=" ".join(legend),
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    table.add_column("Strategy", no_wrap=True)
    headings = ["Labels to\n90% success", "95%\ninterval", "Stays\nfrom", "Regret"]
    for heading in headings + stops * ["Stops\nafter", "Stops\nright"]:
        table.add_column(heading, justify="right", no_wrap=True)

    def count(labels: int | None) -> str:
        return f">{protocol.budget}" if labels is None else str(labels)

    remaining = iter(rows)
    for name, runs in result.runs.items():
        best = result.best_variant(name) if len(runs.variants) > 1 else None
        for variant, row in zip(range(len(runs.variants)), remaining, strict=False):
            cells = [
                variant_name(row) + " *" * (variant == best),
                count(row["labels_to_90"]),
                f"{count(row['labels_to_90_low'])}–{count(row['labels_to_90_high'])}",
                count(row["labels_to_stay_90"]),
                f"{row['regret_100']:.1f}",
            ]
            if row.get("stop_share"):
                cells += [f"{row['stop_labels']:.0f}", f"{row['stop_correct']:.0%}"]
            elif "stop_share" in row:
                cells.append("never")
            table.add_row(*cells, style="bold" if variant == best else None)
    return table


def variant_name(row: Mapping[str, Any]) -> str:
    epsilon = "" if row["epsilon"] is None else f"ε={row['epsilon']:g}"
    return " ".join(filter(None, [row["strategy"], epsilon, row["variant"]]))
