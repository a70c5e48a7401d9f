"""Gives each model of a wide table that has scores its predictions and its probabilities."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build import probabilities
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.class_maps import mapped_classes, renames_by_model
from jaxsel.formats.columns.score_headings import is_score_name, is_score_word, scored_model
from jaxsel.formats.columns.spelling import class_key, means_no_label
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.numbers import holds_numbers, numbers
from jaxsel.formats.tables.table import Column, Scores, Table, find_name, fold

_FEW_CLASSES = 10
_CORRELATED = 0.3
_TELLING_LABELS = 30


@dataclasses.dataclass
class Scored:
    """A table in which every model's column holds classes, and what stood behind them."""

    table: Table
    # For each model that has them, its classes and their [N, C] probabilities.
    probabilities: dict[str, tuple[Sequence[str], np.ndarray]]
    notes: list[str]

    def listed_classes(self) -> dict[str, int]:
        """Also those that no model predicts, as counts that outweigh no spelling in use."""
        return {name: 0 for classes, _ in self.probabilities.values() for name in classes}

    def stacked(
        self,
        predictions: Mapping[str, np.ndarray],
        number_of: Callable[[str], int],
        num_classes: int,
        hints: Hints,
    ) -> np.ndarray | None:
        """[N, K, C] in the common classes. A model without scores is certain of its class."""
        if self.probabilities.keys().isdisjoint(predictions):
            return None
        shape = len(self.table), len(predictions), num_classes
        stack = np.empty(shape, float if hints.wants_ranks else np.float32)
        for place, (model, predicted) in enumerate(predictions.items()):
            common = np.zeros((len(predicted), num_classes + 1))  # MISSING finds the last.
            if model in self.probabilities:
                classes, values = self.probabilities[model]
                for name, column in zip(classes, values.T, strict=True):
                    common[:, number_of(name)] += column
                common[np.isnan(values[:, 0])] = np.nan
            else:
                common[np.arange(len(predicted)), predicted] = 1
                common[predicted == MISSING] = np.nan
            stack[:, place] = probabilities.stored(common[:, :-1], hints)
        return stack


def with_predictions(table: Table, hints: Hints) -> Scored:
    free = roles.free_columns(table, hints)
    found = {name: own for name, own in table.scores.items() if name in free}
    fractional = _fractional(table, free, hints)
    plain = {n: c for n, c in free.items() if n not in fractional and n not in table.scores}
    beside = [name for name, own in found.items() if own.has_predictions]
    voters = {name: free[name] for name in [*plain, *beside]}
    hard = list(voters) if hints.models else roles.sharing_classes(voters)
    if len(hard) < 2 and not hints.models and (fractional or found):
        known = _class_names(table, [], hints) + [c for own in found.values() for c in own.classes]
        known += filter(None, [hints.positive])
        hard = [name for name in voters if name in beside or _fits(voters[name], known)]
    for heading in fractional:
        model = find_name(scored_model(heading), hard) or find_name(
            f"{scored_model(heading)}_pred", hard
        )
        if model and model not in found:
            found[model] = Scores(table.only([heading]), (), has_predictions=True)
        elif _is_model(table, heading, hard, hints):
            own = table.scores.get(heading)
            found[heading] = own or Scores(table.only([heading]), (), has_predictions=False)

    scored = Scored(dataclasses.replace(table, columns=dict(table.columns), scores=found), {}, [])
    _add_class_probabilities(scored, hints, has_predictions=False)
    _add_lone_scores(scored, hard, hints)
    derived = dict(scored.probabilities)
    try:
        _add_class_probabilities(scored, hints, has_predictions=True)
        _add_scores_beside_predictions(scored, hard, hints)
    except InputError as error:
        if derived or hints.needs_probabilities or hints.threshold is not None:
            raise
        return Scored(scored.table, {}, [f"Only the predicted classes are read, since {error}"])
    if scored.probabilities and (certain := [m for m in hard if m not in scored.probabilities]):
        scored.notes.append(
            f"Without scores, and so taken as certain of their classes: {first_few(certain, 10)}."
        )
    return scored


