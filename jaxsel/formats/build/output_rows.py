"""Joins rows that each hold one model's output on one item into a graded collection."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build import repeats
from jaxsel.formats.build.graded import GRADED_TABLES, from_graded_arrays, picked_models
from jaxsel.formats.build.join import Join, Rows
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.ids import source_of
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import Column, caseless, find_name, fold

_INPUTS = ("input", "prompt", "instruction", "query", "context", "source", "document", "article")
_REFERENCES = ("reference", "reference_answer", "expected", "expected_output", "choices")
_VARYING = "left out: it differs within an item"


def describes_item(heading: str) -> bool:
    is_usual = fold(heading).removesuffix("s") in _INPUTS or fold(heading) in _REFERENCES
    return is_usual or roles.is_content(heading) or roles.suggests_truth(heading)


def joined(name: str, parts: Sequence[Rows], hints: Hints, kept: str = "") -> Collection:
    """Items and models keep the order in which they first occur. `kept` is never ignored."""
    role_of = {heading: role for part in parts for heading, role in part.roles.items()}
    headings = dict.fromkeys(heading for part in parts for heading in part.details)
    named = Column.of(model for part in parts for model in part.models).values
    hints.require_among([*named, *role_of, *headings])
    models = picked_models(named, hints)
    parts = [_only(part, set(models)) for part in parts]
    join = Join(parts)
    items = join.items
    apart, times, repeat_notes = repeats.with_repeats_apart(join, parts)
    _require_one_spelling(models)

    arrays = {key: _table(apart, key, times) for key in GRADED_TABLES}
    if all(arrays[key] is None for key in ("outputs", "scores", "judge")):
        raise InputError("it holds no outputs and no scores. Name their columns output and score.")
    names = {"model_names": models, "item_ids": apart.items, "source": source_of(np.array(items))}
    texts = {heading: join.detail(heading) for heading in headings}
    has_contexts = any(clash for _, clash in texts.values())
    collection = from_graded_arrays(name, arrays | names, hints.grade, has_contexts)

    details = {}
    for heading, (values, clash) in texts.items():
        if heading != kept and find_name(heading, hints.ignore):
            role_of[heading] = roles.IGNORED
        elif clash and describes_item(heading):
            raise InputError(
                f"the item {clash.item!r} has two texts as its {heading!r}: {clash.shown}. "
                f"An id must mean the same item for every model. If it does, add "
                f"--ignore {heading!r}."
            )
        elif clash:
            role_of[heading] = _VARYING
        else:
            details[heading], role_of[heading] = values.repeat(times), "shown to graders"
    notes = [note for part in parts for note in part.notes]
    # Outputs show a misspelt name by their gaps, but scores alone may have gaps.
    model, num_rows = Counter(m for part in parts for m in part.models).most_common()[-1]
    if num_rows < len(items):
        notes.append(f"{model!r} has rows for only {num_rows:,} of the {len(items):,} items.")
    notes += repeat_notes
    if varying := [heading for heading, role in role_of.items() if role == _VARYING]:
        notes.append(
            f"Left out, for differing between the rows of one item: {first_few(varying, 10)}. If "
            "that holds the outputs, the grades or the costs, name it output, grade or cost. A "
            "judge model's scores go to --judge-column, and a column repeat numbers repeats."
        )
    return dataclasses.replace(
        collection,
        details=details,
        reading=dataclasses.replace(collection.reading, has_repeats=times > 1),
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
            f"{item!r}. They count like any other."
        )
    if outputs is not None and outputs.shape[1] > 1 and (outputs == outputs[:, :1]).all():
        yield "All models have the same outputs. If those are references, name them reference."
    if scale[1] > 1 and (scores <= 1).any() and not (scores > 1).any():
        yield f"No known score is above 1, on a scale up to {scale[1]:g}. Check --grade."


def _only(part: Rows, models: set[str]) -> Rows:
    kept = np.array([model in models for model in part.models], bool)
    return dataclasses.replace(
        part,
        items=part.items[kept],
        models=part.models[kept],
        fields={key: values[kept] for key, values in part.fields.items() if kept.any()},
        repeats=None if part.repeats is None else part.repeats[kept],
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


def _table(join: Join, field: str, times: int) -> np.ndarray | None:
    """[N, K] The outputs, scores or costs, if any part has them. A number may be unknown."""
    if field not in join.fields:
        return None
    table, clash = join.table(field, gap=np.nan)
    if clash:
        what = "scores of the judge" if field == "judge" else field
        raise InputError(
            f"{clash.model!r} has two {what} for the item {clash.item!r}: {clash.shown}. Keep "
            "one, or give each its own number in a column repeat."
        )
    if field == "outputs" and times > 1:
        table = repeats.outputs_in_turn(table, times)
    gaps = table != table
    if field == "outputs" and gaps.any():
        model = int(gaps.any(axis=0).argmax())
        lacking = [join.items[row] for row in np.flatnonzero(gaps[:, model]).tolist()]
        raise InputError(
            f"{join.models[model]!r} has no output for the items {first_few(lacking)}. Every model "
            "needs one for each item, if only an empty one. Add them, or --ignore the model."
        )
    return None if gaps.all() and field == "costs" else table
