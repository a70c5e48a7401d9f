"""What a set of answers adds to the history. Any mistake refuses them all."""

import dataclasses
import functools
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from jaxsel.core.answer import Event
from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.columns.spelling import loosely
from jaxsel.formats.exchange.answers import Entry
from jaxsel.formats.tables.table import fold
from jaxsel.kinds.kind import OutlierCheck
from jaxsel.live.answers import named_votes
from jaxsel.live.answers.conflicts import Names, reconcile
from jaxsel.live.history.database import DamagedError
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store

_OUTLIERS_SHOWN = 3
_PASS_OVER = "If it has left the pool, --pass-over leaves out all such answers."


@dataclasses.dataclass
class Receipt:
    """What became of the answers. Each list holds item ids."""

    stored: list[str] = dataclasses.field(default_factory=list)
    replaced: list[str] = dataclasses.field(default_factory=list)
    skipped: list[str] = dataclasses.field(default_factory=list)
    disputed: list[str] = dataclasses.field(default_factory=list)  # and so without a label
    known: list[str] = dataclasses.field(default_factory=list)  # told before
    conflicting: list[str] = dataclasses.field(default_factory=list)  # the earlier label stands
    outdated: list[str] = dataclasses.field(default_factory=list)  # corrected since
    unanswered: list[str] = dataclasses.field(default_factory=list)
    notes: tuple[str, ...] = ()  # warnings about how the answers were read
    queried: list[str] = dataclasses.field(default_factory=list)  # held back as outliers
    passed_over: list[str] = dataclasses.field(default_factory=list)  # not in the pool


def take_in(
    store: Store,
    ledger: Ledger,
    answers: Sequence[Entry],
    origin: str,
    *,
    by: str | None = None,
    replace: bool = False,
    new_classes: bool = False,
    pass_over: bool = False,
    outliers: OutlierCheck | None = None,
) -> Receipt:
    """`pass_over` allows ids that the pool never had, and `outliers` holds back odd answers."""
    receipt, by_item = Receipt(), defaultdict[int, list[Entry]](list)
    answers = answers if by is None else _signed(answers, by, origin)
    first_notes: list[str] = []
    if any(answer.models for answer in answers):
        answers, first_notes = named_votes.placed(store, ledger, answers, origin, pass_over)
    reader = ledger.kind.answering.reader(ledger.vocabulary, new_classes)
    answers = list(map(_as_one_list, answers)) if ledger.vocabulary.metric.reads_lists else answers
    rejected = [answer for answer in answers if answer.is_rejected]
    answers, notes = _as_labels([a for a in answers if not a.is_rejected], ledger.classes)
    notes += reader.survey(sorted({label for answer in answers for label in answer.labels}), origin)
    texts, names = _Texts(store), Names(ledger)
    with naming(origin):
        ignored = sorted(ledger.set_aside & {names.of(answer.by) for answer in answers})
    if ignored:
        advice = f"the answers of {first_few(ignored)} are set aside"
        if not (answers := [a for a in answers if names.of(a.by) not in ignored]):
            raise InputError(f"{advice}, so none is taken. `jaxsel add --person` brings them back.")
        notes.append(f"Some rows of {origin} are left out, as {advice}.")
    for answer in answers:
        try:
            labels = tuple(reader.meant_by(t) for t in answer.labels if not reader.is_gap(t))
            if labels and answer.skip:
                raise InputError("it has both a label and a skip. Clear one.")
            if (item := _item_of(answer, ledger, store, pass_over)) is None:
                receipt.passed_over.append(answer.item_id or answer.ticket)
                continue
            if not answer.ticket:
                texts.require_own(item, answer)
            by_item[item].append(answer._replace(labels=labels, by=names.of(answer.by)))
        except DamagedError:
            raise  # which is no fault of the answer
        except InputError as error:
            raise InputError(f"{origin}, {answer.where}: {error} Nothing was stored.") from error

    gaps = [typed for answer in answers for typed in answer.labels if reader.is_gap(typed)]
    if gaps and not any(a.labels or a.skip for given in by_item.values() for a in given):
        raise InputError(
            f"{origin}: {gaps[0]!r} stands for no label, and there is no other answer."
            " Nothing was stored."
        )

    store.append(reader.events)
    if rejected:
        ledger, taken_back = _without_rejected(rejected, by_item, store, ledger, origin)
        notes.append(f"Rows of {origin} that are left out as rejected work: {len(rejected):,}.")
        if taken_back:
            notes.append(f"Of those, {taken_back:,} had been told before, and are taken back.")
    remarks: list[str] = []
    for item, given in by_item.items():
        item_id = store.item(item)[0]
        with naming(f"{origin}, {given[0].where}"):
            outcome, events = reconcile(given, ledger, item, origin, replace)
        new = (event["label"] for event in events if event.get("label"))
        if odd := outliers and list(filter(None, (outliers(item, item_id, x) for x in new))):
            outcome, events, remarks = "queried", [], [*remarks, *odd]
        getattr(receipt, outcome).append(item_id)
        drafted = {"drafted": True} if any(answer.is_drafted for answer in given) else {}
        store.append(event | {"item": item, "from": origin} | drafted for event in events)
    receipt.notes = (*first_notes, *notes, *_outlier_notes(remarks))
    return receipt


