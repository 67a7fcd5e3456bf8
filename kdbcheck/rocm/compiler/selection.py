"""The order in which toolchains are tried for a host. Nothing is run.

hipRTC and comgr precede clang if the host uses them. The caller selects the first toolchain that
reports its version.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from kdbcheck.rocm.compiler.runtime import RuntimeToolchain, find_runtime, list_library_directories
from kdbcheck.rocm.compiler.toolchain import (
    BESIDE_HOST,
    FROM_OPTION,
    FROM_ROCM_PATH,
    Toolchain,
    find_toolchains,
    resolve_clang,
)
from kdbcheck.rocm.installs import identify_install, list_search_directories
from kdbcheck.rocm.library.linkage import read_linkage
from kdbcheck.rocm.machine import Machine

type AnyToolchain = Toolchain | RuntimeToolchain

_EXPLICIT_ORIGINS = (BESIDE_HOST, FROM_ROCM_PATH)


def resolve_compiler_option(path: Path, machine: Machine) -> Path:
    """Validate `--compiler`. Keep a directory with hipRTC, since its use depends on the host."""
    if find_runtime(list_library_directories(path), FROM_OPTION):
        return Path(os.path.abspath(path))
    return resolve_clang(path, machine)


def list_toolchains(
    machine: Machine,
    *,
    requested_compiler: Path | None = None,
    prefix: Path | None = None,
    library: Path | None = None,
    uses_comgr: bool = True,
) -> list[AnyToolchain]:
    """List the candidate toolchains in order of preference.

    `requested_compiler` is `--compiler`. `library` is the host's library, and `prefix` is the
    prefix of its ROCm. If the host `uses_comgr`, an install's hipRTC and comgr precede its clang.
    """
    if requested_compiler is not None:
        runtime = find_runtime(list_library_directories(requested_compiler), FROM_OPTION)
        return (
            [runtime]
            if runtime and uses_comgr
            else [*find_toolchains(machine, requested_compiler, prefix)]
        )
    candidates: list[AnyToolchain] = []
    if uses_comgr:
        for runtime in filter(None, _search_runtimes(machine, library)):
            if all(runtime.path != earlier.path for earlier in candidates):
                candidates.append(runtime)
    candidates += find_toolchains(machine, host_prefix=prefix)
    return sorted(candidates, key=_rank_toolchain)


def _search_runtimes(machine: Machine, library: Path | None) -> Iterator[RuntimeToolchain | None]:
    needed_names: tuple[str, ...] = ()
    if library:
        install = identify_install(library)
        library = install.library or library
        needed_names, search_directories = read_linkage(library)
        directories = [*search_directories, library.parent, *list_library_directories(install.core)]
        yield find_runtime(directories, BESIDE_HOST, needed_names)
    for prefix in machine.get_path_list("ROCM_PATH"):
        yield find_runtime(list_library_directories(prefix), FROM_ROCM_PATH, needed_names)
    for prefix in list_search_directories(machine):
        yield find_runtime(list_library_directories(prefix), "of an installed ROCm", needed_names)


def _rank_toolchain(toolchain: AnyToolchain) -> tuple[bool, int]:
    has_no_linker = isinstance(toolchain, Toolchain) and toolchain.linker is None
    return has_no_linker, (*_EXPLICIT_ORIGINS, toolchain.origin).index(toolchain.origin)
