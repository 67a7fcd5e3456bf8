"""Locate the find-dbs that belong to a KDB."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from kdbcheck.check.host.request import HostRequest
from kdbcheck.model.kdb_name import KdbName, parse_kdb_name
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_bytes

_FIND_DB_NAME = re.compile(
    r"(gfx\w+)\.(HIP|OpenCL)\.(?:.+\.ufdb|fdb)\.txt(?:\.bz2)?", re.IGNORECASE
)


@dataclass(frozen=True)
class FindDb:
    """A find-db file, read but not parsed."""

    name: str
    data: bytes
    device: KdbName | None  # None if its name does not identify a device


def locate_find_dbs(
    requested_path: Path | None, kdb: Path, arch: str | None, host: HostRequest
) -> list[FindDb]:
    """Read `requested_path`, or else the find-dbs for the device beside `kdb` or in the source."""
    if requested_path is not None:
        return [_read_find_db(requested_path)]
    device = parse_kdb_name(kdb.name) or (KdbName(arch) if arch else None)
    if sibling_paths := _select_for_device(map(str, kdb.parent.glob("*fdb.txt*")), device):
        return [_read_find_db(Path(path)) for path in sibling_paths]
    if host.source is not None:
        tree = open_tree(host.source, host.rev)
        stored = tree.read_bytes(_select_for_device(tree.paths, device))
        if find_dbs := [
            FindDb(path, data, _parse_device_name(path)) for path, data in stored if data
        ]:
            return find_dbs
    location = f"beside {kdb}" + (" or in the source" if host.source else "")
    raise KdbcheckError(
        f"there is no find-db for {device.stem if device else 'its device'} {location}",
        "Give --find-db a file such as gfx942130.HIP.fdb.txt, from share/miopen/db of an install "
        "or src/kernels of a checkout",
    )


def _read_find_db(path: Path) -> FindDb:
    return FindDb(str(path), read_bytes(path, "find-db"), _parse_device_name(str(path)))


def _parse_device_name(path: str) -> KdbName | None:
    match = _FIND_DB_NAME.fullmatch(PurePath(path).name)
    return parse_kdb_name(f"{match[1]}.kdb") if match else None


def _select_for_device(paths: Iterable[str], device: KdbName | None) -> list[str]:
    """Select the find-dbs for `device`. A KDB without a compute unit count matches every count."""
    if device is None:
        return []
    devices: Mapping[str, KdbName | None] = {
        path: _parse_device_name(path) for path in sorted(paths)
    }
    same_arch = {path: name for path, name in devices.items() if name and name.arch == device.arch}
    same_unit_count = [
        path for path, name in same_arch.items() if name.compute_units == device.compute_units
    ]
    selected = same_unit_count or list(same_arch)
    selected = [path for path in selected if ".HIP." in path] or selected
    return [path for path in selected if not (path.endswith(".bz2") and path[:-4] in selected)]
