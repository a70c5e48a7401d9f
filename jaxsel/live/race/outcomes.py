"""What a user's function returned, as the history keeps it."""

import dataclasses
import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

_LONGEST_REASON, _LONGEST_OUTPUT = 300, 1_000_000

_HOPELESS = 10  # failures without any grade, of the function or of one model
_FEW_ITEMS, _MANY_FAILURES = 3, 50  # all models may fail on one bad item, but not for long
_OUTAGE = 25  # failures in a row, of a model that had grades before


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What a race's function may return in the place of a bare grade.

    Attributes:
        grade: A number on the scale. None or NaN is a failure, whose output and cost are kept.
        output: The model's output, to be read later. Anything but a text is stored as JSON.
        cost: The money that the call took.
    """

    grade: Any
    output: Any = None
    cost: float | None = None


class Checked(NamedTuple):
    """It has a grade, or else a reason."""

    grade: float | None = None
    reason: str = ""
    output: str | None = None
    cost: float | None = None
    error: Exception | None = None

    @classmethod
    def of(
        cls,
        returned: Any,
        scale: tuple[float, float],
        choices: Sequence[float],
        usual_cost: float | None,
    ) -> Self:
        outcome = returned if isinstance(returned, Outcome) else Outcome(returned)
        grade, (low, high) = _number(outcome.grade), scale
        cost = usual_cost if outcome.cost is None else _number(outcome.cost)
        output = None if outcome.output is None else _text(outcome.output)
        if outcome.cost is not None and (cost is None or not 0 <= cost < math.inf):
            reason, cost = f"it returned the cost {outcome.cost!r:.60}, which is no amount", None
        elif grade is None:
            reason = f"it returned {outcome.grade!r:.60}, which is no number"
        elif choices and grade not in choices:
            reason = f"it returned {grade!r}, which is none of {', '.join(map(str, choices))}"
        elif not low <= grade <= high:
            reason = f"it returned {grade!r}, which is off the scale {low:g}:{high:g}"
        else:
            return cls(grade, output=output, cost=cost)
        return cls(reason=_storable(reason), output=output, cost=cost)

    @classmethod
    def failed(cls, error: Exception, cost: float | None) -> Self:
        reason = f"{type(error).__name__}: {error}"[:_LONGEST_REASON]
        return cls(reason=_storable(reason), cost=cost, error=error)


class Failures:
    """Tells a function that is broken from one that fails now and then."""

    def __init__(self, function_name: str, graded: set[str]) -> None:
        self._name, self._graded = function_name, set(graded)
        self._in_a_row, self._total, self._items = Counter[str](), 0, set[str]()

    def trouble(self, models: tuple[str, ...], item: str, has_grade: bool) -> str | None:
        """Counts one more call, and says why the race should end, if it should."""
        if has_grade:
            self._graded.update(models)
            for model in models:
                del self._in_a_row[model]
            return None
        self._in_a_row.update(models)
        self._items.add(item)
        self._total += 1
        is_general = len(self._items) >= _FEW_ITEMS or self._total >= _MANY_FAILURES
        if not self._graded and self._total >= _HOPELESS and is_general:
            return f"{self._name} failed on all of its first {self._total} calls."
        for model in models:
            if (own := self._in_a_row[model]) >= (_OUTAGE if model in self._graded else _HOPELESS):
                return f"{self._name} failed {own} times in a row for the model {model!r}."
        return None


def _number(value: Any) -> float | None:
    try:
        return None if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError):
        return None


def _text(output: Any) -> str:
    if isinstance(output, dict | list):
        output = json.dumps(output, ensure_ascii=False, default=str, skipkeys=True)
    return _storable(str(output)[:_LONGEST_OUTPUT])


def _storable(text: str) -> str:
    """Half of a surrogate pair cannot be written to a file."""
    return text.encode(errors="backslashreplace").decode()
