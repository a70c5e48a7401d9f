"""Connecting the processes of a run on several machines."""

import ipaddress
import os
import socket

import jax
import psutil
from jax.experimental import multihost_utils

from jaxsel import console
from jaxsel.errors import InputError, require_count


def join(processes: int, coordinator: str | None, process_id: int | None) -> None:
    """Waits for the other processes. Under Slurm, JAX finds what is left None."""
    require_count("processes", processes)
    if processes == 1 or jax.distributed.is_initialized():
        return
    is_given = coordinator is not None and process_id is not None
    coordinator = coordinator and _reachable(coordinator)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            # Under Slurm, None gives each task one GPU. An empty list hides none of them.
            local_device_ids=[] if _has_whole_node() else None,
            # Left alone, the coordinator would listen on every interface.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
            cluster_detection_method="deactivate" if is_given else None,
        )
    except (ValueError, IndexError) as error:
        raise InputError(
            f"processes is {processes}. Outside Slurm, give coordinator=HOST:PORT and a "
            f"process_id from 0 to {processes - 1}. ({error})"
        ) from error


def require_contact() -> None:
    """Refuses to go on if the processes have joined but cannot send each other arrays."""
    if jax.process_count() == 1:
        return
    try:
        multihost_utils.sync_global_devices("jaxsel")
    except jax.errors.JaxRuntimeError as error:
        if "Gloo" not in str(error):
            raise
        # JAX has no setting for the address that Gloo, its transport between CPUs, announces.
        raise InputError(
            "the processes cannot reach each other. On CPUs, each listens at the address of its "
            "own host name. If /etc/hosts maps that name to 127.0.1.1 or 127.0.0.1, map it to the "
            f"machine's network address instead. ({str(error).splitlines()[0]})"
        ) from error


def _has_whole_node() -> bool:
    """Whether srun started one task on each node, and the user has not chosen the devices."""
    nodes, tasks = os.environ.get("SLURM_STEP_NUM_NODES"), os.environ.get("SLURM_NTASKS")
    return nodes is not None and nodes == tasks and "JAX_LOCAL_DEVICE_IDS" not in os.environ


def _reachable(coordinator: str) -> str:
    """HOST:PORT, with the network address in place of a HOST that only this machine could reach.

    Debian and Ubuntu map a machine's own name to 127.0.1.1.
    """
    host, _, port = coordinator.rpartition(":")
    if not _is_own_name_on_loopback(host):
        return coordinator
    addresses = _network_addresses()
    if len(addresses) == 1:
        return f"{addresses[0]}:{port}"
    if addresses:  # A guess might open the coordinator, which has no password, to a wrong network.
        choices = " or ".join(f"coordinator={address}:{port}" for address in addresses)
        console.warn(
            f"{host} is a loopback address here, so no other machine can join. For that, give "
            f"every process {choices}."
        )
    return coordinator


def _is_own_name_on_loopback(host: str) -> bool:
    name, own = (full.partition(".")[0].lower() for full in (host, socket.gethostname()))
    if name != own or name == "localhost":
        return False
    try:
        return ipaddress.ip_address(socket.gethostbyname(host)).is_loopback
    except OSError:
        return False


def _network_addresses() -> list[str]:
    working = [name for name, status in psutil.net_if_stats().items() if status.isup]
    addresses = (
        ipaddress.ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in working and entry.family == socket.AF_INET
    )
    return [str(each) for each in addresses if not (each.is_loopback or each.is_link_local)]
