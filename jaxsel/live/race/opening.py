"""Starting a race's file, or going on with one."""

import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from jaxsel import console
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few
from jaxsel.formats.exchange.prices import read_prices
from jaxsel.kinds.registry import kind_of
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.versions import Versions
from jaxsel.live.pool import contents
from jaxsel.live.pool.contents import LIMITS
from jaxsel.live.race import edits
from jaxsel.live.race.definitions import Definition, definition, unwrapped
from jaxsel.live.race.entries import named, pool_of
from jaxsel.live.race.options import Options
from jaxsel.live.selection import Selection


class Entries(NamedTuple):
    """What is raced today."""

    models: dict[str, Any]  # by name, what the function gets
    items: dict[str, Any]
    pool: Collection
    model_definitions: dict[str, Definition]
    item_definitions: dict[str, Definition]

    @classmethod
    def of(cls, options: Options, of_kind: Callable[[Collection], Collection]) -> Self:
        """`of_kind` says what the answers about a pool will be."""
        repeats = options.repeats
        LIMITS.require(0, 0, outputs=length_hint(options.items) * length_hint(options.models))
        given_models = named("models", options.models, int(LIMITS.models))
        given_items = named("items", options.items, int(LIMITS.outputs) // len(given_models))
        rows = len(given_items) * repeats
        LIMITS.require(rows, len(given_models), outputs=rows * len(given_models))
        models = {name: unwrapped(value) for name, value in given_models.items()}
        items = {name: unwrapped(value) for name, value in given_items.items()}
        keys = [key for key in (options.group_by, options.slice_by) if key]
        pool = of_kind(pool_of(Path(options.into).stem, models, items, repeats, keys))
        LIMITS.require(0, 0, outputs=kind_of(pool).queries(*pool.predictions.shape).size)
        if options.costs is not None:
            costs = read_prices(options.costs, pool.model_names, "cost")
            pool = dataclasses.replace(pool, costs=np.array([costs]).repeat(rows, axis=0))
        return cls(models, items, pool, _definitions(given_models), _definitions(given_items))


def opened(path: Path, entries: Entries, options: Options) -> Selection:
    pool, is_new = entries.pool, not path.exists()
    if is_new:
        keys = "tolerance", "confidence", "prices", "seed", "scope", "group_by", "slice_by"
        Selection.start(pool, path, **{key: getattr(options, key) for key in keys})
    selection, names = Selection(path), pool.model_names
    columns = contents.detail_columns(pool.details, pool)
    pool = dataclasses.replace(pool, details=dict(zip(columns, pool.details.values(), strict=True)))
    listed = () if options.prices is None else read_prices(options.prices, names)
    today = Versions(_digests(entries.model_definitions), _digests(entries.item_definitions))
    with selection._file.open(writing=True) as (stored, ledger):
        _require_same_question(path, ledger, pool, options)
        prices = dict(zip(names, listed, strict=False))
        undefined = [name for name in ledger.settings.models if name not in ledger.versions.models]
        said = edits.follow(stored, ledger, _with_costs(pool, ledger), today, prices)
    with selection._file.open() as (_, ledger):
        has_bare_names = not all(today.models.values())
        if ledger.labels and (said or options.progress or has_bare_names):
            said.append(_reuse(ledger, entries))
        if ledger.labels and (doubt := _doubt(entries, undefined)):
            warnings.warn(doubt, stacklevel=4)
    for sentence in said:
        console.note(sentence)
    return selection


def _definitions(given: Mapping[str, Any]) -> dict[str, Definition]:
    """A value that only repeats its name defines nothing."""
    return {
        name: Definition("", True) if _is_name(name, value) else definition(value)
        for name, value in given.items()
    }


def _is_name(name: str, value: Any) -> bool:
    return isinstance(value, str | int | np.integer) and str(value).strip() == name


def _digests(definitions: Mapping[str, Definition]) -> dict[str, str]:
    return {name: found.digest for name, found in definitions.items()}


def _require_same_question(path: Path, ledger: Ledger, pool: Collection, options: Options) -> None:
    settings = ledger.settings
    group_by, slice_by = (
        key and contents.detail_columns([key], pool)[0]
        for key in (options.group_by, options.slice_by)
    )
    is_same = {
        "kind of answer": ledger.kind.contents == pool.contents,
        "scale": list(pool.scale or ()) == list(settings.scale or ()),
        "tolerance": options.tolerance == settings.tolerance,
        "confidence": options.confidence == settings.confidence,
        "scope": options.scope in (settings.scope, {"expected": "pool"}.get(settings.scope)),
        "prices": (options.prices is None) == (settings.prices is None),
        "group_by": group_by in (None, settings.group_by),
        "slice_by": slice_by in (None, settings.slice_by),
    }
    if changed := [key for key in is_same if not is_same[key]]:
        raise InputError(
            f"{path} holds a race that differs from this one in its {' and '.join(changed)}. "
            "Give the same again to go on with it, or name another file."
        )


def _with_costs(pool: Collection, ledger: Ledger) -> Collection:
    """Those of an earlier run, if none are given. A new model counts as an average one."""
    if pool.costs is not None or not (earlier := ledger.settings.grade_costs):
        return pool
    by_name = dict(zip(ledger.settings.models, earlier, strict=True))
    costs = [by_name.get(name, np.mean(earlier)) for name in pool.model_names]
    return dataclasses.replace(pool, costs=np.array([costs]))


def _reuse(ledger: Ledger, entries: Entries) -> str:
    count, noun = len(ledger.labels), ledger.kind.words.answer
    paid = sum(ledger.answers[query].cost or 0 for query in ledger.labels)
    saving = f"as many calls, which cost {paid:,.6g}" if paid else "as many calls"
    text = f"Reused {count:,} stored {noun}{'' if count == 1 else 's'}. That saves {saving}."
    if all(found.digest for found in entries.model_definitions.values()):
        return text
    return f"{text} An edit is noticed only if it is in a model's value: give models as a dict."


def _doubt(entries: Entries, undefined: Sequence[str]) -> str | None:
    """Why the stored answers may be about other versions, without anyone noticing."""
    digests = _digests(entries.model_definitions)
    if names := [name for name in undefined if digests.get(name)]:
        return (
            f"This file did not record the definitions of {first_few(names)}, so their answers are "
            "taken to be about today's. If one was edited since, give it another name."
        )
    both = [*entries.model_definitions.items(), *entries.item_definitions.items()]
    if unclear := [name for name, found in both if not found.is_complete]:
        return (
            f"Stored answers are reused for {first_few(unclear)}, though not every edit of such a "
            "value can be noticed. Give each as jaxsel.Versioned(value, version)."
        )
    return None
