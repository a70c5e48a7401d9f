"""Adding and dropping models and items in place. What no longer holds is withdrawn, and said so."""

import dataclasses
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.certainty import tolerance_in_items
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few, naming, unknown_name
from jaxsel.formats.arguments import listed
from jaxsel.formats.build.arrays import as_numbers
from jaxsel.formats.columns.ids import PREDICTION
from jaxsel.formats.exchange.prices import read_prices
from jaxsel.formats.tables.files import read_table
from jaxsel.formats.tables.table import Table, as_text, fold
from jaxsel.kinds.classes import additions
from jaxsel.kinds.classes.reader import Classes
from jaxsel.kinds.numbers.outliers import Slips
from jaxsel.kinds.registry import METRICS
from jaxsel.live.answers.intake import take_in
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Event, Store
from jaxsel.live.pool import contents, merge


def add(
    stored: Store,
    ledger: Ledger,
    given: Collection,
    items: Any,
    prices: Any,
    threshold: float | None,
) -> list[str]:
    old, settings = stored.whole_collection(ledger.classes), ledger.settings
    given = as_numbers(given) if old.is_numeric else given
    if (given.contents, given.scale) != (old.contents, old.scale):
        raise InputError(
            f"the selection holds {old.contents}, and these are {given.contents}"
            f"{' on another scale' if given.is_graded and old.is_graded else ''}."
        )
    (name, *others) = given.model_names
    if not others and fold(name) in PREDICTION and name not in old.model_names:
        given = dataclasses.replace(given, model_names=(given.name,))  # the file names the model
    classes = Classes.of(settings, ledger, may_grow=False)
    given = contents.as_stored(given, settings.metric)
    given, notes = additions.conformed(old, given, settings, classes, threshold)
    given, fit_notes = merge.fitted(old, given)
    notes += [*fit_notes, *additions.notes_on(old, given)]
    if settings.wants_ranks:
        old, given, scale_notes = additions.on_one_scale(old, given)
        notes += scale_notes
    if old.is_graded:
        old = dataclasses.replace(old, scores=ledger.label_array().reshape(old.predictions.shape))
    is_new = ~np.isin(given.ids, old.ids)
    if items is not None:
        shown = contents.read_details(items, given.take(np.flatnonzero(is_new)))
        given = merge.with_details(given, is_new, shown)
    names = contents.detail_columns(given.details, given)
    given = dataclasses.replace(
        given, details=dict(zip(names, given.details.values(), strict=True))
    )
    new, merge_notes = merge.merged(old, given, METRICS[settings.metric].needs)
    new = contents.canonical(contents.within_limits(new, settings.metric))

    known_prices = dict(zip(settings.models, settings.prices or (), strict=False))
    unpriced = [model for model in new.model_names if model not in known_prices]
    if bool(settings.prices and unpriced) != (prices is not None):
        raise InputError(
            f"the selection has prices, so give --prices for {first_few(unpriced)}."
            if prices is None
            else "--prices is for new models, in a selection that was started with prices."
        )
    if prices is not None:
        known_prices |= dict(zip(unpriced, read_prices(prices, unpriced), strict=True))

    stored.append({"kind": "class", "name": name} for name in new.class_names[old.num_classes :])
    stored.append(classes.events)
    said = _put(stored, ledger, old, new, known_prices)
    after = Ledger(stored.settings(), stored.history())
    known, standing = list(contents.known_grades(new)), after.labels
    stored.append(event for event in known if event["item"] not in after.cases)
    if other := [e["item"] for e in known if standing.get(e["item"], e["label"]) != e["label"]]:
        ids = first_few(new.ids[np.unique(np.array(other) // new.num_models)].tolist())
        notes.append(f"{len(other):,} scores differ from earlier grades, which stand: on {ids}.")
    # A table's own labels are older than any correction that was made here.
    labels = [answer._replace(time=0) for answer in contents.known_labels(given)]
    slips = Slips(new.predictions) if new.is_numeric else None
    receipt = take_in(stored, after, labels, given.name, slips=slips)
    if receipt.conflicting:
        notes.append(f"The earlier labels stand for {first_few(receipt.conflicting)}.")
    return [*said, *notes, *merge_notes, *receipt.notes]


def drop(stored: Store, ledger: Ledger, models: Sequence[str], items: Any) -> list[str]:
    old, settings = stored.whole_collection(ledger.classes), ledger.settings
    known = set(old.ids.tolist())
    ids = [text if text in known else text.removeprefix("'") for text in _ids(items)]  # as in a CSV
    models = list(map(as_text, listed("models", models)))
    if strays := [model for model in models if model not in old.model_names]:
        raise unknown_name("models", strays[0], old.model_names)
    if strays := sorted(set(ids) - known):
        raise InputError(f"the pool has no items with the ids {first_few(strays)}.")
    kept = [number for number, model in enumerate(old.model_names) if model not in models]
    rows = np.flatnonzero(~np.isin(old.ids, ids))
    if not (models or ids):
        raise InputError("name the models or the items to drop.")
    if not (kept and rows.size):
        raise InputError(f"that would leave no {'item' if kept else 'model'}.")
    costs = None if old.costs is None else np.broadcast_to(old.costs, old.predictions.shape)
    new = contents.with_models(dataclasses.replace(old, costs=costs).take(rows), kept)
    prices = dict(zip(settings.models, settings.prices or (), strict=False))
    return _put(stored, ledger, old, new, prices)


def _ids(items: Any) -> list[str]:
    if hasattr(items, "columns"):
        table = Table.from_frame(items)
        if not (column := table.find("item_id", "id")):
            raise InputError("a data frame of items needs a column item_id. Or give its index.")
        return table.columns[column].cells().tolist()
    if not isinstance(items, str | os.PathLike):
        return list(map(as_text, listed("items", items)))
    with naming(items):
        table = read_table(Path(items).expanduser())
        if column := table.find("item_id", "id"):
            return list(filter(None, table.columns[column].cells().tolist()))
        if len(table.columns) > 1:
            raise InputError("it needs a column item_id, or nothing but an id on each line.")
        ((first, column_of_ids),) = table.columns.items()
        return [first, *filter(None, column_of_ids.cells().tolist())]


def _put(
    stored: Store, ledger: Ledger, old: Collection, new: Collection, prices: dict[str, float]
) -> list[str]:
    """Makes `new` the pool, and says what became of everything."""
    before, resolution = ledger.settings, METRICS[ledger.settings.metric].resolution
    settings = dataclasses.replace(
        before,
        source=new.source,
        num_items=new.num_items,
        models=list(new.model_names),
        detail_columns=list(new.details),
        tolerance_items=tolerance_in_items(
            before.tolerance, before.confidence, new.num_items, resolution
        ),
        prices=[prices[model] for model in new.model_names] if prices else None,
        reading=contents.reading_of(new, before.metric),
        has_probabilities=new.probabilities is not None,
        **contents.grading_settings(new),
    )
    contents.positive_class(new, settings.metric_on(new))  # which refuse what they cannot judge
    change = _change(stored, ledger, old, new)
    stored.put_pool(settings, new)
    stored.append([change])

    sentences = [
        f"The selection now has {new.num_models:,} models and {new.num_items:,} items, where it "
        f"had {old.num_models:,} and {old.num_items:,}. Labels and tickets stay valid."
    ]
    if gone := sum(item in ledger.answers for item, _ in change["left"]):
        sentences.append(f"{gone:,} answers are about what was dropped, and no longer count.")
    if ledger.freeze:
        again = f"run confirm --model {shlex.quote(ledger.candidate or '')} again"
        sentences.append(
            f"The confirmation of {ledger.candidate} is withdrawn, as it was about the old pool."
            + (f" Its labels still count: {again}." if ledger.candidate in new.model_names else "")
        )
    if ledger.samples and change["keeps_sample"]:
        sentences.append("The uniform sample is carried on, as the items are the same.")
    elif ledger.samples:
        sentences.append("The uniform sample is withdrawn. Its labels are free in a new one.")
    return sentences


def _change(stored: Store, ledger: Ledger, old: Collection, new: Collection) -> Event:
    """Where each item that the history knows has gone."""
    row_of = {item_id: row for row, item_id in enumerate(new.ids.tolist())}
    column_of = {model: column for column, model in enumerate(new.model_names)}
    old_ids = old.ids.tolist()

    def sharers(cell: int) -> list[int]:
        old_row, first = divmod(cell, old.num_models)
        return np.flatnonzero(old.predictions[old_row] == first).tolist()

    def now(item: int) -> int | None:
        if not old.is_graded:
            return row_of.get(old_ids[item])
        names = (old.model_names[model] for model in sharers(item))
        row, columns = (
            row_of.get(old_ids[item // old.num_models]),
            [column_of[m] for m in names if m in column_of],
        )
        if row is None or not columns:
            return None
        return row * new.num_models + int(new.predictions[row, columns[0]])

    places = {item: now(item) for item in sorted(ledger.tickets.keys() | ledger.cases.keys())}
    only_gains_models = np.array_equal(old.ids, new.ids) and column_of.keys() >= {*old.model_names}
    return {
        "kind": "change",
        "models": [old.model_names, new.model_names],
        "moved": [(item, place) for item, place in places.items() if place not in (item, None)],
        "left": [(item, stored.item(item)[0]) for item, place in places.items() if place is None],
        # An output that comes back may be another text, so only labels return.
        "back": [(key, row_of[key]) for key in ledger.shelved if key in row_of and not old.scale],
        # An output has an id for each model that gave it, and any of them may be out.
        "former_ids": [
            (stored.output_id(cell // old.num_models, model), place)
            for cell, place in places.items()
            if old.is_graded and len(sharers(cell)) > 1
            for model in sharers(cell)
            if place is None or old.model_names[model] not in column_of
        ],
        "keeps_sample": only_gains_models,
    }
