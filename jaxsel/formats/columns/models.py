"""Which columns hold the models, where predictions come in several tables."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.ids import PREDICTION
from jaxsel.formats.columns.lookalikes import require_no_outcomes
from jaxsel.formats.columns.score_headings import is_score_name, is_score_word
from jaxsel.formats.columns.spelling import class_key
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.numbers import holds_numbers
from jaxsel.formats.tables.table import Column, Scores, Table, find_name, fold


def model_sources(
    parts: Mapping[str, Table],
    keys: Mapping[str, str],
    rows: Mapping[str, np.ndarray],
    hints: Hints,
    has_company: bool,
) -> dict[str, tuple[str, str]]:
    """The part and the column in which each model's predictions are."""
    columns, users = {}, Counter(fold(column) for part in parts.values() for column in part.columns)
    shared = {heading for heading, times in users.items() if times > 1}
    common = _about_items(parts, rows)
    for name, part in parts.items():
        with naming(name):
            own_hints = hints.about(part.columns)
            columns[name] = _model_columns(part, keys.get(name), own_hints, shared, common)
    # A file with one more column than its fellows, which no other column is like, holds one model.
    usual = {found[0] for found in columns.values() if len(found) == 1}
    for name, found in columns.items():
        if len(own := usual.intersection(found)) == 1 and len(found) > 1 and not hints.models:
            alike = roles.sharing_classes({column: parts[name].columns[column] for column in found})
            columns[name] = found if alike else list(own)
    headings = Counter(fold(column) for found in columns.values() for column in found)
    are_alike = len(headings) == 1 and (len(parts) > 1 or not has_company)

    sources: dict[str, tuple[str, str]] = {}
    for name, found in columns.items():
        # Where every file calls its one column "label" or the like, it holds predictions.
        if len(found) == 1 and roles.suggests_truth(found[0]) and not are_alike:
            if find_name(found[0], [hints.label_column or ""]):
                continue
            has_role = hints.models or find_name(name, [*hints.ignore, hints.label_column or ""])
            if not has_role and headings[fold(found[0])] == 1:
                raise roles.may_hold_truth(
                    f"{name}, with only the column {found[0]!r},",
                    dict.fromkeys(column for own in columns.values() for column in own),
                )
        for column in found:
            # A wide table's model keeps its name, also when it is the only one that is picked.
            is_picked = find_name(column, hints.models) and headings[fold(column)] == 1
            is_generic = fold(column) in ("label", *PREDICTION) or is_score_word(column)
            model = column if len(found) > 1 or (is_picked and not is_generic) else name
            if model in sources:
                raise InputError(
                    f"{sources[model][0]} and {name} both have {model!r}. If each file holds one "
                    f"model, say with --models which of {first_few(found, 8)} holds its "
                    "predictions. Otherwise give the models different names."
                )
            sources[model] = name, column
    return sources


def scores_of(part: Table, column: str, hints: Hints, is_only_model: bool) -> Scores | None:
    """The numbers of the model in this column: the column itself, or others that go with it."""
    if column in part.scores:
        return part.scores[column]
    if hints.wants_numbers or roles.has_scores(part.columns[column], hints.classes):
        return Scores(part.only([column]), (), has_predictions=False)
    free = roles.free_columns(part, dataclasses.replace(hints.about(part.columns), models=()))
    beside = [name for name in free if is_score_name(name) and roles.has_scores(free[name])]
    is_clear = is_only_model and len(beside) == 1
    return Scores(part.only(beside), (), has_predictions=True) if is_clear else None


def spare_columns(
    parts: Mapping[str, Table], keys: Mapping[str, str], hints: Hints, models: set[tuple[str, str]]
) -> dict[tuple[str, str], Column]:
    """The columns that are not the id, the label, a model or ignored, by part and heading."""
    spare = {}
    for name, part in parts.items():
        own = hints.about(part.columns)
        taken = {keys.get(name), own.label_of(part), *map(part.require, own.ignore)}
        for heading, column in part.columns.items():
            if heading not in taken and (name, heading) not in models:
                spare[name, heading] = column
    return spare


