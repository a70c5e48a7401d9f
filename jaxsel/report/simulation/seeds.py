"""Telling which runs of a sweep belong together."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxsel.engine.results.result import Result
from jaxsel.engine.results.seeds import pooled
from jaxsel.report.simulation.styles import honest_title


class Stored(NamedTuple):
    path: Path  # of a results.npz
    config: Mapping[str, str]  # by dotted key


class _Group(NamedTuple):
    """The runs of one experiment."""

    result: Result
    seeds: list[int]
    shared: dict[str, str]  # the settings of all strategies alike, and the data's hash
    own: dict[str, str]  # those of single strategies


def pool_seeds(stored: Sequence[Stored]) -> dict[str, Result]:
    """Pools the runs that differ only in their seeds, and joins those that share their pools."""
    by_seed: dict[tuple[tuple[str, str], ...], dict[int, Result]] = {}
    for path, config in stored:
        result = Result.load(path)
        settings = {k: v for k, v in config.items() if k.split(".")[0] not in ("seed", "dataset")}
        key = tuple(sorted((settings | {"data": result.sha256[:12]}).items()))
        by_seed.setdefault(key, {})[result.protocol.seed] = result  # a repeat adds no pools

    groups: list[_Group] = []
    for key, results in by_seed.items():
        own = {k: v for k, v in key if k.split(".")[0] in ("strategies", "epsilon")}
        shared, seeds = {k: v for k, v in key if k not in own}, sorted(results)
        _join(groups, _Group(pooled([results[seed] for seed in seeds]), seeds, shared, own))
    titled: dict[str, Result] = {}
    for number, group in enumerate(groups, 1):
        title = _title(group, groups)
        titled[f"{title} #{number}" if title in titled else title] = group.result
    return titled


def _join(groups: list[_Group], new: _Group) -> None:
    """Adds its strategies to a group that has the same pools and none of them, if there is one."""
    for index, old in enumerate(groups):
        is_new = old.result.runs.keys().isdisjoint(new.result.runs)
        if is_new and (old.shared, old.seeds) == (new.shared, new.seeds):
            result = dataclasses.replace(old.result, runs=old.result.runs | new.result.runs)
            groups[index] = _Group(result, old.seeds, old.shared, new.own | old.own)
            return
    groups.append(new)


def _title(group: _Group, groups: Sequence[_Group]) -> str:
    """The collection's name, and the settings that tell this group from others on it."""
    name = group.result.dataset
    alike = [other.shared | other.own for other in groups if other.result.dataset == name]
    words = [
        f"{key.removeprefix('strategies.')}={value}"
        for key, value in (group.shared | group.own).items()
        if any(other.get(key, value) != value for other in alike)
        and not (key.endswith(".epsilon") and value == group.own.get("epsilon"))
    ]
    return honest_title(" ".join([name, *words]), group.result)
