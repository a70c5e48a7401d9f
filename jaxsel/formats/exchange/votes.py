"""Votes between two models, as people type them and as arenas log them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxsel.errors import InputError
from jaxsel.formats.tables.table import Table, caseless, fold

CHOICES = "left", "tie", "right"
_SPELLINGS = {
    "left": r"l|left|first|(model_?)?a",
    "tie": r"t|tie|tied|draw|equal|same|(tie_)?\(?both_?(bad|good)\)?",
    "right": r"r|right|second|(model_?)?b",
}
_FLAGS = {"left": "winner_model_a", "tie": "winner_tie", "right": "winner_model_b"}


class Vote(NamedTuple):
    row: int
    item_id: str
    models: tuple[str, str]
    side: str  # empty, if the row has no vote
    by: str


def side_meant(typed: str) -> str | None:
    return next((side for side in CHOICES if re.fullmatch(_SPELLINGS[side], fold(typed))), None)


def is_arena(table: Table) -> bool:
    """Whether each row names two models, and says which did better."""
    has_outcome = table.find("winner", "better") or all(map(table.find, _FLAGS.values()))
    has_models = table.find("model_a") and table.find("model_b")
    return bool(has_models and has_outcome and not table.find("ticket", "label"))


def votes_in(table: Table, id_names: list[str]) -> Iterator[Vote]:
    def cells(*names: str) -> list[str]:
        name = table.find(*names)
        return table.columns[name].cells().tolist() if name else [""] * len(table)

    winners = cells("winner", "better") if table.find("winner", "better") else _flagged(table)
    ids, people = cells(*id_names, "question_id", "prompt_id", "id"), cells("annotator", "voter")
    columns = table.row_numbers.tolist(), ids, cells("model_a"), cells("model_b"), winners, people
    for row, item_id, left, right, winner, by in zip(*columns, strict=True):
        named = {caseless(left): "left", caseless(right): "right"}.get(caseless(winner))
        spelt = side_meant(winner)
        if winner and not (named or spelt):
            raise InputError(
                f"row {row} has the winner {winner!r:.60}, which is neither model, nor a tie."
            )
        # Models may well be called a and b. Then a winner is a name, and no side.
        yield Vote(row, item_id, (left, right), (named or spelt or "") if winner else "", by)


def _flagged(table: Table) -> list[str]:
    flags = [table.columns[table.require(_FLAGS[side])].cells() for side in CHOICES]
    winners = []
    for row, cells in zip(table.row_numbers, zip(*flags, strict=True), strict=True):
        are_set = [cell.lower() in ("1", "1.0", "true") for cell in cells]
        if sum(are_set) != 1:
            raise InputError(f"row {row} must have a 1 in just one of its three winner columns.")
        winners.append(CHOICES[are_set.index(True)])
    return winners
