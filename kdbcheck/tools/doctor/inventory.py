"""The inventory of a machine, with each database scanned against the MIOpen that owns it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.check.host.request import HostRequest
from kdbcheck.check.scan.scanner import scan_file
from kdbcheck.kdb.store.probe import FileKind, probe_file
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.scan import FileResult
from kdbcheck.rocm.cache_directories import find_cache_directories, find_system_kdbs
from kdbcheck.rocm.gpus import find_gpus
from kdbcheck.rocm.installs import add_library_versions, find_installs, identify_install
from kdbcheck.rocm.machine import Machine, glob_sorted, resolve_path
from kdbcheck.rocm.model import CacheDirectory, CacheKind, Gpu
from kdbcheck.tools.doctor.hosts import DirectoryHosts
from kdbcheck.tools.doctor.model import DatabaseFile, Inventory
from kdbcheck.tools.doctor.per_kernel_cache import list_cached_objects, scan_cached_objects
from kdbcheck.tools.doctor.tuning import read_tuning_files


def collect_inventory(
    machine: Machine, arch: str | None, request: HostRequest, explicit_host: Host | None
) -> Inventory:
    """Find the GPUs, installs and cache directories, and scan the databases in them."""
    gpus, topology = find_gpus(machine, arch)
    installs, install_paths = find_installs(machine)
    if explicit_host and explicit_host.library:
        explicit_install = identify_install(explicit_host.library.path)
        installs = (
            explicit_install,
            *(install for install in installs if install.library != explicit_install.library),
        )
    installs = add_library_versions(installs)
    directories, directory_paths = find_cache_directories(machine, installs)
    hosts = DirectoryHosts(directories, request, explicit_host)
    databases = tuple(
        database
        for directory in directories
        for database in _scan_directory(directory, gpus, hosts)
    )
    searched = (topology, *install_paths, *directory_paths)
    tuning_files = tuple(read_tuning_files(machine, gpus, installs, directories, explicit_host))
    return Inventory(machine, gpus, installs, tuple(directories), databases, searched, tuning_files)


def _scan_directory(
    directory: CacheDirectory, gpus: Sequence[Gpu], hosts: DirectoryHosts
) -> Iterator[DatabaseFile]:
    files = list(_iterate_database_files(directory, gpus))
    object_files = list_cached_objects(directory.path) if directory.kind is CacheKind.USER else []
    if not files and not object_files:
        return
    host, arguments = hosts.select_host(directory)
    scanned: dict[Path, FileResult] = {}  # Packages link several names to one large file.
    for path, in_use in files:
        probe_result, result = probe_file(path), None
        # System KDBs for other GPUs are hundreds of megabytes, and this machine never reads them.
        should_scan = in_use or directory.kind is CacheKind.USER
        if should_scan and probe_result.kind is FileKind.SQLITE and not probe_result.truncated:
            result = scanned[resolve_path(path)] = scanned.get(resolve_path(path)) or scan_file(
                path, host
            )
        yield DatabaseFile(directory.kind, path, directory, in_use, probe_result, result, arguments)
    if object_files:
        result = scan_cached_objects(directory.path, object_files, host)
        yield DatabaseFile(
            CacheKind.FILE_PER_KERNEL,
            directory.path,
            directory,
            directory.in_use,
            None,
            result,
            arguments,
        )


def _iterate_database_files(
    directory: CacheDirectory, gpus: Sequence[Gpu]
) -> Iterator[tuple[Path, bool]]:
    """Yield each database and whether MIOpen opens it. If `gpus` is empty, it may open any."""
    if directory.kind is CacheKind.SYSTEM:
        opened = {path for gpu in gpus for path in find_system_kdbs(gpu.effective, directory)}
        for path in glob_sorted(directory.path, "*.kdb"):
            yield path, path in opened or not gpus
    else:
        for path in glob_sorted(directory.path, "*.ukdb"):
            name = parse_kdb_name(path.name)
            yield (
                path,
                directory.in_use and (not gpus or any(gpu.may_open_kdb(name) for gpu in gpus)),
            )
