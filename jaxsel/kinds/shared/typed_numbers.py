"""Answers that are numbers: true values, or grades on a scale."""

import math
import re
import statistics
from collections.abc import Sequence

from jaxsel.core.answer import Event, spelt
from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.errors import InputError
from jaxsel.formats.columns.spelling import means_no_label

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LARGEST = 1e18  # whose square still fits a float32


class NumberReader:
    """Reads the number that a typed label or grade means."""

    events: Sequence[Event] = ()

    def __init__(self, vocabulary: Vocabulary, may_grow: bool) -> None:
        self._scale = vocabulary.settings.scale

    def survey(self, typed: Sequence[str], origin: str) -> list[str]:
        return []

    def is_gap(self, typed: str) -> bool:
        return means_no_label(typed) or typed.lower() == "nan"

    def meant_by(self, typed: str) -> str:
        """The number in one spelling, so that 1.50 and 1,5 are the same label."""
        if _THOUSANDS.fullmatch(typed):
            raise InputError(f"{typed!r} could have a decimal comma, or one for thousands.")
        try:
            number = float(typed.removeprefix("'").replace(",", ".").replace("−", "-"))
        except ValueError:
            number = math.nan
        if self._scale and not self._scale[0] <= number <= self._scale[1]:
            low, high = self._scale
            raise InputError(f"the grade {typed!r} is no number from {low:g} to {high:g}.")
        if not abs(number) < _LARGEST:
            raise InputError(f"the label {typed!r} is no plain number, such as 1234.5.")
        return spelt(number)


def median(said: Sequence[str], settings: Settings) -> str | None:
    """It is the majority's number where there is one. None if the middle two lie too far apart."""
    numbers = sorted(map(float, said))
    low, high = statistics.median_low(numbers), statistics.median_high(numbers)
    # Two graders may differ a little. Two true numbers may not.
    leeway = (settings.scale[1] - settings.scale[0]) / 2 if settings.scale else 0
    return spelt((low + high) / 2) if high - low <= leeway else None


def quantity(number: float) -> str:
    """Four digits, and no exponent unless the zeros would be too many to read."""
    if 1e-8 <= abs(number) < 1e-4:
        return f"{number:.8f}".rstrip("0")
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
