"""Keeping compiled programs from one process to the next."""

import os
import sys

import platformdirs


def keep_compilations() -> None:
    """For the commands alone: in a user's program, JAX's settings are theirs."""
    default = platformdirs.user_cache_path("jaxsel") / ".compiled"
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(default))
    seconds = os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if jax := sys.modules.get("jax"):  # it reads the environment as it is imported
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", float(seconds))
