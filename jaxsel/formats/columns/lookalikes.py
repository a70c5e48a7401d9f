"""Tables that would pass for predictions, and hold results or votes instead."""

import re
from collections.abc import Mapping

from jaxsel.errors import InputError, first_few
from jaxsel.formats.columns.spelling import class_key
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import Column, Table, find_name, fold

_OUTCOME = re.compile(
    "(?:(.+?)[_.: ])??(?:is[_ ])?(?:passed|correct|resolved|solved|success)|pass", re.IGNORECASE
)
_YES_OR_NO = {"0", "1", "true", "false", "yes", "no", "pass", "fail", "passed", "failed"}
_FEWEST_VOTES = 5


def outcomes(columns: Mapping[str, Column]) -> dict[str, str]:
    """The columns that seem to say whether a model was right, each with the model that it names.

    That is "small" for small_passed, and "" for passed. A model may well be called single_pass.
    """
    found = {}
    for heading, column in columns.items():
        named = _OUTCOME.fullmatch(heading)
        if named and set(map(class_key, column.counts())) <= _YES_OR_NO:
            found[heading] = named[1] or ""
    return found


def require_no_outcomes(models: Mapping[str, Column]) -> None:
    """Refuses models' columns that say only whether they were right."""
    found = outcomes(models)
    # Beside models of other names, one such as gpt_self_correct is a model too.
    is_throughout = models.keys() <= {*found, *found.values()} and len(found) > 1
    for heading, model in found.items():
        if is_throughout or not model or len(models) == 1:
            raise InputError(
                f"the column {heading!r} seems to say whether a model was right, and not what it "
                "predicted. Then add --grade 0:1. If it does hold predictions, name it with "
                "--models."
            )


def require_no_votes(table: Table, hints: Hints) -> None:
    """Refuses a log in which each row names two models, and says which did better."""
    first, second = _side(table, "[a1]", "left"), _side(table, "[b2]", "right")
    verdict = table.find("winner", "preference", "preferred", "better", "vote", "label")
    if not (first and second and verdict) or hints.models or _side(table, "[c3]", "middle"):
        return
    with_role = [*hints.ignore, *hints.class_map, *hints.known_models]
    if find_name(first, with_role) or find_name(second, with_role):
        return
    left, right, said = (
        table.columns[name].mapped(class_key).cells() for name in (first, second, verdict)
    )
    names_a_side = not {*map(fold, said)}.isdisjoint([fold(first), fold(second)])
    # Two classifiers agree now and then, and a model is hardly ever set against itself.
    never_agree = len(table) >= _FEWEST_VOTES and (left == right).mean() < 0.02
    are_names = fold(first) != "left" and not any(
        re.fullmatch(r"[-+.,\de]*", text) for text in left[:100]
    )
    names_the_winner = {*said} & {*left} and {*said} & {*right}
    are_rivals = bool(names_the_winner or {*left} & {*right})
    if names_a_side or (never_agree and are_names and are_rivals):
        raise InputError(
            f"it seems to be a log of votes between two models, such as "
            f"{first_few([left[0], right[0]])}. Give it to --labels, and start from the models' "
            "outputs with --prefer. If these columns do hold predictions, add "
            f"--models {first},{second}."
        )


def _side(table: Table, mark: str, word: str) -> str | None:
    pattern = f"(model|system|candidate)_?{mark}|{word}(_model)?"
    return next((name for name in table.columns if re.fullmatch(pattern, fold(name))), None)
