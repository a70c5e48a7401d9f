"""Keeping compiled programs from one process to the next."""

import os

import platformdirs


def keep_compilations() -> None:
    """For the commands alone: in a user's program, JAX's settings are theirs.

    Call it before JAX is imported. Worker processes inherit the environment.
    """
    folder = platformdirs.user_cache_path("jaxsel") / ".compiled"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
