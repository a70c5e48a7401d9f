"""Picks models from collections, renames their classes, and joins them on their ids."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING, LazyArray
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build.join import Join, Rows
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.class_maps import mapped_classes, renames_by_model
from jaxsel.formats.columns.parts import BY_POSITION
from jaxsel.formats.columns.spelling import class_key, in_natural_order, spellings
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import find_name


@dataclasses.dataclass(frozen=True)
class _Column:
    """One model's predictions, or one source's labels, with the classes of its own source."""

    source: str
    model: int | None  # The model's number in its source, or None for labels.
    codes: np.ndarray  # [N] indices into the classes, or MISSING; in regression, the numbers
    classes: Sequence[str]

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes[self.codes != MISSING], minlength=len(self.classes))
        totals: dict[str, int] = {}
        for index in np.flatnonzero(counts).tolist():
            totals[self.classes[index]] = totals.get(self.classes[index], 0) + int(counts[index])
        return {name: count for name, count in totals.items() if name}


def combine(name: str, sources: Mapping[str, Collection], hints: Mapping[str, Hints]) -> Collection:
    """One collection of the sources' models, with the items in the order of the first source.

    Args:
        name: The name for the result.
        sources: The collections, by the names that messages call them.
        hints: The hints that are still to be applied, for the sources that have any.
    """
    is_numeric = any(source.is_numeric for source in sources.values())
    if is_numeric and (classed := [key for key in sources if not sources[key].is_numeric]):
        raise InputError(
            f"{classed[0]} is read as classes, and another source as numbers. For regression, "
            "add --metric mae or --metric rmse."
        )
    rows, notes = _rows(sources)
    models: dict[str, _Column] = {}
    labels: list[_Column] = []
    role_of: dict[str, str] = {}
    for key, source in sources.items():
        own_models, own_labels, own_roles = _columns(key, source, rows[key], hints.get(key))
        if repeated := [model for model in own_models if model in models]:
            raise InputError(
                f"{models[repeated[0]].source} and {key} both have a model named {repeated[0]!r}. "
                "Rename one of them. In an .npz file, the names are in model_names."
            )
        models |= own_models
        labels += own_labels
        role_of |= own_roles
    if not models:
        raise InputError("no model is left. Check --models and --ignore.")
    joined = dataclasses.replace(
        _joined_items(name, sources, rows), model_names=tuple(models), roles=role_of
    )
    if is_numeric:
        return dataclasses.replace(
            joined,
            predictions=np.column_stack([column.codes for column in models.values()]),
            labels=_merged([(column.source, column.codes) for column in labels], joined.ids),
            notes=tuple(dict.fromkeys([*joined.notes, *notes])),
        )
    _require_shared_classes(list(models.values()))

    counts = [column.counts() for column in [*models.values(), *labels]]
    spelling = {text: text for column in counts for text in column}
    if len(sources) > 1 or any(own.class_map for own in hints.values()):
        spelling, spelling_notes = spellings(counts)
        notes += spelling_notes
    having = [key for key, source in sources.items() if source.probabilities is not None]
    keeps_probabilities = all(column.source in having for column in models.values())
    classes = in_natural_order(set(spelling.values()) - {""})
    if keeps_probabilities:  # A class that no model predicts still has a probability.
        listed = (spelling.get(text, text) for column in models.values() for text in column.classes)
        classes = [text for text in dict.fromkeys([*listed, *classes]) if text]
    elif having:
        notes.append(f"The probabilities of {first_few(having)} are left out: others have none.")
    number = {text: index for index, text in enumerate(classes)}

    def renumbering(column: _Column) -> np.ndarray:
        """The new number of each of the column's classes, and last that of MISSING."""
        numbers = [number.get(spelling.get(text, text), MISSING) for text in column.classes]
        return np.array([*numbers, MISSING], np.int16 if len(classes) < 2**15 else np.int32)

    def renumbered(column: _Column) -> np.ndarray:
        return renumbering(column)[column.codes]

    probabilities = None
    if keeps_probabilities:
        targets = [(column, renumbering(column)[:-1]) for column in models.values()]
        probabilities = _Probabilities(sources, rows, targets, len(classes))
    return dataclasses.replace(
        joined,
        predictions=np.column_stack([renumbered(column) for column in models.values()]),
        labels=_merged([(column.source, renumbered(column)) for column in labels], joined.ids),
        class_names=tuple(classes),
        probabilities=probabilities,
        notes=tuple(dict.fromkeys([*joined.notes, *notes])),
    )


def _rows(sources: Mapping[str, Collection]) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each source's rows in the first one's order. Without ids, a row's id is its number."""
    if len(sources) == 1:
        return {key: np.arange(source.num_items) for key, source in sources.items()}, []
    without_ids = [key for key, source in sources.items() if source.item_ids is None]
    try:
        rows = Join(
            [Rows(source=key, items=source.ids) for key, source in sources.items()]
        ).aligned()
    except InputError as error:
        advice = f" {without_ids[0]} has no ids, so its rows count from 0." if without_ids else ""
        raise InputError(f"{error}{advice}") from error
    if len(without_ids) == len(sources):
        return rows, [BY_POSITION]
    return rows, [f"{key} has no ids, so its row numbers from 0 are used." for key in without_ids]