def _fractional(table: Table, free: Mapping[str, Column], hints: Hints) -> list[str]:
    """The columns of scores. One of only 0, 0.5 and 1 counts beside others, or if asked for."""
    label = hints.label_of(table)
    if label and roles.holds_scores(table.columns[label], hints.classes):
        return []  # Then the numbers are quantities, or classes such as 1.1.
    found = [name for name in free if roles.holds_scores(free[name], hints.classes)]
    if found or hints.expects_scores:
        found = [name for name in free if roles.has_scores(free[name], hints.classes)]
    if not found and (hints.wants_ranks or not (hints.positive or "0").isdecimal()):
        # Whole percentages and points are no classes where the positive class is a word.
        many = [name for name in free if len(free[name].values) > _FEW_CLASSES]
        found = (
            [name for name in many if holds_numbers(free[name])] if len(many) == len(free) else []
        )
    if headless := [name for name in found if roles.is_score(name)]:
        raise InputError(f"it has no header: {first_few(headless)} are numbers, not models.")
    return [name for name in found if name not in table.scores or not table.scores[name].classes]


def _fits(column: Column, known_classes: Sequence[str]) -> bool:
    """Whether a column may hold a model's classes, where no other column of classes can tell."""
    own, known = set(map(class_key, column.counts())), set(map(class_key, known_classes))
    return own <= {"0", "1"} or (2 * len(own & known) >= len(own) if known else len(own) <= 2)


def _is_model(table: Table, heading: str, hard: Sequence[str], hints: Hints) -> bool:
    """Beside models that predict classes, a column of numbers may describe the items instead."""
    if heading in hints.known_models or (len(hard) < 2 and not hints.models):
        return not (hard and is_score_word(heading) and heading not in hints.known_models)
    values = np.nan_to_num(numbers(table, heading, is_strict=False), posinf=0, neginf=0)
    is_within = np.mean((values >= 0) & (values <= 1)) > 0.9
    if hints.models:
        return bool(is_within or hints.expects_scores)
    votes = [table.columns[name].mapped(class_key) for name in hard]
    classes = sorted({name for column in votes for name in column.counts()})
    if len(classes) > 2 or is_score_word(heading):
        return False
    if is_within and hints.expects_scores:
        return True
    share = np.mean([column.cells() == classes[0] for column in votes], axis=0)
    spread = share.std() * values.std()
    follows_votes = abs(np.mean((share - share.mean()) * values)) > _CORRELATED * spread > 0
    return bool(follows_votes and (is_within or hints.needs_probabilities))


def _values(model: str, own: Scores) -> np.ndarray:
    what = f"score of {model!r}"
    return np.column_stack([numbers(own.table, heading, what) for heading in own.table.columns])


def _predict(scored: Scored, model: str, positive: int | None) -> None:
    classes, values = scored.probabilities[model]
    predicted = probabilities.likeliest(values, positive) % (len(classes) + 1)
    scored.table.columns[model] = Column([*classes, ""], predicted).mapped(str)


