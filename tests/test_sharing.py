"""A run keeps to its part of the hardware: in a container, in a sweep and under Slurm."""

import math
import os
import socket
from types import SimpleNamespace
from unittest import mock

import jax
import psutil
import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from jaxlib.xla_client import generate_pjrt_gpu_plugin_options
from omegaconf import read_write

from jaxsel import InputError, config, launchers
from jaxsel.engine.runtime import cgroups, devices, hosts

GB = 10**9


@pytest.fixture(autouse=True)
def environment():
    ours = ("CUDA_", "JAX_COORDINATOR", "JAX_LOCAL", "SLURM_", "XLA_CLIENT", "XLA_PYTHON")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    with mock.patch.dict(os.environ, kept, clear=True):
        yield


@pytest.fixture
def confine(tmp_path, monkeypatch):
    """Lays out the kernel's files for a process in control groups, on a machine of 64 cores."""

    def confine(memberships, mounts, files):
        lines = [
            f"3{n} 24 0:3{n} {root} {tmp_path}/{folder} rw shared:9 - {kind} cgroup rw,{folder}"
            for n, (root, folder, kind) in enumerate(mounts)
        ]
        for name, text in (files | {"cgroup": memberships, "mountinfo": "\n".join(lines)}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    monkeypatch.setattr(psutil, "Process", lambda: SimpleNamespace(cpu_affinity=lambda: range(64)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    return confine


def test_slurms_limits_on_the_whole_job_refuse_a_run_in_one_of_its_steps(confine):
    cache = f"active_file {GB}\ninactive_file {2 * GB}\nshmem {GB}\nfile {4 * GB}"
    files = {
        "v2/job/memory.max": 8 * GB,
        "v2/job/memory.current": 7 * GB,
        "v2/job/memory.stat": cache,
        "v2/job/cpu.max": "250000 100000",
        "v2/job/step/memory.max": "max",
        "v2/job/step/memory.current": GB,
        "v2/job/step/cpu.max": "max 100000",
        "v2/other/memory.max": 1,
    }
    confine("0::/job/step", [("/", "v2", "cgroup2")], files)
    assert devices.num_cores() == 3
    devices.require_memory(3.9 * GB, "It", "")
    with pytest.raises(InputError, match=r"4\.1 GB of memory, and 4\.0 GB is free"):
        devices.require_memory(4.1 * GB, "It", "")


@pytest.mark.parametrize(("root", "own"), [("/", "docker/abc/"), ("/docker/abc", "")])
def test_the_older_control_groups_from_the_host_and_from_a_container(confine, root, own):
    cache = f"inactive_file 5\ntotal_active_file {GB}\ntotal_inactive_file {GB}"
    files = {
        f"memory/{own}memory.limit_in_bytes": 2**63 - 4096,
        f"memory/{own}memory.usage_in_bytes": 3 * GB,
        f"memory/{own}memory.stat": f"{cache}\nhierarchical_memory_limit {6 * GB}",
        "cpu,cpuacct/cpu.cfs_quota_us": -1,
        f"cpu,cpuacct/{own}cpu.cfs_quota_us": 200_000,
        f"cpu,cpuacct/{own}cpu.cfs_period_us": 50_000,
    }
    mounts = [(root, "memory", "cgroup"), (root, "cpu,cpuacct", "cgroup"), ("/", "v2", "cgroup2")]
    confine("4:memory:/docker/abc\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/", mounts, files)
    assert (cgroups.free_bytes(), devices.num_cores()) == (5 * GB, 4)


def test_without_control_groups_the_machine_is_the_limit(confine):
    assert (cgroups.free_bytes(), devices.num_cores()) == (math.inf, 64)
    with pytest.raises(InputError, match=r"500\.0 GB is free"):
        devices.require_memory(501 * GB, "It", "")


@pytest.fixture
def sweep(monkeypatch):
    """Starts a sweep on 64 cores as Hydra does, and returns Hydra's config."""
    monkeypatch.setattr(launchers, "num_cores", lambda: 64)
    config.register()

    def sweep(launcher, swept, *settings):
        with initialize_config_dir(str(config.FOLDER), version_base="1.3"):
            overrides = [f"hydra/launcher={launcher}", "hydra.mode=MULTIRUN", *settings]
            whole = compose("config", overrides, return_hydra_config=True)
            with read_write(whole.hydra):
                whole.hydra.overrides.task = swept.split()
            instantiate(whole.hydra.callbacks.share_machine).on_multirun_start(whole)
        return whole.hydra

    return sweep


@pytest.mark.parametrize(
    ("arguments", "cores", "memory"),
    [
        (("joblib", "seed=0,1 epsilon=[0.4,0.45]"), 32, 0.4),
        (("joblib", "seed=range(9) dataset=glob(cifar10_*)", "hydra.launcher.n_jobs=16"), 4, 0.05),
        (("submitit_local", "seed=0,1", "hydra.launcher.cpus_per_task=4"), 4, 0.4),
        (("slurm", "seed=0,1"), None, None),
    ],
)
def test_a_job_gets_its_share_of_the_jobs_that_there_are(sweep, arguments, cores, memory):
    assert launchers.take_share(sweep(*arguments)) == cores
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ
    assert generate_pjrt_gpu_plugin_options().get("memory_fraction") == memory


def test_submitit_starts_no_more_jobs_than_cores_and_keeps_the_users_gpus_and_memory(sweep):
    os.environ["CUDA_VISIBLE_DEVICES"] = "2,3"
    hydra = sweep("submitit_local", "seed=range(1000)")
    assert hydra.sweeper.max_batch_size == 64
    names = "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"
    for name, count, submitits, ours in (names[0], None, "", "2,3"), (names[1], 1, "0", "2"):
        hydra.launcher.gpus_per_node = count
        with mock.patch.dict(os.environ, {"CUDA_VISIBLE_DEVICES": submitits, name: "0.3"}):
            assert launchers.take_share(hydra) == 1
            assert os.environ["CUDA_VISIBLE_DEVICES"] == ours
            assert generate_pjrt_gpu_plugin_options()["memory_fraction"] == 0.3


@pytest.mark.parametrize(
    ("host", "addresses", "bound"),
    [
        ("host0", ["192.0.2.1"], "192.0.2.1"),
        ("host0", ["192.0.2.1", "198.51.100.1"], "host0"),
        ("host0", [], "host0"),
        ("localhost", ["192.0.2.1"], "localhost"),
        ("127.0.1.1", ["192.0.2.1"], "127.0.1.1"),
    ],
)
def test_the_coordinator_leaves_loopback_only_for_the_machines_one_address(
    monkeypatch, capsys, host, addresses, bound
):
    monkeypatch.setattr(socket, "gethostname", lambda: "host0.example")
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "127.0.1.1")
    monkeypatch.setattr(hosts, "_network_addresses", lambda: addresses)
    with mock.patch.object(jax.distributed, "initialize") as initialize:
        hosts.join(2, f"{host}:9911", 0)
    assert initialize.call_args.args[0] == f"{bound}:9911"
    assert initialize.call_args.kwargs["coordinator_bind_address"] == f"{bound}:9911"
    assert ("coordinator=198.51.100.1:9911" in capsys.readouterr().err) == (len(addresses) > 1)


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({"SLURM_STEP_NUM_NODES": "2"}, []),
        ({"SLURM_STEP_NUM_NODES": "1"}, None),
        ({"SLURM_STEP_NUM_NODES": "2", "JAX_LOCAL_DEVICE_IDS": "1"}, None),
    ],
)
def test_jax_picks_a_tasks_gpu_unless_it_has_the_node_to_itself(variables, gpus):
    os.environ.update(variables, SLURM_NTASKS="2")
    with mock.patch.object(jax.distributed, "initialize") as initialize:
        hosts.join(2, None, None)
    assert initialize.call_args.kwargs["local_device_ids"] == gpus
