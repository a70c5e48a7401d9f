import gc
import os
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

import pytest

import jaxsel
import jaxsel.cache

REAL_DATA = Path(os.environ.get("JAXSEL_DATA", "no-real-data")).resolve()


def pytest_configure(config):
    """Sets up JAX, which reads the environment only when it is first imported."""
    if not hasattr(config, "workerinput"):  # workers and commands inherit all of this
        cache = tempfile.mkdtemp(prefix="jaxsel-compiled-")  # not the user's, and empty
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        if "slow" in config.option.markexpr:
            os.environ.setdefault("XLA_FLAGS", quick_compilation())

    import jax

    jax.config.update("jax_num_cpu_devices", 3)  # so that most numbers of pools divide unevenly


def quick_compilation():
    """The default and slow tests compile far longer than they run. Others test optimised code."""
    flags = "--xla_backend_optimization_level=0"
    if metadata.version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it has dropped
        flags += " --xla_cpu_use_fusion_emitters=false"
    return flags


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    """An empty data folder, so that no test depends on what has been fetched."""
    monkeypatch.setenv("JAXSEL_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def no_stored_executables(monkeypatch):
    """A command that runs in this process must not turn them on for tests that patch the code."""
    monkeypatch.setattr(jaxsel.cache, "kept_in", lambda: None)


@pytest.fixture(autouse=True)
def small_heap():
    """JAX's caches grow to millions of objects, which every garbage collection would search."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="module")
def few_executables():
    """Each takes several memory maps, and Linux allows a process 65,530."""
    yield
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        import jax

        jax.clear_caches()
        gc.unfreeze()
        gc.collect()


@pytest.fixture
def real():
    """Loads a real collection from $JAXSEL_DATA, or skips the test."""

    def load(name):
        for path in (REAL_DATA / name, REAL_DATA / f"{name}.npz"):
            if path.exists():
                return jaxsel.load(path)
        pytest.skip(f"needs the real {name} in $JAXSEL_DATA")

    return load
