"""What a new selection is made of: settings, predictions, texts and the labels already known."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.core.answer import Event, label_array, spelt
from jaxsel.core.metric import Metric
from jaxsel.core.partition import Partition
from jaxsel.core.queries import output_queries
from jaxsel.core.settings import Settings
from jaxsel.data.collection import Collection
from jaxsel.data.pool import has_label
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError, naming, unknown_name
from jaxsel.formats.arguments import listed
from jaxsel.formats.build import ranks
from jaxsel.formats.build.join import rows_of
from jaxsel.formats.columns.class_maps import renames_by_model
from jaxsel.formats.columns.ids import unique_ids
from jaxsel.formats.columns.roles import ID, LABEL
from jaxsel.formats.exchange.answers import Entry
from jaxsel.formats.exchange.costs import read_costs
from jaxsel.formats.hints import Hints
from jaxsel.formats.limits import Limits
from jaxsel.formats.tables.files import read_table
from jaxsel.formats.tables.table import INDEX, Table, as_text, find_name, fold
from jaxsel.kinds.kind import OutlierCheck
from jaxsel.kinds.registry import KINDS, METRICS, kind_of
from jaxsel.live.history.scores import Scores
from jaxsel.loader import with_label_file

LIMITS = Limits(
    items=2_000_000,
    models=2000,
    predictions=100_000_000,
    probabilities=100_000_000,
    outputs=2_000_000,
)
_MOST_SLICES = 100


def with_named_classes(hints: Hints, labels: Any, costs: Any) -> Hints:
    """Scores do not name their classes, but known labels and a table of costs do."""
    if isinstance(labels, str | os.PathLike):
        hints = with_label_file(hints, labels)
    elif isinstance(labels, Mapping):
        named = dict.fromkeys(filter(None, map(as_text, labels.values())))
        hints = dataclasses.replace(hints, given_labels=list(named))
    named = dict.fromkeys(true for true, _, _ in (() if costs is None else read_costs(costs)))
    return dataclasses.replace(hints, given_labels=[*hints.given_labels, *named])


def sorted_by_model(collection: Collection) -> Collection:
    """With the models in the order of their names, so that the columns' order decides nothing."""
    names = collection.model_names
    return collection.with_models(sorted(range(len(names)), key=names.__getitem__))


def within_limits(collection: Collection, metric: str) -> Collection:
    """Leaves out probabilities that are too many to keep, unless the metric needs them."""
    cells, kind = collection.predictions.size, kind_of(collection)
    size = 0 if collection.probabilities is None else cells * collection.num_classes
    LIMITS.require(
        collection.num_items,
        collection.num_models,
        probabilities=size if "probabilities" in METRICS[metric].needs else 0,
        outputs=kind.queries(*collection.predictions.shape).size,
    )
    if size <= LIMITS.probabilities:
        return collection
    excess = f"There are {size:,} probabilities, over the limit of {LIMITS.probabilities:,}."
    warnings.warn(f"{excess} It goes on with the predicted classes alone.", stacklevel=4)
    return dataclasses.replace(collection, probabilities=None)


def as_stored(collection: Collection, metric: str) -> Collection:
    """Scores that are ranked are kept as they were given, so that more can be ranked among them."""
    if not METRICS[metric].reads_ranks:
        return dataclasses.replace(collection, raw_scores=None)
    return ranks.unscaled(collection)


def reading_of(collection: Collection, metric: str) -> Reading:
    """Without what it says of other models, which may come later with other classes or scores."""
    reading, models = collection.reading, collection.model_names
    has_ranks = METRICS[metric].reads_ranks and collection.probabilities is not None
    mapped = [*models, *dict.fromkeys(["label", reading.label_column or "label"])]
    return dataclasses.replace(
        reading,
        class_map=renames_by_model(reading.class_map, mapped),
        own_thresholds={m: value for m, value in reading.own_thresholds.items() if m in models},
        margins=ranks.models_with_margins(collection) if has_ranks else [],
    )


def positive_class(collection: Collection, metric: Metric) -> str | None:
    """Its name, once it is clear that the models can be told apart by it."""
    if metric.positive is None:
        return None
    name = collection.class_names[metric.positive]
    if not metric.needs and not (collection.predictions == metric.positive).any():
        raise InputError(
            f"no model predicts the positive class {name!r} for any item, so every "
            f"{metric.in_words()} would be 0. Check --positive, or lower --threshold."
        )
    return name


def known_labels(collection: Collection) -> list[Entry]:
    if collection.labels is None:
        return []
    names, known = collection.class_names, has_label(collection.labels)
    return [
        Entry(f"item {item_id!r}", item_id=item_id, labels=(names[label] if names else str(label),))
        for item_id, label in zip(
            collection.ids[known].tolist(), collection.labels[known].tolist(), strict=True
        )
    ]


def known_grades(collection: Collection) -> Iterator[Event]:
    """They were checked when they were read, so they go straight into the history."""
    if collection.scores is not None:
        known = has_label(collection.scores)
        queries = output_queries(collection.predictions)[known].tolist()
        grades = dict(zip(queries, collection.scores[known].tolist(), strict=True))
        for query, grade in grades.items():
            yield {"kind": "label", "item": query, "label": spelt(grade), "from": collection.name}


