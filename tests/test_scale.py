"""However a run is spread out, cut up or interrupted, it writes the same files."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from jaxsel.engine.runtime.devices import num_cores
from jaxsel.report.simulation.sweep import Sweep
from tests.helpers import command, python, rows

RUN = ["-m", "jaxsel.run", "dataset=emotion", "pool_size=300", "plots=false"]
GRID = [*RUN, "realisations=11", "strategies=[model_picker,amc]", "epsilon=[0.4,0.45]"]


def launch(*arguments, on=()):
    arguments = [*on, sys.executable, *map(str, arguments)]
    # A script's background job ignores SIGINT, which a child inherits unless there is a handler.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    finally:
        signal.signal(signal.SIGINT, before)


def files(folder, *arguments):
    if arguments:
        done = python(*arguments, f"hydra.run.dir={folder}")
        assert done.returncode == 0, done.stderr
    return [(folder / name).read_bytes() for name in ("curves.csv", "summary.csv")]


def record(folder):
    return json.loads((folder / "run.json").read_text())


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXSEL_DATA", str(tmp_path_factory.mktemp("data")))
        return files(tmp_path_factory.mktemp("one"), *GRID, "devices=1")


@pytest.mark.slow
def test_three_devices_in_small_chunks(on_one_device, tmp_path):
    assert files(tmp_path, *GRID, "devices=3", "chunk_size=5") == on_one_device
    assert len(record(tmp_path)["devices"]) == 3


@pytest.fixture
def two_hosts(tmp_path):
    """For each of two hosts on a network of their own, the words that start a command there.

    The first maps its own name to 127.0.1.1, as Debian does. The second does not, since Gloo needs
    one of the two to be reachable by its own name.
    """
    spaces = [f"jaxsel-test-{os.getpid()}-{n}" for n in (0, 1)]
    may_isolate = all(map(shutil.which, ("ip", "unshare"))) and not shell("unshare -num true")
    if not may_isolate:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    steps = [f"ip netns add {space}" for space in spaces]
    steps.append(f"ip link add wire netns {spaces[0]} type veth peer name wire netns {spaces[1]}")
    hosts = []
    for n, (space, first) in enumerate(zip(spaces, ("127.0.1.1", "10.77.0.1"), strict=True)):
        steps.append(f"ip -n {space} address add 10.77.0.{n + 1}/24 dev wire")
        steps += [f"ip -n {space} link set {link} up" for link in ("lo", "wire")]
        names = tmp_path / f"hosts{n}"
        names.write_text(f"127.0.0.1 localhost\n{first} host0\n10.77.0.2 host1\n")
        inside = f'hostname host{n}; mount --bind {shlex.quote(str(names))} /etc/hosts; exec "$@"'
        hosts.append(["ip", "netns", "exec", space, "unshare", "-um", "sh", "-ec", inside, "sh"])
    try:
        assert not shell(" && ".join(steps))
        yield hosts
    finally:
        shell("; ".join(f"ip netns delete {space}" for space in spaces))


def shell(line):
    return subprocess.run(line, shell=True, check=False).returncode


def on_two_processes(folder, coordinator, hosts=((), ())):
    shared = [*GRID, "processes=2", f"coordinator={coordinator}", "devices=1", "chunk_size=4"]
    both = [
        launch(*shared, f"process_id={n}", f"hydra.run.dir={folder}/{n}", on=host)
        for n, host in enumerate(hosts)
    ]
    try:
        printed = [process.communicate(timeout=200)[0] for process in both]
    finally:
        for process in both:
            process.kill()
    assert [process.returncode for process in both] == [0, 0], printed
    assert len(record(folder / "0")["devices"]) == 2
    assert not (folder / "1").exists()
    return files(folder / "0")


@pytest.mark.slow
def test_two_processes_over_loopback(on_one_device, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    assert on_two_processes(tmp_path, coordinator) == on_one_device


@pytest.mark.slow
def test_two_hosts_whose_coordinator_maps_its_name_to_loopback(on_one_device, two_hosts, tmp_path):
    assert on_two_processes(tmp_path, "host0:9911", two_hosts) == on_one_device


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_files(on_one_device, tmp_path, stop):
    process = launch(*GRID, "devices=1", "chunk_size=1", f"hydra.run.dir={tmp_path}")
    while process.poll() is None and not list(tmp_path.glob(".checkpoints/*.npz")):
        time.sleep(0.001)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[0]
    assert not list(tmp_path.glob("*.csv"))
    assert files(tmp_path, *GRID, "devices=1", "resume=true") == on_one_device
    assert not (tmp_path / ".checkpoints").exists()


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_a_sweep_runs_gathers_and_is_not_done_twice(tmp_path, launcher):
    sweep = [*RUN, "strategies=[random]", "realisations=4", f"hydra.sweep.dir={tmp_path}"]
    done = python(*sweep, "seed=1,2", f"hydra/launcher={launcher}", "-m")
    assert done.returncode == 0, done.stderr
    share = num_cores() if launcher == "basic" else max(num_cores() // 2, 1)
    assert len(record(tmp_path / "0")["devices"]) == share

    command("gather", tmp_path)
    expected = [
        {"run": run, "seed": seed} | rows(tmp_path / run / "summary.csv")[0]
        for run, seed in ("01", "12")
    ]
    assert rows(tmp_path / "gathered.csv") == expected
    assert (tmp_path / "gathered.png").exists()

    if launcher == "basic":
        finished = (tmp_path / "0/summary.csv").stat().st_mtime_ns
        done = python(*sweep, "seed=1,3,4", "resume=true", "-m")
        assert done.returncode == 2
        assert "seed was 2 and is now 3" in done.stderr
        assert (tmp_path / "0/summary.csv").stat().st_mtime_ns == finished
        assert [record(tmp_path / run)["config"]["seed"] for run in "012"] == [1, 2, 4]


def test_a_gathered_grid_shows_the_highest_epsilon_of_those_nearly_tied():
    needs = {"0.4": "124", "0.42": "126", "0.44": "127", "0.49": ""}
    grid = [
        {"run": "0", "epsilon": epsilon, "labels_to_90": labels, "labels_to_stay_90": labels}
        for epsilon, labels in needs.items()
    ]
    assert Sweep(grid, [], []).headlines() == [grid[1]]


def test_a_job_past_its_time_limit_gets_a_message():
    from submitit.core.utils import FailedJobError, UncompletedJobError

    from jaxsel.launchers import early_end

    timed_out = FailedJobError("Job not requeued because: timed-out too many times.")
    assert "Raise hydra.launcher.timeout_min" in early_end(timed_out)
    assert "was stopped" in early_end(UncompletedJobError("Job 1 has not produced any output"))
    assert early_end(FailedJobError("ZeroDivisionError")) is early_end(RuntimeError()) is None
