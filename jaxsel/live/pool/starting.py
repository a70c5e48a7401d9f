"""From the arguments of `Selection.start` to the settings and the pool of a new selection."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxsel.core.claim import Claim, scope_for
from jaxsel.core.settings import Settings
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, require_count
from jaxsel.files import require_absent
from jaxsel.formats.build.graded import read_scale
from jaxsel.formats.exchange.answers import entries_in
from jaxsel.formats.exchange.costs import read_costs
from jaxsel.formats.exchange.prices import read_prices
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import as_text
from jaxsel.kinds.registry import (
    KINDS,
    kind_for,
    metric_for,
    metric_meant,
    metric_name,
    metric_named,
)
from jaxsel.live.history import store
from jaxsel.live.pool import contents, new_file
from jaxsel.loader import load_within

_MAX_SEED = 2**63 - 1  # the most that JAX takes


@dataclasses.dataclass(frozen=True, kw_only=True)
class Wishes:
    """As the user gave them. `Selection.start` says what each means."""

    predictions: Any
    items: Any
    labels: Any
    label_column: str | None
    judge_column: str | None
    metric: str
    positive: Any
    threshold: float | None
    grade: Any
    costs: Any
    prices: Any
    tolerance: float | None
    confidence: float
    strategy: Any
    classes: Any
    new_classes: bool
    pass_over: bool
    seed: int
    title: str | None
    description: str | None
    scope: str
    group_by: str | None
    slice_by: str | None
    reopen: bool
    normalise: bool
    prefer: bool
    score: Any
    scale: Any


def start(path: Path, wishes: Wishes) -> list[str]:
    """Returns what the user should be warned of."""
    if not wishes.reopen:
        require_absent(path)
    require_count("seed", wishes.seed, least=0)
    if wishes.seed > _MAX_SEED:
        raise InputError(f"seed must be at most {_MAX_SEED}, not {wishes.seed}.")
    labels = wishes.labels
    wishes = dataclasses.replace(
        wishes,
        labels={} if labels is None or (isinstance(labels, str) and not labels) else labels,
        positive=None if wishes.positive is None else as_text(wishes.positive),
        classes=contents.read_classes(wishes.classes),
        metric=metric_meant(wishes.metric, wishes.score, wishes.prefer),
    )
    given = contents.within_limits(_loaded(wishes), wishes.metric)
    metric = metric_name(given, wishes.metric)
    given = KINDS[metric].pool_rules.converted(contents.as_stored(given, metric))
    pool_rules = kind_for(given, metric).pool_rules
    label_columns = contents.label_columns(given, wishes.label_column)
    answers, origin = entries_in(
        wishes.labels, label_columns or KINDS[metric].words.columns, contents.id_columns(given)
    )
    collection = dataclasses.replace(
        pool_rules.opened(contents.sorted_by_model(given), wishes.classes),
        labels=None,  # which go into the history
        details=given.details
        if wishes.items is None
        else contents.read_details(wishes.items, given),
    )
    collection = pool_rules.prepared(collection, metric_named(metric))
    settings = _settings(collection, metric, wishes)
    said = [(each.item_id, each.ticket, each.labels, each.by) for each in answers]
    settings = dataclasses.replace(settings, origin=_digest(settings, given, collection, said))
    if path.exists() and wishes.reopen:
        _require_same_origin(path, settings)
        return []
    known = new_file.Known(given, answers, origin, isinstance(wishes.labels, str | os.PathLike))
    return new_file.write(
        path,
        settings,
        collection,
        known=known,
        new_classes=wishes.new_classes,
        pass_over=wishes.pass_over,
    )


def _loaded(wishes: Wishes) -> Collection:
    given, metric = wishes.predictions, metric_named(wishes.metric)
    scale = None if wishes.grade is None else read_scale(wishes.grade)
    if not isinstance(given, Collection):
        hints = Hints(
            label_column=wishes.label_column,
            judge_column=wishes.judge_column,
            classes=wishes.classes,
            metric=metric,
            positive=wishes.positive,
            threshold=wishes.threshold,
            grade=scale,
            normalises=bool(wishes.normalise),
            score=wishes.score,
            scale=None if wishes.scale is None else read_scale(wishes.scale),
        )
        hints = contents.with_named_classes(hints, wishes.labels, wishes.costs)
        return load_within(contents.LIMITS, given, hints)
    if wishes.threshold is not None:
        raise InputError("this collection has its classes already. Give threshold to load.")
    if scale not in (None, given.scale):
        raise InputError("this collection does not have that scale. Give grade to load.")
    if wishes.judge_column not in (None, given.reading.judge_column):
        raise InputError("this collection has been read already. Give judge_column to load.")
    if (not wishes.normalise and given.reading.normalises) or wishes.scale is not None:
        raise InputError("this collection has been read already. Give normalise or scale to load.")
    return dataclasses.replace(given, score=wishes.score or given.score)


def _settings(collection: Collection, metric: str, wishes: Wishes) -> Settings:
    costs = None if wishes.costs is None else read_costs(wishes.costs)
    chosen = metric_for(collection, metric, wishes.positive, costs)
    usual_tolerance = 0.5 if chosen.resolution else 1
    tolerance = usual_tolerance if wishes.tolerance is None else wishes.tolerance
    is_noisy = collection.repeats > 1 or KINDS[metric].has_noisy_answers
    scope, details = scope_for(wishes.scope, is_noisy), collection.details
    claim = Claim.of(tolerance, wishes.confidence, collection.num_items, chosen.resolution, scope)
    models, items = list(collection.model_names), wishes.items
    prices = None if wishes.prices is None else list(read_prices(wishes.prices, models))
    positive = contents.positive_class(collection, chosen)

    from jaxsel.live.verdict import strategy  # JAX is slow to import, so all checks come first

    settings = Settings(
        name=collection.name,
        source=collection.source,
        num_items=collection.num_items,
        models=models,
        classes=list(collection.class_names),
        detail_columns=contents.detail_columns(details, collection),
        tolerance=float(tolerance),
        tolerance_items=claim.tolerance,
        confidence=float(wishes.confidence),
        seed=int(wishes.seed),
        metric=metric,
        positive=positive,
        costs=costs,
        prices=prices,
        has_probabilities=collection.probabilities is not None,
        title=str(wishes.title or ""),
        description=str(wishes.description or ""),
        reading=contents.reading_of(collection, metric),
        media_folder=contents.folder_of(wishes.predictions if items is None else items),
        scope=scope,
        group_by=contents.column_named("group_by", wishes.group_by, details, collection),
        slice_by=contents.column_named("slice_by", wishes.slice_by, details, collection),
        **KINDS[metric].pool_rules.settings(collection),
        **strategy.settings_of(wishes.strategy, collection, chosen, wishes.seed),
    )
    columns = dict(zip(settings.detail_columns, details.values(), strict=True))
    contents.require_partitions(settings, columns)
    if wishes.slice_by is not None:
        contents.require_sliceable(collection, chosen)
    return settings


def _digest(settings: Settings, given: Collection, pool: Collection, said: Sequence[Any]) -> str:
    """Of the data and the options, but not of where the files lie."""
    facts = dataclasses.asdict(dataclasses.replace(settings, media_folder=None))
    digest = hashlib.sha256(json.dumps([facts, given.sha256, given.model_names, said]).encode())
    for texts in (pool.item_ids, pool.outputs, *pool.details.values()):
        digest.update(json.dumps(None if texts is None else texts.tolist(), default=str).encode())
    for _, block in store.blocks(pool.probabilities):
        digest.update(block)
    return digest.hexdigest()


def _require_same_origin(path: Path, settings: Settings) -> None:
    with store.transaction(path) as stored:
        if stored.settings().origin != settings.origin:
            raise InputError(
                f"{path} was started with other data or options. Open it as it is with "
                "jaxsel.Selection(path), or name another file."
            )
