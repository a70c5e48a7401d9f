"""The strategy of a live selection: settled at the start, and rebuilt from its stored settings."""

import dataclasses
from typing import Any

from jaxsel.core.metric import Metric
from jaxsel.core.settings import Settings
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError
from jaxsel.kinds.registry import KINDS
from jaxsel.live.verdict import device
from jaxsel.strategies import registry
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.driver import adapted


def settings_of(
    given: str | Strategy | None, collection: Collection, metric: Metric, seed: int
) -> dict[str, Any]:
    """The fields of `Settings` that describe it. Of several variants, the votes choose one."""
    from jaxsel.engine.runtime.devices import require_memory  # `ask` does without the engine
    from jaxsel.engine.simulation import require_suited
    from jaxsel.tuning.methods import variant_by_majority

    given = KINDS[metric.name].forecasting.strategy if given is None else given
    strategy = given if isinstance(given, Strategy) else registry.build(given)
    if "embeddings" in strategy.needs:
        raise InputError(f"{strategy.name} needs embeddings, which a selection does not keep.")
    require_suited(adapted(strategy, metric) if strategy.for_metric else strategy, collection)
    if strategy.outputs_shown:
        strategy.prepare(collection.pool())  # it may refuse to work without a budget
        if strategy.variants[1:]:
            raise InputError(f"{strategy.name} must have one value for each of its settings.")
    if "probabilities" in strategy.uses:  # it will spread each prediction over the classes
        needed = 16 * collection.predictions.size * collection.num_classes
        require_memory(needed, strategy.name, "Choose another strategy.")
    is_built_in = strategy.name in registry.STRATEGIES and strategy == registry.build(strategy.name)
    with device.on_cpu():
        parameters = variant_by_majority(strategy, collection, seed)
    return {
        "strategy": strategy.name,
        "parameters": parameters,
        "is_own_strategy": not is_built_in,
    }


def rebuilt(settings: Settings, own: Strategy | None) -> Strategy:
    """The file names no code to import, so that opening someone's selection never runs any."""
    if settings.is_own_strategy and own is None:
        raise InputError(
            f"the items are picked by your own strategy {settings.strategy!r}, whose code is not "
            "in the file. Ask from Python, with jaxsel.Selection(path, strategy=...)."
        )
    return dataclasses.replace(
        own or registry.build(settings.strategy), settings=settings.parameters
    )
