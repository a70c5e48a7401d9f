"""Finds the models' texts and any references in a table: long, wide or of one model."""

import dataclasses

import numpy as np

from jaxsel.errors import InputError, first_few
from jaxsel.formats.build.join import Rows
from jaxsel.formats.build.output_rows import describes_item
from jaxsel.formats.columns import outputs, parts, roles
from jaxsel.formats.exchange.media import names_media
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import INDEX, Table, fold

LABEL = "label"
"""The detail under which the references travel."""
EMPTY = "<empty>"
"""How to write a reference that has no text, as for silence. A blank cell is no reference yet."""
_REFERENCES = "label", "reference", "ref"
_OUTPUTS = "hypothesis", "hyp", "translation", "mt", "transcription"
_ABOUT_ITEMS = {"src", "audio", "image", "path", "file", "domain", "language", "lang", "speaker"}


def rows_in(table: Table, hints: Hints, file_model: str | None = None) -> list[Rows]:
    """`file_model` is the name that the file gives to its model, if it is one of several."""
    own, model = hints.about(table.columns), table.find(*parts.MODEL)
    key, items, role_of = outputs.items_in(table, own, model, file_model)
    free = [name for name in table.columns if name not in (*role_of, model, INDEX)]
    label = table.require(own.label_column) if own.label_column else table.find(*_REFERENCES)
    label = label if label in free else None
    free = [name for name in free if name != label]

    if model or (file_model and _output_among(free)):
        if not (column := _output_among(free)):
            raise InputError(f"none of {first_few(free, 6)} is named output. Rename the right one.")
        names = outputs.filled(table, model) if model else np.full(len(table), file_model, object)
        groups = {column: names}
        role_of[column] = "outputs"
    else:
        columns = [table.require(name) for name in own.models] or _of_models(table, free)
        if not columns:
            raise InputError(
                f"none of {first_few(list(table.columns), 6)} holds a model's outputs. References "
                "alone go to --labels, and a table about the items to --items."
            )
        is_files = file_model and len(columns) == 1
        groups = {c: np.full(len(table), file_model if is_files else c, object) for c in columns}
    shown, notes = [name for name in free if name not in groups], []
    if doubtful := [name for name in shown if roles.suggests_truth(name) and not label]:
        notes.append(f"If {first_few(doubtful)} holds the references, name it with --label-column.")
    if empty := [name for name in shown if not table.columns[name].counts()]:
        notes.append(
            f"Empty, and so taken for no model: {first_few(empty)}. --models overrides that."
        )
    shown += [key] if key and describes_item(key) else []
    details = {name: table.columns[name].cells() for name in shown}
    if label:
        details[LABEL], role_of[label] = table.columns[label].cells(), roles.LABEL
        if 0 < (blank := int((details[LABEL] == "").sum())) <= len(table) / 2:
            notes.append(
                f"The column {label!r} is blank in {blank:,} of its rows, which means no reference "
                f"yet. If the right text is no text at all, write {EMPTY}."
            )
    about = Rows(items=items, details=details, roles=role_of, notes=notes)
    return [
        dataclasses.replace(about, models=names, fields={"outputs": table.columns[column].cells()})
        for column, names in groups.items()
    ]


def _output_among(free: list[str]) -> str | None:
    named = outputs.named("outputs", free) or [name for name in free if fold(name) in _OUTPUTS]
    if named[1:]:
        raise InputError(f"{first_few(named)} could each hold the outputs. --ignore the others.")
    return next(iter(named), None)


def _of_models(table: Table, free: list[str]) -> list[str]:
    def is_about_item(name: str) -> bool:
        if {"x", "y"} <= set(map(fold, free)) and fold(name) == "y":  # alone, y is the truth
            return False
        are_files = all(names_media(text) for text in table.columns[name].values[:5])
        return describes_item(name) or fold(name) in _ABOUT_ITEMS or are_files

    return [name for name in free if not is_about_item(name) and table.columns[name].counts()]
