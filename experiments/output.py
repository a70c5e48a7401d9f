"""Tables with our value beside the published one, and figures with a panel per collection."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsel.data.collection import Collection
from jaxsel.engine.results.result import Result
from jaxsel.files import staged
from jaxsel.report.simulation.folder import write_csv
from jaxsel.report.simulation.lines import Curve, draw


@dataclasses.dataclass(frozen=True)
class Cell:
    row: str
    column: str
    ours: float | None
    published: float | None = None
    within: float | None = None  # how far apart the two may be, and still agree
    source: str = "real"
    interval: str = ""

    @property
    def reproduced(self) -> bool | None:
        """None where there is nothing to judge, as on simulated data."""
        if self.source == "simulated" or self.within is None or self.published is None:
            return None
        return self.ours is not None and abs(self.ours - self.published) <= self.within + 1e-9

    def __str__(self) -> str:
        text = "never" if self.ours is None else f"{self.ours:.4g}"
        if self.interval:
            text += f" [{self.interval}]"
        if self.published is not None:
            text += f" ({self.published:.4g})"
        return f"{text} ✗" if self.reproduced is False else text


def cell(
    data: Collection | Result,
    column: str,
    ours: float | None,
    published: float | None = None,
    within: float | None = None,
    interval: str = "",
) -> Cell:
    """A cell in a collection's row."""
    return Cell(data.title, column, ours, published, within, data.source, interval)


def write_table(path: Path, title: str, cells: Iterable[Cell]) -> None:
    """Writes PATH.md and PATH.csv."""
    grid = {(cell.row, cell.column): cell for cell in cells}
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*grid, strict=True))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[row, *(str(grid.get((row, column), "")) for column in columns)] for row in rows]
    text = f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
    if judged := [cell.reproduced for cell in grid.values() if cell.reproduced is not None]:
        text += f"\nOn real data, {sum(judged)} of {len(judged)} values agree; ✗ marks any other.\n"
    with staged(path.parent) as scratch:
        (scratch / f"{path.name}.md").write_text(text, encoding="utf-8")
        records = [vars(cell) | {"reproduced": cell.reproduced} for cell in grid.values()]
        write_csv(scratch / f"{path.name}.csv", records)
    print(text)


def panels(title: str, count: int, columns: int = 2) -> tuple[Figure, list[Axes]]:
    rows = -(-count // columns)
    figure = Figure(figsize=(7.5 * columns, 0.5 + 4 * rows), dpi=90, layout="constrained")
    figure.suptitle(title, fontsize="x-large")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def save(figure: Figure, path: Path) -> None:
    with staged(path.parent) as scratch:
        figure.savefig(scratch / f"{path.name}.png")


def write_curves(
    path: Path,
    title: str,
    curves: Mapping[str, Sequence[Curve]],
    measures: Sequence[str] = ("success",),
    graded: bool = True,
) -> None:
    """A panel for each set of curves and each measure."""
    figure, all_axes = panels(title, len(curves) * len(measures))
    contents = [(name, measure) for name in curves for measure in measures]
    for axes, (name, measure) in zip(all_axes, contents, strict=True):
        draw(axes, curves[name], measure, graded)
        axes.set_title(name)
        columns = 1 + len(curves[name]) // 17
        axes.legend(fontsize="x-small", loc="center left", bbox_to_anchor=(1, 0.5), ncols=columns)
    save(figure, path)
