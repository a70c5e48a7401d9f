"""Which columns of a table hold one model's probabilities, and of which classes."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from jaxsel.errors import InputError, first_few
from jaxsel.formats.build.probabilities import sum_to_one
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.ids import PREDICTION
from jaxsel.formats.columns.spelling import class_key
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.numbers import holds_numbers, numbers
from jaxsel.formats.tables.table import Column, Scores, Table, find_name, fold

_WORD = r"(?:(?:y|pred|predicted|prediction|class)[_.: ])?(?:p|prob[a-z]*|scores?|conf|confidence)"
_SEPARATORS = re.compile(r"[_.:/ -]+")
_SAMPLED_ROWS = 200

Group = dict[str, str]
"""The heading of each class's column, for one model."""


def is_score_name(heading: str) -> bool:
    """Whether a heading such as score or p_fraud says what a column holds, and names no model."""
    return bool(re.fullmatch(rf"{_WORD}([_.:(].*)?", fold(heading)))


def is_score_word(heading: str) -> bool:
    return bool(re.fullmatch(_WORD, fold(heading)))


def scored_model(heading: str) -> str:
    """The model in a heading such as small_score, or "" in a plain one such as score."""
    return re.sub(rf"(^|[_.: ]+){_WORD}$", "", heading, flags=re.IGNORECASE)


def gathered(table: Table, hints: Hints) -> Table:
    """Moves each model's columns of class probabilities to `scores`, leaving one in its name."""
    if hints.wants_numbers or not len(table):
        return table
    own = hints.about(table.columns)
    table, groups = _pivoted(table, own)
    groups = groups or _groups(table, own, hints.known_classes)
    taken = {heading for group in groups.values() for heading in group.values()}
    others = [name for name in table.columns if name not in taken]
    scores, stand_ins = {}, {}
    for model, group in groups.items():
        usual = [model, f"{model}_pred", f"{model}_prediction"] if model else PREDICTION
        beside = next(filter(None, (find_name(name, others) for name in usual)), None)
        name = beside or model or PREDICTION[0]
        scores[name] = Scores(table.only(group.values()), tuple(group), bool(beside))
        if not beside:  # This stands in for the predictions until the probabilities are checked.
            first = next(iter(group.values()))
            stand_ins[first] = {name: Column(list(group), np.zeros(len(table), np.int32))}
    columns: dict[str, Column] = {}
    for heading, column in table.columns.items():
        columns |= stand_ins.get(heading, {}) if heading in taken else {heading: column}
    return Table(columns, table.row_numbers, scores)


def num_models(headings: Collection[str]) -> int:
    """The fewest models that columns of scores can be, going by their headings alone."""
    return len(_grid(headings)) or len(headings)


