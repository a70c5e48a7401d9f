import os
from pathlib import Path

import jax
import pytest

import jaxsel

# Three, so that most numbers of realisations divide unevenly.
jax.config.update("jax_num_cpu_devices", 3)

REAL_DATA = Path(os.environ.get("JAXSEL_DATA", "no-real-data")).resolve()


@pytest.fixture(autouse=True, scope="session")
def compilation_cache(tmp_path_factory):
    """The commands share one cache, which is not the user's."""
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    """An empty data folder, so that no test depends on what has been fetched."""
    monkeypatch.setenv("JAXSEL_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def real():
    """Loads a real collection from $JAXSEL_DATA, or skips the test."""

    def load(name):
        for path in (REAL_DATA / name, REAL_DATA / f"{name}.npz"):
            if path.exists():
                return jaxsel.load(path)
        pytest.skip(f"needs the real {name} in $JAXSEL_DATA")

    return load
