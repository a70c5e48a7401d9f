"""The answers that can still be read from a damaged file."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxsel.errors import InputError, first_few
from jaxsel.live import database
from jaxsel.live.database import DamagedError
from jaxsel.live.ledger import Ledger
from jaxsel.live.store import Event, Store


class Salvage(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]  # an answer each
    caveats: list[str]  # sentences about what is lost


def salvage(path: Path) -> Salvage:
    """Raises InputError if even the settings are lost, without which no answer has a meaning."""
    with database.opened_despite_damage(path) as tables:
        stored = Store(tables)
        settings, (events, caveats) = stored.settings(), _usable_events(stored)
        labels, rows = Ledger(settings, events).labels, list[tuple[str, ...]]()
        for item, label in sorted(labels.items()):
            with contextlib.suppress(DamagedError):
                rows.append((*stored.names(item), label))
    if unnamed := len(labels) - len(rows):
        caveats.append(f"Answers that are left out, as their item's id is lost: {unnamed:,}.")
    header = ("item_id", "model", "grade") if settings.scale else ("item_id", "label")
    return Salvage(header, rows, caveats)


@contextlib.contextmanager
def advising(path: Path) -> Iterator[None]:
    """Adds to a report of damage what can still be exported."""
    try:
        yield
    except DamagedError as error:
        advice = "No answer can be exported from it."
        with contextlib.suppress(InputError, OSError):
            if (left := salvage(path)).rows:
                command = f"jaxsel export {shlex.quote(str(path))} --salvage"
                count = f"{len(left.rows):,}{'' if left.caveats else ', which is all of them'}"
                advice = " ".join([f"Answers that `{command}` can write: {count}.", *left.caveats])
        raise DamagedError(
            f"{error} {advice} Restore it from a copy, or start a new selection and tell it your "
            "answers."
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
