"""Stored executables are served when nothing has changed, and never otherwise."""

import dataclasses
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest

import jaxsel
from jaxsel import cache, executables, fingerprints
from jaxsel.core.claim import Claim
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.strategies.driver import Pick
from jaxsel.strategies.model_picker import model_picker
from jaxsel.strategies.registry import STRATEGIES

PROBE = """
import functools, jax, jax.numpy as jnp

traces = []

@functools.partial(jax.jit, static_argnums=0)
def root(factor, matrix):
    traces.append(factor)
    return 1 * factor * jnp.linalg.cholesky(matrix)

@functools.partial(jax.jit, static_argnums=0)
def scaled(factor, tree):
    traces.append(factor)
    return factor * jax.tree.leaves(tree)[0]
"""
ONES = np.ones(3, np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "kept_in", lambda: tmp_path / "compiled")
    return tmp_path / "compiled"


@pytest.fixture
def probe(monkeypatch):
    """A module that passes for one of jaxsel's."""
    module = type(sys)("jaxsel.probe")
    exec(PROBE, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module


def call(probe, factor=2, tree=ONES):
    """The result, and whether the function was traced for it."""
    probe.scaled.clear_cache()
    probe.traces.clear()
    result = executables.compiled(probe.scaled, (factor,), tree)(tree)
    return result.tolist(), bool(probe.traces)


@pytest.mark.slow
def test_a_later_process_loads_it_until_the_source_changes(tmp_path):
    source = tmp_path / "jaxsel"
    source.mkdir()
    for name in ("__init__", "cache", "executables", "fingerprints"):
        shutil.copy(Path(jaxsel.__file__).with_name(f"{name}.py"), source)
    shutil.copy(Path(jaxsel.__file__).with_suffix(".pyi"), source)
    (source / "probe.py").write_text(PROBE)
    script = """
import numpy as np
from jaxsel import cache, executables, probe
cache.keep_compilations()
nine = np.full((1, 1), 9, np.float32)
print(executables.compiled(probe.root, (2,), nine)(nine).item(), len(probe.traces))
"""

    def process():
        variables = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "compiled")}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).split()

    assert process() == ["6.0", "1"]
    assert process() == ["6.0", "0"]  # it calls LAPACK, which no lowering of its own has loaded
    (source / "probe.py").write_text(PROBE.replace("1 * factor", "5 * factor"))
    assert process() == ["30.0", "1"]


def test_other_arguments_and_settings_get_other_entries(folder, probe, monkeypatch):
    assert call(probe) == ([2, 2, 2], True)
    assert call(probe, tree=3 * ONES) == ([6, 6, 6], False)
    assert call(probe, factor=3) == ([3, 3, 3], True)
    assert call(probe, tree=ONES[:2]) == ([2, 2], True)
    for tree in (ONES.astype(np.int32), Pick(ONES, None), jax.device_put(ONES, jax.devices()[1])):
        assert [call(probe, tree=tree) for _ in range(2)] == [([2] * 3, True), ([2] * 3, False)]
    for setting in (jax.enable_x64(True), jax.default_matmul_precision("highest")):
        with setting:
            assert call(probe)[1]
    with monkeypatch.context() as changed:
        changed.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true")
        assert call(probe)[1]
    assert not call(probe)[1]


def test_a_loaded_executable_knows_its_shapes_and_memory(folder, probe):
    mesh = jax.sharding.Mesh(jax.devices()[:0:-1], "rows")
    sharding = jax.NamedSharding(mesh, jax.P("rows"))
    shape = jax.ShapeDtypeStruct((4,), np.float32, sharding=sharding)
    fresh, loaded = (executables.compiled(probe.scaled, (2,), shape) for _ in range(2))
    assert loaded.runtime_executable() is not fresh.runtime_executable()
    assert loaded.out_info == fresh.out_info
    assert loaded.memory_analysis().argument_size_in_bytes == 8
    assert loaded(jax.device_put(np.arange(4.0), sharding)).tolist() == [0, 2, 4, 6]


