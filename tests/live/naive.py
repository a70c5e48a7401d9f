"""A selection as plainly as it can be written: dicts by name, and every possible labelling."""

import itertools
import statistics
from collections import Counter

import numpy as np

ROUNDING, THRESHOLD = 1e-9, 0.3
SIDES = {"left": 1, "tie": 0, "right": -1}
TEXTS = ["xxxx", "yyyy zzzz", "uuuu vvvv wwww"]  # so unlike that any two are a dispute


class Case:
    """What was said about one item or output, by the rules of docs/guide/team.md."""

    def __init__(self):
        self.owners, self.votes = {}, {}  # the owner's answer is under the key None
        self.is_reviewed = self.is_decided = False
        self.aside = {}

    def said(self):
        return [a for a in [*self.owners.values(), *self.votes.values()] if a is not None]

    def label(self, combine):
        owners = self.owners.get(None)
        if owners is not None and (self.is_decided or not self.is_reviewed):
            return owners
        return combine(self.said()) if self.said() else None

    def tell(self, answer, by, replace, combine):
        """None is a skip, which never takes the place of a label."""
        if by is not None:
            if self.votes.get(by) is None or (replace and answer is not None):
                self.votes[by] = answer
        elif answer is None:
            if not (self.owners or self.votes):
                self.owners[None] = None
        elif self.label(combine) is None or replace:
            is_repeat = self.owners.get(None) == answer and not self.is_reviewed
            self.is_decided |= bool(self.said()) and not is_repeat
            self.owners[None] = answer


def commonest(said):
    (first, most), *others = Counter(said).most_common()
    return None if others and others[0][1] == most else first


def middle_side(said):
    median = statistics.median(map(SIDES.get, said))
    is_split = median == 0 and "tie" not in said
    return None if is_split else {1: "left", -1: "right"}.get(median, "tie")


def median_within(leeway):
    def combine(said):
        low, high = statistics.median_low(said), statistics.median_high(said)
        return (low + high) / 2 if high - low <= leeway else None

    return combine


def value(metric, outputs, labels):
    """[L] One model's value by the metric's definition, from outputs [N] and labellings [L, N]."""
    if metric == "accuracy":
        return np.mean(outputs == labels, axis=1)
    if metric == "cost":
        return -np.mean((outputs != labels) * np.where(labels == "eel", 3, 1), axis=1)
    if metric == "macro_f1":
        classes = np.unique(np.r_[outputs, labels.ravel()])
        occurs = [(labels == name).any(axis=1) | (name in outputs) for name in classes]
        return sum(_f1(outputs == name, labels == name) for name in classes) / sum(occurs)
    if metric in ("wer", "token_f1"):  # Two of these texts have all words in common, or none.
        said, true = (np.char.count(texts, " ") + (texts != "") for texts in (outputs, labels))
        errors = (outputs != labels) * np.maximum(said, true)
        return np.mean(errors == 0, axis=1) if metric != "wer" else -errors.sum(1) / true.sum(1)
    if metric == "mae":
        return -np.mean(abs(outputs - labels), axis=1)
    if metric == "rmse":
        return -np.sqrt(np.mean((outputs - labels) ** 2, axis=1))

    is_so, says_so = labels == "yes", outputs >= THRESHOLD
    if metric == "f1":
        return _f1(says_so, is_so)
    if metric == "log_loss":
        return np.mean(np.log(np.where(is_so, outputs, 1 - outputs)), axis=1)
    if metric == "roc_auc":
        pairs, signs = is_so[:, :, None] & ~is_so[:, None], np.sign(outputs[:, None] - outputs)
        return 0.5 + 0.5 * (pairs * signs).sum(axis=(1, 2)) / pairs.sum(axis=(1, 2)).clip(min=1)
    assert metric == "balanced_accuracy"
    sides = is_so, ~is_so
    recalls = [(side & (says_so == is_so)).sum(axis=1) / side.sum(axis=1).clip(1) for side in sides]
    return sum(recalls) / sum(side.any(axis=1).astype(int) for side in sides)


def _f1(says_so, is_so):
    return 2 * (says_so & is_so).sum(axis=1) / (says_so.sum() + is_so.sum(axis=1)).clip(min=1)


def values_by_labels(metric, outputs, known):
    """[L, K] Under every labelling that agrees with the known labels [N], where None is a gap."""

    def possible(row):
        if metric in ("mae", "rmse"):  # A gap is at its largest or least at one of these.
            return [*set(row), row.min() - 1e4, row.max() + 1e4]
        if metric in ("wer", "token_f1"):
            return [*TEXTS, "q " * 30 + "q"]
        if metric in ("accuracy", "macro_f1"):
            return ["cat", "dog", "eel", "a class that nobody predicts"]
        return ["cat", "dog", "eel"] if metric == "cost" else ["no", "yes"]

    options = (possible(outputs[n]) if label is None else [label] for n, label in enumerate(known))
    labellings = np.array(list(itertools.product(*options)))
    return np.column_stack([value(metric, own, labellings) for own in outputs.T])


def values_by_grades(texts, known):
    """[L, K] With the missing grades [N, K] at their best and at their worst for each model."""
    is_own = np.stack([texts == texts[:, [model]] for model in range(texts.shape[1])])
    return np.where(np.isnan(known), np.concatenate([is_own, ~is_own]), known / 4).mean(axis=1)


def is_within(values, tolerance, is_loss):
    """[L, K] Whether no model beats this one by more than the tolerance."""
    best = values.max(axis=1, keepdims=True)
    return best - values <= tolerance / 100 * (abs(best) if is_loss else 1) + ROUNDING
