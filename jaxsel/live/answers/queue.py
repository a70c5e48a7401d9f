"""Handing out items one at a time, to several people at once. All of it is in the history."""

import time

from jaxsel.core.answer import Answer
from jaxsel.formats.exchange.answers import Entry
from jaxsel.formats.exchange.batches import Question
from jaxsel.formats.tables.table import as_text
from jaxsel.live.answers import requests
from jaxsel.live.answers.conflicts import Names
from jaxsel.live.answers.intake import Receipt, take_in
from jaxsel.live.answers.questions import questions
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.history.store import Store
from jaxsel.live.selection import Selection

LEASE_SECONDS = 600
_ORIGIN = "the page"


class WorkQueue:
    """Picking is slow, so it fills a stock. Taking from the stock and answering are quick."""

    def __init__(self, selection: Selection) -> None:
        self._selection, self._file = selection, selection._file

    def take(self, by: str) -> Question | None:
        """The item that this person holds, or else a free one that they have not answered."""
        with self._file.open(writing=True) as (stored, ledger):
            by, out = Names(ledger).of(by), ledger.out
            open_to_them = [
                item
                for item in out
                if item in ledger.for_page
                and (item not in ledger.cases or by not in ledger.cases[item].votes)
            ]
            own = [item for item in open_to_them if _holder(ledger, item) == by]
            free = [item for item in open_to_them if not _holder(ledger, item)]
            if own:  # after an undo they hold two, and the one that was taken back comes first
                item = max(own, key=lambda item: ledger.for_page[item]["time"])
                return questions(stored, {item: out[item]})[0]
            return _lease(stored, free[0], out[free[0]], by) if free else None

    def answer(self, ticket: str, by: str, label: str | None, outliers: bool = False) -> Receipt:
        """None is a skip. The same answer again changes nothing."""
        text = as_text(label)
        answer = Entry("this item", ticket, labels=(text,) if text else (), skip=not text)
        with self._file.open(writing=True) as (stored, ledger):
            check = None if outliers else self._file.outliers(stored)
            return take_in(stored, ledger, [answer], _ORIGIN, by=by, outliers=check)

    def undo(self, by: str) -> Question | None:
        """Takes back this person's latest answer from the page, and gives them the item again."""
        with self._file.open(writing=True) as (stored, ledger):
            by = Names(ledger).of(by)
            votes = {
                item: case.votes[by] for item, case in ledger.cases.items() if by in case.votes
            }
            own = [item for item in ledger.for_page if votes.get(item, Answer()).origin == _ORIGIN]
            if not own:
                return None
            item = max(own, key=lambda item: votes[item].time)
            stored.append([{"kind": "retract", "item": item, "by": by}])
            review = ledger.cases[item].review
            return _lease(stored, item, review["ticket"] if review else ledger.tickets[item], by)

    def spare(self) -> int:
        """How many items anybody could take. Reviews do not count, as they need someone new."""
        with self._file.open() as (_, ledger):
            in_stock = (item for item in ledger.pending if item in ledger.for_page)
            return sum(not _holder(ledger, item) for item in in_stock)

    def queued(self, by: str) -> int:
        """How many sampled items and reviews await an answer that this person could give."""
        with self._file.open() as (_, ledger):
            by, cases = Names(ledger).of(by), ledger.cases
            return sum(
                item in ledger.for_page
                and (item in ledger.answers or ledger.purposes.get(item) == "measuring")
                and (item not in cases or by not in cases[item].votes)
                for item in ledger.out
            )

    def restock(self, n: int) -> int:
        """Brings up any disputed items, and returns how many new ones it added, up to `n`."""
        with self._file.open(writing=True) as (stored, ledger):
            out = ledger.out
            disputed = (item for item in ledger.disputed if item not in out)
            stored.append(ask_event(item, "review") | {"page": True} for item in disputed)
        return len(requests.picks(self._file, self._selection._own_strategy, n, page=True))

    def queue_sample(self, n: int) -> int:
        return len(requests.weighted_sample(self._file, self._selection.status(), n, page=True))

    def queue_reviews(self, n: int) -> int:
        return len(requests.reviews(self._file, self._selection.status(), n, page=True))

    def disputes(self) -> list[tuple[Question, dict[str, str]]]:
        """Each disputed item, with every label by the person who gave it."""
        found = []
        with self._file.open() as (stored, ledger):
            for item in ledger.disputed:
                case = ledger.cases[item]
                said = {name: vote.label for name, vote in case.votes.items() if vote.label}
                if unnamed := case.said[: len(case.said) - len(said)]:
                    said["(no name)"] = " or ".join(unnamed)
                found.append((questions(stored, {item: ledger.tickets.get(item, "")})[0], said))
        return found


def _holder(ledger: Ledger, item: int) -> str | None:
    event = ledger.for_page[item]
    is_held = event["kind"] == "lease" and time.time() < event["time"] + LEASE_SECONDS
    return event["by"] if is_held else None


def _lease(stored: Store, item: int, ticket: str, by: str) -> Question:
    stored.append([{"kind": "lease", "item": item, "by": by}])
    return questions(stored, {item: ticket})[0]
