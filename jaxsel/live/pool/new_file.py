"""Writing a new selection's file with the labels that are known, whole or not at all."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxsel.core.settings import Settings
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few
from jaxsel.files import require_absent, staged
from jaxsel.formats.exchange.answers import Entry
from jaxsel.kinds.shared.oddities import flawless_models, flawless_warning
from jaxsel.live.answers.intake import row_number_notes, take_in
from jaxsel.live.history import store
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.pool import contents
from jaxsel.live.pool.contents import outlier_check


class Known(NamedTuple):
    """The two places where labels may be at the start."""

    given: Collection  # the predictions as the user gave them
    answers: Sequence[Entry]
    origin: str  # of the answers
    is_file: bool


def write(
    path: Path,
    settings: Settings,
    collection: Collection,
    *,
    known: Known,
    new_classes: bool,
    pass_over: bool,
) -> list[str]:
    """Returns what the user should be warned of."""
    given, answers, origin, is_file = known
    outliers = outlier_check(settings, collection)
    tell = functools.partial(
        take_in, new_classes=new_classes, pass_over=pass_over, outliers=outliers
    )
    with staged(path.parent) as scratch:
        store.create(scratch / path.name, settings, collection)
        with SelectionFile(scratch / path.name, collection.score).open(writing=True) as (stored, _):

            def ledger() -> Ledger:
                return Ledger(settings, stored.history())

            own = tell(stored, ledger(), contents.known_labels(given), given.name)
            stored.append(contents.known_grades(collection))
            stored.append(contents.known_judgements(collection))
            receipt = tell(stored, ledger(), answers, origin)
            notes = [*own.notes, *receipt.notes]
            if gone := receipt.passed_over:
                notes.append(f"Passed over, as they are not in the pool: {first_few(gone)}.")
            if is_file and not contents.has_own_ids(given):
                notes += row_number_notes(stored, answers, origin)
            if receipt.stored and not collection.names_firsts and collection.num_classes:
                labelled = dataclasses.replace(collection, labels=ledger().label_array())
                notes += map(flawless_warning, flawless_models(labelled))
        if receipt.conflicting:
            raise InputError(
                f"{origin} and the predictions' own labels differ on the items "
                f"{first_few(receipt.conflicting)}. Correct one of them, or leave out the "
                "predictions' labels with --ignore."
            )
        require_absent(path)
    return notes
