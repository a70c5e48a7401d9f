"""What a selection's file holds: its settings, its pool and its history."""

import contextlib
import dataclasses
import functools
import hashlib
import io
import json
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.core.answer import Event
from jaxsel.core.partition import Partition
from jaxsel.core.queries import Queries
from jaxsel.core.settings import Settings
from jaxsel.core.status import METHOD
from jaxsel.data.collection import Collection
from jaxsel.data.pool import LazyArray, narrowed
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError
from jaxsel.formats.build import ranks
from jaxsel.kinds.registry import KINDS, METRICS
from jaxsel.live.history import database
from jaxsel.live.history.database import DamagedError, Database, Row

_BLOCK_VALUES = 2**20  # probabilities in one row of their table


# Each kind of event that this version knows, with the fields that it must have.
_EVENT_FIELDS = {
    "ask": {"item", "ticket"},
    "label": {"item", "label"},
    "skip": {"item"},
    "dispute": {"item", "labels"},
    "undo": {"item"},
    "class": {"name"},
    "synonym": {"word", "name"},
    "sample": {"items", "asked"},
    "measure": {"items", "asked", "weights", "threshold"},
    "freeze": {"candidate"},
    "draw": {"item", "scale"},
    "verdict": {"verdict"},
    "vote": {"item", "by", "label"},
    "retract": {"item", "by"},
    "review": {"item", "ticket"},
    "lease": {"item", "by"},
    "cancel": {"item"},
    "cancel_review": {"item"},
    "reopen": {"item"},
    "aside": {"people"},
    "shorten": {"size", "threshold"},
    "unfreeze": set(),
    "judge": {"scores"},
    "scores": {"item", "of", "amounts", "size"},
    "tally": {"from", "length", "digest", "extends", "counts"},
    "spend": {"cost"},
    "define": {"models", "items"},
    "change": {"models", "moved", "left", "back", "keeps_sample"},
}


