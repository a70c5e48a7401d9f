"""Finds the outputs, scores and costs in a table: long, wide or of one model."""

import dataclasses
import re
from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build.join import Rows
from jaxsel.formats.build.output_rows import describes_item
from jaxsel.formats.columns import parts, roles
from jaxsel.formats.columns.ids import PREDICTION
from jaxsel.formats.columns.lookalikes import outcomes
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.numbers import holds_numbers, numbers
from jaxsel.formats.tables.table import INDEX, Table, find_name, fold

_HEADINGS = {
    "outputs": "(model_)?(output|response|completion|generation)s?|" + "|".join(PREDICTION),
    "scores": "(score|grade|rating)s?",
    "costs": "costs?(_usd)?",
}
_JUDGE = "(llm_|ai_|model_)?judge(_score|_grade|_rating)?"
_OF_A_MODEL = re.compile(rf"[_.: ]({'|'.join(_HEADINGS.values())})$", re.IGNORECASE)
IDS = ("item", "question_id", "prompt_id", "sample_id", "doc_id")
_BOOLEANS = dict.fromkeys(("true", "yes", "pass", "passed"), "1")
_BOOLEANS |= dict.fromkeys(("false", "no", "fail", "failed"), "0")
_ADVICE = (
    "If these are outputs that each get a grade, give the scale, as in --grade 1:5. If each item "
    "has one right text, choose a metric such as --metric wer, chrf or token_f1."
)


def advised(tables: Iterable[Table], hints: Hints, read: Callable[[], Collection]) -> Collection:
    """Reads tables as predictions, and points to --grade if they seem to hold graded outputs."""
    try:
        collection = read()
    except InputError as error:
        if any(map(_may_be_graded, tables)):
            raise InputError(f"{error} {_ADVICE}") from error
        raise
    if hints.wants_numbers or not any(map(_seems_graded, tables)):
        return collection
    return dataclasses.replace(collection, notes=(*collection.notes, _ADVICE))


def _seems_graded(table: Table) -> bool:
    """Whether a table has outputs of free text, or is a long one whose scores are no chances."""
    if any(roles.is_prose(table.columns[name]) for name in named("outputs", table.columns)):
        return True
    if not table.find(*parts.MODEL) or table.find(*PREDICTION):
        return False
    scores = (numbers(table, name, is_strict=False) for name in named("scores", table.columns))
    return any(
        (own > 1).any() or (_has_output_column(table) and not (own % 1 > 0).any()) for own in scores
    )


def _may_be_graded(table: Table) -> bool:
    texts = [n for n, c in table.columns.items() if roles.is_prose(c) and not describes_item(n)]
    return bool(texts) or _has_output_column(table) or _seems_graded(table)


def _has_output_column(table: Table) -> bool:
    return any(fold(name) not in PREDICTION for name in named("outputs", table.columns))


def rows_in(table: Table, hints: Hints, file_model: str | None = None) -> list[Rows]:
    """`file_model` is the name that the file gives to its model, if it is one of several."""
    own, model = hints.about(table.columns), table.find(*parts.MODEL)
    key, items, role_of = items_in(table, own, model, file_model)
    free = [name for name in table.columns if name not in role_of and name != model]

    judges, notes = _judge_columns(table, free, hints, is_long=bool(model or file_model))
    role_of |= dict.fromkeys(judges.values(), "judge")
    repeat = _repeat_column(table, free, hints)
    role_of |= {repeat: "repeat"} if repeat else {}
    free = [name for name in free if name not in role_of]
    found = _value_columns(table, free, own)
    found |= {"judge": judges.pop("")} if "" in judges else {}
    if (model or file_model) and "outputs" not in found and (answer := table.find("answer")):
        # An answer that all models of an item share is the reference.
        is_shared = model and len({*zip(items, table.columns[answer].codes, strict=True)}) == len(
            {*items}
        )
        found |= {"outputs": answer} if answer in free and not is_shared else {}
    is_right = outcomes({name: table.columns[name] for name in free})
    if "scores" not in found and (bare := [name for name, of in is_right.items() if not of]):
        # Beside outputs, it may as well be the reference, or say that a call succeeded.
        if "outputs" in found or bare[1:] or hints.grade != (0, 1):
            notes.append(f"If {first_few(bare)} holds grades, name it with --label-column.")
        else:
            found["scores"] = bare[0]
    if model:
        groups = [(filled(table, model), found)]
    elif file_model and found:
        groups = [(np.full(len(table), file_model, object), found)]
    elif found:
        raise InputError(f"beside {first_few([*found.values()])}, it needs a column named model.")
    else:
        by_model, wide_notes = _wide(table, free, own) if free or not judges else ({}, [])
        notes += wide_notes
        for name, heading in judges.items():
            by_model.setdefault(name, {})["judge"] = heading
        role_of |= {hints.judge_column: "judge"} if judges and hints.judge_column else {}
        if file_model and len(by_model) == 1:
            by_model = {file_model: by_model.popitem()[1]}
        groups = [(np.full(len(table), m, object), columns) for m, columns in by_model.items()]
    role_of |= {name: kind for _, columns in groups for kind, name in columns.items()}
    # An ignored column is never shown, but can still tell that equal outputs were scored apart.
    shown = [name for name in free if name not in role_of] + list(map(table.require, own.ignore))
    shown += [key] if key and describes_item(key) else []
    return [
        Rows(
            items=items,
            models=models,
            fields={kind: _values(table, kind, name) for kind, name in columns.items()},
            details={name: table.columns[name].cells() for name in shown},
            repeats=numbers(table, repeat) if repeat else None,
            roles=role_of,
            notes=notes,
        )
        for models, columns in groups
    ]


