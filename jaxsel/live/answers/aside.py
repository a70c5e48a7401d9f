"""Setting people's answers aside, and bringing them back."""

from typing import Any

from jaxsel.errors import InputError, unknown_name
from jaxsel.formats.arguments import listed
from jaxsel.formats.tables.table import as_text
from jaxsel.live.answers.conflicts import Names
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store


def set_aside(stored: Store, ledger: Ledger, people: Any) -> list[str]:
    names = _known(ledger, people)
    if again := sorted(names & ledger.set_aside):
        raise InputError(f"the answers of {again[0]} are set aside already.")
    after = _store(stored, ledger, ledger.set_aside | names)
    sentences = [f"Set aside {_answers(ledger, names)}."]
    if lost := len(after.orphans) - len(ledger.orphans):
        sentences.append(f"Of the {ledger.kind.words.query}s, {lost:,} go to other people first.")
    return sentences + _about_the_test(ledger, after)


def bring_back(stored: Store, ledger: Ledger, people: Any) -> list[str]:
    names = _known(ledger, people)
    if others := sorted(names - ledger.set_aside):
        raise InputError(f"the answers of {others[0]} are not set aside.")
    after = _store(stored, ledger, ledger.set_aside - names)
    return [f"Brought back {_answers(after, names)}.", *_about_the_test(ledger, after)]


def _known(ledger: Ledger, people: Any) -> set[str]:
    names = {Names(ledger).of(as_text(name)) for name in listed("people", people)}
    known = [name for name in ledger.names.values() if name]
    if strays := sorted(names.difference(known)):
        raise unknown_name("person", strays[0], known)
    return names


def _store(stored: Store, ledger: Ledger, people: frozenset[str]) -> Ledger:
    event, after = {"kind": "aside", "people": sorted(people)}, ledger.copy()
    stored.append([event])
    after.add(event)
    return after


def _answers(ledger: Ledger, names: set[str]) -> str:
    count = sum(len(names & case.votes.keys()) for case in ledger.cases.values())
    count += sum(row.times for row in ledger.tallies.rows if row.by in names)
    return f"{count:,} answer{'' if count == 1 else 's'} of {', '.join(sorted(names))}"


def _about_the_test(before: Ledger, after: Ledger) -> list[str]:
    if after.freeze == before.freeze:
        return []
    sentences = [f"The confirmation of {before.tested.candidate} is withdrawn."]
    resumed = [f"The earlier confirmation of {after.tested.candidate} counts again."]
    return (sentences if before.freeze else []) + (resumed if after.freeze else [])
