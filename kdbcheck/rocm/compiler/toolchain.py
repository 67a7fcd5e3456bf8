"""Find clang, the HIP headers and the device libraries by their files alone. Nothing is run."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.rocm.machine import Machine, glob_sorted, resolve_path
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_small_text

_CLANG_DIRECTORIES = ("lib/llvm/bin", "llvm/bin", "lib/llvm-*/bin", "bin")
_CLANG = re.compile(r"clang(-\d+)?(\.exe)?")
_LLVM_MAJOR_VERSION = re.compile(r"(?:clang|llvm)[-/](\d+)")
_DEVICE_LIBRARY_DIRECTORIES = (
    "amdgcn/bitcode",
    "lib/llvm/amdgcn/bitcode",
    "lib*/amdgcn/bitcode",
    "lib/*-linux-gnu/amdgcn/bitcode",
    "lib*/clang/*/amdgcn/bitcode",
    "lib*/clang/*/lib/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/lib/amdgcn/bitcode",
)
_HIP_VERSION = re.compile(r"#\s*define\s+HIP_VERSION_(MAJOR|MINOR|PATCH)\s+(\d{1,6})")
_LEVELS_TO_PREFIX = 4  # as from PREFIX/lib/llvm/bin/clang

INSTALL_CLANG = "Install clang and lld, or ROCm; or give --compiler or set ROCM_PATH"
FROM_OPTION = "from --compiler"
BESIDE_HOST = "of the ROCm beside the host"
FROM_ROCM_PATH = "from ROCM_PATH"


@dataclass(frozen=True)
class Toolchain:
    """A clang, with the linker, headers and device libraries that it needs for HIP and OpenCL."""

    clang: Path
    origin: str  # why it was selected, such as "from ROCM_PATH"
    linker: Path | None
    hip_headers: Path | None  # the directory that contains hip/hip_runtime.h
    device_libraries: Path | None  # the directory that contains ockl.bc

    @property
    def path(self) -> Path:
        return self.clang

    @property
    def command(self) -> list[str]:
        return [str(self.clang)]

    @property
    def hip_version(self) -> tuple[int, int, int] | None:
        if self.hip_headers is None:
            return None
        parts = dict(_HIP_VERSION.findall(read_small_text(self.hip_headers / "hip/hip_version.h")))
        if len(parts) < 3:
            return None
        return int(parts["MAJOR"]), int(parts["MINOR"]), int(parts["PATCH"])


def find_toolchains(
    machine: Machine, requested_compiler: Path | None = None, host_prefix: Path | None = None
) -> list[Toolchain]:
    """List the clang toolchains in order of preference. `host_prefix` is the host's ROCm prefix."""
    explicit_prefixes = [
        *([(host_prefix, BESIDE_HOST)] if host_prefix else []),
        *((prefix, FROM_ROCM_PATH) for prefix in machine.get_path_list("ROCM_PATH")),
    ]
    default_prefix = machine.root / "opt/rocm"
    if requested_compiler is not None:
        clangs = [(resolve_clang(requested_compiler, machine), FROM_OPTION)]
    else:
        clangs = [
            (clang, origin)
            for prefix, origin in explicit_prefixes
            for clang in _find_clangs_in_prefix(prefix)
        ]
        on_path = _list_clangs(machine.get_path_list("PATH"))
        clangs += [(clang, "the newest on the path") for clang in on_path]
        clangs += [
            (clang, "of the default ROCm") for clang in _find_clangs_in_prefix(default_prefix)
        ]
    prefixes = [prefix for prefix, _ in explicit_prefixes]
    prefixes += [*machine.get_path_list("HIP_PATH"), default_prefix, machine.root / "usr"]
    toolchains: dict[Path, Toolchain] = {}
    for clang, origin in clangs:
        if resolve_path(clang) not in toolchains:
            toolchains[resolve_path(clang)] = _create_toolchain(clang, origin, prefixes, machine)
    # A clang without a linker is kept, but last, so that the error can name what is missing.
    return sorted(toolchains.values(), key=lambda toolchain: toolchain.linker is None)


