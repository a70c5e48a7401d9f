"""Answers as they come back: a filled-in batch, or the export of a labelling tool."""

import contextlib
import datetime
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.columns.roles import is_content
from jaxsel.formats.exchange import votes
from jaxsel.formats.exchange.annotation_tools import DENIED, REJECTED, in_usual_columns
from jaxsel.formats.tables.files import json_lines, read_json, read_table
from jaxsel.formats.tables.table import Table, as_text, fold

_NO = ("", "no", "n", "false", "0", "0.0")
_BOOKKEEPING = {"ticket", "item_id", "id", "skip", "annotator", "annotation_id", "lead_time"}
_BOOKKEEPING |= {"created_at", "updated_at", DENIED, REJECTED}


class Entry(NamedTuple):
    """What one person said about one item. Without a label or a skip, they said nothing yet."""

    where: str  # the row or task, for messages
    ticket: str = ""
    item_id: str = ""
    labels: tuple[str, ...] = ()
    skip: bool = False
    time: float = math.inf  # when it was given, at the latest
    texts: tuple[tuple[str, str], ...] = ()  # what the file says the item is, by column
    by: str = ""  # the person, if the file names one
    named_in_file: str | None = None  # what `by` was, if the answer was told under another name
    is_denial: bool = False  # the person says that the label is wrong, and not which is right
    is_rejected: bool = False  # the owner has rejected this piece of work
    is_drafted: bool = False  # the text began as a model's output
    is_list: bool = False  # the file gives its labels as one, which may be empty
    models: tuple[str, ...] = ()  # on the left and the right, if a vote names them
    model: str = ""  # whose output a grade is for, if the id is only the item's


