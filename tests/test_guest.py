"""jaxsel inside someone else's JAX program."""

import jax
import numpy as np
import pytest

import jaxsel
from jaxsel.engine import checks
from jaxsel.strategies.registry import STRATEGIES
from tests.helpers import mostly_thorough, python, simulated_arrays


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", mostly_thorough(STRATEGIES, "model_picker", "bayes_picker", "bayes_race")
)
def test_x64_changes_no_result(name):
    def run():
        strategy = STRATEGIES[name]()
        collections = checks._collection, checks.graded_collection, checks.vote_collection
        collection = collections[strategy.outputs_shown]()
        return jaxsel.simulate(
            collection, strategy, realisations=1, trace=True, confirm=True, devices=1
        )

    with jax.enable_x64():
        wide = run()
    plain = run()
    np.testing.assert_array_equal(wide.runs[name].picks, plain.runs[name].picks)
    assert wide.summary() == plain.summary()


@pytest.mark.slow
def test_x64_changes_nothing_in_a_live_selection(tmp_path):
    def run(file):
        arrays = simulated_arrays(items=200, models=20)
        labels = arrays.pop("labels")
        selection = jaxsel.Selection.start(arrays, tmp_path / file)
        for _ in range(2):
            selection.tell({q.item_id: labels[int(q.item_id)] for q in selection.ask(10)})
            selection.confirm()
        return selection.labels(), selection.status()

    with jax.enable_x64():
        wide = run("wide")
    assert wide == run("plain")


@pytest.mark.slow
def test_simulate_uses_threads_and_leaves_the_callers_devices_alone():
    script = """
import jax, jaxsel, numpy as np
rng = np.random.default_rng(0)
classes = rng.integers(3, size=(90, 5))
data = jaxsel.load({"predictions": classes[:, 1:], "labels": classes[:, 0]})
settings = {"realisations": 6, "pool_size": 30, "chunk_size": 2}
one, three = (jaxsel.simulate(data, "random", devices=n, **settings) for n in (1, 3))
assert np.array_equal(one.gaps("random"), three.gaps("random"))
print(jax.device_count(), jax.config.jax_num_cpu_devices)
"""
    done = python("-c", script)
    assert done.stdout == "1 -1\n", done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "platforms"), [("", "cpu"), ("import jax\n", "None")], ids=["plain", "with JAX"]
)
def test_a_race_leaves_the_accelerators_to_the_users_model(
    tmp_path, monkeypatch, script, platforms
):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    script += """
import os, sys
models, items = ["a", "b"], range(9)
def evaluate(model, item):
    config = sys.modules["jax"].config
    own = [name for name in os.environ if name.endswith(("JAX_PLATFORMS", "PREALLOCATE"))]
    print("found", config.jax_platforms, config.jax_default_device, own)
    return 1
"""
    (tmp_path / "script.py").write_text(script)
    done = python("-m", "jaxsel", "race", "script.py", "--budget", 1, cwd=tmp_path)
    assert f"found {platforms} None []" in done.stdout, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("asked", "platforms"), [(None, "cpu"), ("cpu,", "cpu,")])
def test_a_command_starts_only_the_cpu_unless_asked(tmp_path, monkeypatch, asked, platforms):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    if asked:
        monkeypatch.setenv("JAX_PLATFORMS", asked)
    (tmp_path / "p.csv").write_text("a,b\nx,x\ny,y\n")
    script = """
import atexit, sys
from jaxsel.cli import main
atexit.register(lambda: print("found", sys.modules["jax"].config.jax_platforms))
main()
"""
    done = python("-c", script, "start", "p.csv", "--into", "pick", cwd=tmp_path)
    assert f"found {platforms}\n" in done.stdout, done.stderr
