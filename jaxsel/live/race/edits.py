"""Bringing a race's file in line with today's models and items, and keeping what still holds."""

import dataclasses
import json
from collections.abc import Mapping
from typing import NamedTuple

from jaxsel.core.answer import Event
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.history.versions import Versions
from jaxsel.live.pool import changes


class Edits(NamedTuple):
    """The names of some models or items."""

    new: list[str]
    changed: list[str]
    gone: list[str]

    @classmethod
    def between(cls, old: Mapping[str, str], new: Mapping[str, str]) -> "Edits":
        return cls(
            new=[name for name in new if name not in old],
            changed=[name for name in new if old.get(name, new[name]) != new[name]],
            gone=[name for name in old if name not in new],
        )

    def sentences(self, what: str) -> list[str]:
        heads = f"New {what}", f"Changed {what}, which start afresh", f"{what.title()} left out"
        return [f"{h}: {first_few(names)}." for h, names in zip(heads, self, strict=True) if names]


def follow(
    stored: Store, ledger: Ledger, pool: Collection, today: Versions, prices: dict[str, float]
) -> list[str]:
    """Makes `pool` the file's, if anything differs, and says what did."""
    old, known, settings = stored.whole_collection(()), ledger.versions, ledger.settings
    # What has no digest yet is taken to be as it is today.
    before = Versions(
        {name: known.models.get(name, today.models.get(name, "")) for name in old.model_names},
        {
            name: known.items.get(name, today.items.get(name, ""))
            for name in old.repeated_ids.tolist()
        },
    )
    said = Edits.between(before.models, today.models).sentences("models")
    said += Edits.between(before.items, today.items).sentences("items")
    if pool.repeats != old.repeats:
        said.append(f"Repeats: {pool.repeats}, where there were {old.repeats}.")
    if settings.prices and settings.prices != [prices.get(name) for name in settings.models]:
        said += [] if said else ["The prices have changed."]
    if said and (old.outputs is not None or old.shares_outputs):
        raise InputError(
            f"this selection was started from a table, so change it with add and drop. {said[0]}"
        )
    if said:
        pool = dataclasses.replace(pool, name=old.name, source=old.source)
        changes.put(stored, ledger, pool, prices, _change(ledger, old, pool, before, today))
        if ledger.freeze:
            said.append(f"The confirmation of {ledger.tested.candidate} is withdrawn.")
    items = {
        name: digest for name, digest in today.items.items() if known.items.get(name) != digest
    }
    if items or known.models != today.models:
        stored.append([{"kind": "define", "models": today.models, "items": items}])
    return said


def _change(
    ledger: Ledger, old: Collection, new: Collection, before: Versions, today: Versions
) -> Event:
    """An answer is known by the versions that it is about, and comes back when they do."""
    queries = ledger.kind.queries(new.num_items, new.num_models)
    old_rows = _rows(old, before)
    row_of = {row: number for number, row in enumerate(_rows(new, today))}
    column_of = {(name, today.models[name]): k for k, name in enumerate(new.model_names)}

    def place(key: str) -> int | None:
        row, *models = map(tuple, json.loads(key))
        is_there = row in row_of and column_of.keys() >= set(models)
        return queries.number(row_of[row], [column_of[m] for m in models]) if is_there else None

    moved, left = [], []
    for query in ledger.known:
        row, shown = ledger.queries.split(query)
        names = (old.model_names[model] for model in shown)
        key = json.dumps([old_rows[row], *([name, before.models[name]] for name in names)])
        if (now := place(key)) is None:
            left.append((query, key))
        elif now != query:
            moved.append((query, now))
    shelved = ((key, place(key)) for key in ledger.shelved if _is_own(key))
    return {
        "kind": "change",
        "models": [old.model_names, new.model_names],
        "moved": moved,
        "left": left,
        "back": [(key, query) for key, query in shelved if query is not None],
        "keeps_sample": False,
        "edited": Edits.between(before.models, today.models).changed,
    }


def _rows(pool: Collection, versions: Versions) -> list[tuple[str, str, int]]:
    """Each row's item, its digest, and the number of the repeat."""
    items, repeats = pool.repeated_ids.tolist(), pool.repeats
    return [(item, versions.items[item], row % repeats) for row, item in enumerate(items)]


def _is_own(key: str) -> bool:
    """What `drop` has shelved goes by its id, which ends in a code."""
    return key.endswith("]]")
