"""A selection that runs by itself, with a function as its grader."""

import contextlib
import dataclasses
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel import console
from jaxsel.core.claim import Scope
from jaxsel.core.status import Status
from jaxsel.engine.protocol import round_size
from jaxsel.errors import InputError, first_few, require_count
from jaxsel.files import locked
from jaxsel.formats.build.graded import from_graded_arrays, read_scale
from jaxsel.formats.exchange.prices import read_prices
from jaxsel.live.pool.contents import LIMITS, detail_columns
from jaxsel.live.race.calls import Call, Calls, Evaluate
from jaxsel.live.race.entries import column, named
from jaxsel.live.selection import Selection
from jaxsel.loader import PathLike

Named = Iterable[str | int] | Mapping[Any, Any]
_COMMONEST = 3  # reasons for failure that are named


def race(
    evaluate: Evaluate,
    models: Named,
    items: Named,
    into: PathLike = "race.jaxsel",
    *,
    scale: tuple[float, float] | str = (0, 1),
    tolerance: float = 1,
    confidence: float = 0.95,
    budget: int | None = None,
    workers: int = 1,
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

    Args:
        evaluate: `(model, item) -> grade`, higher being better. An exception, a NaN or a number
            off the scale is recorded as a failure, and never taken for a grade.
        models: A list of names, or a dict from a name to what `evaluate` gets.
        items: The same, for the items. Of a data frame, `evaluate` gets each row as a dict.
        into: The file of the selection, which `jaxsel status` and `jaxsel report` read too.
        scale: The lowest and the highest possible grade.
        tolerance: By how many hundredths of the scale the chosen model may trail the best.
        confidence: The probability with which it should be within the tolerance.
        budget: The most calls to make, counting the results that the file has already.
        workers: How many calls to make at a time, each in a thread.
        costs: A path or `{model: cost of a call}`, to save money instead of calls.
        prices: A path or `{model: price}`, to seek the cheapest model within the tolerance.
        confirm: Goes on from the estimate until a model is confirmed.
        retry: Makes the calls again that failed in earlier runs.
        progress: Shows a progress bar.
        seed: The seed for the order of the items.
        scope: What the verdict is about: the "pool", or the "population" of items like these.
        group_by: A key of each item, or a column of their frame, that says which belong together.
        slice_by: Another, such as the language, by which to look for weak spots.
    """
    if not callable(evaluate):
        raise InputError(f"evaluate must be a function of a model and an item, not {evaluate!r}.")
    require_count("workers", workers)
    if budget is not None:
        require_count("budget", budget)
    LIMITS.require(0, 0, outputs=length_hint(items) * length_hint(models))  # before any slow work
    path, models = Path(into).expanduser(), named("models", models, int(LIMITS.models))
    items = named("items", items, int(LIMITS.outputs) // len(models))
    LIMITS.require(len(items), len(models), outputs=len(items) * len(models))
    names = sorted(models)
    arrays = {"scores": np.full((len(items), len(names)), np.nan), "model_names": names}
    if costs is not None:
        arrays["costs"] = np.tile(read_prices(costs, names, "cost"), (len(items), 1))
    collection = from_graded_arrays(
        path.stem, arrays | {"item_ids": list(items)}, read_scale(scale)
    )
    keys = {option: key for option, key in [("group_by", group_by), ("slice_by", slice_by)] if key}
    details = {key: column(items, key) for key in keys.values()}
    collection = dataclasses.replace(collection, details=details)

    with locked(path.parent, f"another race is running on {path}.", f".{path.name}.lock"):
        if not path.exists():
            Selection.start(
                collection,
                path,
                tolerance=tolerance,
                confidence=confidence,
                prices=prices,
                seed=seed,
                scope=scope,
                group_by=group_by,
                slice_by=slice_by,
            )
        selection = Selection(path)
        _require_same_race(
            selection,
            items=set(items),
            models=names,
            scale=list(read_scale(scale)),
            tolerance=tolerance,
            confidence=confidence,
            scope=scope,
            prices=None if prices is None else list(read_prices(prices, names)),
            **{option: detail_columns([key], collection)[0] for option, key in keys.items()},
        )
        graded = {found.model for found in selection.grades() if found.grade is not None}
        waiting, spent = _unfinished(selection, graded, retry)
        limit = min(budget or collection.predictions.size, collection.predictions.size)
        with (
            _progress_bar(progress, spent, limit) as (advance, describe),
            Calls(evaluate, models, items, selection._file, workers, graded, advance) as calls,
        ):
            while spent < limit:
                if not waiting:
                    size = min(max(round_size(spent, len(names)), workers), limit - spent)
                    waiting = _next_calls(selection, size, confirm, describe)
                if waiting:
                    spent += calls.start(waiting.pop(0))
                elif calls.running:  # their results may reopen the question
                    calls.wait()
                else:
                    break
            calls.wait()
    _report_failures(selection)
    return selection.status()


def _require_same_race(selection: Selection, **wanted: Any) -> None:
    with selection._file.open() as (stored, ledger):
        ids = {stored.row(row)[0] for row in range(ledger.settings.num_items)}
        found = vars(ledger.settings) | {"items": ids}
    if changed := [key for key in wanted if wanted[key] != found[key]]:
        raise InputError(
            f"{selection.path} holds a race that differs from this one in its "
            f"{' and '.join(changed)}. Give the same again to go on with it, or name another file."
        )


def _unfinished(selection: Selection, graded: set[str], retry: bool) -> tuple[list[Call], int]:
    """The calls that an earlier run left to do, and how many results stand.

    A model that never got a grade has its failures retried in any case, as its set-up was broken.
    """
    with selection._file.open() as (stored, ledger):
        failed = [Call.of(stored, cell) for cell in ledger.skipped]
        again = [call for call in failed if retry or call.model not in graded]
        pending = [Call.of(stored, cell) for cell in ledger.pending]
        return again + pending, len(ledger.answers) - len(again)


def _next_calls(
    selection: Selection, count: int, confirm: bool, describe: Callable[[str], None]
) -> list[Call]:
    """None, once the race is over."""
    status = selection.status(overturn=False)
    state = status.confirmation and status.confirmation.state
    if confirm and status.level == "estimate" and (status.can_stop or state == "overtaken"):
        selection.confirm()
        status = selection.status(overturn=False)
        state = status.confirmation and status.confirmation.state
    if status.can_stop or state == "out_of_reach":
        return []
    if status.confirmation and state == "open":
        describe(f"Confirming {status.confirmation.candidate}")
    elif status.labels:
        describe(f"{status.best} leads, {int(100 * status.confidence)}% sure")
    questions = selection.ask(count)
    with selection._file.open() as (stored, ledger):
        found = (ledger.item_of[question.ticket] for question in questions)
        return [Call.of(stored, cell) for cell in found if cell is not None]


def _report_failures(selection: Selection) -> None:
    results = selection.grades()
    if not (failed := [found for found in results if found.grade is None]):
        return
    reasons = Counter(found.failure for found in failed).most_common(_COMMONEST)
    listed = "; ".join(f"{times:,} × {reason}" for reason, times in reasons)
    if len(failed) == len(results):
        raise InputError(f"evaluate failed on all of its {len(failed):,} calls: {listed}")
    models = [model for model, _ in Counter(found.model for found in failed).most_common()]
    warnings.warn(
        f"{len(failed):,} of {len(results):,} calls gave no grade, for {first_few(models)}: "
        f"{listed}. The estimate supposes that they would have gone like the others. `jaxsel "
        "export` lists them, and retry makes them again.",
        stacklevel=3,
    )


@contextlib.contextmanager
def _progress_bar(
    is_shown: bool, done: int, total: int
) -> Iterator[tuple[Callable[[], None], Callable[[str], None]]]:
    """Yields a function that counts one more call, and one that sets the bar's text."""
    with console.progress(is_shown) as bars:
        task = bars.add_task("Racing", total=total, completed=done)
        yield (
            lambda: bars.advance(task),
            lambda text: bars.update(task, description=console.printable(text)),
        )
