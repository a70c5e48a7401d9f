"""Joins rows that each hold one model's output on one item into a graded collection."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build.graded import from_graded_arrays, picked_models
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.ids import source_of
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import Column, caseless, find_name, fold

_INPUTS = ("input", "prompt", "instruction", "query", "context", "source", "document", "article")
_REFERENCES = ("reference", "reference_answer", "expected", "expected_output", "choices")
_VARYING = "left out: it differs within an item"


@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputRows:
    items: np.ndarray  # [rows] ids
    models: np.ndarray  # [rows] names
    values: Mapping[str, np.ndarray]  # [rows] of any of "outputs", "scores" and "costs"
    details: Mapping[str, np.ndarray]  # [rows] of each text that may describe the item
    roles: Mapping[str, str]
    notes: Sequence[str] = ()


def describes_item(heading: str) -> bool:
    is_usual = fold(heading).removesuffix("s") in _INPUTS or fold(heading) in _REFERENCES
    return is_usual or roles.is_content(heading) or roles.suggests_truth(heading)


def joined(name: str, parts: Sequence[OutputRows], hints: Hints) -> Collection:
    """Items and models keep the order in which they first occur."""
    role_of = {heading: role for part in parts for heading, role in part.roles.items()}
    headings = dict.fromkeys(heading for part in parts for heading in part.details)
    named = Column.of(model for part in parts for model in part.models).values
    hints.require_among([*named, *role_of, *headings])
    models = picked_models(named, hints)
    parts = [_only(part, set(models)) for part in parts]
    items = Column.of(item for part in parts for item in part.items).values
    _require_one_spelling(models)

    arrays = {key: _grid(key, parts, items, models) for key in ("outputs", "scores", "costs")}
    if arrays["outputs"] is None and arrays["scores"] is None:
        raise InputError("it holds no outputs and no scores. Name their columns output and score.")
    names = {"model_names": models, "item_ids": items, "source": source_of(np.array(items))}
    has_contexts = any(_two_texts(heading, parts) for heading in headings)
    collection = from_graded_arrays(name, arrays | names, hints.grade, has_contexts)

    details = {}
    for heading in headings:
        if find_name(heading, hints.ignore):
            role_of[heading] = roles.IGNORED
        elif (texts := _per_item(heading, parts, items)) is None:
            role_of[heading] = _VARYING
        else:
            details[heading], role_of[heading] = texts, "shown to graders"
    notes = [note for part in parts for note in part.notes]
    # Outputs show a misspelt name by their gaps, but scores alone may have gaps.
    model, num_rows = Counter(m for part in parts for m in part.models).most_common()[-1]
    if num_rows < len(items):
        notes.append(f"{model!r} has rows for only {num_rows:,} of the {len(items):,} items.")
    if varying := [heading for heading, role in role_of.items() if role == _VARYING]:
        notes.append(
            f"Left out, for differing between the rows of one item: {first_few(varying, 10)}. If "
            "that holds the outputs, scores or costs, name it output, score or cost."
        )
    return dataclasses.replace(
        collection,
        details=details,
        roles=role_of | {m: roles.MODEL if m in models else roles.IGNORED for m in named},
        notes=(*dict.fromkeys(notes), *collection.notes, *_doubts(collection)),
    )


def _doubts(collection: Collection) -> Iterator[str]:
    outputs, scores, scale = collection.outputs, collection.scores, collection.scale
    assert scores is not None and scale
    if outputs is not None and len(empty := np.argwhere(outputs == "")):
        item, model = str(collection.ids[empty[0, 0]]), collection.model_names[empty[0, 1]]
        yield (
            f"{len(empty):,} of the outputs are empty or null, such as that of {model!r} on "
            f"{item!r}. They are graded like any other."
        )
    if outputs is not None and outputs.shape[1] > 1 and (outputs == outputs[:, :1]).all():
        yield "All models have the same outputs. If those are references, name them reference."
    if scale[1] > 1 and (scores <= 1).any() and not (scores > 1).any():
        yield f"No known score is above 1, on a scale up to {scale[1]:g}. Check --grade."


def _only(part: OutputRows, models: set[str]) -> OutputRows:
    kept = np.array([model in models for model in part.models], bool)
    return dataclasses.replace(
        part,
        items=part.items[kept],
        models=part.models[kept],
        values={key: values[kept] for key, values in part.values.items() if kept.any()},
        details={heading: texts[kept] for heading, texts in part.details.items()},
    )


def _require_one_spelling(models: Sequence[str]) -> None:
    first: dict[str, str] = {}
    for model in models:
        if (other := first.setdefault(caseless(model), model)) != model:
            raise InputError(
                f"the models {other!r} and {model!r} differ only in letter case or "
                "accents. Spell each model in one way."
            )


def _grid(
    key: str, parts: Sequence[OutputRows], items: Sequence[str], models: Sequence[str]
) -> np.ndarray | None:
    """[N, K] The outputs, scores or costs, if any part has them. A number may be unknown."""
    row_of, column_of = ({name: at for at, name in enumerate(names)} for names in (items, models))
    having = [part for part in parts if key in part.values]
    if not having:
        return None
    rows = np.array([row_of[item] for part in having for item in part.items])
    columns = np.array([column_of[model] for part in having for model in part.models])
    values = np.concatenate([part.values[key] for part in having])
    is_known = values == values
    rows, columns, values = rows[is_known], columns[is_known], values[is_known]
    grid = np.full((len(items), len(models)), np.nan, values.dtype)
    grid[rows, columns] = values
    for at in np.flatnonzero(grid[rows, columns] != values)[:1]:
        both = [str(value)[:60] for value in (values[at], grid[rows[at], columns[at]])]
        raise InputError(
            f"{models[columns[at]]!r} has two {key} for the item {items[rows[at]]!r}: "
            f"{first_few(both)}. Keep one, or give each repeat an id of its own."
        )
    if key == "outputs" and (gaps := grid != grid).any():
        model = int(gaps.any(axis=0).argmax())
        lacking = [items[row] for row in np.flatnonzero(gaps[:, model]).tolist()]
        raise InputError(
            f"{models[model]!r} has no output for the items {first_few(lacking)}. Every model "
            "needs one for each item, if only an empty one. Add them, or --ignore the model."
        )
    return grid if len(values) or key == "scores" else None


def _per_item(heading: str, parts: Sequence[OutputRows], items: Sequence[str]) -> np.ndarray | None:
    """[N] The one text that each item has under a heading, or None if an item has several."""
    if not (clash := _two_texts(heading, parts)):
        texts = dict(_texts(heading, parts))
        return np.array([texts.get(item, "") for item in items], object)
    if not describes_item(heading):
        return None
    item, first, second = clash
    raise InputError(
        f"the item {item!r} has two texts as its {heading!r}: "
        f"{first_few([first[:60], second[:60]])}. An id must mean the same item for every model. "
        f"If it does, add --ignore {heading!r}."
    )


def _two_texts(heading: str, parts: Sequence[OutputRows]) -> tuple[str, str, str] | None:
    """An item that has several texts under a heading, and two of them."""
    seen: dict[str, str] = {}
    clashes = (
        (i, seen[i], text) for i, text in _texts(heading, parts) if seen.setdefault(i, text) != text
    )
    return next(clashes, None)


def _texts(heading: str, parts: Sequence[OutputRows]) -> Iterator[tuple[str, str]]:
    for part in parts:
        pairs = zip(part.items, part.details.get(heading, ()), strict=False)
        yield from ((item, text) for item, text in pairs if text)
