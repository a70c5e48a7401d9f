"""`jaxsel inspect`: how a file of predictions is read, and what is odd about it."""

import dataclasses
from collections import defaultdict
from typing import TYPE_CHECKING

from typer import Context

from jaxsel.cli import options
from jaxsel.console import say, warn
from jaxsel.errors import first_few

if TYPE_CHECKING:
    from jaxsel.data.collection import Collection


def inspect(
    context: Context,
    predictions: options.Predictions,
    as_json: options.Json = False,
    metric: options.Metric = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    grade: options.Grade = None,
    prefer: options.Prefer = False,
    score: options.Score = None,
    normalise: options.Normalise = True,
    id_column: options.Id = None,
    models: options.Models = None,
    ignore: options.Ignore = None,
    label_column: options.LabelColumn = None,
    judge_column: options.JudgeColumn = None,
    class_map: options.ClassMap = None,
    logged_metric: options.LoggedMetric = None,
    filter_name: options.Filter = None,
) -> None:
    """Check a file of predictions, before any label is paid for."""
    from jaxsel.data.pool import has_label
    from jaxsel.formats.sources import read
    from jaxsel.kinds.registry import METRICS, describe, diagnose, kind_of
    from jaxsel.live.pool.contents import LIMITS

    hints = options.hints(context)
    found = read(*predictions, hints=hints, limits=LIMITS)
    statistics, oddities = describe(found), diagnose(found, hints.metric_name)
    labels = 0 if found.labels is None else int(has_label(found.labels).sum())
    notes = [*found.notes, *oddities.warnings()]
    own_facts, lines = kind_of(found).inspector.explain(
        found, statistics, METRICS[hints.metric_name]
    )
    if as_json:
        facts = {
            "items": found.num_items,
            "models": found.model_names,
            "classes": found.class_names,
            "disagreeing_items": statistics.disagreeing_items,
            "kappa": statistics.kappa,
            **dataclasses.asdict(oddities),
            **own_facts,
            "source": found.source,
            "labels": labels,
            "roles": found.roles,
            "warnings": notes,
        }
        options.print_json(facts)
        return
    introduce(found)
    for line in lines:
        say(line)
    if labels:
        say(f"{labels:,} items have a label already.")
    for note in notes:
        warn(note)


def introduce(collection: "Collection") -> None:
    """Prints the collection's size, the role of each column, and the classes or the scale."""
    from jaxsel.kinds.registry import kind_of

    say(repr(collection), style="bold")
    by_role = defaultdict(list)
    for column, role in (
        collection.roles or dict.fromkeys(collection.model_names, "model")
    ).items():
        by_role[role].append(column)
    for role, columns in by_role.items():
        say(f"  {role}: {first_few(columns, 60)}")
    if collection.item_ids is None:
        say("  id: the row's number, from 0")
    say(f"  {kind_of(collection).inspector.introduce(collection)}")