def known_judgements(collection: Collection) -> Iterator[Event]:
    if collection.judge is not None and (known := has_label(collection.judge)).any():
        queries = output_queries(collection.predictions)[known].tolist()
        scores = zip(queries, collection.judge[known].tolist(), strict=True)
        yield {"kind": "judge", "scores": list(scores)}


def id_columns(collection: Collection) -> list[str]:
    """The name that the ids had in the table of predictions, which other files may use too."""
    return [name for name, role in collection.roles.items() if role == ID and name != INDEX]


def has_own_ids(collection: Collection) -> bool:
    """Whether the ids are the user's, and not numbers that jaxsel or pandas gave to the rows."""
    return collection.item_ids is not None and collection.roles.get(INDEX) != ID


def label_columns(collection: Collection, label_column: str | None) -> list[str]:
    """The names to look for in a file of labels, where the user's may be meant for predictions."""
    if label_column is None:
        return []
    own = [name for name, role in collection.roles.items() if role == LABEL]
    return [label_column, "label"] if find_name(label_column, own) else [label_column]


def read_details(source: Any, collection: Collection) -> dict[str, np.ndarray]:
    """Reads each column of a table about the items, in the order of the collection."""
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not hasattr(source, "columns"):
        raise InputError(f"items must be a path or a data frame, not {type(source).__name__}.")
    with naming(source if is_path else "items"):
        table = read_table(Path(source)) if is_path else Table.from_frame(source)
        id_column = table.find(*id_columns(collection), "item_id", "id", INDEX)
        if id_column:
            ids = unique_ids(table, id_column)
            rows = rows_of(_ids_as_in(ids, collection), ids, "it")
        elif collection.item_ids is None and len(table) == collection.num_items:
            rows = np.arange(len(table))
        else:
            raise InputError("it needs a column item_id, with the ids of the predictions.")
    shown = (name for name in table.columns if name not in (id_column, INDEX))
    return {name: table.columns[name].cells()[rows] for name in shown}


def _ids_as_in(listed: np.ndarray, collection: Collection) -> np.ndarray:
    """A table may have a row for each item, or for each of its repeats."""
    has_repeats = collection.reading.has_repeats and np.isin(collection.ids, listed).all()
    return collection.ids if has_repeats else collection.repeated_ids


def folder_of(source: Any) -> str | None:
    """The folder of a table that was given by its path."""
    is_path = isinstance(source, str | os.PathLike) and Path(source).expanduser().is_file()
    return str(Path(source).expanduser().resolve().parent) if is_path else None


def detail_columns(details: Iterable[str], collection: Collection) -> list[str]:
    """Their names, which must differ from those under which an output is shown."""
    words = kind_of(collection).words
    taken = (*words.shown, *words.sides, words.column) if words.shown else ()
    return [f"item_{name}" if fold(name) in taken else name for name in details]


def column_named(
    option: str, name: str | None, details: Iterable[str], collection: Collection
) -> str | None:
    """The detail column that the user means by `group_by` or `slice_by`."""
    if name is None:
        return None
    if not (columns := list(details)):
        raise InputError(f"{option} names a column of the items, so give --items too.")
    if not (found := find_name(as_text(name), columns)):
        raise unknown_name(option, as_text(name), columns)
    return detail_columns([found], collection)[0]


def require_partitions(settings: Settings, details: Mapping[str, np.ndarray]) -> None:
    """Every item needs its group and its slice, since a guess would go unnoticed."""
    for column in filter(None, (settings.group_by, settings.slice_by)):
        if column not in details:
            raise InputError(f"the selection goes by the items' {column!r}, so give that again.")
        if blank := sum(not text.strip() for text in details[column]):
            raise InputError(
                f"the column {column!r} is empty for {blank:,} of the items. With --items, give "
                "each item a value there."
            )
    if settings.slice_by:
        count = len(Partition.of(details[settings.slice_by]).names)
        if count > _MOST_SLICES:
            raise InputError(
                f"{settings.slice_by!r} has {count:,} values. The limit is {_MOST_SLICES} slices."
            )


def require_sliceable(collection: Collection, metric: Metric) -> None:
    """A slice's gap is worked out from the gains of a test."""
    kind, outputs = kind_of(collection), metric.outputs(collection.pool(extras=metric.needs))
    nothing = label_array({}, kind.queries(*outputs.shape[:2]).size, collection.class_names)
    if kind.answering.scored:
        nothing = Scores({}).array({}, collection.num_items, collection.model_names)
    if not isinstance(kind.guarantees.evidence(metric, outputs, nothing), BoundedEvidence):
        raise InputError(f"slice_by needs a metric that confirm can test, and not {metric.name}.")


def read_classes(source: str | os.PathLike[str] | Sequence[str]) -> list[str]:
    """The classes in a list, or in a file that has one on each line."""
    if isinstance(source, str | os.PathLike):
        try:
            source = Path(source).read_text("utf-8-sig").splitlines()
        except UnicodeError as error:
            raise InputError(f"{source}: it is not UTF-8 text.") from error
    if not isinstance(source, Iterable):
        raise InputError(f"classes must be a list of names or a path, not {source!r}.")
    return list(filter(None, map(as_text, listed("classes", source))))


def outlier_check(settings: Settings, collection: Collection) -> OutlierCheck | None:
    check = KINDS[settings.metric].answering.outliers
    return check(collection.predictions) if check else None
