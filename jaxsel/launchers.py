"""Sharing one machine among the jobs that Hydra's local launchers run side by side."""

import math
import os
from typing import Any

from hydra.conf import HydraConf
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from jaxsel.engine.runtime.devices import num_cores

# A job's config holds only its own overrides, so the sweep tells it the rest in the environment.
_JOBS = "JAXSEL_SWEEP_JOBS_AT_ONCE"
_GPUS = "JAXSEL_SWEEP_VISIBLE_DEVICES"
_SUBMITITS_MINUTES, _YEAR_IN_MINUTES = 60, 365 * 24 * 60


class ShareMachine(Callback):
    """Decides how many jobs run at once, in the process that starts the sweep."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        hydra = config.hydra
        jobs = jobs_at_once(hydra)
        os.environ[_JOBS] = str(jobs)
        if _is_joblib(hydra) and hydra.launcher.n_jobs < 0:
            hydra.launcher.n_jobs = jobs
        if _is_submitit_local(hydra):
            if "max_batch_size" in hydra.sweeper:
                hydra.sweeper.max_batch_size = jobs  # submitit starts a whole batch at once
            is_asked = any("timeout_min" in override for override in hydra.overrides.hydra)
            if hydra.launcher.timeout_min == _SUBMITITS_MINUTES and not is_asked:
                hydra.launcher.timeout_min = _YEAR_IN_MINUTES  # one's own machine has no queue
            if "CUDA_VISIBLE_DEVICES" in os.environ:
                os.environ[_GPUS] = os.environ["CUDA_VISIBLE_DEVICES"]


def jobs_at_once(hydra: HydraConf) -> int:
    """How many of a sweep's jobs share this machine. Slurm keeps its own apart."""
    launcher, cores = hydra.launcher, num_cores()
    batch = max(hydra.sweeper.get("max_batch_size") or 0, 0)  # None and -1 mean no limit
    if _is_joblib(hydra):
        workers = launcher.n_jobs if launcher.n_jobs > 0 else cores + 1 + launcher.n_jobs
    elif _is_submitit_local(hydra):
        workers = batch or cores // (launcher.cpus_per_task or 1)
    else:
        return 1
    return max(min(workers, batch or workers, _num_jobs(hydra) or workers), 1)


def take_share(hydra: HydraConf) -> int | None:
    """Leaves room for the other jobs. Returns the number of cores for this one, or None for all.

    It must come before JAX's first operation.
    """
    if hydra.mode != RunMode.MULTIRUN:
        return None
    jobs, cores = int(os.environ.get(_JOBS, 1)), num_cores()
    if jobs > 1:
        _share_gpu_memory(jobs)
    share = max(cores // jobs, 1)
    if _is_submitit_local(hydra):
        _show_gpus(hydra.launcher.gpus_per_node)
        share = min(share, hydra.launcher.cpus_per_task or share)
    return share if share < cores else None


def early_end(error: Exception) -> str | None:
    """What to say, if this is submitit's error for a job that was stopped from outside."""
    kind, text = type(error), str(error)
    if not kind.__module__.startswith("submitit."):
        return None
    if "timed-out" in text or "TIMEOUT" in text:
        cause = "ran past its time limit. Raise hydra.launcher.timeout_min"
    elif kind.__name__ == "UncompletedJobError":
        cause = "was stopped, as for lack of time or memory. See the logs in .submitit"
    else:
        return None
    return f"a job {cause}, and go on with resume=true and the same hydra.sweep.dir."


def _share_gpu_memory(jobs: int) -> None:
    # JAX would claim three quarters of a GPU for the first job to start.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if not os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION"):  # jaxlib refuses both names together
        os.environ.setdefault("XLA_CLIENT_MEM_FRACTION", f"{0.8 / jobs:.3g}")


def _show_gpus(count: int | None) -> None:
    """submitit shows a job the machine's first `count` GPUs, or none, whichever the user chose."""
    if _GPUS in os.environ:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(os.environ[_GPUS].split(",")[:count])
    elif count is None:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)


def _num_jobs(hydra: HydraConf) -> int | None:
    """In the whole sweep. None if a sweeper other than Hydra's own decides that."""
    if not hydra.sweeper._target_.endswith("BasicSweeper"):
        return None
    in_config = [f"{key}={values}" for key, values in (hydra.sweeper.params or {}).items()]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())  # for glob(*)
    counts = {}
    for override in parser.parse_overrides([*in_config, *hydra.overrides.task]):
        values = list(override.sweep_string_iterator()) if override.is_discrete_sweep() else [None]
        counts[override.get_key_element()] = len(values)
    return math.prod(counts.values())


def _is_joblib(hydra: HydraConf) -> bool:
    return hydra.launcher._target_.endswith("JoblibLauncher")


def _is_submitit_local(hydra: HydraConf) -> bool:
    return hydra.launcher._target_.endswith("LocalLauncher")
