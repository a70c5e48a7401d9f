"""Checks models' scores and probabilities from any source, and makes predictions of them."""

import dataclasses
import difflib
from collections.abc import Iterable, Sequence

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few, unknown_name
from jaxsel.formats.columns.spelling import class_key, means_no_label
from jaxsel.formats.hints import Hints

_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"))
"""Classes whose names say which is the positive one: the second."""
_ROUNDING = 0.001
_ROWS_AT_ONCE = 50_000


def two_classes(seen: Iterable[str], positive: str | None) -> tuple[str, str]:
    """The negative and the positive class, from the names that labels and models use."""
    names: dict[str, str] = {}
    for text in seen:
        if text and not means_no_label(text):
            names.setdefault(class_key(text), text)
    if len(names) > 2:
        raise InputError(
            "one score for each model suits two classes, but the labels and models have "
            f"{first_few(list(names.values()), 5)}. Give a column for each model and class. If the "
            "numbers are quantities, add --metric mae or --metric rmse."
        )
    wanted = None if positive is None else class_key(positive)
    for pair in _PAIRS:
        if names.keys() <= set(pair) and wanted in (None, *pair):
            negative, chosen = pair[::-1] if wanted == pair[0] else pair
            return names.get(negative, negative), names.get(chosen, chosen)
    if positive is None or wanted is None:
        raise InputError(
            f"say with --positive which class the scores are of: {first_few(list(names.values()))}"
            f"{' or the other one' if len(names) == 1 else ''}."
        )
    others = [text for key, text in names.items() if key != wanted]
    is_typo = wanted not in names and difflib.get_close_matches(wanted, names, cutoff=0.8)
    # "not fraud" and "nonspam" are near the positive class, and no typos.
    if len(others) == 2 or (is_typo and not class_key(others[0]).endswith(wanted)):
        raise unknown_name("positive", positive, others)
    return next(iter(others), f"not {positive}"), names.get(wanted, positive)


def positive_among(classes: Sequence[str], positive: str | None) -> int | None:
    """The number of the positive class, if the user or the classes' own names give one."""
    keys = list(map(class_key, classes))
    if positive is None:
        return next((keys.index(pair[1]) for pair in _PAIRS if set(pair) == set(keys)), None)
    if class_key(positive) not in keys:
        raise unknown_name("positive", positive, dict.fromkeys(classes))
    return classes.index(positive) if positive in classes else keys.index(class_key(positive))


def of_score(model: str, scores: np.ndarray, rows: np.ndarray, hints: Hints) -> np.ndarray:
    """[N, 2] The probabilities of the other class and of the score's own. NaN stays NaN.

    Where only their order counts, they stay as they are until `ranks.scaled` gets them.
    """
    has_margins = are_margins(scores) or model in hints.margins
    if not (hints.wants_ranks and has_margins and np.isfinite(scores).all()):
        require_range(model, scores[:, None], rows, hints)
    both = np.column_stack([1 - scores, scores])
    return both if hints.wants_ranks else both.clip(0, 1)


def are_margins(scores: np.ndarray) -> bool:
    """Whether so many scores lie outside 0 to 1 that it is no accident."""
    outside = is_outside(scores).sum()
    return bool(outside > max(1, len(scores) / 50) or outside == len(scores) > 0)


def of_classes(model: str, values: np.ndarray, rows: np.ndarray, hints: Hints) -> np.ndarray:
    """[N, C] The checked probabilities. A row of nothing but NaN stays so: it is no prediction."""
    require_range(model, values, rows, hints)
    is_empty = np.isnan(values).all(axis=1)
    for row in np.flatnonzero(~sum_to_one(values) & ~is_empty):
        gaps = " Some of them are missing." if np.isnan(values[row]).any() else ""
        raise InputError(
            f"the probabilities of {model!r} in row {rows[row]} sum to "
            f"{np.nansum(values[row]):.4g}, not 1.{gaps} Give every class its probability, or "
            "divide each row by its sum."
        )
    return np.where(is_empty[:, None], np.nan, np.nan_to_num(values)).clip(0, 1)


def sum_to_one(values: np.ndarray) -> np.ndarray:
    """[N] Whether each row does, allowing for probabilities that were rounded to two decimals."""
    slack = min(0.005 * values.shape[1], 0.05) + _ROUNDING
    return np.abs(np.nansum(values, axis=1, dtype=float) - 1) <= slack