def _add_class_probabilities(scored: Scored, hints: Hints, has_predictions: bool) -> None:
    table, models = scored.table, []
    renames = renames_by_model(hints.class_map, list(table.scores))
    for model, own in table.scores.items():
        if not own.classes or own.has_predictions != has_predictions:
            continue
        classes: Sequence[str] = own.classes
        if model in renames:
            classes = mapped_classes(model, classes, renames[model], model in hints.remembered)
        keys = list(map(class_key, classes))
        if strays := [
            text for text in table.columns[model].counts() if class_key(text) not in keys
        ]:
            raise InputError(
                f"{model!r} predicts {first_few(strays)}, but its probabilities are of "
                f"{first_few(classes)}. Give their columns the names of the classes."
            )
        values = probabilities.of_classes(model, _values(model, own), own.table.row_numbers, hints)
        scored.probabilities[model] = classes, values
        models.append(model)
        if not has_predictions:
            named = hints.positive if class_key(hints.positive or "") in keys else None
            _predict(scored, model, probabilities.positive_among(classes, named))
    given = _class_names(table, [], dataclasses.replace(hints, classes=()))
    labels = {class_key(text) for text in given if not means_no_label(text)}
    if models and labels and labels.isdisjoint(map(class_key, scored.listed_classes())):
        raise InputError(
            f"the probabilities are of {first_few(list(scored.listed_classes()))}, and the labels "
            f"are {first_few(sorted(labels))}. Name the columns after the classes, or give a "
            "--class-map."
        )
    if models:
        listed = first_few(list(scored.listed_classes()), 6)
        scored.notes.append(f"Read as the probabilities of {listed}: {first_few(models, 10)}.")


def _class_names(table: Table, hard: Sequence[str], hints: Hints) -> list[str]:
    """The classes that these models and the labels use, and those that the user declared."""
    named = [*hard, *filter(None, [hints.label_of(table)])]
    seen = [text for name in named for text in table.columns[name].counts()]
    return [*seen, *hints.classes, *hints.given_labels]


def _two_classes(scored: Scored, hard: Sequence[str], hints: Hints) -> tuple[str, str]:
    """The negative and the positive class. A model that says 0 or 1 is given their names."""
    table = scored.table
    flags = [m for m in hard if set(map(class_key, table.columns[m].counts())) <= {"0", "1"}]
    seen = _class_names(table, [model for model in hard if model not in flags], hints)
    seen = list(dict.fromkeys([*seen, *scored.listed_classes()]))
    named = {_named_class(own, seen) for own in table.scores.values() if not own.classes}
    classes = probabilities.two_classes(
        seen, hints.positive or (named.pop() if len(named) == 1 else None)
    )
    if set(map(class_key, classes)) != {"0", "1"}:
        renames = dict(zip("01", classes, strict=True))
        for model in flags:
            column = table.columns[model].mapped(class_key)
            table.columns[model] = column.mapped(lambda text: renames.get(text, ""))
    return classes


def _named_class(own: Scores, classes: Sequence[str]) -> str | None:
    """The class in a heading such as p_fraud. In model_0, the number is no class."""
    (heading,) = own.table.columns
    for name in sorted(classes, key=len, reverse=True):
        is_named = re.search(rf"[_.:( ]{re.escape(name)}\)?$", heading, re.IGNORECASE)
        if is_named and (is_score_name(heading) or not name.isdecimal()):
            return name
    return None


def _add_lone_scores(scored: Scored, hard: Sequence[str], hints: Hints) -> None:
    table = scored.table
    lone = {
        m: own for m, own in table.scores.items() if not own.classes and not own.has_predictions
    }
    if not lone:
        return
    given = {model: _values(model, own)[:, 0] for model, own in lone.items()}
    chances = {
        m: probabilities.of_score(m, given[m], lone[m].table.row_numbers, hints) for m in lone
    }
    classes = _two_classes(scored, hard, hints)
    for model in [] if hints.models or hints.label_of(table) else hard:
        if re.fullmatch(rf"is_.*|{re.escape(fold(classes[1]))}", fold(model)):
            raise roles.may_hold_truth(f"the column {model!r}", [*lone, *hard])

    turned = [model for model, own in lone.items() if _named_class(own, classes) == classes[0]]
    for model, values in chances.items():
        scored.probabilities[model] = classes, values[:, ::-1] if model in turned else values
        _predict(scored, model, positive=1)
    scored.notes.append(probabilities.score_note(list(lone), classes, hints))
    if turned:
        scored.notes.append(
            f"The scores of {first_few(turned, 10)} are named after {classes[0]!r}, so they are "
            "taken from 1 first."
        )
    if margins := [model for model in lone if probabilities.are_margins(given[model])]:
        scored.notes.append(probabilities.margin_note(margins))
    scored.notes += _against_labels(scored, list(lone), classes, hints)


