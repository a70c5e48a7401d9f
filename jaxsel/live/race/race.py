"""A selection that runs by itself, with a function as its grader."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxsel.core.claim import Scope
from jaxsel.core.status import Status
from jaxsel.data.collection import Collection
from jaxsel.formats.build.graded import read_scale
from jaxsel.live.race import running
from jaxsel.live.race.options import Options
from jaxsel.loader import PathLike

Named = Iterable[str | int] | Mapping[Any, Any]
Errors = type[Exception] | Sequence[type[Exception]]


def race(
    evaluate: Callable[[Any, Any], Any],
    models: Named,
    items: Named,
    into: PathLike = "race.jaxsel",
    *,
    scale: tuple[float, float] | str = (0, 1),
    tolerance: float = 1,
    confidence: float = 0.95,
    budget: int | None = None,
    spend: float | None = None,
    workers: int = 1,
    per_minute: float | None = None,
    timeout: float | None = None,
    retry_on: Errors = (),
    repeats: int = 1,
    judge: Callable[[Any, Any], Any] | None = None,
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
    """Finds the best of several models or prompts, with as few calls of `evaluate` as it can.

    Each result is stored as it arrives. Called again with the same file, it goes on where it was.
    New models and items then join, and those whose values have changed start afresh.

    Args:
        evaluate: `(model, item) -> grade` or `Outcome`, plain or async. Higher is better. An
            exception, a NaN or a number off the scale is a failure, and never taken for a grade.
        models: A list of names, or a dict from a name to what `evaluate` gets.
        items: The same, for the items. Of a data frame, `evaluate` gets each row as a dict.
        into: The file of the selection, which `jaxsel status` and `jaxsel report` read too.
        scale: The lowest and the highest possible grade.
        tolerance: By how many hundredths of the scale the chosen model may trail the best.
        confidence: The probability with which it should be within the tolerance.
        budget: The most calls to make, counting the stored results for today's models and items.
        spend: The most money to spend, counting earlier runs. Only calls in flight exceed it,
            among them any that outlive their timeout.
        workers: How many calls to make at a time.
        per_minute: The most calls to begin in a minute, retries included.
        timeout: The seconds after which a call fails with TimeoutError.
        retry_on: The errors after which a call is made again, up to 7 times and ever later.
        repeats: How often a model may be graded on one item. The verdict is then about the
            expected grade.
        judge: A cheap function like `evaluate`. It is called on every model and item, and its
            scores guide the search.
        costs: A path or `{model: cost of a call}`, for calls that return no cost.
        prices: A path or `{model: price}`, to seek the cheapest model within the tolerance.
        confirm: Goes on from the estimate until a model is confirmed.
        retry: Makes the calls again that failed in earlier runs.
        progress: Shows a progress bar.
        seed: The seed for the order of the items.
        scope: What the verdict is about: the "pool", or the "population" of items like these.
        group_by: A key of each item, or a column of their frame, that says which belong together.
        slice_by: Another, such as the language, by which to look for weak spots.
    """
    given = dict(locals())
    del given["evaluate"], given["scale"]

    def graded(pool: Collection) -> Collection:
        unknown = np.full(pool.predictions.shape, np.nan)
        return dataclasses.replace(pool, scale=read_scale(scale), scores=unknown)

    return running.run("evaluate", evaluate, Options(**given), graded)
