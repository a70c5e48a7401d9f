"""What the answers about one item add to what was said about it before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

from jaxsel.core.answer import Answer, Event
from jaxsel.errors import InputError, first_few
from jaxsel.formats.exchange.answers import Entry
from jaxsel.formats.tables.table import caseless
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.votes import Case, settled

Outcome = tuple[str, list[Event]]
"""The field of the receipt in which an item goes, and the events to store."""

_LONGEST_NAME = 100


class Names:
    """One spelling for each person, so that nobody votes twice as Ann and as ann."""

    def __init__(self, ledger: Ledger) -> None:
        self._known = dict(ledger.names)

    def of(self, typed: str) -> str:
        name = " ".join(typed.split())
        if len(name) > _LONGEST_NAME:
            raise InputError(f"a person's name may have at most {_LONGEST_NAME} letters.")
        return self._known.setdefault(caseless(name), name)


def reconcile(
    given: Sequence[Entry], ledger: Ledger, item: int, origin: str, replace: bool
) -> Outcome:
    """People's answers are votes. The rest, and any that contradict themselves, are nameless."""
    case, by_person = ledger.cases.get(item, Case()), defaultdict(list)
    for answer in given:
        # A review is someone else's opinion, also where nobody says whose.
        is_review = case.review and answer.ticket == case.review["ticket"] and not replace
        if answer.labels or answer.skip:
            by_person[answer.by or (_reviewer(answer) if is_review else "")].append(answer)
    named = {name: own for name, own in by_person.items() if name and len(_said(own)) <= 1}
    nameless = [answer for name in by_person if name not in named for answer in by_person[name]]
    if nameless and nameless[0].named_in_file is not None:
        raise InputError(f"one person gives it several labels: {first_few(sorted(_said(given)))}.")
    if not named:
        return _as_owner(given, case, ledger.answers.get(item), ledger.revised.get(item), replace)

    renamed = list(_told_before_under_another_name(given, case, origin))
    outcome, events = _as_votes(named, reduce(Case.after, renamed, case), ledger, item, replace)
    events = renamed + events
    if not nameless:
        return outcome, events
    case = reduce(Case.after, events, case)
    standing, revised = case.standing(ledger.settings), ledger.revised.get(item)
    own_outcome, own_events = _as_owner(nameless, case, standing, revised, replace)
    standing = reduce(Case.after, own_events, case).standing(ledger.settings) or Answer()
    is_outvoted = own_outcome == "disputed" and standing.label is not None
    return outcome if own_outcome == "known" or is_outvoted else own_outcome, events + own_events


def _reviewer(answer: Entry) -> str:
    return f"review {answer.ticket}"


def _told_before_under_another_name(
    given: Sequence[Entry], case: Case, origin: str
) -> Iterator[Event]:
    """Someone who forgot --by tells the same file again. Its answers must not count twice."""
    earlier = {"": None if case.is_decided else case.owners, **case.votes}
    for answer in given:
        if answer.named_in_file is None or answer.by in case.votes:
            continue
        for name in dict.fromkeys([answer.named_in_file, _reviewer(answer)]):
            told = earlier.get(name)
            if told and told.origin == origin and answer.time <= told.time:
                yield {"kind": "retract", "by": name}


def _as_owner(
    given: Sequence[Entry],
    case: Case,
    standing: Answer | None,
    revised: float | None,
    replace: bool,
) -> Outcome:
    if not (said := _said(given)):
        if not any(answer.skip for answer in given):
            return "known" if standing else "unanswered", []
        return ("known", []) if standing else ("skipped", [{"kind": "skip"}])

    standing = standing or Answer()
    current, in_dispute = standing.label, standing.is_disputed
    if said == {current} and replace and not case.rests_on_owner:  # it ends any vote
        return "known", [{"kind": "label", "label": current}]
    if said == set(standing.labels):
        return "disputed" if in_dispute else "known", []
    # What was said before a correction cannot undo it. A dispute can be settled on request.
    if revised is not None and not (in_dispute and replace):
        said = _said([answer for answer in given if answer.time > revised])
        if said <= {current}:
            return "outdated", []
    if len(said) > 1 and (current in (None, *said) or replace):
        return "disputed", [{"kind": "dispute", "labels": sorted(said)}]
    if current is not None and not replace:
        return "conflicting", []
    return "stored" if current is None else "replaced", [{"kind": "label", "label": said.pop()}]


def _as_votes(
    by_person: dict[str, list[Entry]], case: Case, ledger: Ledger, item: int, replace: bool
) -> Outcome:
    """A person has one vote on an item, and changes it only with `replace`."""
    events, refusal, revised = list[Event](), None, ledger.revised.get(item, 0)
    for name, answers in by_person.items():
        label, earlier = min(_said(answers), default=None), case.votes.get(name, Answer())
        when = max(answer.time for answer in answers)
        if name in case.votes and label in (None, earlier.label):
            continue
        is_change = earlier.label is not None
        was_undone = when <= max(0 if case.owners else revised, case.retracted.get(name, 0))
        if was_undone or (earlier.is_correction and when <= earlier.time):
            refusal = refusal or "outdated"
        elif is_change and not replace:
            refusal = "conflicting"
        else:
            events.append({"kind": "vote", "by": name, "label": label})
            events[-1] |= {"corrects": True} if is_change else {}
            case = case.after(events[-1])

    before, after = ledger.answers.get(item, Answer()), case.standing(ledger.settings) or Answer()
    said = [min(labels) for labels in map(_said, by_person.values()) if labels]
    if case.rests_on_owner and said and settled(said, ledger.settings).label != after.label:
        answers = [answer for each in by_person.values() for answer in each]
        if all(answer.time <= revised for answer in answers):
            return "outdated", events
        if replace and answers[0].named_in_file is None:  # the owner takes the file's answer
            outcome, decision = _as_owner(answers, case, after, revised, replace)
            return outcome, events + decision
        return "conflicting", events
    if refusal:
        return refusal, events
    if after.is_disputed:
        return "disputed", events
    if not events or case.rests_on_owner:
        return "known", events
    if not said:
        return "skipped", events
    return "stored" if before.label in (None, after.label) else "replaced", events


def _said(answers: Sequence[Entry]) -> set[str]:
    return {label for answer in answers for label in answer.labels}
