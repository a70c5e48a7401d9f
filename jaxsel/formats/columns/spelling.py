"""Which of the texts that models predict are one class, spelt in several ways."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from jaxsel.errors import first_few
from jaxsel.formats.tables.files import fit_for_xml
from jaxsel.formats.tables.table import caseless

_MOST_LOOKALIKES = 5
_MOST_NOTES = 10
_WHOLE = re.compile(r"(-?\d+)(\.0+|,0)?")
_NOT_AVAILABLE = {"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"}


def means_no_label(text: str) -> bool:
    """Whether R, pandas, a spreadsheet or a database writes this text for an empty cell."""
    return text.casefold() in _NOT_AVAILABLE


def gap_note(text: str, is_class: bool) -> str:
    """Tells the user how a label such as NA was read."""
    if not is_class:
        return f"The label {text!r} is taken as no label, as no model predicts it."
    return (
        f"The label {text!r} is taken as a class, as a model predicts it. If it means that there "
        "is no label, empty those cells."
    )


def class_key(text: str) -> str:
    """Equal for texts that differ only in letter case, or as 1 and 1.0 do."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else caseless(text)


def in_natural_order(classes: Iterable[str]) -> list[str]:
    """Sorts whole numbers by value, and other classes after them by text."""

    def key(text: str) -> tuple[float, str]:
        return (int(text) if re.fullmatch(r"-?\d{1,99}", text) else math.inf), text

    return sorted(classes, key=key)


def spellings(columns: Sequence[Mapping[str, int]]) -> tuple[dict[str, str], list[str]]:
    """The class that each text stands for ("" for none), and notes about that for the user.

    Args:
        columns: For each model and for the labels, how often each text occurs.
    """
    totals = Counter[str]()
    for counts in columns:
        totals.update(counts)
    padding_notes = _lost_zeros(totals, columns)
    numbers = [text for text in totals if text.casefold() != "nan"]
    if numbers and all(map(_WHOLE.fullmatch, numbers)):
        spelling = {text: class_key(text) for text in numbers}
        # Beside 01, a number is a name like any other, and so is nan.
        are_names = any(re.match(r"-?0\d", text) for text in spelling.values())
        return {text: text if are_names else "" for text in totals} | spelling, padding_notes

    alike, spelling, notes = defaultdict(list), {}, []
    for text in sorted(totals, key=lambda text: (-totals[text], text)):
        alike[class_key(text)].append(text)
    for key, texts in alike.items():
        if len(texts) > 1 and _told_apart(texts, columns):
            spelling |= {text: text for text in texts}
            notes.append(f"Most columns use both of {first_few(texts)}, so they are kept apart.")
        elif _WHOLE.fullmatch(key) and key in texts:
            spelling |= dict.fromkeys(texts, key)
        else:
            spelling |= dict.fromkeys(texts, texts[0])
            if len(texts) > 1:
                notes.append(f"{first_few(texts[1:])} is taken as the class {texts[0]!r}.")
    if notes[_MOST_NOTES:]:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such spellings."]
    return spelling, notes + padding_notes + _lookalikes([texts[0] for texts in alike.values()])


def _told_apart(texts: Sequence[str], columns: Sequence[Mapping[str, int]]) -> bool:
    using_several = sum(len(counts.keys() & texts) > 1 for counts in columns)
    return using_several > len(columns) / 2


def _lost_zeros(texts: Iterable[str], columns: Sequence[Mapping[str, int]]) -> list[str]:
    """Where no column has both 01 and 1, one of them was probably saved as numbers."""
    alike = defaultdict(list)
    for text in filter(_WHOLE.fullmatch, texts):
        alike[class_key(text).lstrip("0")].append(text)
    split = [
        sorted(group)
        for group in alike.values()
        if len(set(map(class_key, group))) > 1
        and all(len(set(map(class_key, counts.keys() & group))) < 2 for counts in columns)
    ]
    if not split:
        return []
    return [
        f"Leading zeros seem lost: {first_few(min(split))} are different classes here, though no "
        "column uses both. A model that writes a class otherwise than the labels counts as wrong, "
        "so the verdict may be wrong. Save every column as text, or give a --class-map."
    ]


def _lookalikes(classes: Sequence[str]) -> list[str]:
    """Language models answer "dog." or "**dog**", and only the user knows whether that counts."""
    alike = defaultdict(list)
    for text in classes:
        alike[caseless(unicodedata.normalize("NFKC", text)).rstrip(".!").strip("*'\"")].append(text)
    return [
        f"{first_few(texts)} are different classes here. A --class-map can make them one."
        for texts in alike.values()
        if len(texts) > 1
    ][:_MOST_LOOKALIKES]


def loosely(text: str) -> str | float:
    """A text without what a typist or a spreadsheet may change: case, spaces and number formats."""
    text = " ".join(caseless(fit_for_xml(text).removeprefix("'")).split())
    try:
        return text if text.lstrip("+-") == "nan" else float(text)
    except ValueError:
        return text