def check_models(
    sources: Mapping[str, tuple[str, str]],
    wide: Mapping[str, Column],
    spare: Mapping[tuple[str, str], Column],
    hints: Hints,
    has_labels: bool,
) -> list[str]:
    """Refuses true labels in a model's place. Returns notes on what may be misread."""
    require_no_outcomes({column: wide[model] for model, (_, column) in sources.items()})
    with_role = [*hints.ignore, hints.label_column or ""]
    doubtful = {
        model: column
        for model, (name, column) in sources.items()
        if model == name and fold(column) not in PREDICTION and not find_name(model, with_role)
    }
    cells = [wide[m].cells() for m, column in doubtful.items() if roles.could_name_truth(column)]
    if len(cells) > 1 and all(np.array_equal(cells[0], own) for own in cells):
        column = next(filter(roles.could_name_truth, doubtful.values()))
        raise InputError(
            f"the column {column!r} is the same in every file, so it seems to hold the true "
            f"labels. If so, name it with --label-column. If it does hold predictions, add "
            f"--models {column}."
        )
    if not has_labels and (named := next(filter(roles.suggests_truth, doubtful), None)):
        raise roles.may_hold_truth(f"the file {named!r}", sources)
    headings = Counter(column for _, column in sources.values())
    notes = [
        roles.taken_as_model(model)
        for model, column in doubtful.items()
        if roles.could_name_truth(model)
        or (headings[column] == 1 and roles.could_name_truth(column))
    ]

    model_of = {name: wide[model] for model, (name, _) in sources.items()}
    unused = {
        heading: None
        for (name, heading), column in spare.items()
        if name in model_of and _may_be_model(heading) and roles.is_like(column, model_of[name])
    }
    is_numeric = hints.wants_numbers or any(map(roles.has_scores, model_of.values()))
    if is_numeric and not has_labels:
        notes += [
            f"{heading!r} is left out. If it holds true labels, name it with --label-column."
            for heading in dict.fromkeys(heading for _, heading in spare if heading not in unused)
            if roles.could_name_truth(heading) or fold(heading).startswith("is_")
        ]
    if unused:
        notes.append(
            f"Left out, though it holds the models' classes: {first_few(list(unused), 10)}. Give "
            "its role with --label-column, --models or --ignore."
        )
    return notes


def _may_be_model(heading: str) -> bool:
    return not roles.is_content(heading) and not roles.is_bookkeeping(heading)


def _about_items(parts: Mapping[str, Table], rows: Mapping[str, np.ndarray]) -> set[str]:
    """The columns that several parts have and agree on, as on true labels or features."""
    found = defaultdict(list)
    for name, part in parts.items():
        for heading in filter(_may_be_model, part.columns):
            found[fold(heading)].append(part.columns[heading].take(rows[name]))

    def agree(first: Column, other: Column) -> bool:
        ours, theirs = first.cells(), other.cells()
        differing = np.flatnonzero((ours != theirs) & (ours != "") & (theirs != ""))
        return all(class_key(ours[row]) == class_key(theirs[row]) for row in differing)

    return {
        heading
        for heading, (first, *others) in found.items()
        if others and all(agree(first, other) for other in others)
    }


def _model_columns(
    part: Table, key: str | None, hints: Hints, shared: set[str], common: set[str]
) -> list[str]:
    """The columns of one part that may hold predictions. Several parts have the `shared` ones."""
    if hints.models:
        return [name for name in part.columns if find_name(name, hints.models)]
    label = hints.label_of(part)
    left_out = {key, *map(part.require, hints.ignore)}
    names = [name for name in part.columns if name not in left_out and name != label]
    names = list(filter(_may_be_model, names))
    if found := next(filter(None, (find_name(usual, names) for usual in PREDICTION)), None):
        # Beside pred, a column pred_v2 is a model too, unless it is part of every file's layout.
        own = [n for n in names if fold(n) not in shared and not roles.could_name_truth(n)]
        alike = [n for n in own if roles.is_like(part.columns[n], part.columns[found])]
        if hints.wants_numbers:
            alike = [n for n in own if fold(n).startswith(fold(found))]
        return [name for name in names if name == found or name in alike]

    if hints.wants_numbers:
        numeric = [name for name in names if holds_numbers(part.columns[name])]
        columns = [name for name in numeric if fold(name) not in common]
        columns = columns or numeric or ([label] if label else [])
    else:
        columns = _classes_or_scores(part, names, hints, shared, common)
    if not columns:
        raise InputError(
            f"none of its columns, {first_few(list(part.columns))}, holds predictions."
        )
    if len(columns) == 1 and columns[0] in part.columns[columns[0]].values:
        raise InputError(f"it has no header: {columns[0]!r} is a class, not a column's name.")
    return columns


def _classes_or_scores(
    part: Table, names: list[str], hints: Hints, shared: set[str], common: set[str]
) -> list[str]:
    """The models' columns in a part that has no column with a name such as prediction."""
    scores = [
        name
        for name in names
        if name not in part.scores
        and (
            roles.holds_scores(part.columns[name], hints.classes)
            or fold(name) == "score"
            or (is_score_name(name) and holds_numbers(part.columns[name]))
        )
    ]
    classes, label = [name for name in names if name not in scores], hints.label_of(part)
    if not scores:
        return classes or ([label] if label else [])
    # Beside a score, a column such as label is the prediction, unless every part has the same.
    voted = classes or ([label] if label and not hints.label_column else [])
    voted = [name for name in voted if fold(name) not in common]
    if label in voted and fold(label) not in shared:
        raise InputError(
            f"beside the scores, {label!r} may be the predicted class or the true one. Add "
            f"--models {label} or --label-column {label}."
        )
    own = [name for name in scores if fold(name) not in shared and not is_score_word(name)]
    if voted:
        return [n for n in part.columns if n in voted or (n in own and len(voted) + len(own) > 2)]
    named = list(filter(is_score_name, scores))
    if len(named) == 1:
        return named
    if len(scores) > 1 and not own:
        raise InputError(
            f"the columns {first_few(scores)} seem to hold the probabilities of classes, but their "
            "rows do not sum to 1. Divide them by their sum, or apply a softmax to logits. If one "
            "of them is the model's score, name it with --models."
        )
    return scores