def _columns(
    key: str, source: Collection, rows: np.ndarray, hints: Hints | None
) -> tuple[dict[str, _Column], list[_Column], dict[str, str]]:
    """The models of one source that the hints leave, its labels, and the roles to show."""
    hints = hints or Hints()
    models, labels, role_of = {}, [], dict(source.roles)
    if source.labels is not None and not find_name("label", hints.ignore):
        labels = [_Column(key, None, source.labels[rows], source.class_names)]
        if roles.LABEL not in role_of.values():
            role_of["label"] = roles.LABEL

    names = source.model_names
    renames = renames_by_model(hints.class_map, names)
    wanted = {find_name(typed, names) for typed in hints.models} if hints.models else set(names)
    wanted -= {find_name(typed, names) for typed in hints.ignore}
    label_column = find_name(hints.label_column, names) if hints.label_column else None
    for index, model in enumerate(names):
        if model not in wanted and model != label_column:
            role_of[model] = roles.IGNORED
            continue
        classes: Sequence[str] = source.class_names
        if model in renames:
            classes = mapped_classes(model, classes, renames[model], model in hints.remembered)
        column = _Column(key, index, source.predictions[rows, index], classes)
        if model == label_column:
            labels, role_of[model] = [column], roles.LABEL
        else:
            models[model], role_of[model] = column, roles.MODEL
    return models, labels, role_of


def _require_shared_classes(models: Sequence[_Column]) -> None:
    """A source with classes of its own would be wrong on every item."""
    if len({column.source for column in models}) == 1:
        return
    predicted: dict[str, set[str]] = {}
    for column in models:
        predicted.setdefault(column.source, set()).update(map(class_key, column.counts()))
    for key, own in predicted.items():
        others = {name for other in predicted if other != key for name in predicted[other]}
        if own.isdisjoint(others):
            raise InputError(
                f"{key} predicts {first_few(sorted(own))}, and the other sources predict "
                f"{first_few(sorted(others))}. Give them the same classes with a --class-map."
            )


def _joined_items(
    name: str, sources: Mapping[str, Collection], rows: Mapping[str, np.ndarray]
) -> Collection:
    """The first source, with all that any source knows about the items."""
    embeddings = (s.embeddings[rows[key]] for key, s in sources.items() if s.embeddings is not None)
    ids = (s.item_ids[rows[key]] for key, s in sources.items() if s.item_ids is not None)
    details: dict[str, np.ndarray] = {}
    for key, source in sources.items():
        details = {head: texts[rows[key]] for head, texts in source.details.items()} | details
    return dataclasses.replace(
        next(iter(sources.values())),
        name=name,
        source="simulated" if any(s.source == "simulated" for s in sources.values()) else "real",
        item_ids=next(ids, None),
        embeddings=next(embeddings, None),
        label_counts=None,  # the classes are about to be renumbered
        details=details,
        notes=tuple(note for source in sources.values() for note in source.notes),
        has_checked_labels=all(
            source.has_checked_labels for source in sources.values() if source.labels is not None
        ),
    )


def _merged(labels: Sequence[tuple[str, np.ndarray]], ids: np.ndarray) -> np.ndarray | None:
    if not labels:
        return None
    rows = [Rows(source=source, items=ids, details={"label": own}) for source, own in labels]
    merged, clash = Join(rows).detail(
        "label", np.nan if labels[0][1].dtype.kind == "f" else MISSING
    )
    if clash:
        raise InputError(
            f"{clash.source} has other labels than the sources before it, as for the id "
            f"{clash.item!r}."
        )
    return merged


class _Probabilities:
    """The probabilities of the picked models, in the common classes, read only when asked for."""

    def __init__(
        self,
        sources: Mapping[str, Collection],
        rows: Mapping[str, np.ndarray],
        models: Sequence[tuple[_Column, np.ndarray]],
        num_classes: int,
    ) -> None:
        self._stored: dict[str, LazyArray] = {
            key: source.probabilities
            for key, source in sources.items()
            if source.probabilities is not None
        }
        self._rows = rows
        self._models = [(column.source, column.model, targets) for column, targets in models]
        self.shape = (len(next(iter(rows.values()))), len(models), num_classes)

    def __getitem__(self, items: np.ndarray | slice) -> np.ndarray:
        stored = {key: array[self._rows[key][items]] for key, array in self._stored.items()}
        # The one class too many takes the probability of any that is mapped to no prediction.
        shape = (len(next(iter(stored.values()))), self.shape[1], self.shape[2] + 1)
        picked = np.zeros(shape, np.result_type(*stored.values()))
        for place, (source, model, targets) in enumerate(self._models):
            np.add.at(picked[:, place].T, targets, stored[source][:, model].T)
        return picked[..., :-1]
