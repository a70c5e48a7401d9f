"""Recovers the order in which a table's trials were drawn, and notices when it is lost."""

import math
import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from jaxsel.formats.tables.table import INDEX, Table, fold
from jaxsel.trials import columns

_NUMBERS = ("number", "trial_number")
_STARTS = (
    "datetime_start",
    "start_time",
    "started",
    "started_at",
    "created",
    "created_at",
    "timestamp",
    "date",
)
_IDS = ("trial", "trial_id", "run", "run_id", "iteration", "id", "name", INDEX, "Unnamed: 0")
_END = re.compile(r"(^|_)end|finish|complet|stop|done|updated|modified|heartbeat")
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
_LEAST_TIMES = 5  # fewer distinct times, such as the days of a short study, order too little


class Order(NamedTuple):
    rows: np.ndarray  # [T] the table's rows, from the first trial to the last
    column: str | None  # None if the rows stand as they are in the table
    is_recorded: bool = False  # trial numbers and times survive sorting, but ids may not
    doubt: str | None = None  # why this may not be the true order


def find(table: Table, rows: np.ndarray, groups: np.ndarray, ignored: Collection[str]) -> Order:
    """Orders the rows by trial numbers, else by times, else by ids that count up.

    `groups` [T] holds the variant of each of the `rows` [T]. Times that cannot be read cast doubt
    on the order of the rows, unless the user has `ignored` their column.
    """
    if name := table.find(*_NUMBERS):
        numbers = columns.values(table, name)[rows]
        if _are_distinct_numbers(numbers):
            return Order(rows[np.argsort(numbers)], name, is_recorded=True)
        if all(_are_distinct_numbers(numbers[groups == group]) for group in set(groups)):
            # Each variant had a study of its own, which counted from the start.
            return Order(rows[np.lexsort((numbers, groups))], name, is_recorded=True)

    starts = [name for name in map(table.find, _STARTS) if name]
    doubts = []
    for name in dict.fromkeys(starts + date_columns(table)):
        times = _start_times(table, name)[rows]
        if name not in starts and _END.search(fold(name)):
            # Of trials that run side by side the slow ones end last, which looks like crowding.
            steps = np.diff(times[~np.isnan(times)])
            if name not in ignored and steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
                doubts.append(
                    f"the trials are sorted by {name}, and an end time is no order of drawing. Add "
                    f"their start times, or --ignore {name!r} if they ran one by one, oldest first"
                )
        elif np.isnan(times).any():
            if name not in ignored and table.columns[name].counts():
                doubts.append(
                    f"not every trial has a time such as 2025-01-31 14:05:00 as its {name}. Write "
                    f"the times that way, or add --ignore {name!r} if the rows are oldest first"
                )
        elif len(set(times)) >= _LEAST_TIMES:
            # Lots break the ties, since the rows themselves may have been sorted.
            lots = np.random.default_rng(0).random(len(rows))
            return Order(rows[np.lexsort((lots, times))], name, is_recorded=True)

    for name in filter(None, map(table.find, _IDS)):
        if (counts := _counts(table.columns[name].cells()[rows], len(table))) is not None:
            if name == INDEX and doubts and (np.diff(counts) > 0).all():
                break  # this index only numbers the rows
            return Order(rows[np.argsort(counts)], name)
    return Order(rows, None, doubt=doubts[0] if doubts else None)


def date_columns(table: Table) -> list[str]:
    texts = {name: column.counts() for name, column in table.columns.items()}
    return [name for name in texts if texts[name] and all(map(_ISO_DATE.match, texts[name]))]


def chance_of_sorting(values: np.ndarray, groups: np.ndarray) -> float:
    """Returns 1 unless each group's values are sorted, and else how often a shuffle would be.

    Values also count as sorted if equal ones stand together, as along an axis of a grid.
    """
    log_chance, is_known = 0.0, columns.is_known(values)
    for group in set(groups[is_known]):
        own = values[is_known & (groups == group)]
        _, codes, ties = np.unique(own, return_inverse=True, return_counts=True)
        steps = np.diff(codes)
        if np.count_nonzero(steps) >= len(ties):  # equal values do not stand together
            return 1.0
        is_monotonic = (steps >= 0).all() or (steps <= 0).all()
        if not is_monotonic and len(ties) ** 2 > 2 * len(own):  # too many levels for a grid's axis
            return 1.0
        log_ways = math.log(min(len(ties), 2)) if is_monotonic else math.lgamma(len(ties) + 1)
        log_chance += log_ways + sum(map(math.lgamma, ties + 1)) - math.lgamma(len(own) + 1)
    return math.exp(log_chance)


def _are_distinct_numbers(values: np.ndarray) -> bool:
    return values.dtype != object and len(np.unique(values[~np.isnan(values)])) == len(values)


def _start_times(table: Table, name: str) -> np.ndarray:
    """[rows] Returns the times in seconds, with NaN for any that cannot be read."""
    times = columns.values(table, name)
    if times.dtype == object:
        times = np.array([_seconds(text) for text in table.columns[name].cells()])
    # Ray Tune stamps a trial at its end, which would put the slow settings last.
    if name in ("timestamp", "date") and "time_total_s" in table.columns:
        durations = columns.values(table, "time_total_s")
        if durations.dtype != object:
            return times - np.nan_to_num(durations)
    return times


def _seconds(text: str) -> float:
    try:
        time = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        return math.nan
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _counts(ids: np.ndarray, table_size: int) -> np.ndarray | None:
    """[T] Returns the numbers that end ids such as sweep-7, if they count the trials."""
    endings = [re.search(r"\d{1,15}$", text) for text in ids]
    counts = np.array([int(ending[0]) for ending in endings if ending])
    # Random ids spread far more widely than a count from which some trials are missing.
    is_count = len(set(counts)) == len(ids) and np.ptp(counts) < 3 * table_size
    return counts if is_count else None