def _as_one_list(answer: Entry) -> Entry:
    is_typed = len(answer.labels) == 1 and answer.labels[0].startswith("[")
    if not answer.is_list or answer.skip or is_typed:
        return answer
    return answer._replace(labels=(json.dumps(answer.labels, ensure_ascii=False),))


def _as_labels(answers: Sequence[Entry], classes: Sequence[str]) -> tuple[list[Entry], list[str]]:
    """To deny one of two classes is to give the other. Among more, a denial is no label."""
    given, unclear = [], 0
    for answer in answers:
        if answer.is_denial:
            others = [name for name in classes if loosely(name) not in map(loosely, answer.labels)]
            is_clear = len(classes) == 2 and len(others) == 1
            answer = answer._replace(labels=tuple(others) if is_clear else ())
            unclear += not is_clear
        given.append(answer)
    note = f"Answers that only reject a class, and so leave the true one open: {unclear:,}."
    return given, [note] if unclear else []


def _without_rejected(
    rejected: Sequence[Entry],
    accepted: Mapping[int, Sequence[Entry]],
    store: Store,
    ledger: Ledger,
    origin: str,
) -> tuple[Ledger, int]:
    """Takes back the work that was told before it was rejected, and says how much that was."""
    names, events = Names(ledger), dict[tuple[int, str], Event]()
    for answer in rejected:
        item, by = _item_of(answer, ledger, store, pass_over=True), names.of(answer.by)
        if item is None or any(other.by == by for other in accepted.get(item, ())):
            continue
        if item in ledger.cases and by in ledger.cases[item].votes:
            events[item, by] = {"kind": "retract", "item": item, "by": by, "from": origin}
    store.append(events.values())
    return Ledger(ledger.settings, store.history()) if events else ledger, len(events)


def _signed(answers: Sequence[Entry], by: str, origin: str) -> list[Entry]:
    if not (isinstance(by, str) and by.strip()):
        raise InputError(f"by must be a person's name, not {by!r}.")
    if len(named := sorted({answer.by for answer in answers} - {""})) > 1:
        raise InputError(f"{origin} names its own annotators, {first_few(named)}. Leave out --by.")
    return [answer._replace(by=by, named_in_file=answer.by) for answer in answers]


