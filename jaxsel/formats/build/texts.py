"""Joins tables of the models' texts into a collection whose answers are no grades."""

import contextlib
import dataclasses
from collections.abc import Mapping

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, naming
from jaxsel.formats.build import output_rows
from jaxsel.formats.columns import texts
from jaxsel.formats.exchange.votes import CHOICES
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import Table


def joined(name: str, tables: Mapping[str, Table], hints: Hints) -> Collection:
    if hints.grade or hints.class_map or hints.positive is not None or hints.typed("threshold"):
        raise InputError(
            "these outputs are compared as texts, so --grade, --positive, --threshold and "
            "--class-map do not apply."
        )
    parts = []
    for model, table in tables.items():
        with naming(model) if len(tables) > 1 else contextlib.nullcontext():
            parts += texts.rows_in(table, hints, model if len(tables) > 1 else None)
    graded = output_rows.joined(name, parts, dataclasses.replace(hints, grade=(0, 1)), texts.LABEL)
    details = dict(graded.details)
    references = details.pop(texts.LABEL, None)
    role_of = {key: role for key, role in graded.roles.items() if key != texts.LABEL}
    role_of |= {key: role for part in parts for key, role in part.roles.items()}
    role_of |= dict.fromkeys(details, "shown to people")
    collection = dataclasses.replace(
        graded, scale=None, scores=None, details=details, roles=role_of
    )
    if hints.metric and hints.metric.reads_pairs:
        shown = details if references is None else details | {"reference": references}
        return to_vote_on(dataclasses.replace(collection, details=shown))
    return _with_references(collection, references, hints)


def to_vote_on(collection: Collection) -> Collection:
    return dataclasses.replace(collection, holds="outputs to vote on", class_names=CHOICES)


def _with_references(
    collection: Collection, references: np.ndarray | None, hints: Hints
) -> Collection:
    if collection.repeats > 1:
        raise InputError("a model has two outputs for one item. A reference scores one of each.")
    reading = dataclasses.replace(
        collection.reading,
        metric=hints.metric_name,
        normalises=hints.normalises,
        score_scale=None if hints.scale is None else list(hints.scale),
    )
    return dataclasses.replace(
        collection,
        holds="texts",
        labels=references,
        score=hints.score,
        reading=reading,
        default_pool_size=min(collection.num_items, Collection.default_pool_size),
    )
