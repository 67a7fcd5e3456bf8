"""Find an install's hipRTC and comgr libraries by their file names. Nothing is loaded."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.rocm.install_layouts import LIBRARY_DIRECTORIES
from kdbcheck.rocm.machine import glob_sorted, resolve_path

# auditwheel adds a hash to the name. On Windows, the version is part of the name.
_FILE_NAME = r"lib{0}(-[0-9a-f]+)?\.so(\.\d[\w-]*)*|{0}[_\d]*\.dll"
_WORKER = Path(__file__).with_name("runtime_worker.py")


@dataclass(frozen=True)
class RuntimeToolchain:
    """The libraries with which MIOpen compiles at run time."""

    path: Path  # hipRTC, for HIP
    comgr: Path  # for OpenCL and assembly; hipRTC also calls it
    origin: str  # why it was selected, such as "from ROCM_PATH"

    @property
    def command(self) -> list[str]:
        """The command that takes `--version`, or compile arguments followed by `-o OUTPUT`."""
        return [sys.executable, "-I", "-S", *map(str, (_WORKER, self.comgr, self.path))]

    @property
    def include_directory(self) -> Path | None:
        """The headers for hipRTC's search path: the install's, or else those that MIOpen adds."""
        default_prefix = Path(os.environ.get("ROCM_PATH") or "/opt/rocm").absolute()
        candidates = (prefix / "include" for prefix in (*self.path.parents[1:3], default_prefix))
        return next((path for path in candidates if os.path.isdir(path / "hip")), None)


def list_library_directories(prefix: Path) -> list[Path]:
    """Return `prefix` and those of its subdirectories in which installs keep shared libraries."""
    return [
        prefix,
        *(path for pattern in LIBRARY_DIRECTORIES for path in glob_sorted(prefix, pattern)),
    ]


def find_runtime(
    directories: Sequence[Path], origin: str, preferred_names: Collection[str] = ()
) -> RuntimeToolchain | None:
    """Find hipRTC and comgr, each in the first of `directories` that has it, or return None."""
    hiprtc = _find_library("hiprtc", directories, preferred_names)
    comgr = hiprtc and _find_library("amd_comgr", directories, preferred_names)
    return RuntimeToolchain(hiprtc, comgr, origin) if hiprtc and comgr else None


def _find_library(
    name: str, directories: Sequence[Path], preferred_names: Collection[str]
) -> Path | None:
    pattern = re.compile(_FILE_NAME.format(name))
    for directory in directories:
        paths = glob_sorted(directory, f"*{name}*")
        if paths := [p for p in paths if pattern.fullmatch(p.name) and os.path.isfile(p)]:
            best = max(
                paths, key=lambda path: (path.name in preferred_names, _rank_name(path.name))
            )
            return resolve_path(best)
    return None


def _rank_name(name: str) -> tuple[list[int], int]:
    """Rank the highest major version first, and its soname before its longer names."""
    return [int(number) for number in re.findall(r"\.so\.(\d+)", name)], -len(name)
