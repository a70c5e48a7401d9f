"""A column of text as numbers."""

import contextlib
import re

import numpy as np

from jaxsel.errors import InputError
from jaxsel.formats.tables.table import Column, Table

_BLANK = ("", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "-")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
# Also what is meant as a number but is not plain, so that it gets a message: $5, 1 234, 12%.
_NUMBER = re.compile(
    r"[-+−(]?[$€£]?[-−]?[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?[%$€£)]?", re.IGNORECASE
)


def holds_numbers(column: Column) -> bool:
    some = [text for text in column.values[:100] if text.casefold() not in _BLANK]
    return 2 * sum(bool(_NUMBER.fullmatch(text)) for text in some) > len(some)


def numbers(table: Table, name: str, what: str = "", is_strict: bool = True) -> np.ndarray:
    """[rows] NaN where a cell is blank. A decimal comma is taken where it cannot be another.

    Any other text is refused, with `what` for the column's name, or is NaN unless `is_strict`.
    """
    column = table.columns[name].compact()
    with contextlib.suppress(ValueError):  # Most columns are plain, and may have a million texts.
        return np.array(list(map(float, column.values)))[column.codes]
    with_comma = [text for text in column.values if "," in text]
    is_doubtful = all(map(_THOUSANDS.fullmatch, with_comma)) or "." in "".join(column.values)

    def number(code: int, text: str) -> float:
        try:
            return float((text if is_doubtful else text.replace(",", ".")).replace("−", "-"))
        except ValueError as error:
            if text.casefold() in _BLANK or not is_strict:
                return np.nan
            row = table.row_numbers[column.codes == code][0]
            example = "0.25 for 25%" if "%" in text else "1234.5"
            raise InputError(
                f"row {row} has {text!r} as its {what or name}. Write a plain number, such as "
                f"{example}."
            ) from error

    return np.array([number(code, text) for code, text in enumerate(column.values)])[column.codes]