def row_number_notes(store: Store, answers: Sequence[Entry], origin: str) -> tuple[str, ...]:
    """Ids that only count the rows may mean other items in a file that was made elsewhere."""
    last = store.settings().num_items - 1
    are_row_numbers = all(store.item(row)[0] == str(row) for row in (0, last // 2, last))
    if not are_row_numbers or all(answer.ticket for answer in answers):
        return ()
    return (
        f"The ids in {origin} are matched against the predictions' row numbers, from 0. Check that "
        "it counts the same rows in the same way.",
    )


class _Texts:
    """The items' texts, which can show that a file's ids are not this selection's."""

    def __init__(self, store: Store) -> None:
        self._store, self._settings = store, store.settings()
        self._places = {fold(name): i for i, name in enumerate(self._settings.detail_columns)}

    def require_own(self, item: int, answer: Entry) -> None:
        for column, text in answer.texts:
            if (place := self._places.get(column)) is None or not text:
                continue
            is_own = loosely(text) == loosely(self._store.item(item)[1][place])
            if not is_own and (owner := self._owners.get((place, text.strip()))):
                raise InputError(
                    f"it has the id {answer.item_id!r}, but the {column} of the item {owner!r}. "
                    "Give the labels and the predictions the same ids."
                )

    @functools.cached_property
    def _owners(self) -> dict[tuple[int, str], str]:
        items = map(self._store.row, range(self._settings.num_items))
        return {key: item_id for item_id, texts in items for key in enumerate(texts)}


def find(item_id: str, store: Store, ledger: Ledger) -> int | None:
    """The item that has this id, or had it before the pool changed."""
    found = store.find(item_id)
    return ledger.former_ids.get(item_id) if found is None else found


def _item_of(answer: Entry, ledger: Ledger, store: Store, pass_over: bool) -> int | None:
    """None stands for an item that is not in the pool, and may be passed over."""
    if not answer.ticket and not answer.item_id:
        raise InputError(
            "it has no item_id or ticket, which says what a label is for. In Label Studio, each "
            "task's data needs one, as in the tasks that `jaxsel ask` writes."
        )
    named = find(answer.item_id, store, ledger)
    if named is None:  # a CSV file marks some ids as text
        named = find(answer.item_id.removeprefix("'"), store, ledger)
    if not answer.ticket:
        named = _by_model(answer, ledger, store, pass_over) if named is None else named
        spellings = answer.item_id, answer.item_id.removeprefix("'")
        has_left = any(key in ledger.shelved or key in ledger.former_ids for key in spellings)
        if named is None:
            store.require_sound_ids()
        if named is None and not (pass_over or has_left):
            what = ledger.kind.words.query
            raise InputError(f"no {what} has the id {answer.item_id!r}. {_PASS_OVER}")
        return named
    if answer.ticket not in ledger.item_of:
        raise InputError(f"the ticket {answer.ticket!r} is not from this selection.")
    if (item := ledger.item_of[answer.ticket]) is None:
        return None
    own_id = store.item(item)[0]
    if named not in (None, item) and loosely(own_id) != loosely(answer.item_id):
        raise InputError(
            f"the ticket {answer.ticket} is for the item {own_id!r}, not {answer.item_id!r}. "
            "Was one column sorted without the others?"
        )
    return item


def _by_model(answer: Entry, ledger: Ledger, store: Store, pass_over: bool) -> int | None:
    """The query of a row that has an item's id and a model's name, as an export's rows do."""
    if not ledger.kind.outputs_shown or (row := store.row_of(answer.item_id)) is None:
        return None
    if ledger.kind.outputs_shown > 1 or not answer.model:
        headings = "the column " + " and ".join(ledger.kind.words.sides)
        raise InputError(f"{whole_item(answer.item_id, ledger)} Or add {headings}.")
    if pass_over and answer.model not in ledger.settings.models:
        return None
    return ledger.queries.number(
        row, [store.firsts(row)[ledger.settings.model_number(answer.model)]]
    )


def whole_item(item_id: str, ledger: Ledger) -> str:
    query = ledger.kind.words.query
    return f"{item_id!r} is a whole item. Give the id of one {query}, such as '{item_id}#…'."


def _outlier_notes(remarks: list[str]) -> list[str]:
    if not remarks:
        return []
    shown, others = remarks[:_OUTLIERS_SHOWN], remarks[_OUTLIERS_SHOWN:]
    more = f", and {len(others):,} more" if others else ""
    return [
        f"Not stored, as it lies far outside every prediction: {', '.join(shown)}"
        f"{more}. Is the unit right? Correct it, or tell it again with --outliers."
    ]
