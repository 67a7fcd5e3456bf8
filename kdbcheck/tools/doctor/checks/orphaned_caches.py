"""Report user caches whose MIOpen install was not found. They may still be in use."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from kdbcheck.model.results.finding import Severity
from kdbcheck.tools.doctor.model import DoctorFinding, Inventory


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    for directory in inventory.folders:
        if directory.miopen and not directory.installs:
            message = (
                f"{directory.path} ({_compute_directory_size(directory.path):,} bytes) is the "
                f"cache of MIOpen "
                f"{directory.miopen}, of which no install was found. A container, another node or "
                "another Python environment may use it: run `kdbcheck doctor` there, or give "
                "--library that MIOpen."
            )
            yield DoctorFinding("orphaned-cache", Severity.WARNING, message, path=directory.path)


def _compute_directory_size(directory: Path) -> int:
    total_bytes = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with contextlib.suppress(OSError):
                total_bytes += os.lstat(os.path.join(parent, name)).st_size
    return total_bytes
