"""The number of cores that this process may use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def count_usable_cores(root: Path = Path("/")) -> int:
    """Count the usable cores. In a container, a cgroup quota may allow fewer than are visible."""
    if hasattr(os, "sched_getaffinity"):
        visible_count = len(os.sched_getaffinity(0))
    else:
        visible_count = os.cpu_count() or 1
    quotas = (_read_cpu_quota(directory) for directory in _iter_cgroup_directories(root))
    return min([visible_count, *(quota for quota in quotas if quota)])


def _iter_cgroup_directories(root: Path) -> Iterator[Path]:
    """Yield this process's cgroups and their ancestors, since a limit applies to descendants."""
    for line in _read_text_or_empty(root / "proc/self/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            group_path = PurePosixPath(group.lstrip("/"))
            for level in (group_path, *group_path.parents):
                yield root / "sys/fs/cgroup" / ("cpu" if controllers else "") / level


def _read_cpu_quota(directory: Path) -> int | None:
    """Read the core limit from cgroup v2's one file or v1's two; None for "max" or -1."""
    names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    numbers = " ".join(_read_text_or_empty(directory / name) for name in names).split()
    if len(numbers) != 2 or not all(number.isdecimal() and int(number) for number in numbers):
        return None
    return math.ceil(int(numbers[0]) / int(numbers[1]))


def _read_text_or_empty(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
