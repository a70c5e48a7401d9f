"""Finds the score and the hyperparameters among the columns that tuning tools export."""

import contextlib
import re
from collections.abc import Collection

import numpy as np

from jaxsel.errors import InputError, first_few
from jaxsel.formats.tables.numbers import numbers
from jaxsel.formats.tables.table import INDEX, Table, fold

# Optuna, scikit-learn, Ray Tune and MLflow each mark their hyperparameters with a prefix.
_PREFIXES = ("params_", "param_", "config/", "config.", "params.")
_SCORES = ("value", "score", "accuracy", "values_0", "mean_test_score")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d\d?)?")
_MANY_NUMBERS = 10
_REPEATS = re.compile(r"(.*[_/.])?(seed|random_state|fold)")
_BOOKKEEPING = re.compile(
    rf"{re.escape(INDEX)}|unnamed:.*|index|rank|number|name|(created|started)(_at)?|notes|user|tags|sweep|host(name)?"
    r"|pid|(trial|run)(_name|_number)?|(.*_)?id|(.*_)?(duration|runtime|time|timestamp|date)"
    r"|(user_attrs|system_attrs|datetime|time|)_.*"
)
_RESULTS = re.compile(
    r"(.*[_/.])?(score|acc|accuracy|loss|error|f1|auc|precision|recall|r?mse|mae|r2"
    r"|perplexity|bleu|reward|duration|runtime|fit_time|time_total_s)"
    r"|(train|val|eval|test|metrics)[/.].*|values?(_\d+)?"
)


def named(table: Table, name: str) -> str:
    """Returns the column of this name, which the user may give without its prefix."""
    prefixed = (prefix + name for prefix in (*_PREFIXES, "user_attrs_"))
    return table.find(name, *prefixed) or table.require(name)


def without_prefix(name: str) -> str:
    prefix = next((p for p in (*_PREFIXES, "user_attrs_", "values_") if name.startswith(p)), "")
    return name if name.removeprefix(prefix).isdecimal() else name.removeprefix(prefix)


def usual_score(table: Table) -> str:
    if (found := table.find(*_SCORES)) and not table.find("values_1"):
        return found
    raise InputError(f"name the score with --score: one of {first_few(list(table.columns), 12)}.")


def hyperparameters(table: Table, by: str | None, taken: Collection[str | None]) -> list[str]:
    """Returns the columns that a sampler may have chosen, leaving out those that are `taken`."""
    names = [n for n in table.columns if n not in taken and not _REPEATS.fullmatch(fold(n))]
    for prefix in _PREFIXES:
        marked = [name for name in table.columns if fold(name).startswith(prefix)]
        # A single column such as param_count is no sign of a tool's prefix.
        if by in marked or len(marked) > 1:
            return [name for name in names if name in marked]
    records = {*results(table), *(name for name in names if _BOOKKEEPING.fullmatch(fold(name)))}
    return [name for name in names if name == by or name not in records]


def results(table: Table) -> list[str]:
    """Returns the columns that are named like a measurement and hold numbers.

    A loss of 0.31 is a result, but a loss of "hinge" is a setting.
    """
    names = (name for name in table.columns if _RESULTS.fullmatch(fold(name)))
    return [name for name in names if values(table, name).dtype != object]


def is_infeasible(table: Table, ignored: Collection[str]) -> np.ndarray:
    """[rows] Whether a trial breaks one of Optuna's constraints, which hold at or below zero."""
    found = np.zeros(len(table), bool)
    for name, column in table.columns.items():
        if fold(name).startswith("system_attrs_constraints") and name not in ignored:
            listed = (
                re.findall(r"(?<![\w.])-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)", text)
                for text in column.values
            )
            found |= np.array([any(float(x) > 0 for x in each) for each in listed])[column.codes]
    return found


def values(table: Table, name: str) -> np.ndarray:
    """[rows] Returns a column's numbers with NaN for a gap, or else its text."""
    column = table.columns[name].mapped(_without_gap_marks)
    with contextlib.suppress(InputError):
        found = numbers(table, name)
        if (np.isfinite(found) | (column.cells() == "")).all():
            return found
    # A word such as "auto" is a level of its own beside a few numbers, and a gap beside many.
    found = np.array([float(text) if _NUMBER.fullmatch(text) else np.nan for text in column.values])
    is_numeric = np.isfinite(found).sum() >= max(_MANY_NUMBERS, 0.8 * len(found))
    return found[column.codes] if is_numeric else column.cells()


def is_known(values: np.ndarray) -> np.ndarray:
    return values != "" if values.dtype == object else ~np.isnan(values)


def _without_gap_marks(text: str) -> str:
    return "" if text.casefold() in ("nan", "na", "n/a", "-") else text.casefold()
