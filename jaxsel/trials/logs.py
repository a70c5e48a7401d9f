"""Reads a user's own study from Optuna, or from any table with a row for each trial."""

import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.arguments import listed
from jaxsel.formats.tables.files import OTHER_SPREADSHEETS, is_table, read_table
from jaxsel.formats.tables.numbers import numbers
from jaxsel.formats.tables.table import Table, fold
from jaxsel.trials import adaptivity, columns, order, storages
from jaxsel.trials.optuna_studies import Range, Record, record_of

MIN_TRIALS, MAX_GROUPS = 10, 20
ALL = "all trials"  # the only group, if no column gives variants
MAX_SCORE = 1e50  # keeps every power of a score that the statistics need within float64
_FINISHED = (
    "complete",
    "completed",
    "finished",
    "done",
    "ok",
    "success",
    "succeeded",
    "terminated",
    "",
)
_UNFINISHED = (
    "fail",
    "failed",
    "pruned",
    "running",
    "waiting",
    "pending",
    "crashed",
    "killed",
    "preempted",
    "error",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Log:
    """The finished trials of a study, in the order in which they were drawn."""

    score_name: str
    group_name: str | None
    study: str | None  # its name in Optuna
    minimize: bool
    direction_recorded: bool
    scores: np.ndarray  # [T]
    groups: np.ndarray  # [T] each trial's variant, as text
    parameters: dict[str, np.ndarray]  # [T] those that vary: numbers with NaN for a gap, or text
    ranges: dict[str, Range]  # of those parameters whose search space is known
    left_out: dict[str, int]  # the number of trials for each reason
    is_whole_grid: bool
    ordered_by: str | None  # None if the trials stand in the order of the table's rows
    order_lost: str | None  # the reason why this is not the order of drawing, if there is one


def read_log(
    trials: Any,
    by: str | None = None,
    score: str | None = None,
    ignore: Sequence[str] = (),
    *,
    study: str | None = None,
    minimize: bool | None = None,
) -> Log:
    """Reads a table or an Optuna storage at a path or URL, a data frame, or an Optuna study."""
    ignore = [str(name) for name in listed("ignore", ignore)]
    by, score, study = (None if name is None else str(name) for name in (by, score, study))
    if isinstance(trials, str | os.PathLike):
        source = storages.without_password(str(trials))
    elif hasattr(trials, "get_trials") or hasattr(trials, "columns"):
        source = "The study" if hasattr(trials, "get_trials") else "The data frame"
    else:
        raise InputError(
            "trials must be an Optuna study, its storage's URL, a path or a data frame, "
            f"not {type(trials).__name__}."
        )
    with naming(source):
        return _from_record(_record(trials, study), by, score, ignore, minimize)


def _record(trials: Any, study: str | None) -> Record:
    is_place = isinstance(trials, str | os.PathLike)
    if is_place and storages.is_storage(str(trials)):
        with storages.opened(str(trials), study) as found:
            return record_of(found)
    if hasattr(trials, "get_trials"):
        record = record_of(trials)
    elif is_place:
        record = Record(table=_table_at(Path(trials).expanduser()))
    else:
        record = Record(table=Table.from_frame(trials))
    if study not in (None, record.name):
        raise InputError("--study picks a study from an Optuna storage, and this is none.")
    return record


def _table_at(path: Path) -> Table:
    if not is_table(path) and path.suffix.lower() not in OTHER_SPREADSHEETS:
        path.stat()  # An absent file gets the system's plain message.
        raise InputError(
            "it is not an Optuna storage, and a table's name must end in .csv, .tsv, .jsonl, "
            ".xlsx or .parquet."
        )
    return read_table(path)


def _direction(record: Record, score: str, minimize: bool | None) -> bool:
    """Returns whether lower scores are better."""
    recorded = record.minimizes.get(score)
    if recorded is not None and minimize is not None and bool(minimize) != recorded:
        raise InputError(
            f"the study {'minimises' if recorded else 'maximises'} {score}, and "
            f"--{'minimize' if minimize else 'maximize'} says the opposite. Leave that out."
        )
    return bool(minimize) if recorded is None else recorded


def _from_record(
    record: Record, by: str | None, score: str | None, ignore: Sequence[str], minimize: bool | None
) -> Log:
    table = record.table
    by = None if by is None else columns.named(table, by)
    score = record.objective(score) or score
    score = columns.named(table, score) if score else columns.usual_score(table)
    ignored = {columns.named(table, name) for name in ignore}

    state = table.find("state", "status")
    scores = numbers(table, score)
    groups = table.columns[by].spelt_alike().cells() if by else np.full(len(table), ALL, object)
    reasons = np.select([~np.isfinite(scores), groups == ""], [f"no {score}", f"no {by}"], "")
    reasons = np.where(columns.is_infeasible(table, ignored), "infeasible", reasons)
    if state:
        states = _states(table, state, is_ignored=state in ignored)
        reasons = np.where(np.isin(states, _FINISHED), reasons, states)
    finished = np.flatnonzero(reasons == "")
    left_out = dict(Counter(reasons[reasons != ""].tolist()))
    _require_comparable(groups[finished], by, left_out)
    if len(huge := finished[abs(scores[finished]) > MAX_SCORE]):
        raise InputError(
            f"row {table.row_numbers[huge[0]]} has {scores[huge[0]]:g} as its {score}, which is "
            "too large to average. If that trial failed, leave the cell empty."
        )

    found = order.find(table, finished, groups[finished], ignored)
    taken = {score, state, found.column, *ignored, *order.date_columns(table)}
    drawn = {
        name: groups if name == by else _settings(table, name)
        for name in columns.hyperparameters(table, by, taken)
    }
    parameters = {name: values[found.rows] for name, values in drawn.items()}
    parameters = {name: v for name, v in parameters.items() if len(set(v.astype(str))) > 1}
    # A grid is whole although some of its fits failed, and also once those were run again.
    is_whole_grid = any(
        adaptivity.is_whole_grid(groups[rows], [drawn[n][rows] for n in parameters if n != by])
        for rows in (finished, np.flatnonzero(groups != ""))
    )
    return Log(
        score_name=score,
        group_name=by,
        study=record.name,
        minimize=_direction(record, score, minimize),
        direction_recorded=score in record.minimizes,
        scores=scores[found.rows],
        groups=groups[found.rows],
        parameters=parameters,
        ranges=record.ranges,
        left_out=left_out,
        is_whole_grid=is_whole_grid,
        ordered_by=found.column,
        order_lost=found.doubt or _sorting(table, found, groups, score, list(parameters)),
    )


def _settings(table: Table, name: str) -> np.ndarray:
    """[rows] Returns a hyperparameter's numbers, or its categories as the user spelt them."""
    values = columns.values(table, name)
    if values.dtype != object:
        return values
    spellings = dict(zip(values, table.columns[name].cells(), strict=True)) | {"": ""}
    return np.array([spellings[value] for value in values], object)


def _sorting(
    table: Table, found: order.Order, groups: np.ndarray, score: str, parameters: list[str]
) -> str | None:
    """Says what the trials are sorted by, if anything, in the whole table or in each variant."""
    suspects = [score, *parameters]
    if not found.is_recorded:
        suspects += columns.results(table)
    # A recorded order is seldom wrong, and an optimiser that settles can look a little sorted.
    unlikely = 1e-6 if found.is_recorded else 1e-3
    for name in suspects:
        column = numbers(table, name) if name == score else columns.values(table, name)
        values = column[found.rows]
        chance = order.chance_of_sorting(values, groups[found.rows])
        if name not in parameters:
            chance = min(chance, order.chance_of_sorting(values, np.zeros(len(values))))
        if chance < unlikely:
            advice = "" if found.is_recorded else ". Add a column 'number' with their true order"
            return f"the trials are sorted by {name}{advice}"
    return None


def _states(table: Table, name: str, is_ignored: bool) -> np.ndarray:
    states = table.columns[name].mapped(lambda text: fold(text).removeprefix("trialstate."))
    if is_ignored:  # A trial that is known to be unfinished is still no result.
        return states.mapped(lambda state: state if state in _UNFINISHED else "").cells()
    if unknown := sorted(set(states.values) - {*_FINISHED, *_UNFINISHED}):
        raise InputError(
            f"it is unclear whether a trial with the {name} {unknown[0]!r} is finished. "
            f"Write complete or failed, or add --ignore {name!r} to count it if it has a score."
        )
    return states.cells()


def _require_comparable(groups: np.ndarray, by: str | None, left_out: dict[str, int]) -> None:
    sizes = Counter(groups.tolist())
    if len(groups) < MIN_TRIALS:
        others = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        raise InputError(
            f"it has {len(groups)} finished trials, and an audit needs {MIN_TRIALS}."
            + (f" Left out: {others}." if others else "")
        )
    if by and not 2 <= len(sizes) <= MAX_GROUPS:
        raise InputError(
            f"{by!r} must split the trials into 2 to {MAX_GROUPS} groups, and has the "
            f"{'single group' if len(sizes) == 1 else 'groups'} {first_few(list(sizes))}."
        )