def resolve_clang(requested_compiler: Path, machine: Machine) -> Path:
    """Resolve `--compiler`: a program, a name on PATH, or a directory that contains a clang."""
    if os.path.isdir(requested_compiler):
        clang = next(
            iter(_find_clangs_in_prefix(requested_compiler) or _list_clangs([requested_compiler])),
            None,
        )
    else:
        names = (os.path.abspath(requested_compiler), str(requested_compiler))
        programs = (shutil.which(name, path=machine.get_variable("PATH")) for name in names)
        clang = next(map(Path, filter(None, programs)), None)
    if clang is None:
        raise KdbcheckError(
            f"the compiler {requested_compiler} is not there, or is not a program",
            "Give --compiler a clang, such as /opt/rocm/llvm/bin/clang or clang-19",
        )
    return clang


def _find_clangs_in_prefix(prefix: Path) -> list[Path]:
    layouts = (_list_clangs(glob_sorted(prefix, pattern)) for pattern in _CLANG_DIRECTORIES)
    return next(filter(None, layouts), [])


def _list_clangs(directories: Iterable[Path]) -> list[Path]:
    """List the clang executables in `directories`, newest first."""
    clangs = (path for directory in directories for path in glob_sorted(directory, "clang*"))
    programs = [path for path in clangs if _CLANG.fullmatch(path.name) and shutil.which(path)]
    return sorted(programs, key=lambda clang: -_detect_llvm_major(clang))


def _detect_llvm_major(clang: Path) -> int:
    """Return the LLVM major version that the paths of `clang` indicate, or 0 if they do not."""
    resolved = resolve_path(clang)
    paths = (resolved, clang, *glob_sorted(resolved.parent.parent, "lib*/clang/*"))
    return next(filter(None, map(_parse_llvm_major, paths)), 0)


def _parse_llvm_major(path: Path) -> int:
    return int(["0", *_LLVM_MAJOR_VERSION.findall(path.as_posix())][-1])


def _create_toolchain(
    clang: Path, origin: str, prefixes: Sequence[Path], machine: Machine
) -> Toolchain:
    resolved, major = resolve_path(clang), _detect_llvm_major(clang)
    system_prefixes = (machine.root, machine.root / "usr")
    own_prefixes = [
        directory
        for directory in list(resolved.parents)[1:_LEVELS_TO_PREFIX]
        if directory not in system_prefixes
    ]
    prefixes = [*own_prefixes, *prefixes]
    includes = (prefix / "include" for prefix in prefixes)
    bitcode_directories = [
        *machine.get_path_list("HIP_DEVICE_LIB_PATH"),
        *(
            directory
            for prefix in prefixes
            for pattern in _DEVICE_LIBRARY_DIRECTORIES
            for directory in sorted(
                glob_sorted(prefix, pattern), key=_parse_llvm_major, reverse=True
            )
            # LLVM reads older bitcode, but no newer.
            if not major or _parse_llvm_major(resolve_path(directory)) <= major
        ),
    ]
    search_path = os.pathsep.join(
        [str(resolved.parent), str(clang.parent), machine.get_variable("PATH")]
    )
    linkers = (
        shutil.which(name, path=search_path) for name in ("ld.lld", "lld", f"ld.lld-{major}")
    )
    return Toolchain(
        Path(os.path.abspath(clang)),
        origin,
        next(map(Path, filter(None, linkers)), None),
        _find_directory_containing("hip/hip_runtime.h", includes),
        _find_directory_containing("ockl.bc", bitcode_directories),
    )


def _find_directory_containing(relative_path: str, directories: Iterable[Path]) -> Path | None:
    return next(
        (
            resolve_path(directory)
            for directory in directories
            if os.path.isfile(directory / relative_path)
        ),
        None,
    )