def items_in(
    table: Table, hints: Hints, model_column: str | None, file_model: str | None
) -> tuple[str | None, np.ndarray, dict[str, str]]:
    """The column of ids, each row's id, and the roles of that column and of those left out."""
    if not len(table):
        raise InputError("it has a header and no rows.")
    key = hints.id_of(table, *IDS, *([] if model_column or file_model else [INDEX]))
    if not key and (model_column or file_model):
        raise InputError("it needs a column item_id, or one named with --id.")
    items = filled(table, key) if key else np.arange(len(table)).astype(str).astype(object)
    if roles.SUMMARY.fullmatch(fold(items[-1])) and not model_column:
        raise InputError(f"row {table.row_numbers[-1]} seems to sum up the others. Delete it.")
    left_out = [*map(table.require, hints.ignore), *filter(roles.is_bookkeeping, table.columns)]
    return key, items, dict.fromkeys(left_out, roles.IGNORED) | ({key: roles.ID} if key else {})


def fewest_models(headings: Sequence[str]) -> int:
    """How many models a table without a column named model has at least."""
    if any(named(kind, headings) for kind in _HEADINGS):
        return 1
    # Names such as small and small_score are one model's.
    own = (
        name for name in headings if not describes_item(name) and fold(name) not in (*IDS, "repeat")
    )
    kinds = "|".join([_JUDGE, *_HEADINGS.values()])
    ending = rf"[_.: ]({kinds}|passed|correct|resolved|solved|success)$"
    return len({re.sub(ending, "", fold(name)) for name in own})


def named(kind: str, headings: Iterable[str]) -> list[str]:
    return [name for name in headings if re.fullmatch(_HEADINGS[kind], fold(name))]


def _repeat_column(table: Table, free: Sequence[str], hints: Hints) -> str | None:
    """The heading of the repeats' numbers, if the table has them."""
    name = find_name("repeat", free)
    if not name or find_name(name, hints.models) or not holds_numbers(table.columns[name]):
        return None
    for row in table.row_numbers[np.isnan(numbers(table, name))][:1]:
        raise InputError(f"row {row} has no {name}.")
    return name


