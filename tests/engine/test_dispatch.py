import re

import jax
import pytest
from jax.sharding import NamedSharding, PartitionSpec

from jaxsel.data.simulated import Recipe, generate
from jaxsel.engine.checks import graded_collection, vote_collection
from jaxsel.engine.loop.plan import Plan
from jaxsel.engine.pools import Realisations
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.runtime import devices
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.engine.runtime.dispatch import label_on_mesh
from jaxsel.engine.runtime.padding import common_shapes, stack
from jaxsel.engine.simulation import compare
from jaxsel.strategies.registry import STRATEGIES

COLLECTION = generate("small", Recipe(60, 4, 3, (), (0.8, 0.7, 0.6, 0.5), 0.2, 0.5, 0.0))
PROTOCOL = Protocol(realisations=6, pool_size=40, budget=40)


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", STRATEGIES)
def test_every_grid_lowers_for_accelerators(name, platform):
    strategy, mesh = STRATEGIES[name](), devices.mesh()
    pools = Realisations(COLLECTION, PROTOCOL)
    if strategy.outputs_shown:
        data = graded_collection() if strategy.takes_grades else vote_collection()
        pools = Realisations(data, Protocol.of(data, pool_size=40))
    problems = [pools.problem(0, strategy)]
    chunk = stack(problems, common_shapes(problems, problems), 2 * mesh.size)
    chunk = jax.device_put(chunk, NamedSharding(mesh, PartitionSpec(devices.AXIS)))
    export = jax.export.export(label_on_mesh, platforms=[platform])
    plan = Plan.of(strategy, pools)
    program = export(plan, mesh, 2, strategy.params, chunk).mlir_module()
    assert not re.search(r"f64|callback", program)
    for product in re.findall(r"stablehlo.dot_general.*", program):
        assert "HIGHEST" in product


def test_stored_chunks_are_not_run_again(tmp_path, monkeypatch):
    def run(protocol):
        execution = Execution(chunk_size=3, checkpoints=tmp_path)
        return compare(COLLECTION, [STRATEGIES["random"]()], protocol, execution).summary()

    whole, calls, call = run(PROTOCOL), [], jax.stages.Compiled.__call__
    next(tmp_path.glob("*-3.npz")).unlink()
    monkeypatch.setattr(jax.stages.Compiled, "__call__", lambda *a: calls.append(1) or call(*a))
    assert run(PROTOCOL) == whole
    assert len(calls) == 1
    assert run(Protocol(**vars(PROTOCOL) | {"seed": 1})) != whole
    assert len(calls) == 3
