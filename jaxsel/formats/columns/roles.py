"""Which column of a wide table is the id, the label, a model, or none of those."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from jaxsel.errors import InputError, first_few
from jaxsel.formats.columns.spelling import class_key
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.numbers import holds_numbers
from jaxsel.formats.tables.table import INDEX, Column, Table, fold

ID, LABEL, MODEL, IGNORED = "id", "label", "model", "ignored"
SHOWN = "shown to labellers"
STRANGER = "left out: it shares too few classes with the models"
_BESIDE = "a model's scores"
_SCORES = "left out: scores, not classes"

_CONTENT = {"text", "sentence", "question", "title", "image", "audio", "url", "path", "filename"}
_INDEX = r"_?index(_level_\d_)?|unnamed:_\d+"
_BOOKKEEPING = re.compile(rf"id|item_id|split|fold|{_INDEX}")
_TRUE = "true|truth|ground|gold|golden|gt|actual|correct"
_TRUE_OR_MODEL = "expected|ref|reference|real|human|manual"
_LABEL = "y|labels?|targets?|answers?|class|category|solution|annotations?|outcome"
_TRUTH = re.compile(
    rf"(({_TRUE_OR_MODEL})[_.]?)?(({_TRUE}|{_LABEL})[_.]?)+(id|idx|index|name|key|text|value|test|val)?"
    r"|(true|actual|ground_truth)_\w+|\w+_(truth|gt|actual)"
)
_TRUTH_OR_MODEL = re.compile(
    rf"(({_LABEL})_)?({_TRUE_OR_MODEL})|(gold|correct|expected)_\w+|\w+_gold|(test|val|dev)_labels?"
)
SUMMARY = re.compile(r"(grand_|sub_?)?(totals?|sum|mean|average|avg|count|accuracy|overall|all):?")
_SAMPLED_ROWS = 1000
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?|-?\d(\.0)?e-\d+", re.IGNORECASE)


def by_name(table: Table, hints: Hints) -> dict[str, str]:
    """The roles that the hints and the columns' names settle."""
    roles = dict.fromkeys(map(table.require, hints.models), MODEL)
    roles |= dict.fromkeys(map(table.require, hints.ignore), IGNORED)
    id_name = hints.id_of(table) or _index_of(table, {*roles, *hints.known_models})
    for name, role in ((id_name, ID), (hints.label_of(table), LABEL)):
        if name:
            roles[name] = role
    for name in table.columns:
        is_known = name in hints.known_models
        if is_content(name) and not is_known:
            roles.setdefault(name, SHOWN)
        elif hints.models or (is_bookkeeping(name) and not is_known):
            roles.setdefault(name, IGNORED)
    return roles


def free_columns(table: Table, hints: Hints) -> dict[str, Column]:
    """The columns that are models, or may be."""
    roles = by_name(table, hints)
    return {
        name: column for name, column in table.columns.items() if roles.get(name, MODEL) == MODEL
    }


def assign(table: Table, hints: Hints) -> dict[str, str]:
    """Gives each column a role, in words for the user. Refuses a table that leaves it unclear."""
    roles, label = by_name(table, hints), hints.label_of(table)
    for model, own in table.scores.items():
        beside = own.table.columns.keys() & table.columns.keys() - {model}
        roles |= dict.fromkeys(beside if own.has_predictions and not own.classes else (), _BESIDE)
    candidates = {}
    for name, column in table.columns.items():
        if name in roles:
            continue
        if holds_scores(column, hints.classes) and name not in table.scores:
            roles[name] = _SCORES
        else:
            candidates[name] = column

    models = sharing_classes(candidates) if len(table) > 1 else list(candidates)
    # On a few items, models may have no class in common. The known classes then show what they are.
    declared = [name for name in candidates if _holds_only(candidates[name], hints.classes)]
    models += [n for n in candidates if (n in table.scores or n in declared) and n not in models]
    for name, column in candidates.items():
        roles[name] = MODEL if name in models else SHOWN if is_prose(column) else STRANGER
        is_doubtful = suggests_truth(name) and name not in hints.known_models
        if is_doubtful and (name in models or not models) and not label:
            raise may_hold_truth(f"the column {name!r}", models or candidates)
    if len(models) < 2 and (scores := [name for name in roles if roles[name] == _SCORES]):
        raise InputError(
            f"the columns {first_few(scores)} hold numbers that are no classes. For regression, "
            "add --metric mae or --metric rmse. If they are classes, name them with --models."
        )
    if MODEL not in roles.values():
        raise InputError(
            f"no two of the columns {first_few(list(table.columns), 6)} hold the same classes. "
            "Give a column of predicted classes for each model, or name them with --models. "
            "For regression, add --metric mae or --metric rmse."
        )
    if not set(models) <= set(declared):
        _require_one_group(candidates, set(models))
    shown = [name for name in roles if is_content(name) and roles[name] == SHOWN and models]
    if alike := [name for name in shown if is_like(table.columns[name], candidates[models[0]])]:
        raise InputError(
            f"the columns {first_few(alike)} are named like something to show to labellers, but "
            f"hold the models' classes. If they are models, add --models "
            f"{','.join(models + alike)}. Otherwise add --ignore {','.join(alike)}."
        )
    return {name: roles[name] for name in table.columns}


