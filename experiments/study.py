"""The simulations that the tables and figures share. Each is stored, and never run twice."""

import dataclasses
import functools
import hashlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from experiments import published
from jaxsel.data.catalogue import data_folder
from jaxsel.data.collection import Collection
from jaxsel.engine.pools import true_oracle
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.result import Result
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.engine.simulation import compare
from jaxsel.files import staged
from jaxsel.loader import by_name, load
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.model_picker import DEFAULT_GRID, model_picker
from jaxsel.strategies.registry import STRATEGIES
from jaxsel.tuning.methods import wide_grid
from jaxsel.tuning.oracles import ORACLES

collection = functools.cache(by_name)

_SMALL = ("pacs", "emotion", "domain_drift")


@dataclasses.dataclass(frozen=True)
class Study:
    folder: Path
    realisations: int = 100

    def run(
        self,
        data: Collection,
        strategies: Sequence[Strategy],
        oracle: str | None = None,
        **settings: Any,
    ) -> Result:
        protocol = Protocol.of(data, **{"realisations": self.realisations} | settings)
        inputs = (data.sha256, [(s.name, s.variants) for s in strategies], oracle, protocol)
        file = f"{data.name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}.npz"
        if not (self.folder / "runs" / file).exists():
            names = ", ".join(strategy.name for strategy in strategies)
            print(f"  {data.title}: {names}, {oracle or 'true'} labels", file=sys.stderr)
            labels = ORACLES[oracle] if oracle else true_oracle
            result = compare(data, strategies, protocol, Execution(), labels)
            with staged(self.folder / "runs") as scratch:
                result.save(scratch / file)
        return Result.load(self.folder / "runs" / file)

    def fine(self, name: str) -> Result:
        grid = [value / 100 for value in range(20 if name == "domain_drift" else 35, 50)]
        return self.run(collection(name), [model_picker(grid)])

    def wide(self, name: str) -> Result:
        return self._slow_grid(name, wide_grid(collection(name)), None)

    def noisy(self, name: str, oracle: str) -> Result:
        return self._slow_grid(name, DEFAULT_GRID, oracle)

    def comparison(self, name: str) -> Result:
        """Model Picker at the thesis's ε, and its baselines."""
        baselines = [STRATEGIES[s]() for s in published.STRATEGIES if s != "model_picker"]
        strategies = [model_picker(published.THESIS[name].epsilon), *baselines]
        realisations = self.realisations * (10 if name in _SMALL else 1)
        return self.run(collection(name), strategies, realisations=realisations)

    def _slow_grid(self, name: str, grid: Sequence[float], oracle: str | None) -> Result:
        """These runs seldom end early, so the large collections get fewer pools."""
        realisations = self.realisations if name in _SMALL else -(-self.realisations * 2 // 5)
        return self.run(collection(name), [model_picker(grid)], oracle, realisations=realisations)


def real_collections(folder: str, names: Sequence[str]) -> Iterator[Collection]:
    """Those of these collections that lie in this folder under $JAXSEL_DATA."""
    for name in names:
        if (path := data_folder() / folder / f"{name}.npz").exists():
            yield load(path, metric="mae" if folder == "regression" else None)
        else:
            print(f"  {name}: left out, not in $JAXSEL_DATA/{folder}", file=sys.stderr)
