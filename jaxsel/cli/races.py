"""`jaxsel race`: a selection that a Python file grades."""

import functools
import importlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from jaxsel.cli import options, verdicts
from jaxsel.cli.new_selection import Confidence, GroupBy, Prices, Scope, Seed, SliceBy
from jaxsel.console import warn
from jaxsel.errors import InputError
from jaxsel.live.verdict.device import without_accelerators


def race(
    script: Annotated[
        Path,
        Argument(
            help="A Python file that defines models, items, and evaluate(model, item) or "
            "prefer(first, second, item). It may define judge and retry_on too."
        ),
    ],
    into: Annotated[Path, Option(help="The file to keep the race in, or to go on with.")] = Path(
        "race.jaxsel"
    ),
    grade: Annotated[str, Option("--grade", "--scale", help="The scale of the grades.")] = "0:1",
    tolerance: Annotated[
        float, Option(help="The gap that does not matter to you, in hundredths of the scale.")
    ] = 1,
    confidence: Confidence = 0.95,
    budget: Annotated[int | None, Option(help="The most calls, counting earlier runs.")] = None,
    spend: Annotated[float | None, Option(help="The most money, counting earlier runs.")] = None,
    workers: Annotated[int, Option(help="How many calls to make at a time.")] = 1,
    per_minute: Annotated[float | None, Option(help="The most calls in a minute.")] = None,
    timeout: Annotated[float | None, Option(help="The seconds after which a call fails.")] = None,
    repeats: Annotated[int, Option(help="How often one model may be graded on one item.")] = 1,
    prefer: options.Prefer = False,
    use_judge: Annotated[
        bool, Option("--judge", help="Let the file's cheap function judge guide the search.")
    ] = False,
    costs: Annotated[
        Path | None, Option(help="A table of model and cost of a call, to save money.")
    ] = None,
    prices: Prices = None,
    confirm: Annotated[bool, Option("--confirm", help="Go on to a guarantee.")] = False,
    retry: Annotated[bool, Option("--retry", help="Make the failed calls again.")] = False,
    seed: Seed = 0,
    scope: Scope = "pool",
    group_by: GroupBy = None,
    slice_by: SliceBy = None,
) -> None:
    """Find the best model or prompt, with as few calls of your grading function as it can."""
    needed = ["models", "items", "prefer" if prefer else "evaluate"]
    defined = options.definitions(script, [*needed, "judge"] if use_judge else needed)
    if prefer and (use_judge or grade != "0:1"):
        raise InputError("--judge and --grade do not apply to votes.")

    with without_accelerators():  # unless the script has imported JAX
        importlib.import_module("jax")

    from jaxsel.live.race.duel import duel
    from jaxsel.live.race.race import race
    from jaxsel.live.selection import Selection

    run: Callable[..., object]
    if prefer:
        run = functools.partial(duel, defined["prefer"])
    else:
        judge = defined["judge"] if use_judge else None
        run = functools.partial(race, defined["evaluate"], scale=grade, judge=judge)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **more: warn(message)
            run(
                defined["models"],
                defined["items"],
                into,
                tolerance=tolerance,
                confidence=confidence,
                budget=budget,
                spend=spend,
                workers=workers,
                per_minute=per_minute,
                timeout=timeout,
                retry_on=defined.get("retry_on", ()),
                repeats=repeats,
                costs=costs,
                prices=prices,
                confirm=confirm,
                retry=retry,
                seed=seed,
                scope=cast(Any, scope),  # which the race checks
                group_by=group_by,
                slice_by=slice_by,
            )
    except KeyboardInterrupt:
        warn(f"Stopped. The results so far are in {into}, and the same command goes on from there.")
        raise
    verdicts.print_status(Selection(into), is_race=True)