def _holds_only(column: Column, classes: Collection[str]) -> bool:
    return bool(classes and (counts := column.counts()) and counts.keys() <= set(classes))


def _index_of(table: Table, taken: Collection[str]) -> str | None:
    """An index that does more than count the rows holds the ids, as after a shuffle or a split."""
    for name, column in table.columns.items():
        is_free = is_index(name) and name not in taken
        if is_free and len(column.counts()) == len(table) and not column.counts_rows():
            return name
    return table.find(INDEX)


def is_content(name: str) -> bool:
    return fold(name).removeprefix("item_") in _CONTENT


def is_index(name: str) -> bool:
    return name == INDEX or bool(re.fullmatch(_INDEX, fold(name)))


def is_bookkeeping(name: str) -> bool:
    return name == INDEX or bool(_BOOKKEEPING.fullmatch(fold(name)))


def suggests_truth(name: str) -> bool:
    return len(name) < 40 and bool(_TRUTH.fullmatch(fold(name)))


def could_name_truth(name: str) -> bool:
    """Also true for names such as "reference" or "human", which as often name a model."""
    return suggests_truth(name) or bool(_TRUTH_OR_MODEL.fullmatch(fold(name)))


def may_hold_truth(what: str, models: Iterable[str]) -> InputError:
    return InputError(
        f"{what} may hold true labels, which would pass for a perfect model. Give its role with "
        f"--label-column, --ignore or --models. If it is a model: --models {','.join(models)}"
    )


def taken_as_model(name: str) -> str:
    return (
        f"{name!r} is taken as a model. If it holds true labels, name it with --label-column, "
        "or it will win."
    )


def is_like(column: Column, predictions: Column) -> bool:
    """Whether most of a column's first cells are classes that occur in these predictions."""
    classes = set(map(class_key, predictions.values))
    cells = [text for code in column.codes[:_SAMPLED_ROWS] if (text := column.values[code])]
    return 2 * sum(class_key(text) in classes for text in cells) > len(cells)


def is_prose(column: Column) -> bool:
    return 2 * sum(" " in value for value in column.values) > len(column.codes)


def is_score(text: str, declared_classes: Collection[str] = ()) -> bool:
    return bool(_FRACTION.fullmatch(text)) and text not in declared_classes


def holds_scores(column: Column, declared_classes: Collection[str] = ()) -> bool:
    some = [value for value in column.values[:100] if value]
    return 2 * sum(is_score(value, declared_classes) for value in some) > len(some)


def has_scores(column: Column, declared_classes: Collection[str] = ()) -> bool:
    """Also true for few scores among 0 and 1, as of a small forest, and for percent signs."""
    some = (value for value in column.values[:100] if value not in declared_classes)
    return holds_numbers(column) and any(is_score(value) or value.endswith("%") for value in some)


def sharing_classes(columns: Mapping[str, Column]) -> list[str]:
    """The columns that are filled with the values which most of the columns use."""
    counts = {name: column.mapped(class_key).counts() for name, column in columns.items()}
    users = Counter(value for values in counts.values() for value in values)
    most = max(users.values(), default=0)
    if most < 2:
        return list(columns) if len(columns) == 1 else []
    shares = {
        name: sum(n for value, n in values.items() if 2 * users[value] > most)
        / max(sum(values.values()), 1)
        for name, values in counts.items()
    }
    best = max(shares.values())
    return [name for name, share in shares.items() if 3 * share >= best]


def _require_one_group(candidates: Mapping[str, Column], models: Collection[str]) -> None:
    """Refuses two groups of columns with classes of their own, as either may be the models."""
    varied = {
        name: column
        for name, column in candidates.items()
        if len(column.counts()) > 1 and not column.is_mostly_distinct() and not is_prose(column)
    }
    classes = {name: set(map(class_key, column.counts())) for name, column in varied.items()}
    # The first group is the models that share a class with the model that has the most classes.
    own = [name for name in varied if name in models]
    common = max((classes[name] for name in own), key=len, default=set())
    group = [name for name in own if classes[name] & common]
    rivals = sharing_classes({name: varied[name] for name in varied if not classes[name] & common})
    if group and len(rivals) > 1:
        raise InputError(
            f"its columns fall into two groups with different classes: {first_few(group, 6)}; and "
            f"{first_few(rivals, 6)}. Name the models with --models. If both groups are models, "
            "give them the same classes with a --class-map."
        )