def _judge_columns(
    table: Table, free: Sequence[str], hints: Hints, is_long: bool
) -> tuple[dict[str, str], list[str]]:
    """The headings of a judge's scores, and notes. A wide table has one for each model."""
    pattern = re.escape(fold(hints.judge_column)) if hints.judge_column else _JUDGE
    if hints.label_column:
        free = [name for name in free if name != table.find(hints.label_column)]
    pattern = pattern.replace("_", "[ _-]")
    named = [name for name in free if re.fullmatch(pattern, name, re.IGNORECASE)]
    if len(named) > 1:  # One may be the judge's name, as in judge beside judge_score.
        named = [name for name in named if holds_numbers(table.columns[name])]
    if len(named) > 1:
        raise InputError(
            f"{first_few(named)} could each hold a judge's scores. Name one with --judge-column."
        )
    found = {"": named[0]} if named and (is_long or hints.judge_column) else {}
    if not (named or table.find(*parts.MODEL)):
        endings = (re.fullmatch(f"(.+?)[_.: ](?:{pattern})", name, re.IGNORECASE) for name in free)
        found = {ending[1]: ending[0] for ending in endings if ending}
        others = {re.sub(_OF_A_MODEL, "", name) for name in free if name not in found.values()}
        if not (hints.judge_column or others >= found.keys()):
            return {}, []  # The models themselves may be judges, as in small_judge.
    if hints.judge_column or not found:
        return found, []
    assert hints.grade
    low, high = hints.grade
    for name in found.values():  # it may as well name the judge, or number the people who judged
        scores = numbers(table, name, is_strict=False)
        if not holds_numbers(table.columns[name]) or ((scores < low) | (scores > high)).any():
            return {}, []
    return found, [
        f"{first_few([*found.values()])} is read as a judge's scores, as with --judge-column. They "
        "guide the search, and are no grades."
    ]


def _value_columns(table: Table, free: Sequence[str], hints: Hints) -> dict[str, str]:
    """The headings of the outputs, the scores and the costs, as far as the table has them."""
    found = {kind: named(kind, free) for kind in _HEADINGS}
    if hints.label_column:
        found["scores"] = [table.require(hints.label_column)]
    for kind, names in found.items():
        if len(names) > 1:
            raise InputError(f"{first_few(names)} could each hold the {kind}. --ignore the others.")
    return {kind: names[0] for kind, names in found.items() if names}


def _wide(
    table: Table, free: Sequence[str], hints: Hints
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Each model's columns, such as small and small_score, and notes for the user."""
    by_model: dict[str, dict[str, str]] = {}
    plain, wanted = [], set(map(fold, hints.models))
    for name in free:
        ending = re.split("[_.: ]", name)[-1]
        kind = next((kind for kind in _HEADINGS if named(kind, [ending])), None)
        if kind and not describes_item(name):
            by_model.setdefault(name[: -len(ending) - 1], {})[kind] = name
        elif fold(name) in wanted or not (wanted or describes_item(name)):
            plain.append(name)
    for name, model in _outcomes_of_models(table, plain, by_model).items():
        plain.remove(name)
        if hints.grade == (0, 1):
            by_model.setdefault(model, {}).setdefault("scores", name)
    # Beside a column of scores, even numbers are outputs.
    numeric = [n for n in plain if n not in by_model and holds_numbers(table.columns[n])]
    texts = [n for n in plain if n not in numeric and table.columns[n].counts()]
    if numeric and texts and not wanted:
        raise InputError(
            f"{first_few(numeric)} may be scores, and {first_few(texts)} outputs. Name the models "
            "with --models, or give a long table with the columns item_id, model and output."
        )
    kind = "scores" if numeric and not texts else "outputs"
    groups = {name: {kind: name} | by_model.pop(name, {}) for name in plain} | by_model
    if not groups:
        raise InputError(
            f"none of {first_few(list(table.columns), 6)} holds outputs. Name their column "
            "output. A table about the items goes to start --items."
        )
    note = f"Each of {first_few(plain, 10)} is taken as the {kind} of a model."
    return groups, [note] if plain and (kind == "scores" or not wanted) else []


def _outcomes_of_models(
    table: Table, plain: Sequence[str], with_endings: Container[str]
) -> dict[str, str]:
    """Columns such as small_passed, by the model that each is about, if that is clear."""
    found = {n: of for n, of in outcomes({n: table.columns[n] for n in plain}).items() if of}
    texts = [name for name in plain if not holds_numbers(table.columns[name])]
    if list(found) == texts == plain:
        return found
    return {name: of for name, of in found.items() if of in with_endings or of in texts}


def _values(table: Table, kind: str, name: str) -> np.ndarray:
    if kind == "outputs":
        return table.unstripped.get(name, table.columns[name]).cells()
    column = table.columns[name].mapped(lambda text: _BOOLEANS.get(text.lower(), text))
    return numbers(Table({name: column}, table.row_numbers), name)


def filled(table: Table, name: str) -> np.ndarray:
    cells = table.columns[name].cells()
    if len(blank := table.row_numbers[cells == ""]):
        raise InputError(f"row {blank[0]} has no {name}.")
    return cells