class Store:
    """The contents of the file, within one transaction."""

    def __init__(self, tables: Database) -> None:
        self._tables, self._has_sound_ids = tables, False

    def settings(self) -> Settings:
        return self._settings

    @functools.cached_property
    def _settings(self) -> Settings:
        with self._decoding("the settings"):
            (text,) = self._tables.row("setup")
            fields = json.loads(text)
            if "epsilon" in fields:  # format 1, in which ε was the only parameter
                epsilon = fields.pop("epsilon")
                parameters = {} if epsilon is None else {"epsilon": epsilon}
                fields |= {"parameters": parameters, "is_own_strategy": False}
            if "reading" in fields:
                fields["reading"] = Reading(**fields["reading"])
            return Settings(**fields)

    def collection(self, classes: Sequence[str]) -> Collection:
        """The models' outputs. Classes that were added since the start have probability zero."""
        collection, positive = self._as_stored(classes), self._settings.positive
        if positive is None or not METRICS[self._settings.metric].reads_ranks:
            return collection
        return ranks.scaled(collection, collection.class_names.index(positive))

    def _as_stored(self, classes: Sequence[str]) -> Collection:
        settings, predictions, probabilities = self._settings, self._predictions, None
        kind = KINDS[settings.metric]
        with self._decoding("the predictions"):
            if settings.has_probabilities:
                probabilities = self._joined("probabilities")
                if added := len(classes) - probabilities.shape[2]:
                    probabilities = np.pad(probabilities, ((0, 0), (0, 0), (0, added)))
            likeness = self._joined("likeness") if kind.answering.scored else None
        return Collection(
            name=settings.name,
            source=settings.source,
            predictions=predictions,
            labels=None,
            model_names=tuple(settings.models),
            class_names=tuple(classes),
            probabilities=probabilities,
            likeness=likeness,
            holds=kind.contents,
            scale=(settings.scale[0], settings.scale[1]) if settings.scale else None,
            costs=np.array([settings.grade_costs]) if settings.grade_costs else None,
        )

    def _joined(self, table: str) -> np.ndarray:
        whole = np.concatenate([_unpacked(block) for _, block in self._tables.rows(table)])
        if len(whole) != self._settings.num_items:
            raise ValueError("a block is missing")
        return whole

    @functools.cached_property
    def _predictions(self) -> np.ndarray:
        with self._decoding("the predictions"):
            (packed,) = self._tables.row("predictions")
            predictions = _unpacked(zlib.decompress(packed))
        return predictions.astype(np.int16) if predictions.dtype == np.int8 else predictions

    def row(self, row: int) -> tuple[str, list[str]]:
        """Returns the item's id, and its text in each of the detail columns."""
        with self._decoding(f"item {row}"):
            _, item_id, details = self._tables.row("items", "item = ?", row)
            return item_id, json.loads(details)

    def column(self, name: str | None) -> np.ndarray | None:
        """[N] Every item's text in one of the detail columns, if one is named."""
        if name is None:
            return None
        with self._decoding("the items"):
            place, rows = self._settings.detail_columns.index(name), self._tables.rows("items")
            texts = np.array([json.loads(details)[place] for *_, details in rows], object)
            if len(texts) != self._settings.num_items:
                raise ValueError("an item is missing")
        return texts

    def repeated_items(self) -> Partition | None:
        """The rows of each item, if it has several."""
        if self._settings.repeats == 1:
            return None
        ids = [self._settings.reading.item_of(row[1]) for row in self._tables.rows("items")]
        names, part_of = np.unique(ids, return_inverse=True)
        return Partition(names.tolist(), part_of)

    def partition(self, column: str | None) -> Partition | None:
        return None if (texts := self.column(column)) is None else Partition.of(texts)

    def groups(self) -> Partition | None:
        """The rows that belong together, as one item's repeats always do."""
        return self.partition(self._settings.group_by) or self.repeated_items()

    def outputs(self, row: int) -> list[str]:
        """The text of each model's output on an item, if texts are stored."""
        if not self._settings.has_texts:
            return []
        with self._decoding(f"the outputs of item {row}"):
            _, texts = self._tables.row("outputs", "item = ?", row)
            return json.loads(texts)

    @property
    def _queries(self) -> Queries:
        settings = self._settings
        return KINDS[settings.metric].queries(settings.num_items, len(settings.models))

    def item(self, query: int) -> tuple[str, list[str]]:
        """The id and the texts of a query. Those of any outputs come last, or else their models."""
        row, models = self._queries.split(query)
        shown = [self._shown(row)[model][1] for model in models]
        return self.query_id(row, models), [*self.row(row)[1], *shown]

    def query_id(self, row: int, models: Iterable[int]) -> str:
        """The item's id, and for each output a code that hides the model, as in q7#5e1f09c2ab."""
        item_id, _ = self.row(row)
        return "#".join(
            [item_id, *(_code(self._settings.seed, item_id, *self._shown(row)[k]) for k in models)]
        )

    def names(self, query: int) -> tuple[str, ...]:
        """The item's id and, for each output that is shown, the first model that gave it."""
        row, models = self._queries.split(query)
        return self.row(row)[0], *(self._settings.models[model] for model in models)

    def find(self, query_id: str) -> int | None:
        """The inverse of `query_id`."""
        item_id, *codes = query_id.rsplit("#", self._queries.outputs_shown)
        if (row := self.row_of(item_id)) is None or len(codes) < self._queries.outputs_shown:
            return None
        models = []
        for code in codes:
            codes_here = (_code(self._settings.seed, item_id, *each) for each in self._shown(row))
            if (
                model := next((k for k, own in enumerate(codes_here) if own == code), None)
            ) is None:
                return None
            models.append(self._predictions[row, model])
        return self._queries.number(row, models)

    def firsts(self, row: int) -> np.ndarray:
        """[K] For each model, the first one with the same output on this item."""
        return self._predictions[row]

    def row_of(self, item_id: str) -> int | None:
        if not (found := next(self._tables.rows("items", "id = ?", item_id), None)):
            return None
        if self.row(found[0])[0] != item_id:
            raise self._tables.damaged("the index of its ids does not fit the items")
        return found[0]

    def require_sound_ids(self) -> None:
        """Rules out that it was damage which kept `find` from finding an id."""
        if not self._has_sound_ids:
            self._tables.require_sound_index("items")
            self._has_sound_ids = True

    def _shown(self, row: int) -> list[tuple[str, str]]:
        """Each model's name, and what is shown of its output."""
        models = self._settings.models
        return list(zip(models, self.outputs(row) or models, strict=True))

    def whole_collection(self, classes: Sequence[str]) -> Collection:
        """All that `put_pool` was given, with any scores unscaled."""
        settings = self._settings
        with self._decoding("the items"):
            rows, ids, texts = zip(*self._tables.rows("items"), strict=True)
            columns = np.array(list(map(json.loads, texts)), object).T
            if rows != tuple(range(settings.num_items)):
                raise ValueError("an item is missing")
        pool = self._as_stored(classes)
        return dataclasses.replace(
            pool,
            costs=None if pool.costs is None else pool.costs.repeat(pool.num_items, axis=0),
            reading=settings.reading,
            item_ids=np.array(ids),
            details=dict(zip(settings.detail_columns, columns, strict=True)),
            outputs=np.array(list(map(self.outputs, rows)), object) if settings.has_texts else None,
        )

    def put_pool(self, settings: Settings, collection: Collection) -> None:
        """Writes the settings, the items and the models' outputs, in the place of any others."""
        predictions = np.ascontiguousarray(narrowed(collection.predictions))  # quicker to read
        self._tables.replace("setup", [[json.dumps(dataclasses.asdict(settings))]])
        self._tables.replace("predictions", [[zlib.compress(_packed(predictions), level=1)]])
        columns_of_items = zip(collection.ids.tolist(), *collection.details.values(), strict=True)
        rows = (
            (item, item_id, json.dumps(texts, ensure_ascii=False))
            for item, (item_id, *texts) in enumerate(columns_of_items)
        )
        self._tables.replace("items", rows)
        self._tables.replace("probabilities", blocks(collection.probabilities))
        self._tables.replace("likeness", blocks(collection.likeness))
        outputs = () if collection.outputs is None else collection.outputs
        texts = (json.dumps(row.tolist(), ensure_ascii=False) for row in outputs)
        self._tables.replace("outputs", enumerate(texts))
        self._settings, self._predictions = settings, collection.predictions

    def verdict(self, revision: int) -> dict[str, Any] | None:
        """The latest verdict, if it was given at this revision of the history, by this method."""
        # Whether it is missing or unreadable, the history gives it again.
        with contextlib.suppress(DamagedError), self._decoding("the verdict"):
            *_, packed = self._tables.row("latest", "method = ? AND revision = ?", METHOD, revision)
            return json.loads(zlib.decompress(packed))
        return None

    def put_verdict(self, revision: int, verdict: dict[str, Any]) -> None:
        """Keeps it in the place of the one before. The history gets a new one's outcome alone."""
        if not self.verdict(revision):
            outcome = {key: verdict[key] for key in ("best", "labels", "confidence", "level")}
            outcome["models"] = [m for m in verdict["models"] if m["name"] == verdict["best"]]
            self.append([{"kind": "verdict", "verdict": outcome}])
        packed = zlib.compress(json.dumps(verdict).encode())
        self._tables.replace("latest", [(METHOD, revision, packed)])

    def upcoming(self, revision: int, plans: int) -> list[int]:
        """The queries that were picked ahead, if nothing has been asked or answered since."""
        with contextlib.suppress(DamagedError), self._decoding("the next picks"):
            is_current = "method = ? AND revision = ? AND plans = ?"
            *_, picks = self._tables.row("upcoming", is_current, METHOD, revision, plans)
            return json.loads(picks)
        return []

    def put_upcoming(self, revision: int, plans: int, picks: list[int]) -> None:
        self._tables.replace("upcoming", [(METHOD, revision, plans, json.dumps(picks))])

    def counts(self) -> Row:
        """How many events the history has, and how many of them changed the pool."""
        return self._tables.row("counts")

    def event(self, number: int) -> Event:
        return self._event(self._tables.row("history", "number = ?", number), number)

    def events(self, after: int = 0) -> Iterator[Event]:
        """Yields the events in order, as far as the table has them."""
        for number, row in enumerate(self._tables.rows("history", "number > ?", after), after + 1):
            yield self._event(row, number)

    def history(self, after: int = 0) -> list[Event]:
        """The events in order, once it is clear that none is missing at the end."""
        events = list(self.events(after))
        if after + len(events) != self.counts()[0]:
            raise self._tables.damaged("its history does not end where it should")
        return events

    def append(self, events: Iterable[Event]) -> None:
        if not (events := list(events)):
            return
        num_events, num_changes = self.counts()
        rows = (
            (number, time.time(), event["kind"], json.dumps(_without_kind(event)))
            for number, event in enumerate(events, num_events + 1)
        )
        self._tables.insert("history", rows)
        num_changes += sum(event["kind"] == "change" for event in events)
        self._tables.replace("counts", [(num_events + len(events), num_changes)])

    def _event(self, row: Row, expected: int) -> Event:
        """Passing over an event of an unknown kind could change the verdict."""
        number, when, kind, data = row
        with self._decoding(f"event {expected}"):
            event = {"kind": kind, "time": when, **json.loads(data)}
        if kind not in _EVENT_FIELDS:
            raise InputError(
                f"{self._tables.path} holds an event of the kind {kind!r}, which this jaxsel does "
                "not know. Upgrade jaxsel."
            )
        if number != expected or not _EVENT_FIELDS[kind] <= event.keys():
            raise self._tables.damaged(f"event {expected} is missing or incomplete")
        return event

    @contextlib.contextmanager
    def _decoding(self, part: str) -> Iterator[None]:
        """Without checksums, damage shows only as JSON or an array that does not decode."""
        try:
            yield
        except DamagedError:
            raise
        except (ValueError, TypeError, EOFError, zlib.error) as error:
            raise self._tables.damaged(f"{part} cannot be read") from error


def _without_kind(event: Event) -> Event:
    return {key: value for key, value in event.items() if key != "kind"}


def _code(seed: int, item_id: str, model: str, text: str) -> str:
    """It stays when other models come or go, and differs if this one is replaced."""
    return hashlib.blake2s(
        json.dumps([seed, item_id, model, text]).encode(), digest_size=5
    ).hexdigest()


def create(path: Path, settings: Settings, collection: Collection) -> None:
    with database.created(path) as tables:
        Store(tables).put_pool(settings, collection)


def blocks(table: LazyArray | None) -> Iterator[tuple[int, bytes]]:
    """Of an array [N, K, any]."""
    if table is not None:
        size = 1 + _BLOCK_VALUES // (table.shape[1] * table.shape[2])
        for first in range(0, table.shape[0], size):
            yield first, _packed(table[np.arange(first, min(first + size, table.shape[0]))])


def _packed(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def _unpacked(packed: bytes) -> np.ndarray:
    return np.load(io.BytesIO(packed), allow_pickle=False)


@contextlib.contextmanager
def transaction(path: Path, writing: bool = False) -> Iterator[Store]:
    with database.opened(path, writing) as tables:
        yield Store(tables)
