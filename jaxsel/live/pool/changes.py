"""Adding and dropping models and items in place. What no longer holds is withdrawn, and said so."""

import dataclasses
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.core.answer import Event
from jaxsel.core.claim import Claim, scope_for
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few, naming, unknown_name
from jaxsel.formats.arguments import listed
from jaxsel.formats.columns.ids import PREDICTION
from jaxsel.formats.exchange.prices import read_prices
from jaxsel.formats.tables.files import read_table
from jaxsel.formats.tables.table import Table, as_text, fold
from jaxsel.kinds.kind import Addition
from jaxsel.kinds.registry import METRICS, metric_of
from jaxsel.live.answers.intake import take_in
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.pool import contents, merge
from jaxsel.live.pool.contents import outlier_check


def add(
    stored: Store,
    ledger: Ledger,
    given: Collection,
    items: Any,
    prices: Any,
    threshold: float | None,
) -> list[str]:
    old, settings = stored.whole_collection(ledger.classes), ledger.settings
    pool_rules, metric = ledger.kind.pool_rules, METRICS[settings.metric]
    given = contents.as_stored(pool_rules.converted(given), settings.metric)
    if given.contents != old.contents:
        raise InputError(f"the selection holds {old.contents}, and these are {given.contents}.")
    if threshold and given.probabilities is None:
        raise InputError("--threshold is for scores, and here there are none.")
    (name, *others) = given.model_names
    if not others and fold(name) in PREDICTION and name not in old.model_names:
        given = dataclasses.replace(given, model_names=(given.name,))  # the file names the model
    given, notes = merge.fitted(old, given)
    addition = pool_rules.conformed(Addition(old, given, threshold), ledger.vocabulary)
    old, given = addition.old, addition.given
    notes += addition.notes
    is_new = ~np.isin(given.ids, old.ids)
    if items is not None:
        shown = contents.read_details(items, given.take(np.flatnonzero(is_new)))
        given = merge.with_details(given, is_new, shown)
    names = contents.detail_columns(given.details, given)
    given = dataclasses.replace(
        given, details=dict(zip(names, given.details.values(), strict=True))
    )
    compared = "probabilities" if "probabilities" in metric.needs else pool_rules.compared
    new, merge_notes = merge.merged(old, given, compared)
    new = pool_rules.merged(new, addition, ledger.label_array())
    new = pool_rules.prepared(contents.within_limits(new, settings.metric), metric)
    new = contents.sorted_by_model(new)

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

    stored.append(addition.events)
    said = put(stored, ledger, new, known_prices, _change(stored, ledger, old, new))
    stored.append(contents.known_judgements(new))
    after = Ledger(stored.settings(), stored.history())
    known, standing = list(contents.known_grades(new)), after.labels
    stored.append(event for event in known if event["item"] not in after.cases)
    if other := [e["item"] for e in known if standing.get(e["item"], e["label"]) != e["label"]]:
        ids = first_few(new.ids[np.unique(np.array(other) // after.queries.per_item)].tolist())
        notes.append(f"{len(other):,} scores differ from earlier grades, which stand: on {ids}.")
    # A table's own labels are older than any correction that was made here.
    labels = [answer._replace(time=0) for answer in contents.known_labels(given)]
    receipt = take_in(stored, after, labels, given.name, outliers=outlier_check(settings, new))
    if receipt.conflicting:
        notes.append(f"The earlier labels stand for {first_few(receipt.conflicting)}.")
    return [*said, *notes, *merge_notes, *receipt.notes]


def drop(stored: Store, ledger: Ledger, models: Sequence[str], items: Any) -> list[str]:
    old, settings = stored.whole_collection(ledger.classes), ledger.settings
    known = set(old.repeated_ids.tolist())
    ids = [text if text in known else text.removeprefix("'") for text in _ids(items)]  # as in a CSV
    models = list(map(as_text, listed("models", models)))
    if strays := [model for model in models if model not in old.model_names]:
        raise unknown_name("models", strays[0], old.model_names)
    if strays := sorted(set(ids) - known):
        raise InputError(f"the pool has no items with the ids {first_few(strays)}.")
    kept = [number for number, model in enumerate(old.model_names) if model not in models]
    rows = np.flatnonzero(~np.isin(old.repeated_ids, ids))
    if not (models or ids):
        raise InputError("name the models or the items to drop.")
    if not (kept and rows.size):
        raise InputError(f"that would leave no {'item' if kept else 'model'}.")
    new = old.take(rows).with_models(kept)
    prices = dict(zip(settings.models, settings.prices or (), strict=False))
    return put(stored, ledger, new, prices, _change(stored, ledger, old, new))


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


def put(
    stored: Store, ledger: Ledger, new: Collection, prices: dict[str, float], change: Event
) -> list[str]:
    """Makes `new` the pool, and says what became of everything."""
    before, resolution = ledger.settings, METRICS[ledger.settings.metric].resolution
    is_noisy = new.repeats > 1 or ledger.kind.has_noisy_answers
    scope = scope_for("population" if before.scope == "population" else "pool", is_noisy)
    settings = dataclasses.replace(
        before,
        scope=scope,
        source=new.source,
        num_items=new.num_items,
        models=list(new.model_names),
        detail_columns=list(new.details),
        tolerance_items=Claim.of(
            before.tolerance, before.confidence, new.num_items, resolution, scope
        ).tolerance,
        prices=[prices[model] for model in new.model_names] if prices else None,
        reading=contents.reading_of(new, before.metric),
        has_probabilities=new.probabilities is not None,
        **ledger.kind.pool_rules.settings(new),
    )
    contents.positive_class(new, metric_of(settings, new))  # which refuse an unusable pool
    contents.require_partitions(settings, new.details)
    stored.put_pool(settings, new)
    stored.append([change])

    sentences = [
        f"The selection now has {new.num_models:,} models and {new.num_items // new.repeats:,} "
        f"items, where it had {len(before.models):,} and {before.num_items // before.repeats:,}. "
        "Answers and tickets stay valid."
    ]
    if gone := sum(item in ledger.answers for item, _ in change["left"]):
        sentences.append(f"{gone:,} answers are about what was dropped, and no longer count.")
    if ledger.freeze:
        candidate, against, _ = ledger.tested
        again = f" Its labels still count: run confirm {ledger.tested.as_options()} again."
        sentences.append(
            f"The confirmation of {candidate} is withdrawn, as it was about the old pool."
            + (again if {candidate, against} <= {None, *new.model_names} else "")
        )
    if ledger.measurement:
        sentences.append("The sample for measuring is withdrawn. Its labels count in a new one.")
    if ledger.samples and change["keeps_sample"]:
        sentences.append("The uniform sample is carried on, as the items are the same.")
    elif ledger.samples:
        sentences.append("The uniform sample is withdrawn. Its labels are free in a new one.")
    return sentences


def _change(stored: Store, ledger: Ledger, old: Collection, new: Collection) -> Event:
    """Where each query that the history knows has gone."""
    row_of = {item_id: row for row, item_id in enumerate(new.ids.tolist())}
    column_of = {
        old.model_names.index(m): k for k, m in enumerate(new.model_names) if m in old.model_names
    }
    queries, old_ids = ledger.kind.queries(new.num_items, new.num_models), old.ids.tolist()
    moved, left, former_ids = [], [], []
    for query in ledger.known:
        old_row, shown = ledger.queries.split(query)
        # An output has an id for each model that gave it, and any of them may be out.
        sharers = (np.flatnonzero(old.predictions[old_row] == first).tolist() for first in shown)
        forms, row, place = list(itertools.product(*sharers)), row_of.get(old_ids[old_row]), None
        kept = [models for models in forms if row is not None and column_of.keys() >= set(models)]
        if kept and row is not None:
            place = queries.number(row, (new.predictions[row, column_of[k]] for k in kept[0]))
            moved += [(query, place)] if place != query else []
        else:
            left.append((query, stored.item(query)[0]))
        if len(forms) > 1:
            former_ids += [(stored.query_id(old_row, f), place) for f in forms if f not in kept]
    # An output that comes back may be another text, so only the answers about items return.
    returning = () if queries.outputs_shown else ledger.shelved
    return {
        "kind": "change",
        "models": [old.model_names, new.model_names],
        "moved": moved,
        "left": left,
        "back": [(key, row_of[key]) for key in returning if key in row_of],
        "former_ids": former_ids,
        "keeps_sample": old_ids == list(row_of) and len(column_of) == old.num_models,
    }