def test_a_program_that_jax_has_cached_is_stored_whole(folder, probe):
    for _ in range(2):  # the second comes from JAX's own cache
        probe.scaled.clear_cache()
        probe.scaled(7, ONES)
    executables.compiled(probe.scaled, (7,), ONES)
    assert call(probe, factor=7) == ([7, 7, 7], False)


@pytest.mark.parametrize("harm", ["cut", "flipped", "swapped", "open to others"])
def test_a_doubtful_entry_is_replaced(folder, probe, harm):
    call(probe, factor=3)
    (other,) = folder.iterdir()
    call(probe)
    (entry,) = set(folder.iterdir()) - {other}
    content = entry.read_bytes()
    flipped = content[:2000] + bytes([content[2000] ^ 1]) + content[2001:]
    harmed = {"cut": content[:100], "flipped": flipped, "swapped": other.read_bytes()}
    entry.write_bytes(harmed.get(harm, content))
    entry.chmod(0o666 if harm == "open to others" else 0o600)
    assert [call(probe), call(probe)] == [([2, 2, 2], True), ([2, 2, 2], False)]
    assert set(folder.iterdir()) == {entry, other}


@pytest.mark.parametrize("obstacle", ["library", "no folder", "edited source", "processes", "jax"])
def test_it_compiles_as_usual_where_it_cannot_store(folder, probe, monkeypatch, obstacle):
    if obstacle == "library":
        monkeypatch.setattr(cache, "kept_in", lambda: None)
    elif obstacle == "no folder":
        folder.write_text("a file is in the way")
    elif obstacle == "edited source":
        monkeypatch.setattr(jaxsel, "_IMPORTED_AT", 0)
    elif obstacle == "processes":
        monkeypatch.setattr(jax, "process_count", lambda: 2)
    else:
        monkeypatch.delattr(executables.serialize_executable, "serialize")
    assert [call(probe), call(probe)] == [([2, 2, 2], True)] * 2


def test_a_users_tree_is_never_stored(folder, probe):
    class Own(NamedTuple):
        values: np.ndarray

    assert call(probe, tree=Own(ONES)) == ([2, 2, 2], True)
    assert not folder.exists()


def test_built_in_strategies_are_told_apart_by_value():
    priced = [Accuracy(claim=Claim(1.0, 0.9, (1.0, price))) for price in (2.0, 3.0)]
    strategies = [make() for name, make in STRATEGIES.items() if name != "model_picker"]
    strategies += [jaxsel.bayes_picker().for_metric(metric) for metric in priced]
    strategies += [model_picker(0.4), jaxsel.bayes_race(use_costs=False)]
    assert len(set(map(fingerprints.of_value, strategies))) == len(strategies)
    # Settings are traced, so other values share an executable.
    assert fingerprints.of_value(model_picker(0.45)) == fingerprints.of_value(strategies[-2])


def test_other_peoples_code_has_no_fingerprint():
    built_in = model_picker(0.4)

    class Stricter(Accuracy):
        pass

    @functools.wraps(built_in.score)
    def disguised(*arguments):
        return -built_in.score(*arguments)

    scores = [lambda *_: 0, disguised, functools.partial(built_in.score, np.ones(2)), np.negative]
    foreign = [dataclasses.replace(built_in, score=score) for score in scores]
    for value in (*foreign, Stricter(), jaxsel.bayes_picker().for_metric(Stricter(0, True))):
        with pytest.raises(fingerprints.UnknownCodeError):
            fingerprints.of_value(value)


def test_a_call_is_compiled_once_for_each_shape(folder, probe):
    results = [executables.call(probe.scaled, (2,), tree) for tree in (ONES, 2 * ONES, ONES[:1], 3)]
    assert [result.tolist() for result in results] == [[2] * 3, [4] * 3, [2], 6]
    assert len(probe.traces) == len(list(folder.iterdir())) == 3
