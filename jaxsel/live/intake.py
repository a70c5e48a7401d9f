"""What a set of answers adds to the history. Any mistake refuses them all."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Sequence

from jaxsel.errors import InputError
from jaxsel.formats.answers import Answer
from jaxsel.formats.table import fold
from jaxsel.live.ledger import Ledger
from jaxsel.live.slips import Slips
from jaxsel.live.store import Event, Store
from jaxsel.live.vocabulary import Classes, Numbers, loosely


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
    queried: list[str] = dataclasses.field(default_factory=list)  # held back as likely slips


def take_in(
    store: Store,
    answers: Sequence[Answer],
    origin: str,
    *,
    replace: bool = False,
    new_classes: bool = False,
    outliers: bool = False,
) -> Receipt:
    settings = store.settings()
    ledger, by_item = Ledger(settings, store.history()), defaultdict(list)
    by_ticket = {ticket: item for item, ticket in ledger.tickets.items()}
    classes = (
        Classes.of(settings, ledger, new_classes) if ledger.classes else Numbers(settings.scale)
    )
    notes = classes.survey(sorted({label for answer in answers for label in answer.labels}), origin)
    texts = _Texts(store)
    for answer in answers:
        try:
            labels = tuple(classes.meant_by(t) for t in answer.labels if not classes.is_gap(t))
            if labels and answer.skip:
                raise InputError("it has both a label and a skip. Clear one.")
            item = _item_of(answer, by_ticket, store)
            if not answer.ticket:
                texts.require_own(item, answer)
            by_item[item].append(answer._replace(labels=labels))
        except InputError as error:
            raise InputError(f"{origin}, {answer.where}: {error} Nothing was stored.") from error

    gaps = [typed for answer in answers for typed in answer.labels if classes.is_gap(typed)]
    if gaps and not any(a.labels or a.skip for given in by_item.values() for a in given):
        raise InputError(
            f"{origin}: {gaps[0]!r} stands for no label, and there is no other answer."
            " Nothing was stored."
        )

    receipt, slips = Receipt(), Slips(store)
    may_be_slip = not (ledger.classes or settings.scale or outliers)
    store.append(classes.events)
    for item, given in by_item.items():
        outcome, event = _settle(given, ledger.answers.get(item), ledger.revised.get(item), replace)
        if (
            event
            and may_be_slip
            and "label" in event
            and slips.is_likely(item, float(event["label"]))
        ):
            outcome, event = "queried", None
        getattr(receipt, outcome).append(store.item(item)[0])
        if event:
            store.append([event | {"item": item, "from": origin}])
    receipt.notes = (*notes, *slips.notes())
    return receipt


def row_number_notes(store: Store, answers: Sequence[Answer], origin: str) -> tuple[str, ...]:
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

    def require_own(self, item: int, answer: Answer) -> None:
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


def _settle(
    given: Sequence[Answer], standing: Event | None, revised: float | None, replace: bool
) -> tuple[str, Event | None]:
    """Returns the field of the receipt in which an item goes, and the event to store, if any."""
    said = {label for answer in given for label in answer.labels}
    if not said:
        if not any(answer.skip for answer in given):
            return "known" if standing else "unanswered", None
        return ("known", None) if standing else ("skipped", {"kind": "skip"})

    current, in_dispute = (standing or {}).get("label"), (standing or {}).get("labels")
    if said == {current} or said == set(in_dispute or ()):
        return "disputed" if in_dispute else "known", None
    # What was said before a correction cannot undo it. A dispute can be settled on request.
    if revised is not None and not (in_dispute and replace):
        said = {label for answer in given if answer.time > revised for label in answer.labels}
        if said <= {current}:
            return "outdated", None
    if len(said) > 1 and (current in (None, *said) or replace):
        return "disputed", {"kind": "dispute", "labels": sorted(said)}
    if current is not None and not replace:
        return "conflicting", None
    return "stored" if current is None else "replaced", {"kind": "label", "label": said.pop()}


def _item_of(answer: Answer, by_ticket: dict[str, int], store: Store) -> int:
    if not answer.ticket and not answer.item_id:
        raise InputError(
            "it has no item_id or ticket, which says what a label is for. In Label Studio, each "
            "task's data needs one, as in the tasks that `jaxsel ask` writes."
        )
    named = store.find(answer.item_id)
    if named is None:  # a CSV file marks some ids as text
        named = store.find(answer.item_id.removeprefix("'"))
    if not answer.ticket:
        if named is None:
            what = "output" if store.settings().scale else "item"
            raise InputError(f"no {what} has the id {answer.item_id!r}.")
        return named
    if answer.ticket not in by_ticket:
        raise InputError(f"the ticket {answer.ticket!r} is not from this selection.")
    item = by_ticket[answer.ticket]
    own_id = store.item(item)[0]
    if named not in (None, item) and loosely(own_id) != loosely(answer.item_id):
        raise InputError(
            f"the ticket {answer.ticket} is for the item {own_id!r}, not {answer.item_id!r}. "
            "Was one column sorted without the others?"
        )
    return item
