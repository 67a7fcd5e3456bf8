"""Check whether a directory is writable or on a network mount, and whether a file is locked."""

import contextlib
import os
import re
from pathlib import Path

from kdbcheck.rocm.machine import Machine, resolve_path
from kdbcheck.support.textfile import read_small_text

# From ROCm 5.7 on, MIOpen relocates its default directories if they are on these file systems.
NETWORK_TYPES_DETECTED_BY_MIOPEN = frozenset(
    ["afs", "ceph", "cifs", "coda", "lustre", "nfs", "nfs4", "ocfs2", "smb3", "smbfs"]
)
_NETWORK_TYPES = NETWORK_TYPES_DETECTED_BY_MIOPEN | frozenset(
    ["beegfs", "fuse.ceph-fuse", "fuse.glusterfs", "fuse.sshfs", "gpfs", "panfs", "wekafs"]
)
_OCTAL_ESCAPE = re.compile(r"\\([0-7]{3})")


def find_existing_ancestor(path: Path) -> Path:
    return next((ancestor for ancestor in (path, *path.parents) if os.path.lexists(ancestor)), path)


def is_writable_directory(directory: Path) -> bool:
    """Return whether files can be created in `directory`, after creating it if necessary."""
    existing = find_existing_ancestor(directory)
    return os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK)


def detect_network_filesystem(machine: Machine, path: Path) -> str | None:
    """Return the type of the network file system that contains `path`, or None if it is local."""
    target = resolve_path(path)
    depth, filesystem_type = -1, None
    for line in read_small_text(machine.root / "proc/self/mounts").split("\n"):
        fields = line.split(" ")
        if len(fields) < 3:
            continue
        mount_point = Path(_OCTAL_ESCAPE.sub(lambda escape: chr(int(escape[1], 8)), fields[1]))
        # Of two mounts at the same mount point, the later hides the earlier.
        if target.is_relative_to(mount_point) and len(mount_point.parts) >= depth:
            depth, filesystem_type = len(mount_point.parts), fields[2]
    return filesystem_type if filesystem_type in _NETWORK_TYPES else None


def is_locked(machine: Machine, *paths: Path) -> bool:
    """Return whether a local process has an SQLite lock on any of `paths`.

    Locks of other machines are not visible.
    """
    locked_inodes = set(
        re.findall(r" \w+:\w+:(\d+) ", read_small_text(machine.root / "proc/locks"))
    )
    for path in paths:
        with contextlib.suppress(OSError):
            if str(path.stat().st_ino) in locked_inodes:
                return True
    return False
