"""A race whose function says which of two models did better."""

from collections.abc import Callable
from typing import Any

from jaxsel.core.claim import Scope
from jaxsel.core.status import Status
from jaxsel.formats.build.texts import to_vote_on
from jaxsel.live.race import running
from jaxsel.live.race.options import Options
from jaxsel.live.race.race import Errors, Named
from jaxsel.loader import PathLike


def duel(
    prefer: Callable[[Any, Any, Any], Any],
    models: Named,
    items: Named,
    into: PathLike = "duel.jaxsel",
    *,
    tolerance: float = 1,
    confidence: float = 0.95,
    budget: int | None = None,
    spend: float | None = None,
    workers: int = 1,
    per_minute: float | None = None,
    timeout: float | None = None,
    retry_on: Errors = (),
    repeats: int = 1,
    costs: Any = None,
    prices: Any = None,
    confirm: bool = False,
    retry: bool = False,
    progress: bool = True,
    seed: int = 0,
    scope: Scope = "pool",
    group_by: str | None = None,
    slice_by: str | None = None,
) -> Status:
    """Finds a model to which no rival is preferred, with as few calls of `prefer` as it can.

    All other arguments are those of `race`. A call without a cost is charged both models' `costs`.

    Args:
        prefer: `(first, second, item) -> vote` or `Outcome`, plain or async. The vote is 1 if the
            first model is better, 0 if the second is, and 0.5 for a tie. Sides are drawn at random.
        tolerance: By how many points a rival's share of their votes may exceed a half.
    """
    given = dict(locals())
    del given["prefer"]
    return running.run("prefer", prefer, Options(**given), to_vote_on)
