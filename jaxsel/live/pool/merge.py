"""Joining new models or items to a selection's pool. Together they must fill a whole table."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsel.core.settings import Vocabulary
from jaxsel.data.collection import TABLES, Collection
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build.join import Join, Rows, rows_of
from jaxsel.formats.build.repeats import repeat_ids
from jaxsel.formats.hints import Hints
from jaxsel.kinds.registry import KINDS

_IN_HISTORY = ("scores", "judge")


def fitted(old: Collection, given: Collection) -> tuple[Collection, list[str]]:
    """The additions without items that they cannot bring in."""
    if old.repeats > 1 and not given.reading.has_repeats:
        given = _repeated(given, old.repeats)
    is_new_item, notes = ~np.isin(given.ids, old.ids), []
    new_models = [model for model in given.model_names if model not in old.model_names]
    lacking = [model for model in old.model_names if model not in given.model_names]
    if given.item_ids is None and not new_models:
        raise InputError("new items need ids of their own, in a column item_id.")
    if new_models:
        rows_of(old.ids, given.ids, f"the new model {new_models[0]!r}")
    elif not is_new_item.any():
        raise InputError("it holds no new model and no new item. To replace one, drop it first.")
    if is_new_item.any() and lacking:
        ids = first_few(given.ids[is_new_item].tolist())
        if not new_models:
            raise InputError(f"the new items {ids} need the predictions of {first_few(lacking)}.")
        notes.append(f"Passed over, as the other models have no prediction for them: {ids}.")
        given = dataclasses.replace(given, item_ids=given.ids).take(np.flatnonzero(~is_new_item))
    if given.item_ids is None:
        notes.append("The new predictions have no ids, so their row numbers from 0 are used.")
    return given, notes


def _repeated(given: Collection, repeats: int) -> Collection:
    """Each output comes again and again, and a known grade is that of its first repeat."""
    again = given.take(np.arange(given.num_items).repeat(repeats))
    is_first = np.arange(again.num_items)[:, None] % repeats == 0
    return dataclasses.replace(
        again,
        item_ids=np.array(repeat_ids(given.ids.tolist(), repeats)),
        scores=None if again.scores is None else np.where(is_first, again.scores, np.nan),
        reading=dataclasses.replace(given.reading, has_repeats=True),
    )


def with_details(
    given: Collection, rows: np.ndarray, shown: Mapping[str, np.ndarray]
) -> Collection:
    """The collection with these texts for some of its rows [N]."""
    details = {name: np.full(given.num_items, "", object) for name in shown}
    for name, texts in shown.items():
        details[name][rows] = texts
    return dataclasses.replace(given, details=details)


def merged(old: Collection, given: Collection, compared: str) -> tuple[Collection, list[str]]:
    """New items and models come after the old ones. Both must agree in the table `compared`."""
    join, notes = Join([_rows(old), _rows(given)]), []
    tables: dict[str, Any] = {"probabilities": None}
    for field in TABLES:
        is_kept = getattr(old, field) is not None or field in _IN_HISTORY
        if not is_kept or getattr(given, field) is None:
            continue
        differ = _differ_beyond_rounding if field == "probabilities" else np.not_equal
        tables[field], clash = join.table(field, np.nan if field in _IN_HISTORY else None, differ)
        if clash and field == compared:
            raise InputError(
                f"{clash.model!r} has another output on {clash.item!r} than in the selection. Give "
                "it a new name, or drop it first."
            )
    unshown = [name for name in old.details if name not in given.details]
    if len(join.items) > old.num_items and unshown:
        notes.append(f"The new items have no {first_few(unshown)} to show. --items gives them.")
    if old.probabilities is not None and given.probabilities is None:
        notes.append("The probabilities are left out from now on, as the additions have none.")
    return dataclasses.replace(
        old,
        source="simulated" if "simulated" in (old.source, given.source) else "real",
        model_names=tuple(join.models),
        item_ids=np.array(join.items),
        details={name: join.detail(name).values for name in [*old.details, *given.details]},
        **tables,
    ), notes


def _rows(collection: Collection) -> Rows:
    present = (field for field in TABLES if getattr(collection, field) is not None)
    fields = {
        field: getattr(collection, field)[np.arange(collection.num_items)] for field in present
    }
    models = np.array([collection.model_names])
    return Rows(items=collection.ids, models=models, fields=fields, details=collection.details)


def _differ_beyond_rounding(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return ~np.isclose(ours, theirs, rtol=1e-6, atol=0)


def hints_for(vocabulary: Vocabulary, hints: Hints) -> Hints:
    """For an addition: the user's own hints, and the selection's wherever those are silent."""
    settings, reading = vocabulary.settings, vocabulary.settings.reading
    stored = {
        option: value
        for option in ("id", "label_column", "judge_column", "logged_metric", "filter")
        if (value := getattr(reading, option)) and not getattr(hints, option)
    }
    hints = dataclasses.replace(
        hints,
        metric=vocabulary.metric,
        known_models=settings.models,
        remembered=[*stored, "threshold"],  # each model may have its own, so it is applied later
        **stored,
    )
    return KINDS[settings.metric].pool_rules.hints(hints, vocabulary)
