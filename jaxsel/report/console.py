"""The terminal, on which users' text stays text."""

import re

from rich.console import Console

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