def likeliest(probabilities: np.ndarray, positive: int | None) -> np.ndarray:
    """[N] The likeliest class, or MISSING. Of two equally likely classes, the positive one."""
    classes = np.nan_to_num(probabilities).argmax(axis=1)
    if probabilities.shape[1] == 2 and positive is not None:
        classes[probabilities[:, 0] == probabilities[:, 1]] = positive
    return np.where(np.isnan(probabilities[:, 0]), MISSING, classes)


def stored(probabilities: np.ndarray, hints: Hints) -> np.ndarray:
    """[N, C] One model's probabilities, all alike where it has no prediction.

    They are float32, unless that could tie scores that are ranked.
    """
    filled = np.nan_to_num(probabilities, nan=1 / probabilities.shape[1])
    return filled if hints.wants_ranks else filled.astype(np.float32)


def score_note(models: Sequence[str], classes: tuple[str, str], hints: Hints) -> str:
    negative, positive = (name.removesuffix(".0") for name in classes)
    threshold = 0.5 if hints.threshold is None else hints.threshold
    return (
        f"Read as scores, the probability of {positive!r}: {first_few(models, 10)}. A score of "
        f"{threshold:g} or more predicts {positive!r}, and a lower one {negative!r}. --positive "
        "and --threshold change that."
    )


def margin_note(models: Sequence[str]) -> str:
    return (
        f"The scores of {first_few(models, 10)} lie outside 0 to 1. Only their order counts for "
        "roc_auc, so they are mapped into that range in the same order. If one is no model, "
        "--ignore it."
    )


def at_thresholds(collection: Collection, name: str | None, thresholds: np.ndarray) -> Collection:
    """Predicts the class of this name wherever its probability reaches a model's threshold [K].

    A model whose threshold is NaN keeps its predictions.
    """
    if collection.probabilities is None or collection.num_classes != 2:
        raise InputError(
            "--threshold is for scores, or for the probabilities of two classes. Here there are "
            + ("none." if collection.probabilities is None else f"{collection.num_classes}.")
        )
    positive = positive_among(collection.class_names, name)
    if positive is None:
        raise InputError(
            f"--threshold needs --positive, one of {first_few(collection.class_names)}."
        )
    items = np.arange(collection.num_items)
    blocks = np.array_split(items, 1 + len(items) // _ROWS_AT_ONCE)
    scores = np.concatenate([collection.probabilities[block][:, :, positive] for block in blocks])
    # Rounded as the scores were, a threshold of 0.7 still takes in a score of 0.7.
    is_positive = scores.astype(np.float32) >= thresholds.astype(np.float32)
    predictions = np.where(is_positive, positive, 1 - positive).astype(collection.predictions.dtype)
    is_kept = (collection.predictions == MISSING) | np.isnan(thresholds)
    predictions[is_kept] = collection.predictions[is_kept]
    return dataclasses.replace(collection, predictions=predictions)


def is_outside(values: np.ndarray) -> np.ndarray:
    return (values < 0) | (values > 1 + _ROUNDING)


def require_range(model: str, values: np.ndarray, rows: np.ndarray, hints: Hints) -> None:
    for row, column in np.argwhere(is_outside(values))[:1]:
        if np.nanmin(values) >= 0 and 10 < np.nanmax(values) <= 100:
            advice = "If they are percentages, divide them by 100."
        elif values.shape[1] > 1:
            advice = "Apply a softmax to logits."
        else:
            advice = "Apply a sigmoid to logits or margins, unless the metric is roc_auc."
        raise InputError(
            f"{model!r} has {values[row, column]:g} in row {rows[row]}, but probabilities or "
            f"scores must lie between 0 and 1. {advice} If they are quantities, add --metric mae "
            "or --metric rmse. --models names columns of classes, and --ignore any other column."
        )
    if hints.needs_probabilities:
        for row in np.flatnonzero(np.isnan(values).all(axis=1)):
            raise InputError(
                f"{model!r} has no score in row {rows[row]}, and {hints.metric_name} needs one for "
                "every item. Fill it in, or leave out that item or model."
            )