def _groups(table: Table, hints: Hints, known_classes: Collection[str]) -> dict[str, Group]:
    """Columns are one model's if their headings share a part and their rows sum to 1."""
    named = set(map(table.require, hints.models))
    free = roles.free_columns(table, dataclasses.replace(hints, models=()))
    numeric = [n for n, c in free.items() if n not in named and holds_numbers(c)]
    numeric = [name for name in numeric if fold(name) not in PREDICTION and scored_model(name)]
    fractional = {name for name in numeric if roles.has_scores(free[name], hints.classes)}
    if not fractional:
        return {}
    top = table.only(numeric).take(np.arange(0, len(table), 1 + len(table) // _SAMPLED_ROWS))
    sample = {name: numbers(top, name, is_strict=False) for name in numeric}
    hard = roles.sharing_classes({n: c for n, c in free.items() if n not in fractional})
    voted = {class_key(text) for name in hard for text in free[name].values}
    voted |= {class_key(ending) for name in hard for _, ending in _splits(name)}  # 0 or 1 by class

    groups: dict[str, Group] = {}
    left = dict.fromkeys(numeric)
    within = {name: name for name in numeric if not (np.abs(sample[name] - 0.5) > 0.5).any()}
    bare = [{name: name for name in names} for names in (numeric, within, sorted(fractional))]
    for stem, whole in [*_by_shared_part(numeric), *(("", group) for group in bare)]:
        group = {name: heading for name, heading in whole.items() if heading in left}
        if len(group) < 2 or fractional.isdisjoint(group.values()):
            continue
        values = np.column_stack([sample[heading] for heading in group.values()])
        values = values[~np.isnan(values).all(axis=1)]
        # Percentages are found too, to be refused as such. Shares beside models are no model.
        are_shares = 4 * (sum_to_one(values) | sum_to_one(values / 100)).sum() > 3 * len(values)
        are_classes = len(set(hard) - set(group.values())) < 2 or voted & set(map(class_key, group))
        is_like_others = stem and any(group.keys() == other.keys() for other in groups.values())
        if ((are_shares and are_classes) or is_like_others) and scored_model(stem) not in groups:
            groups[scored_model(stem)] = group
            left = {name: None for name in left if name not in group.values()}

    # Columns that are named for models and classes, but sum to anything, must not pass for models.
    label = hints.label_of(table)
    known = {*known_classes, *(table.columns[label].counts() if label else ())}
    classes = {class_key(name) for group in groups.values() for name in group}
    classes |= set(map(class_key, known))
    for stem, group in _by_shared_part(left if groups else ()):
        if set(map(class_key, group)) <= classes and len(group) > 1:
            groups.setdefault(scored_model(stem), group)
    grid = {} if groups or len(hard) > 1 or hints.models else _grid(sorted(fractional))
    for model, group in grid.items():
        if not classes or classes & set(map(class_key, group)):
            raise InputError(
                f"the columns {first_few(list(group.values()))} are named like the probabilities "
                f"of {model!r} for each class, but their rows do not sum to 1. Divide them by "
                "their sum, or apply a softmax to logits. If each column is a model's score, name "
                "them with --models."
            )
    return groups


def _splits(heading: str) -> Iterator[tuple[str, str]]:
    if bracketed := re.fullmatch(r"(.+?)[(\[](.+)[)\]]", heading):
        yield bracketed[1].strip(), bracketed[2]
    for cut in _SEPARATORS.finditer(heading):
        before, after = heading[: cut.start()], heading[cut.end() :]
        is_negative = cut[0].endswith("-") and len(cut[0]) > 1 and after.isdecimal()
        if before and after:
            yield before, f"-{after}" if is_negative else after


def _by_shared_part(headings: Iterable[str]) -> list[tuple[str, Group]]:
    """Every way to read headings as a model and a class: longer names first, as in bert_large."""
    starts, ends = defaultdict[str, Group](dict), defaultdict[str, Group](dict)
    for heading in headings:
        for before, after in _splits(heading):
            starts[before][after] = ends[after][before] = heading
    return [
        found
        for parts in (starts, ends)
        for found in sorted(parts.items(), key=lambda item: -len(item[0]))
    ]


def _grid(headings: Collection[str]) -> dict[str, Group]:
    """The groups, if the headings pair each of several names with each of several endings."""
    groups = defaultdict[str, Group](dict)
    for heading in headings:
        for before, after in list(_splits(heading))[-1:]:
            groups[before][after] = heading
    endings = {name for group in groups.values() for name in group}
    is_full = len(groups) * len(endings) == sum(map(len, groups.values()))
    return groups if is_full and min(len(groups), len(endings)) > 1 else {}


def _pivoted(table: Table, hints: Hints) -> tuple[Table, Mapping[str, Group]]:
    """Turns a row for each item and class into a row for each item."""
    key, score = hints.id_of(table, "item"), next(filter(is_score_word, table.columns), None)
    heading = table.find("class", "class_name", "category", "label")
    if not (key and score and heading) or len(table.columns[key].counts()) == len(table):
        return table, {}
    classes = table.columns[heading].compact()
    if "" in classes.values:
        raise InputError(f"row {table.row_numbers[classes.cells() == ''][0]} has no {heading}.")
    _, first, items = np.unique(table.columns[key].codes, return_index=True, return_inverse=True)
    rows = np.full((len(classes.values), len(first)), -1)
    rows[classes.codes, items] = np.arange(len(table))
    for row in np.flatnonzero(rows[classes.codes, items] != np.arange(len(table))):
        raise InputError(
            f"the {key} {table.columns[key].cells()[row]!r} of row {table.row_numbers[row]} has "
            f"the {heading} {classes.cells()[row]!r} in a later row too."
        )
    rest = table.only(name for name in table.columns if name not in (score, heading)).take(first)
    values, codes = table.columns[score]
    padded = Column([*values, ""], np.append(codes, np.int32(len(values))))  # Row -1 is blank.
    group = {name: f"{score} of {name}" for name in classes.values}
    columns = {
        name: padded.take(own).compact() for name, own in zip(group.values(), rows, strict=True)
    }
    return Table(rest.columns | columns, rest.row_numbers), {"": group}
