"""Tables that would pass for predictions, and hold results or votes instead."""

import re

from jaxsel.errors import InputError, first_few
from jaxsel.formats.hints import Hints
from jaxsel.formats.spelling import class_key
from jaxsel.formats.table import Column, Table, fold

OUTCOME = "(is_)?(pass|passed|correct|resolved|solved|success)"
"""The headings of a column that says whether a model was right."""

_YES_OR_NO = {"0", "1", "true", "false", "yes", "no", "pass", "fail", "passed", "failed"}
_SIDE = "(model|system|candidate)_?{}|{}(_model)?"
_FEWEST_VOTES = 5


def require_no_outcomes(heading: str, column: Column) -> None:
    """Refuses a model's column that says only whether it was right."""
    is_named = re.fullmatch(rf"(.+[_.:])?{OUTCOME}", fold(heading))
    if is_named and set(map(class_key, column.counts())) <= _YES_OR_NO:
        raise InputError(
            f"the column {heading!r} seems to say whether a model was right, and not what it "
            f"predicted. Then add --grade 0:1. If it does hold predictions, name it with --models."
        )


def require_no_votes(table: Table, hints: Hints) -> None:
    """Refuses a log in which each row names two models, and says which did better."""
    first, second = _side(table, "[a1]", "left"), _side(table, "[b2]", "right")
    if not (first and second) or hints.models or _side(table, "[c3]", "middle"):
        return
    left, right = (table.columns[side].cells() for side in (first, second))
    verdict = table.find("winner", "preference", "preferred", "better", "vote", "label")
    said = set(map(fold, table.columns[verdict].counts())) if verdict else set()
    names_a_side = bool(said & {fold(first), fold(second)})
    # Two classifiers agree now and then, and a model is hardly ever set against itself.
    never_agree = len(table) >= _FEWEST_VOTES and (left == right).mean() < 0.02
    are_names = not any(re.fullmatch(r"[-+.,\de]*", text) for text in left[:100])
    if names_a_side or (verdict and never_agree and are_names):
        raise InputError(
            f"it seems to be a log of votes between two models, such as "
            f"{first_few([left[0], right[0]])}. jaxsel takes predictions or grades, and no "
            f"preferences. If these columns do hold predictions, add --models {first},{second}."
        )


def _side(table: Table, mark: str, word: str) -> str | None:
    pattern = _SIDE.format(mark, word)
    return next((name for name in table.columns if re.fullmatch(pattern, fold(name))), None)
