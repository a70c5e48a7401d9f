"""Handing out items one at a time, to several people at once. All of it is in the history."""

import random
import time
from typing import NamedTuple

from jaxsel.core.answer import Answer
from jaxsel.errors import InputError
from jaxsel.formats.exchange.answers import Entry
from jaxsel.formats.exchange.batches import Question
from jaxsel.formats.tables.table import as_text
from jaxsel.kinds.registry import KINDS
from jaxsel.live.answers import overlap, requests
from jaxsel.live.answers.conflicts import Names
from jaxsel.live.answers.intake import Receipt, take_in
from jaxsel.live.answers.questions import questions
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.history.store import Store
from jaxsel.live.selection import Selection

LEASE_SECONDS = 600
_ORIGIN = "the page"
_ON_PAGE = {"page": True}


class Given(NamedTuple):
    """One of a person's earlier answers."""

    question: Question
    answer: Answer
    is_settled: bool  # by the owner, so that a correction would change nothing


class WorkQueue:
    """Picking is slow, so it fills a stock. Taking from the stock and answering are quick.

    Args:
        selection: The one that is labelled.
        overlap_share: That of the items which a second person answers too.
        offers_drafts: Whether a text may start from one of the outputs.
    """

    def __init__(
        self,
        selection: Selection,
        overlap_share: float = overlap.USUAL_SHARE,
        offers_drafts: bool = False,
    ) -> None:
        settings, self._offers_drafts = selection.settings, offers_drafts
        if offers_drafts and not KINDS[settings.metric].answering.scored:
            raise InputError("--from-outputs is for references.")
        if settings.metric == "score" and not selection._file.score:
            raise InputError("this selection has a score of your own. Give it with --score.")
        if not 0 <= overlap_share <= 1:
            raise InputError(f"overlap must be a share from 0 to 1, not {overlap_share:g}.")
        self._selection, self._file, self._overlap = selection, selection._file, overlap_share

    def take(self, by: str) -> Question | None:
        """The item that this person holds, or else a free one that they have not answered."""
        with self._file.open(writing=True) as (stored, ledger):
            by, out = Names(ledger).of(by), ledger.out
            if by in ledger.set_aside:
                return None
            open_to_them = [item for item in out if is_open_to(ledger, item, by)]
            own = [item for item in open_to_them if _holder(ledger, item) == by]
            if own:  # after an undo they hold two, and the one that was taken back comes first
                item = max(own, key=lambda item: ledger.for_page[item]["time"])
                return questions(stored, ledger, {item: out[item]})[0]
            free = [item for item in open_to_them if not _holder(ledger, item)]
            had = [item for item in free if item in ledger.cases]
            if not had and (orphans := ledger.orphans):
                return _ask_and_lease(stored, ledger, ask_event(orphans[0]), by)
            if not had and (check := overlap.next_check(ledger, by, self._overlap)):
                item, name = check
                return _ask_and_lease(
                    stored, ledger, ask_event(item, "review") | {"checks": name}, by
                )
            first = next(iter(had or free), None)
            return None if first is None else _lease(stored, ledger, first, out[first], by)

    def answer(
        self,
        ticket: str,
        by: str,
        label: str | None,
        outliers: bool = False,
        corrects: str = "",
        is_drafted: bool = False,
    ) -> Receipt:
        """None is a skip. The same answer again changes nothing, unless it `corrects` an item."""
        text = as_text(label)
        labels = (text,) if text else ()
        answer = Entry("this item", ticket, item_id=corrects, labels=labels, skip=not text)
        answer = answer._replace(is_drafted=is_drafted)
        with self._file.open(writing=True) as (stored, ledger):
            check = None if outliers else self._file.outliers(stored)
            return take_in(
                stored, ledger, [answer], _ORIGIN, by=by, replace=bool(corrects), outliers=check
            )

    def undo(self, by: str) -> Question:
        """Takes back this person's latest answer from the page, and gives them the item again."""
        with self._file.open(writing=True) as (stored, ledger):
            by = Names(ledger).of(by)
            own = (
                i for i in _answered_by(ledger, by) if ledger.cases[i].votes[by].origin == _ORIGIN
            )
            if (item := next(own, None)) is None:
                raise InputError("There is nothing to undo.")
            if (case := ledger.cases[item]).rests_on_owner:
                raise InputError("The owner has settled your latest item, so it cannot be undone.")
            retraction = {"kind": "retract", "item": item, "by": by}
            stored.append([retraction])
            if (after := case.after(retraction)).heard:  # so it is out for this person's opinion
                checks = {"checks": after.checked} if after.checked else {}
                return _ask_and_lease(stored, ledger, ask_event(item, "review") | checks, by)
            if item not in ledger.tickets:
                return _ask_and_lease(stored, ledger, ask_event(item), by)
            return _lease(stored, ledger, item, ledger.tickets[item], by)

    def history(self, by: str, first: int, count: int) -> tuple[list[Given], int]:
        """Some of a person's answers from the latest back, and how many they have in all."""
        with self._file.open() as (stored, ledger):
            by, cases = Names(ledger).of(by), ledger.cases
            items = _answered_by(ledger, by)
            return [
                Given(
                    questions(stored, ledger, {item: ""})[0],
                    cases[item].votes[by],
                    cases[item].rests_on_owner,
                )
                for item in items[first : first + count]
            ], len(items)

    def drafts(self, question: Question) -> list[str]:
        """The distinct outputs on an item, in an order that betrays no model."""
        if not self._offers_drafts:
            return []
        with self._file.open() as (stored, _):
            row = stored.find(question.item_id)
            texts = sorted(set(filter(None, [] if row is None else stored.outputs(row))))
        random.Random(question.item_id).shuffle(texts)
        return texts

    def spare(self) -> int:
        """How many items anybody could take. Reviews do not count, as they need someone new."""
        with self._file.open() as (_, ledger):
            in_stock = (item for item in ledger.pending if item in ledger.for_page)
            return sum(not _holder(ledger, item) for item in in_stock)

    def restock(self, n: int) -> int:
        """Returns how many new items it added, up to `n`."""
        return len(requests.picks(self._file, self._selection._own_strategy, n, page=True))

    def bring_up_disputes(self) -> None:
        """Each goes to one more person, unless the owner has reopened it to decide."""
        with self._file.open(writing=True) as (stored, ledger):
            cases = ((item, ledger.cases[item]) for item in ledger.disputed)
            waiting = (i for i, case in cases if not (case.awaits_review or case.is_reopened))
            stored.append(ask_event(item, "review") | _ON_PAGE for item in waiting)


def is_open_to(ledger: Ledger, item: int, by: str) -> bool:
    has_answered = item in ledger.cases and by in ledger.cases[item].votes
    return item in ledger.for_page and not has_answered


def _answered_by(ledger: Ledger, by: str) -> list[int]:
    """From the latest back."""
    times = {item: case.votes[by].time for item, case in ledger.cases.items() if by in case.votes}
    return sorted(times, key=times.__getitem__, reverse=True)


def _holder(ledger: Ledger, item: int) -> str | None:
    event = ledger.for_page[item]
    is_held = event["kind"] == "lease" and time.time() < event["time"] + LEASE_SECONDS
    return event["by"] if is_held and event["by"] not in ledger.set_aside else None


def _ask_and_lease(stored: Store, ledger: Ledger, request: dict, by: str) -> Question:
    stored.append([request | _ON_PAGE])
    return _lease(stored, ledger, request["item"], request["ticket"], by)


def _lease(stored: Store, ledger: Ledger, item: int, ticket: str, by: str) -> Question:
    stored.append([{"kind": "lease", "item": item, "by": by}])
    return questions(stored, ledger, {item: ticket})[0]
