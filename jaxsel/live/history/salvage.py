"""The answers that can still be read from a damaged file."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxsel.core.answer import Event
from jaxsel.errors import InputError, first_few
from jaxsel.live.history import database
from jaxsel.live.history.database import DamagedError
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.history.votes import Case


class Salvage(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]  # an answer each
    caveats: list[str]  # sentences about what is lost
    seed: int  # on which the ids of graded outputs depend


def salvage(path: Path) -> Salvage:
    """Raises InputError if even the settings are lost, without which no answer has a meaning."""
    with database.opened_despite_damage(path) as tables:
        stored = Store(tables)
        settings, (events, caveats) = stored.settings(), _usable_events(stored)
        ledger, rows, unnamed = Ledger(settings, events), list[tuple[str, ...]](), 0
        for item, case in sorted(ledger.cases.items()):
            answers = _answers_in(case)
            try:
                names = stored.item(item)[0], *stored.names(item)[1:]
                rows += [(*names, label, person) for label, person in answers]
            except DamagedError:
                unnamed += len(answers)
    if unnamed:
        caveats.append(f"Answers that are left out, as their item's id is lost: {unnamed:,}.")
    if caveats and any(person for *_, person in rows):
        caveats.append("A majority may then be another than it was.")
    header = "item_id", *ledger.kind.words.sides, ledger.kind.words.answer
    return Salvage((*header, "annotator"), rows, caveats, settings.seed)


def _answers_in(case: Case) -> list[tuple[str, str]]:
    """The labels that count, and who gave each, so that `tell` settles them as they were."""
    owners = case.owners.labels if case.owners else ()
    if case.rests_on_owner or not case.votes:
        return [(label, "") for label in owners]
    votes = [(label, name) for name, vote in case.votes.items() for label in vote.labels]
    return [(label, "the owner") for label in owners] + votes


@contextlib.contextmanager
def advising(path: Path) -> Iterator[None]:
    """Adds to a report of damage what can still be exported."""
    try:
        yield
    except DamagedError as error:
        advice, seed = "No answer can be exported from it.", ""
        with contextlib.suppress(InputError, OSError):
            if (left := salvage(path)).rows:
                command = f"jaxsel export {shlex.quote(str(path))} --salvage"
                count = f"{len(left.rows):,}{'' if left.caveats else ', which is all of them'}"
                advice = " ".join([f"Answers that `{command}` can write: {count}.", *left.caveats])
                seed = f" with --seed {left.seed}" if left.seed else ""
        raise DamagedError(
            f"{error} {advice} Restore it from a copy, or start a new selection{seed} and tell it "
            "your answers."
        ) from error


def _usable_events(stored: Store) -> tuple[list[Event], list[str]]:
    """Those whose items are numbered as the pool is, and sentences about any others."""
    try:
        num_events, num_changes = stored.counts()
    except DamagedError:
        history = list(stored.events())
        return history, ["It cannot be checked whether the latest answers are there."]
    events, lost = {}, []
    for number in range(1, num_events + 1):
        try:
            events[number] = stored.event(number)
        except DamagedError:
            lost.append(number)
    if not lost:
        return list(events.values()), []
    caveat = f"Of its {num_events:,} events, these are lost: {first_few(lost)}."
    if sum(event["kind"] == "change" for event in events.values()) == num_changes:
        return list(events.values()), [caveat, "Each may have given or corrected one answer."]
    later = [event for number, event in events.items() if number > lost[-1]]
    return later, [caveat, "An add or drop is among them, so the earlier answers are left out."]
