"""Questions as they go out: a spreadsheet, or Label Studio's tasks and their config."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from jaxsel.errors import InputError
from jaxsel.files import staged
from jaxsel.formats.exchange.media import find_media
from jaxsel.formats.tables.files import defused, fit_for_xml, write_delimited, write_workbook
from jaxsel.formats.tables.table import fold

# The names of a batch's own columns, and of those that Label Studio adds to an export.
_TAKEN = {"ticket", "item_id", "label", "skip", "id", "annotator", "annotation_id", "lead_time"}
_TAKEN |= {"created_at", "updated_at", "data", "annotations"}
_MEDIA = {"image": "Image", "audio": "Audio"}
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_REWRITTEN = re.compile(
    rf"0\d+|[\d.]+e[-+]?\d+|\d*\.\d*0|\d{{12,}}|\d+([-/:]\d+)+|[\d.]+%|({_MONTHS})\w*[- ]?\d+",
    re.IGNORECASE,
)


class Question(NamedTuple):
    """An item to label. The models' votes are left out, since they would sway the labeller."""

    ticket: str
    item_id: str
    details: Mapping[str, str]


def files_for(path: Path) -> list[Path]:
    """The files that are written for a batch of this name."""
    if path.suffix.lower() not in (".csv", ".xlsx", ".json"):
        raise InputError(f"{path}: a batch's name must end in .csv, .xlsx or .json.")
    return [path, path.with_suffix(".xml")] if path.suffix.lower() == ".json" else [path]


def write_batch(
    path: Path,
    questions: Sequence[Question],
    classes: Sequence[str],
    scale: tuple[float, float] | None = None,
    media_folder: Path = Path(),
    heading: str = "label",
    is_text: bool = False,
) -> None:
    """The answers go under `heading`. They are classes, texts, or numbers, perhaps on a scale.

    A workbook links to the items' images and audio, whose relative paths start at `media_folder`.
    """
    columns = _headings([f"item_{n}" if fold(n) == heading else n for n in questions[0].details])
    rows = [["ticket", "item_id", *columns, heading, "skip"]]
    rows += [[q.ticket, q.item_id, *q.details.values(), "", ""] for q in questions]
    with staged(path.parent) as scratch:
        match path.suffix.lower():
            case ".csv":
                is_ascii = all(cell.isascii() for row in [*rows, classes] for cell in row)
                write_delimited(scratch / path.name, rows, for_excel=not is_ascii)
            case ".xlsx":
                write_workbook(scratch / path.name, rows, classes, _links(questions, media_folder))
            case _:
                _write_tasks(
                    scratch / path.name,
                    [row[:-2] for row in rows],
                    heading,
                    classes,
                    scale,
                    is_text,
                )


def fragile(classes: Sequence[str]) -> list[str]:
    """The classes that a spreadsheet would rewrite or run, if typed into a CSV file."""
    return [name for name in classes if _REWRITTEN.fullmatch(name) or defused(name) != name]


def _links(questions: Sequence[Question], folder: Path) -> dict[str, str]:
    texts = {text for question in questions for text in question.details.values()}
    return {text: media.path.as_uri() for text in texts if (media := find_media(text, folder))}


def _headings(names: Sequence[str]) -> list[str]:
    """Renames the details that would pass for an answer, or be overwritten by Label Studio."""
    headings: list[str] = []
    for name in names:
        while fold(name) in _TAKEN or name in headings:
            name = f"item_{name}"
        headings.append(name)
    return headings


def _write_tasks(
    path: Path,
    rows: Sequence[Sequence[str]],
    heading: str,
    classes: Sequence[str],
    scale: tuple[float, float] | None,
    is_text: bool,
) -> None:
    # A config refers to a key as $key, so it must be a plain word.
    headings, *cells = rows
    keys = [
        *headings[:2],
        *_headings([re.sub(r"\W", "_", h, flags=re.ASCII) for h in headings[2:]]),
    ]
    tasks = [{"data": dict(zip(keys, row, strict=True))} for row in cells]
    path.write_text(json.dumps(tasks, indent=1) + "\n", encoding="utf-8")

    view, shown = ElementTree.Element("View"), keys[2:] or ["item_id"]
    for key in shown:
        if len(shown) > 1:
            ElementTree.SubElement(view, "Header", value=key, size="5")
        ElementTree.SubElement(view, _MEDIA.get(key.lower(), "Text"), name=key, value=f"${key}")
    control = {"name": heading, "toName": shown[0]}
    if classes:
        choices = ElementTree.SubElement(view, "Choices", control, choice="single")
        for name in classes:
            ElementTree.SubElement(choices, "Choice", value=fit_for_xml(name))
    elif is_text:
        ElementTree.SubElement(view, "TextArea", control, rows="3", maxSubmissions="1")
    else:
        if scale:
            control |= {"min": f"{scale[0]:g}", "max": f"{scale[1]:g}"}
        ElementTree.SubElement(view, "Number", control, step="any")
    ElementTree.indent(view)
    ElementTree.ElementTree(view).write(path.with_suffix(".xml"), encoding="utf-8")
