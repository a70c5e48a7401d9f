"""Telling whether a stored run is the one that `resume=true` asks for."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

from omegaconf import OmegaConf

from jaxsel import config
from jaxsel.report.simulation.folder import EXECUTION_KEYS


def differences(
    stored: Mapping[str, Any], asked: Mapping[str, Any], task: config.Task
) -> list[str]:
    """Describes each difference between the config and data of two runs' records.

    A record lacks the keys that were added to jaxsel after it was written. Such a key makes no
    difference while the task leaves it at its default.
    """
    then, now = _by_key(stored["config"]), _by_key(asked["config"])
    defaults, given = _by_key(_defaults(task)), _by_key(dataclasses.asdict(task))
    at_default = {key for key, value in given.items() if defaults.get(key) == value}
    found = [
        f"{key} was {then.get(key, 'not set')} and is now {now.get(key, 'not set')}"
        for key in then | now
        if then.get(key) != now.get(key) and (key in then or key not in at_default)
    ]
    if stored["dataset"].get("sha256") != asked["dataset"]["sha256"]:
        found.append("the data differ")
    return found


def _defaults(task: config.Task) -> dict[str, Any]:
    """Returns the defaults of the task's schema, and of the built-in strategies' parameters."""
    strategies: dict[str, Any] = {}
    for file in (config.FOLDER / "strategies").glob("*.yaml"):
        nodes: Any = OmegaConf.to_container(OmegaConf.load(file))
        strategies |= nodes
    for node in strategies.values():
        del node["_target_"]  # A whole strategy that a record lacks does make a difference.
    return dataclasses.asdict(type(task)()) | {"strategies": strategies}


def _by_key(settings: Mapping[str, Any]) -> dict[str, str]:
    """Returns each setting that can change a result as JSON, under its dotted key."""

    def leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, Mapping):
            for name, inner in value.items():
                yield from leaves(f"{key}.{name}", inner)
        else:
            yield key, json.dumps(value, default=repr)

    keys = (key for key in settings if key not in EXECUTION_KEYS)
    return dict(leaf for key in keys for leaf in leaves(key, settings[key]))
