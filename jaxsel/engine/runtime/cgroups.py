"""The limits that a container or Slurm sets through Linux's control groups. psutil ignores them."""

import contextlib
import functools
import math
from collections.abc import Callable
from pathlib import Path

_PROCESS = Path("/proc/self")


def free_bytes() -> float:
    """What this process may still take before the kernel kills it. Infinite without a limit."""
    return _least("memory", _free_bytes_v1, _free_bytes_v2)


def cores() -> float:
    """The quota of CPU time, in cores. Infinite without a limit."""
    return _least("cpu", _cores_v1, _cores_v2)


def _least(controller: str, *readers: Callable[[Path], float]) -> float:
    least = math.inf
    for group in _groups(_PROCESS, controller):
        for read in readers:
            # A group has the files of one version at most, and "max" in them if it has no limit.
            with contextlib.suppress(OSError, ValueError):
                least = min(least, read(group))
    return least


def _free_bytes_v1(group: Path) -> float:
    stat = _statistics(group)
    # This limit includes those of the parents that a container cannot see.
    limit = stat.get("hierarchical_memory_limit") or _number(group / "memory.limit_in_bytes")
    cache = stat.get("total_active_file", 0) + stat.get("total_inactive_file", 0)
    return max(limit - _number(group / "memory.usage_in_bytes") + cache, 0)


def _free_bytes_v2(group: Path) -> float:
    limit, stat = _number(group / "memory.max"), _statistics(group)
    # Cached files count as used, but the kernel drops them before it kills anything.
    cache = stat.get("active_file", 0) + stat.get("inactive_file", 0)
    return max(limit - _number(group / "memory.current") + cache, 0)


def _cores_v1(group: Path) -> float:
    quota = _number(group / "cpu.cfs_quota_us")
    return quota / _number(group / "cpu.cfs_period_us") if quota > 0 else math.inf


def _cores_v2(group: Path) -> float:
    quota, period = (group / "cpu.max").read_text().split()
    return int(quota) / int(period)


def _number(file: Path) -> int:
    return int(file.read_text())


def _statistics(group: Path) -> dict[str, int]:
    with contextlib.suppress(FileNotFoundError):  # some sandboxes give the limit alone
        lines = (group / "memory.stat").read_text().splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}
    return {}


@functools.cache
def _groups(process: Path, controller: str) -> list[Path]:
    """The folders of the process's group and of its parents, since Slurm limits the whole job."""
    try:
        memberships = (process / "cgroup").read_text(errors="replace").splitlines()
        mounts = (process / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:  # not Linux
        return []
    paths = {}
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:
            paths["cgroup2"] = Path(path)
        elif controller in controllers.split(","):
            paths["cgroup"] = Path(path)

    groups = []
    for mount in mounts:
        fields = mount.split(" ")
        root, mount_point, kind, options = fields[3], fields[4], fields[-3], fields[-1]
        has_controller = kind == "cgroup2" or controller in options.split(",")
        # A container's mount starts at its own group, and not at the top.
        if kind in paths and has_controller and paths[kind].is_relative_to(root):
            own = paths[kind].relative_to(root)
            groups += [Path(mount_point, group) for group in (own, *own.parents)]
    return groups