def _against_labels(
    scored: Scored, models: Sequence[str], classes: tuple[str, str], hints: Hints
) -> list[str]:
    """Scores that are lower on the positive items are probably of the other class."""
    label = hints.label_of(scored.table)
    labels = scored.table.columns[label].mapped(class_key).cells() if label else np.array([])
    sides = [labels == class_key(name) for name in classes]
    if sum(side.sum() for side in sides) < _TELLING_LABELS or not all(map(np.any, sides)):
        return []
    chances = np.nan_to_num([scored.probabilities[model][1][:, 1] for model in models], nan=0.5)
    is_lower = chances[:, sides[1]].mean(axis=1) < chances[:, sides[0]].mean(axis=1)
    if 2 * is_lower.sum() <= len(models):
        return []
    return [
        f"Most models score the items labelled {classes[1]!r} lower than the others. If the scores "
        f"are of {classes[0]!r}, say so with --positive, or the worst model will win."
    ]


def _add_scores_beside_predictions(scored: Scored, hard: Sequence[str], hints: Hints) -> None:
    """Such a score is of one class, or else it is the model's confidence in its prediction."""
    table = scored.table
    paired = {m: own for m, own in table.scores.items() if own.has_predictions and not own.classes}
    if not paired:
        return
    voters = list(dict.fromkeys([*hard, *paired]))
    voted = {class_key(text): text for model in voters for text in table.columns[model].counts()}
    if len(voted) > 2 and not hints.needs_probabilities:
        return  # One number does not give the probabilities of many classes.
    classes: Sequence[str] = [voted[key] for key in sorted(voted)]
    if len(voted) != 2 or (hints.positive and class_key(hints.positive) not in voted):
        classes = _two_classes(scored, voters, hints)
    readings: dict[str, list[str]] = {}
    for model, own in paired.items():
        values = probabilities.of_score(
            model, _values(model, own)[:, 0], own.table.row_numbers, hints
        )
        predicted = table.columns[model].mapped(class_key).cells()
        says_second = predicted == class_key(classes[1])
        is_known = ~np.isnan(values[:, 1]) & (predicted != "")
        first, second = (values[is_known & side, 1] for side in (~says_second, says_second))
        of_class = _named_class(own, classes)
        may_be_confidence = (
            model not in hints.margins and not probabilities.is_outside(values).any()
        )
        if not of_class and may_be_confidence and (values[is_known, 1] >= 0.5).all():
            values = np.where(says_second[:, None], values, values[:, ::-1])
            reading = "the predicted class"
        else:
            side = (
                classes.index(of_class) if of_class else _higher_side(first, second, classes, hints)
            )
            if side is None:
                raise InputError(
                    f"the scores of {model!r} do not follow its predictions, so their class is "
                    f"unclear. Name their column after it, as in p_{classes[1]}."
                )
            values, reading = values if side else values[:, ::-1], repr(classes[side])
        scored.probabilities[model] = classes, values
        readings.setdefault(reading, []).append(model)
    scored.notes += [
        f"The scores beside the predictions of {first_few(models, 10)} are read as the probability "
        f"of {reading}."
        for reading, models in readings.items()
    ]


def _higher_side(
    first: np.ndarray, second: np.ndarray, classes: Sequence[str], hints: Hints
) -> int | None:
    """The class that a model predicts at its higher scores, from its scores under each class."""
    if not (len(first) and len(second)):
        return probabilities.positive_among(classes, hints.positive)
    # An SVM's probabilities cross its predictions now and then, so the bulk of them decides.
    for side, (lower, higher) in enumerate([(second, first), (first, second)]):
        if np.quantile(lower, 0.9) < np.quantile(higher, 0.1):
            return side
    return None
