"""The terminal, on which users' text stays text."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

# Without markup, so that brackets in users' names stay brackets.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def printable(text: object) -> str:
    """Without the control characters by which a text could steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "�", str(text))


def say(text: object, style: str | None = None) -> None:
    stdout.print(printable(text), style=style, soft_wrap=True)


def warn(text: object) -> None:
    stderr.print(printable(text), style="yellow", soft_wrap=True)


def plain_table(first: str, *others: str) -> Table:
    """A column of names, and columns of figures."""
    figures = (Column(printable(heading), justify="right", overflow="fold") for heading in others)
    names = Column(first, overflow="fold")
    return Table(
        names, *figures, box=box.SIMPLE_HEAD, collapse_padding=True, caption_justify="left"
    )


@contextlib.contextmanager
def progress_bars(names: Sequence[str], total: int) -> Iterator[Callable[[str, int], None]]:
    """A bar for each name, which vanishes at the end. Advancing one by 0 starts it anew."""
    from rich import progress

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
        tasks = {name: bars.add_task(printable(name), total=total, start=False) for name in names}

        def advance(name: str, done: int) -> None:
            if done:
                bars.advance(tasks[name], done)
            else:
                bars.reset(tasks[name])

        yield advance
