"""The ways of asking: the strategy's picks, two kinds of sample, and labels to review."""

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from jaxsel.core.answer import Event
from jaxsel.core.status import Status
from jaxsel.errors import InputError
from jaxsel.live import USUAL_BATCH
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.verdict import sample

if TYPE_CHECKING:
    from jaxsel.live.verdict.analysis import Analysis
    from jaxsel.strategies.contract import Strategy

_MOST_AHEAD = 500


def picks(
    file: SelectionFile, own: "Strategy | None", count: int, page: bool = False
) -> list[Event]:
    with file.open(writing=True) as (stored, ledger):
        ready = [] if own else stored.upcoming(ledger.revision, ledger.plans)
        if count <= len(ready):
            events = _marked([ask_event(item) for item in ready[:count]], page)
            stored.append(events)
            return events

    from jaxsel.live.verdict import strategy  # JAX is slow to import

    def make(analysis: "Analysis", ledger: Ledger) -> list[Event]:
        return _marked(analysis.asks(ledger, strategy.rebuilt(ledger.settings, own), count), page)

    return _with_tickets(file.plan(make))


def pick_ahead(file: SelectionFile) -> None:
    """Stores a batch as large as the last one, so that `picks` can hand it out without JAX.

    A smaller batch is the start of a larger one. A confirmation's draws are not made ahead.
    """
    with file.open() as (stored, ledger):
        is_done = stored.upcoming(ledger.revision, ledger.plans)
        if is_done or ledger.freeze or ledger.settings.is_own_strategy:
            return

    from jaxsel.live.verdict import strategy

    with file.thinking() as (analysis, ledger):
        count = min(ledger.last_batch or USUAL_BATCH, _MOST_AHEAD)
        if ledger.freeze:  # it began meanwhile
            return
        asks = analysis.asks(ledger, strategy.rebuilt(ledger.settings, None), count)
    with contextlib.suppress(OSError), file.open(writing=True) as (stored, now):
        if now.has_pool_of(ledger):
            stored.put_upcoming(ledger.revision, ledger.plans, [ask["item"] for ask in asks])


def uniform_sample(file: SelectionFile, count: int, page: bool = False) -> list[Event]:
    with file.open(writing=True) as (stored, ledger):
        _require_use_for(ledger, "uniform sample")
        events = _marked(list(sample.sample(ledger.settings, ledger, count)), page)
        stored.append(events)
    return _with_tickets(events)


def weighted_sample(
    file: SelectionFile, status: Status, count: int, page: bool = False
) -> list[Event]:
    with file.open(writing=True) as (stored, ledger):
        _require_use_for(ledger, "sample")
        best = ledger.settings.model_number(status.best)
        scorecard = sample.stored_scorecard(stored, ledger)
        events = _marked(list(sample.weighted(scorecard, ledger, best, count)), page)
        stored.append(events)
    return _with_tickets(events)


def _require_use_for(ledger: Ledger, sample_name: str) -> None:
    if not ledger.kind.scorecard.takes_sample:
        value = ledger.vocabulary.metric.in_words()
        raise InputError(
            f"{ledger.kind.contents} need no {sample_name}: the report has each model's {value}."
        )


def reviews(
    file: SelectionFile, status: Status, count: int, among: set[str] | None = None
) -> list[Event]:
    """Disputed items, and then the labels of a single person on which the verdict hangs.

    For the page, they are only those that someone `among` its people has not answered.
    """

    def make(analysis: "Analysis", ledger: Ledger) -> list[Event]:
        out, cases = ledger.out, ledger.cases
        doubtful = (
            analysis.doubtful(ledger, status) if status.best in ledger.settings.models else []
        )
        single = [item for item in doubtful if len(cases[item].said) == 1]
        items = [item for item in ledger.disputed + single if item not in out]
        if among is not None:
            items = [item for item in items if among - cases[item].votes.keys()]
        return _marked([ask_event(item, "review") for item in items[:count]], among is not None)

    return file.plan(make)


def cancelled(ledger: Ledger, items: Iterable[int | None]) -> list[Event]:
    """Takes back the requests for these items, which may then be picked again.

    A confirmation counts what was out when it began, and would never ask for that again.
    """
    needed = ledger.freeze.touched if ledger.freeze else frozenset()
    free = set(ledger.pending) - needed
    return [{"kind": "cancel", "item": item} for item in items if item in free]


def _marked(events: list[Event], page: bool) -> list[Event]:
    """The page hands out only its own items. Any others may be out with someone, in a batch."""
    return [event | {"page": True} if page and "ticket" in event else event for event in events]


def _with_tickets(events: list[Event]) -> list[Event]:
    return [event for event in events if "ticket" in event]
