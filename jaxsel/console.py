"""Printing to the terminal, or to wherever the output is redirected."""

import contextlib
import io
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 10.0

# Markup is off, so that brackets in users' names stay brackets.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def escape_unencodable() -> None:
    """Makes the standard streams escape a character that their encoding lacks, and not raise.

    Redirected output on Windows is in a code page such as cp1252, which has no "ε".
    """
    for stream in (sys.stdin, sys.stdout):  # Python does this for stderr.
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
            stream.reconfigure(errors="backslashreplace")


def printable(text: object) -> str:
    """Replaces the control characters by which a text could steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "�", str(text))


def say(text: object, style: str | None = None) -> None:
    stdout.print(printable(text), style=style, soft_wrap=True)


def note(text: object) -> None:
    stderr.print(printable(text), soft_wrap=True)


def warn(text: object) -> None:
    stderr.print(printable(text), style="yellow", soft_wrap=True)


def plain_table(first: str, *others: str) -> Table:
    """Returns an empty table with one column of names, followed by columns of figures."""
    figures = (Column(printable(heading), justify="right", overflow="fold") for heading in others)
    names = Column(first, overflow="fold")
    return Table(
        names, *figures, box=box.SIMPLE_HEAD, collapse_padding=True, caption_justify="left"
    )


@contextlib.contextmanager
def progress(is_shown: bool = True) -> Iterator["Progress"]:
    """Shows the tasks that are added to it. Redirected output gets a line now and then instead."""
    from rich import progress

    bars = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=stderr,
        transient=True,
    )
    with contextlib.ExitStack() as display:
        if is_shown:
            is_live = stderr.is_interactive or stderr.is_jupyter
            display.enter_context(bars if is_live else _progress_lines(bars))
        yield bars


def counted(bars: "Progress", title: str, steps: Iterable[Any], total: int) -> Iterator[Any]:
    task = bars.add_task(title, total=total)
    for step in steps:
        yield step
        bars.advance(task)


@contextlib.contextmanager
def progress_bars(names: Sequence[str], total: int) -> Iterator[Callable[[str, int], None]]:
    """Shows a bar for each name, and yields a function that advances one. By 0, it starts anew."""
    with progress() as bars:
        tasks = {name: bars.add_task(printable(name), total=total, start=False) for name in names}

        def advance(name: str, done: int) -> None:
            if done:
                bars.advance(tasks[name], done)
            else:
                bars.reset(tasks[name])

        yield advance


@contextlib.contextmanager
def _progress_lines(bars: "Progress") -> Iterator[None]:
    """Prints the latest bar as a line, from a thread, since a single step can take minutes."""
    finished = threading.Event()

    def print_lines() -> None:
        while not finished.wait(_SECONDS_BETWEEN_LINES):
            task = max(bars.tasks, key=lambda task: task.start_time or 0)
            elapsed = timedelta(seconds=round(task.elapsed or 0))
            line = f"{task.description}: {task.completed:,} of {task.total:,} after {elapsed}"
            stderr.print(line, soft_wrap=True)

    threading.Thread(target=print_lines, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
