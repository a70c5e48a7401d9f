"""The arguments that every race has."""

import dataclasses
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from jaxsel.core.claim import Scope
from jaxsel.errors import InputError, require_count
from jaxsel.formats.build.repeats import MOST_REPEATS

_MOST_WORKERS = 2000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """As the user gave them. `race` says what each means."""

    models: Any
    items: Any
    into: Any
    tolerance: float
    confidence: float
    budget: int | None
    spend: float | None
    workers: int
    per_minute: float | None
    timeout: float | None
    retry_on: Any
    repeats: int
    costs: Any
    prices: Any
    confirm: bool
    retry: bool
    progress: bool
    seed: int
    scope: Scope
    group_by: str | None
    slice_by: str | None
    judge: Callable | None = None

    def __post_init__(self) -> None:
        for key, most in {"workers": _MOST_WORKERS, "repeats": MOST_REPEATS}.items():
            require_count(key, getattr(self, key))
            if getattr(self, key) > most:
                raise InputError(f"{key} must be at most {most:,}, not {getattr(self, key):,}.")
        if self.budget is not None:
            require_count("budget", self.budget)
        for key in ("spend", "per_minute", "timeout"):
            amount: Any = getattr(self, key)
            is_number = isinstance(amount, Real) and not isinstance(amount, bool)
            if amount is not None and not (is_number and 0 < amount < math.inf):
                raise InputError(f"{key} must be a number above 0, not {amount!r}.")
        if not all(isinstance(e, type) and issubclass(e, Exception) for e in self.retried_errors):
            raise InputError(
                "retry_on must be classes of errors, such as (RateLimitError,), not "
                f"{self.retry_on!r}."
            )
        if self.judge is not None and not callable(self.judge):
            raise InputError(f"judge must be a function like evaluate, not {self.judge!r}.")

    @property
    def retried_errors(self) -> tuple[type, ...]:
        is_several = isinstance(self.retry_on, list | tuple | set)
        return tuple(self.retry_on) if is_several else (self.retry_on,)
