"""A race from its first call to its verdict."""

import functools
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from jaxsel import console
from jaxsel.core.status import Status
from jaxsel.data.collection import Collection
from jaxsel.engine.protocol import round_size
from jaxsel.errors import InputError, first_few
from jaxsel.files import locked
from jaxsel.live.answers import requests
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.race.caller import Caller
from jaxsel.live.race.calls import Call, Calls, Task, as_answer, as_judgement
from jaxsel.live.race.opening import Entries, opened
from jaxsel.live.race.options import Options
from jaxsel.live.race.outcomes import Failures
from jaxsel.live.selection import Selection

_COMMONEST = 3  # reasons for failure that are named

Describe = Callable[..., None]
"""Sets the progress bar's `description`, `total` or `completed`."""


def run(
    name: str, function: Callable, options: Options, of_kind: Callable[[Collection], Collection]
) -> Status:
    """`name` is the function's in messages, and `of_kind` says what its answers are."""
    if not callable(function):
        raise InputError(f"{name} must be a function, not {function!r}.")
    path, entries = Path(options.into).expanduser(), Entries.of(options, of_kind)
    with locked(path.parent, f"another race is running on {path}.", f".{path.name}.lock"):
        selection = opened(path, entries, options)
        given = entries.pool.costs
        declared = selection.settings.grade_costs if given is None else given[0].tolist()
        costs = dict(zip(entries.pool.model_names, declared or (), strict=False))
        caller = Caller(options.per_minute, options.timeout, options.retried_errors)
        with console.progress(options.progress) as bars:
            bar = bars.add_task("Racing")
            describe, advance = (functools.partial(f, bar) for f in (bars.update, bars.advance))
            with Calls(
                selection._file,
                entries.models,
                entries.items,
                caller,
                options.workers,
                options.spend,
                advance,
            ) as calls:
                if options.judge:
                    _judge_all(calls, Task("judge", options.judge, as_judgement, {}), describe)
                _race(selection, calls, Task(name, function, as_answer, costs), options, describe)
                is_out_of_money = calls.is_out_of_money
    _report_failures(selection, name)
    status = selection.status()
    if is_out_of_money and not status.can_stop:
        console.note(f"The race stopped at its limit of {options.spend:g} to spend.")
    return status


def _judge_all(calls: Calls, task: Task, describe: Describe) -> None:
    with calls.file.open() as (stored, ledger):
        settings, firsts = ledger.settings, stored.collection(()).pool().is_first
        firsts[np.arange(settings.num_items) % settings.repeats > 0] = False
        lacking = (query for query in np.flatnonzero(firsts).tolist() if query not in ledger.judged)
        needed = [Call.of(stored, ledger, query) for query in lacking]
        failures = Failures(task.name, _models_in(ledger, list(ledger.judged)))
    describe(description="Judging", total=len(needed), completed=0)
    calls.run(task, failures, needed)
    if calls.failed:
        reasons = _commonest([checked.reason for checked in calls.failed])
        warnings.warn(
            f"The judge gave no score on {len(calls.failed):,} calls: {reasons}. The next run "
            "makes them again.",
            stacklevel=4,
        )


def _race(
    selection: Selection, calls: Calls, task: Task, options: Options, describe: Describe
) -> None:
    with selection._file.open() as (stored, ledger):
        graded = _models_in(ledger, list(ledger.labels))
        failed = [Call.of(stored, ledger, query) for query in ledger.skipped]
        # A model that never got a grade had a broken set-up, so its calls are made again.
        first = [call for call in failed if options.retry or not graded >= set(call.models)]
        made, most = len(ledger.answers) - len(first), ledger.settings.num_outputs
        first += [Call.of(stored, ledger, query) for query in ledger.pending]
    limit = options.budget or ledger.queries.size
    describe(description="Racing", total=min(limit, most or limit), completed=made)
    failures = Failures(task.name, graded)
    picks_test = options.confirm and not _renews_named_test(selection)
    plan = functools.partial(_planned, selection, options.workers, picks_test, describe)
    while True:
        made += calls.run(task, failures, first, plan, limit - made)
        if not (picks_test and _needs_test(status := selection.status(overturn=False))):
            return
        selection.confirm()
        first = []
        if selection.status(overturn=False).confirmation == status.confirmation:
            return


def _renews_named_test(selection: Selection) -> bool:
    """A gate stays about the model that the user named, also after an edit has withdrawn it."""
    with selection._file.open() as (_, ledger):
        is_named, is_withdrawn, tested = ledger.is_test_named, not ledger.freeze, ledger.tested
        are_there = {tested.candidate, tested.against} <= {None, *ledger.settings.models}
    if is_named and is_withdrawn and are_there:
        selection.confirm(tested.candidate, against=tested.against, each_slice=tested.each_slice)
    return is_named


def _planned(
    selection: Selection, workers: int, picks_test: bool, describe: Describe, room: int
) -> list[Call] | None:
    """The next calls, or None if the answers suffice."""
    status = selection.status(overturn=False)
    state = status.confirmation and status.confirmation.state
    is_over = status.can_stop or status.is_pool_too_small or state == "out_of_reach"
    if is_over or (picks_test and _needs_test(status)):
        return None
    if status.confirmation and state == "open":
        describe(description=console.printable(f"Confirming {status.confirmation.candidate}"))
    elif status.labels:
        leads = f"{status.best} leads, {int(100 * status.confidence)}% sure"
        describe(description=console.printable(leads))
    count = max(round_size(status.labels + status.skipped, len(status.models)), workers)
    events = requests.picks(selection._file, None, min(count, room))
    with selection._file.open() as (stored, ledger):
        queries = (ledger.item_of[event["ticket"]] for event in events)
        return [Call.of(stored, ledger, query) for query in queries if query is not None]


def _needs_test(status: Status) -> bool:
    is_overtaken = bool(status.confirmation and status.confirmation.state == "overtaken")
    return status.level == "estimate" and (status.can_stop or is_overtaken)


def _models_in(ledger: Ledger, queries: Sequence[int]) -> set[str]:
    _, *shown = np.unravel_index(np.array(queries, int), ledger.queries.shape)
    return {ledger.settings.models[model] for model in np.unique(shown)}


def _report_failures(selection: Selection, name: str) -> None:
    with selection._file.open() as (stored, ledger):
        failed, total, noun = ledger.skipped, len(ledger.answers), ledger.kind.words.answer
        reasons = _commonest([ledger.answers[query].failure or "skipped" for query in failed])
        models = Counter(model for query in failed for model in stored.names(query)[1:])
    if failed and len(failed) == total:
        raise InputError(f"{name} failed on all of its {total:,} calls: {reasons}")
    if failed:
        warnings.warn(
            f"{len(failed):,} of {total:,} calls gave no {noun}, for "
            f"{first_few([model for model, _ in models.most_common()])}: {reasons}. The estimate "
            "supposes that they would have gone like the others. `jaxsel export` lists them, and "
            "retry makes them again.",
            stacklevel=4,
        )


def _commonest(reasons: Sequence[str]) -> str:
    counted = Counter(reasons).most_common(_COMMONEST)
    text = "; ".join(f"{times:,} × {reason}" for reason, times in counted)
    if "different event loop" in text or "different loop" in text:
        text += " (a race has its own event loop, so give it a client that no other has used)"
    return text
