"""Read the find-dbs and perf-dbs that MIOpen opens, and check that their solvers exist."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.kdb.store.probe import FileKind, probe_file
from kdbcheck.kdb.tuning.model import TuningContent, TuningName, parse_tuning_name
from kdbcheck.kdb.tuning.read import read_sqlite_database, read_text_database
from kdbcheck.model.contract.solver import find_solver_by_id
from kdbcheck.rocm.cache_directories import list_user_tuning_directories
from kdbcheck.rocm.library.solvers import find_absent_solvers
from kdbcheck.rocm.machine import Machine, glob_sorted
from kdbcheck.rocm.model import CacheDirectory, CacheKind, Gpu, Install
from kdbcheck.rocm.versions import may_own_directory
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.doctor.model import TuningFile


def list_tuning_files(directory: Path) -> list[tuple[Path, TuningName]]:
    parsed_names = (
        (path, parse_tuning_name(path.name)) for path in glob_sorted(directory, "*gfx*db*")
    )
    return [(path, name) for path, name in parsed_names if name]


def read_tuning_files(
    machine: Machine,
    gpus: Sequence[Gpu],
    installs: Sequence[Install],
    directories: Sequence[CacheDirectory],
    explicit_host: Host | None,
) -> Iterator[TuningFile]:
    """Yield the files for the architectures of `gpus`, except user files of another version."""
    installs_by_directory = {
        (directory.path, False): [
            install
            for other in directories
            if other.path == directory.path
            for install in other.installs
        ]
        for directory in directories
        if directory.kind is CacheKind.SYSTEM
    }
    installs_by_directory |= {
        (path, True): list(installs) for path in list_user_tuning_directories(machine, installs)
    }
    for (directory, is_user), candidates in installs_by_directory.items():
        files = [pair for pair in list_tuning_files(directory) if pair[1].is_user == is_user]
        for path, name in files:
            readers = [
                install for install in candidates if may_own_directory(install, name.miopen or "")
            ]
            if _may_open_file(gpus, name, [other for _, other in files]) and (
                readers or not candidates
            ):
                content, error = _read_tuning_file(path, name, machine.windows)
                absent_solvers = (
                    _find_absent_solvers(content.solvers, name, readers, explicit_host)
                    if content
                    else None
                )
                yield TuningFile(path, name, content, error, absent_solvers)


def _may_open_file(
    gpus: Sequence[Gpu], name: TuningName, sibling_names: Sequence[TuningName]
) -> bool:
    """Return whether MIOpen may open the file `name` for one of `gpus`.

    If there is no system file for a GPU's size, some releases use the file for another size.
    """
    for gpu in gpus:
        has_exact = any(
            sibling.kind is name.kind and gpu.may_open_kdb(sibling.device)
            for sibling in sibling_names
        )
        is_fallback = not (name.is_user or has_exact) and name.device.arch == gpu.effective.arch
        if gpu.may_open_kdb(name.device) or is_fallback:
            return True
    return not gpus


def _read_tuning_file(
    path: Path, name: TuningName, is_windows: bool
) -> tuple[TuningContent | None, str]:
    probe_result = probe_file(path)
    if probe_result.kind is FileKind.EMPTY and name.is_user:
        return TuningContent(), ""
    if probe_result.kind in (FileKind.MISSING, FileKind.NOT_A_FILE):
        return None, f"{path} is a broken link, or not a regular file"
    if probe_result.kind in (FileKind.BZIP2, FileKind.OTHERWISE_PACKED):
        return None, f"{path} is still packed"
    if probe_result.kind is FileKind.EMPTY:
        return None, f"{path} is an empty file"
    if probe_result.kind is FileKind.UNREADABLE:
        return None, f"{path} cannot be read: {probe_result.reason}"
    if probe_result.kind is FileKind.LFS_POINTER or name.is_text == (
        probe_result.kind is FileKind.SQLITE
    ):
        return None, f"{path} is not {'text' if name.is_text else 'SQLite'} of a {name.kind.value}"
    try:
        if not name.is_text:
            return read_sqlite_database(path), ""
        with path.open("rb") as lines:
            return read_text_database(lines, name.kind, is_windows), ""
    except OSError as error:
        return None, f"{path} cannot be read: {error.strerror}"
    except KdbcheckError as error:
        return None, error.cause


def _find_absent_solvers(
    solvers: Collection[str],
    name: TuningName,
    readers: Sequence[Install],
    explicit_host: Host | None,
) -> frozenset[str] | None:
    """Return the `solvers` that no MIOpen that opens the file has, or None if unprovable."""
    if not solvers:
        return frozenset()
    contract = explicit_host.contract if explicit_host else None
    if contract and contract.solvers and contract.miopen_version:
        versions = [name.miopen] if name.miopen else [install.miopen for install in readers]
        numbers = {tuple((version or "").split(".")[:3]) for version in versions}
        if numbers == {tuple(contract.miopen_version.split(".")[:3])}:
            return frozenset(
                solver for solver in solvers if find_solver_by_id(contract.solvers, solver) is None
            )
    absent = set(solvers)
    for install in readers:
        missing = find_absent_solvers(install.library, absent) if install.library else None
        if missing is None:
            return None
        absent = missing
    return frozenset(absent) if readers else None
