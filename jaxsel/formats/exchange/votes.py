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
    rows, pairs = (
        table.row_numbers.tolist(),
        list(zip(cells("model_a"), cells("model_b"), strict=True)),
    )
    return map(Vote, rows, ids, pairs, _sides(rows, pairs, winners), people)


def _sides(rows: list[int], pairs: list[tuple[str, str]], winners: list[str]) -> list[str]:
    """All winners of a file are names, or all are sides. Models may well be called a and b."""
    as_sides = [side_meant(winner) if winner else "" for winner in winners]
    as_names = [
        {caseless(left): "left", caseless(right): "right"}.get(caseless(winner))
        or (side if side in ("", "tie") else None)
        for (left, right), winner, side in zip(pairs, winners, as_sides, strict=True)
    ]
    for row, winner, side, name in zip(rows, winners, as_sides, as_names, strict=True):
        if name is None and (side is None or fold(winner) in ("l", "r")):
            raise InputError(
                f"row {row} has the winner {winner!r:.60}, which is neither model, nor a tie."
            )
    if None in as_names and None in as_sides:
        raise InputError(
            f"row {rows[as_sides.index(None)]} names the winning model, and row "
            f"{rows[as_names.index(None)]} its side. Use one of the two ways throughout."
        )
    are_words = any(
        winner[1:] for winner, side in zip(winners, as_sides, strict=True) if side != "tie"
    )
    if are_words and None not in as_names + as_sides and as_names != as_sides:
        raise InputError(
            "the models have the names of sides, so a winner could mean either. Rename them, or "
            "write each winner as left, right or tie."
        )
    return [side or "" for side in (as_sides if None in as_names else as_names)]


def _flagged(table: Table) -> list[str]:
    flags = [table.columns[table.require(_FLAGS[side])].cells() for side in CHOICES]
    winners = []
    for row, cells in zip(table.row_numbers, zip(*flags, strict=True), strict=True):
        are_set = [cell.lower() in ("1", "1.0", "true") for cell in cells]
        if sum(are_set) != 1:
            raise InputError(f"row {row} must have a 1 in just one of its three winner columns.")
        winners.append(CHOICES[are_set.index(True)])
    return winners
