"""The work that the owner queues for the page: a sample to measure with, and reviews."""

from typing import Literal

from jaxsel.errors import InputError
from jaxsel.live.answers import requests
from jaxsel.live.answers.queue import is_open_to
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.selection import Selection
from jaxsel.live.verdict import sample

Purpose = Literal["measure", "review"]


def queued(ledger: Ledger) -> dict[Purpose, list[int]]:
    """Disputes and overlap come up by themselves, and are no part of it."""
    out = [item for item in ledger.out if item in ledger.for_page and not ledger.is_check(item)]
    answers, purposes = ledger.answers, ledger.purposes
    return {
        "measure": [i for i in out if i not in answers and purposes.get(i) == "measuring"],
        "review": [i for i in out if i in answers and not answers[i].is_disputed],
    }


def count_for(ledger: Ledger, by: str) -> int:
    """How many queued items and disputes await an answer that this person could give."""
    disputes = ledger.out.keys() & ledger.disputed
    items = disputes.union(*queued(ledger).values())
    return sum(is_open_to(ledger, item, by) for item in items)


def reviewers(ledger: Ledger) -> set[str]:
    return ledger.on_page - ledger.set_aside


def queue(selection: Selection, purpose: Purpose, count: int) -> int:
    """Returns how many items it added."""
    file, status = selection._file, selection.status(overturn=False)
    with file.open() as (_, ledger):
        if queued(ledger)[purpose]:
            raise InputError("That is queued already.")
        people = reviewers(ledger)
    if purpose == "measure":
        return len(requests.weighted_sample(file, status, count, page=True))
    return len(requests.reviews(file, status, count, among=people))


def cancel(selection: Selection, purpose: Purpose) -> None:
    """The answers that were given meanwhile stay."""
    with selection._file.open(writing=True) as (stored, ledger):
        items = queued(ledger)[purpose]
        if purpose == "review":
            stored.append({"kind": "cancel_review", "item": item} for item in items)
        else:
            stored.append([*sample.shortened(ledger, items), *requests.cancelled(ledger, items)])


def cancel_test(selection: Selection) -> None:
    test = selection.status(overturn=False).confirmation
    with selection._file.open(writing=True) as (stored, ledger):
        if not test or test.is_decided or not ledger.freeze:
            raise InputError("No test is under way.")
        stored.append([{"kind": "unfreeze"}])