def read_answers(
    path: Path, label_columns: Sequence[str] = (), id_columns: Sequence[str] = ()
) -> list[Entry]:
    """Reads a file of answers, and refuses one that holds none.

    Args:
        path: A table, or Label Studio's export as JSON or JSON-MIN.
        label_columns: The names that the user gave for the labels. The first that the file has is
            taken. Without any, the name is "label".
        id_columns: The names that the ids may have, besides item_id and id.
    """
    saved = path.stat().st_mtime
    if {".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes[-2:])):
        return _from_table(_flattened(json_lines(path)), "row", label_columns, id_columns, saved)
    if path.suffix.lower() != ".json":
        return _from_table(read_table(path), "row", label_columns, id_columns, saved)
    tasks = read_json(path)
    if not isinstance(tasks, list) or not all(isinstance(task, dict) for task in tasks):
        raise InputError("it is not a list of tasks, as Label Studio exports them.")
    if any(isinstance(task.get("data"), dict) for task in tasks):
        return _from_tasks(tasks, label_columns, id_columns, saved)
    return _from_table(_flattened(tasks), "task", label_columns, id_columns, saved)


def entries_in(
    source: Any, label_columns: Sequence[str], id_columns: Sequence[str] = ()
) -> tuple[list[Entry], str]:
    """The answers in a file, a data frame or a dict, and the name of their origin."""
    if isinstance(source, str | os.PathLike):
        with naming(source):
            path = Path(source).expanduser()
            return read_answers(path, label_columns, id_columns), path.name
    if hasattr(source, "columns"):
        with naming("the data frame"):
            table = Table.from_frame(source)
            return _from_table(table, "row", label_columns, id_columns, math.inf), "the data frame"
    if not hasattr(source, "items"):
        raise InputError(
            f"labels must be the path of a file, a data frame or a dict, not "
            f"{type(source).__name__}. Give dict(zip(item_ids, labels)). Items without ids are "
            "numbered from 0."
        )
    labels = {as_text(item_id): as_text(label) for item_id, label in source.items()}
    return [
        Entry(f"item {key!r}", item_id=key, labels=(label,) if label else (), skip=not label)
        for key, label in labels.items()
    ], "answers"


def _flattened(records: Iterable[Mapping[str, Any]]) -> Table:
    return Table.from_records([{k: _as_cell(v) for k, v in record.items()} for record in records])


def _from_table(
    table: Table, unit: str, label_columns: Sequence[str], id_columns: Sequence[str], saved: float
) -> list[Entry]:
    if votes.is_arena(table):
        given = [
            Entry(f"{unit} {row}", "", item_id, (side,), time=saved, by=by, models=models)
            for row, item_id, models, side, by in votes.votes_in(table, ["item_id", *id_columns])
            if side
        ]
        if not given:
            raise InputError("it holds no vote: no row has a winner.")
        return given
    table = in_usual_columns(table, label_columns)
    is_export = table.find("annotation_id") is not None
    id_names = ["item_id", *id_columns] if is_export else ["item_id", *id_columns, "id"]
    label = table.find(*label_columns or ["label"])
    names = {
        "ticket": table.find("ticket"),
        # In an export, the column id is Label Studio's own numbering.
        "item_id": table.find(*(name for name in id_names if name != "id" or not is_export)),
        "label": label,
        "skip": table.find("skip"),
        "model": table.find("model"),
        "annotator": table.find("annotator", *["by"] if table.find("time") else []),
        DENIED: table.find(DENIED),
        REJECTED: table.find(REJECTED, "set_aside"),
        "updated_at": table.find("updated_at") if is_export or unit == "task" else None,
    }
    others = [name for name in table.columns if fold(name) not in _BOOKKEEPING and name != label]
    if not len(table):
        raise _no_answers([])
    if not label:
        raise _no_labels_named(label_columns, others)
    if not (names["ticket"] or names["item_id"]):
        raise InputError(
            "it needs a column ticket or item_id, which says what each label is for. "
            f"Its columns are {first_few(list(table.columns), 8)}."
        )
    if is_export and not names["ticket"] and not label_columns:
        _require_one_label_column(table, label, others)

    cells = {key: table.columns[name].cells() for key, name in names.items() if name}
    data = {name: table.columns[name].cells() for name in others}
    answers = [
        _from_record(
            f"{unit} {number}",
            {key: cells[key][row] for key in cells} | {"data": {n: data[n][row] for n in data}},
            saved,
        )
        for row, number in enumerate(table.row_numbers)
    ]
    if not any(answer.labels or answer.skip or answer.is_list for answer in answers):
        raise _no_answers(others)
    return answers


def _require_one_label_column(table: Table, label: str, others: Sequence[str]) -> None:
    """In a project that was not made from a batch, "label" may be data that was imported."""
    labels = table.columns[label]
    if (
        (labels.cells() != "") & (table.columns[table.require("annotation_id")].cells() == "")
    ).any():
        raise InputError(
            f"tasks without an annotation have a {label!r}, so it may be imported data. Name the "
            "annotators' answers with --label-column."
        )
    for name in others:
        classes = table.columns[name].counts()
        if classes and classes.keys() <= labels.counts().keys():
            raise InputError(
                f"both {label!r} and {name!r} hold classes. Name the annotators' answers with "
                "--label-column."
            )


def _from_tasks(
    tasks: Sequence[Mapping[str, Any]],
    label_columns: Sequence[str],
    id_columns: Sequence[str],
    saved: float,
) -> list[Entry]:
    """Reads the full export, in which each task holds its data and its annotations."""
    try:
        annotations = [annotation for task in tasks for annotation in task.get("annotations", [])]
        answered = list(filter(None, map(_choices_by_control, annotations)))
        controls = list(dict.fromkeys(name for choices in answered for name in choices))
        control = next((name for name in label_columns or ["label"] if name in controls), None)
        # Unless the user has named the control, it must not be lacking where another is answered.
        is_partial = not label_columns and any(control not in choices for choices in answered)
        if (controls and not control) or is_partial:
            raise _no_labels_named(label_columns, controls)
        answers = [
            _from_record(f"task {number}", record, saved)
            for number, task in enumerate(tasks, 1)
            for record in _annotations(task, control, id_columns)
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"a task is not as Label Studio exports it ({error!r}).") from error
    if not any(answer.labels or answer.skip for answer in answers):
        raise InputError("it holds no answer: no annotation has a choice, and none is cancelled.")
    return answers


def _annotations(
    task: Mapping[str, Any], control: str | None, id_columns: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """A record for the task itself, which may have no annotation, and one for each annotation."""
    data = task["data"]
    item_id = next((data[key] for key in ("item_id", *id_columns, "id") if key in data), None)
    about = {"ticket": data.get("ticket"), "item_id": item_id, "data": data}
    yield about
    for annotation in task.get("annotations", []):
        skip = annotation.get("was_cancelled", False)
        choices = _choices_by_control(annotation).get(control or "", [])
        person = annotation.get("completed_by")  # a number, or in some exports the whole user
        annotator = person.get("email") or person["id"] if isinstance(person, dict) else person
        when = annotation.get("updated_at")
        yield about | {"label": choices, "skip": skip, "updated_at": when, "annotator": annotator}


def _choices_by_control(annotation: Mapping[str, Any]) -> dict[str, list[Any]]:
    """What an annotator ticked, under the name of each question in the config."""
    choices: dict[str, list[Any]] = {}
    for result in [] if annotation.get("was_cancelled") else annotation["result"]:
        if values := _values(result.get("value", {})):
            choices.setdefault(result["from_name"], []).extend(values)
    return choices


def _values(result: Mapping[str, Any]) -> list[Any]:
    """What was entered into one of Label Studio's controls: choices, a number or a text."""
    numbers = [result[key] for key in ("number", "rating") if result.get(key) is not None]
    is_typed = isinstance(result.get("text"), list)  # a marked span has its text as a string
    return [*result.get("choices", []), *numbers, *(result["text"] if is_typed else [])]


def _from_record(where: str, record: Mapping[str, Any], saved: float) -> Entry:
    time, label = saved, record.get("label")
    with contextlib.suppress(ValueError):
        time = datetime.datetime.fromisoformat(as_text(record.get("updated_at"))).timestamp()
    return Entry(
        where,
        ticket=as_text(record.get("ticket")).lower(),
        item_id=as_text(record.get("item_id")),
        labels=tuple(filter(None, map(as_text, _choices(label)))),
        skip=as_text(record.get("skip")).lower() not in _NO,
        time=min(time, saved),
        by=as_text(record.get("annotator")),
        model=as_text(record.get("model")),
        is_list=isinstance(label, list) or as_text(label).startswith('{"choices"'),
        is_denial=bool(record.get(DENIED)),
        is_rejected=bool(record.get(REJECTED)),
        texts=tuple(
            (fold(name), text)
            for name, text in record["data"].items()
            if isinstance(text, str) and (is_content(name) or " " in text) and fold(name) != "label"
        ),
    )


def _as_cell(value: Any) -> Any:
    """Turns a value of the JSON-MIN export into the cell that the CSV export has for it."""
    if isinstance(value, list) and not any(isinstance(each, dict) for each in value):
        value = {"choices": value}
    return json.dumps(value) if isinstance(value, dict | list) else value


def _choices(label: Any) -> list[Any]:
    """Label Studio writes several choices as {"choices": […]}, and a number as [{"number": …}]."""
    if isinstance(label, str) and label.startswith(('{"choices"', '[{"number"', '[{"rating"')):
        with contextlib.suppress(ValueError):
            results = json.loads(label)
            results = results if isinstance(results, list) else [results]
            label = [value for result in results for value in _values(result)]
    return label if isinstance(label, list) else [label]


def _no_labels_named(label_columns: Sequence[str], others: Sequence[str]) -> InputError:
    wanted = label_columns[0] if label_columns else "label"
    if not others:
        return InputError(f"it holds no answer: it needs a column {wanted}.")
    return InputError(
        f"it has answers that are not named {wanted!r}. Say with --label-column which holds the "
        f"labels: {first_few(others, 8)}."
    )


def _no_answers(others: Sequence[str]) -> InputError:
    advice = f" If the labels are in one of {first_few(others, 8)}, name it with --label-column."
    return InputError(
        "it holds no answer: no row has a label or a skip. Was it saved after it was filled in?"
        + (advice if others else "")
    )
