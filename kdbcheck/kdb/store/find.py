"""Expand a path on the command line to a list of KDBs."""

import os
import re
from pathlib import Path

from kdbcheck.kdb.store import dvc
from kdbcheck.model.kdb_name import SUFFIXES
from kdbcheck.support.errors import KdbcheckError

# These files are listed so that they are rejected: if skipped, they would appear to have been
# checked.
_COMPRESSED_KDB_NAME = re.compile(
    r".*\.u?kdb(\.(bz2|gz|xz|zstd?|lz4|lzma|lzo?|br|z|zip|7z|tar|tgz|tbz2?|txz))+", re.DOTALL
)
# A broken link with any other name may point to a directory of KDBs.
_NON_KDB_NAME = re.compile(
    r".*\.(so(\.\d+)*|a|dll|o|co|hsaco|h|hpp|cpp|cl|s|inc|py|sh|cmake|txt|md|json|model)|\.#.*"
)


def find_kdbs(path: Path) -> list[Path]:
    """Return every KDB below the directory `path`, or else `path` itself, whatever its name.

    A DVC pointer resolves to its KDB, whether or not that file exists.
    """
    if not os.path.isdir(path):
        return [_resolve_dvc_pointer(path) if os.path.lexists(path) else path]
    kdb_paths: set[Path] = set()
    visited = set()
    for directory, subdirectories, names in os.walk(
        path, onerror=_raise_listing_error, followlinks=True
    ):
        # Follow links, since a skipped KDB would pass unchecked, but visit each directory only
        # once.
        real_path = os.path.realpath(directory)
        if real_path in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if name != ".git")
        files = (_resolve_dvc_pointer(Path(directory, name)) for name in names)
        kdb_paths.update(file for file in files if _may_contain_kernels(file))
    if not kdb_paths:
        raise KdbcheckError(
            f"the folder {path} holds no .kdb, .ukdb or .kdb.bz2 file",
            "Name the folder that holds the kernel databases, such as /opt/rocm/share/miopen/db",
        )
    return sorted(kdb_paths)


def _resolve_dvc_pointer(path: Path) -> Path:
    is_pointer = path.suffix == dvc.SUFFIX and _is_kdb_name(path.stem)
    return path.with_suffix("") if is_pointer else path


def _is_kdb_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) or bool(_COMPRESSED_KDB_NAME.fullmatch(name.lower()))


def _may_contain_kernels(path: Path) -> bool:
    if _is_kdb_name(path.name):
        return True
    is_broken_link = os.path.islink(path) and not os.path.exists(path)
    return is_broken_link and not _NON_KDB_NAME.fullmatch(path.name)


def _raise_listing_error(error: OSError) -> None:
    raise KdbcheckError(
        f"cannot list the folder {error.filename}: {error.strerror}",
        "Check its permissions, or name the KDB files one by one",
    ) from error
