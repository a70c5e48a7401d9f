"""Conflicting answers, as the owner sees them."""

from typing import NamedTuple

from jaxsel.errors import InputError
from jaxsel.formats.exchange.batches import Question
from jaxsel.live.answers.intake import find
from jaxsel.live.answers.questions import questions
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store


class Dispute(NamedTuple):
    question: Question
    people: dict[str, list[str]]  # who gave each label
    label: str | None  # that stands, once it is settled
    is_owners: bool  # whether the owner settled it, and no majority

    @classmethod
    def of(cls, stored: Store, ledger: Ledger, item: int) -> "Dispute":
        case = ledger.cases[item].after({"kind": "reopen"})
        people: dict[str, list[str]] = {label: [] for label in sorted(set(case.said))}
        for name, answer in {"(no name)": case.owners, **case.votes}.items():
            for label in answer.labels if answer else ():
                people[label].append(name)
        (question,) = questions(stored, ledger, {item: ""})
        return cls(question, people, ledger.answers[item].label, ledger.cases[item].is_decided)


def settled(ledger: Ledger) -> list[int]:
    """From the latest back."""
    items = reversed(ledger.answers)
    return [item for item in items if ledger.cases[item].is_settled_dispute(ledger.settings)]


def reopen(stored: Store, ledger: Ledger, item_id: str) -> None:
    if (item := find(item_id, stored, ledger)) not in settled(ledger):
        raise InputError(f"{item_id!r} is no settled dispute.")
    stored.append([{"kind": "reopen", "item": item}])
