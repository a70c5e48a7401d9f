"""The three ways of asking: the strategy's picks, a uniform sample, and labels to review."""

from typing import TYPE_CHECKING

from jaxsel.core.answer import Event
from jaxsel.core.status import Status
from jaxsel.errors import InputError
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.verdict import sample

if TYPE_CHECKING:
    from jaxsel.live.verdict.analysis import Analysis
    from jaxsel.strategies.contract import Strategy


def picks(
    file: SelectionFile, own: "Strategy | None", count: int, page: bool = False
) -> list[Event]:
    from jaxsel.live.verdict import strategy  # JAX is slow to import

    def make(analysis: "Analysis", ledger: Ledger) -> list[Event]:
        return _marked(analysis.asks(ledger, strategy.rebuilt(ledger.settings, own), count), page)

    return _with_tickets(file.plan(make))


def uniform_sample(file: SelectionFile, count: int, page: bool = False) -> list[Event]:
    with file.open(writing=True) as (stored, ledger):
        if not ledger.kind.scorecard.takes_sample:
            values = f"{ledger.vocabulary.metric.in_words()}s"
            raise InputError(
                f"{ledger.kind.contents} need no uniform sample: status gives the {values}."
            )
        events = _marked(list(sample.sample(ledger.settings, ledger, count)), page)
        stored.append(events)
    return _with_tickets(events)


def reviews(file: SelectionFile, status: Status, count: int, page: bool = False) -> list[Event]:
    """Disputed items, and then the labels of a single person on which the verdict hangs."""

    def make(analysis: "Analysis", ledger: Ledger) -> list[Event]:
        out, cases = ledger.out, ledger.cases
        doubtful = (
            analysis.doubtful(ledger, status) if status.best in ledger.settings.models else []
        )
        single = [item for item in doubtful if len(cases[item].said) == 1]
        items = [item for item in ledger.disputed + single if item not in out]
        return _marked([ask_event(item, "review") for item in items[:count]], page)

    return file.plan(make)


def _marked(events: list[Event], page: bool) -> list[Event]:
    """The page hands out only its own items. Any others may be out with someone, in a batch."""
    return [event | {"page": True} if page and "ticket" in event else event for event in events]


def _with_tickets(events: list[Event]) -> list[Event]:
    return [event for event in events if "ticket" in event]
