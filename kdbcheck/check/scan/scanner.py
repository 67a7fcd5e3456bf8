"""Scan KDB files and directories: the entry point of a scan."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kdbcheck.check.host.model import Host
from kdbcheck.check.rules.contexts import PackageContext, ScanContext
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.check.scan.completeness import add_completeness_findings
from kdbcheck.check.scan.file_checker import check_rows
from kdbcheck.check.scan.releases import check_against_releases
from kdbcheck.kdb.decode.reading import read_kdb
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.find import find_kdbs
from kdbcheck.kdb.store.probe import is_in_wal_mode
from kdbcheck.model.find_db import FindDbChoices
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.scan import FileResult, ScanResult
from kdbcheck.rocm.compiler.model import BuildSettings
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError

if TYPE_CHECKING:
    from kdbcheck.check.host.detect import HostDetector


@dataclass(frozen=True)
class ScanOptions:
    """How to scan, and what to check besides the host."""

    jobs: int | None = None  # None is every core that the process may use
    cache: Cache = field(default_factory=Cache)
    built_from: Host | None = None
    expected_archs: tuple[str, ...] | None = None
    recompile: BuildSettings | None = None
    find_dbs: tuple[FindDbChoices, ...] = ()


_DEFAULT_OPTIONS = ScanOptions()


def scan_paths(
    paths: Iterable[Path], host: Host | None, options: ScanOptions = _DEFAULT_OPTIONS
) -> ScanResult:
    """Scan each of `paths`.

    A path that cannot be opened gets an error result, and the scan continues.
    """
    files = tuple(_iter_file_results(paths, host, options))
    for find_db in options.find_dbs:
        if not any(file.error or find_db.is_for_arch(file.arch) for file in files):
            raise KdbcheckError(
                f"{find_db.name} is for {find_db.arch}, and no scanned KDB is",
                "Give the find-db that ships with the KDB",
            )
    package = PackageContext(files, options.expected_archs)
    checks = (rule.check_package for rule in load_rules() if rule.check_package)
    return ScanResult(files, tuple(finding for check in checks for finding in check(package)))


def _iter_file_results(
    paths: Iterable[Path], host: Host | None, options: ScanOptions
) -> Iterator[FileResult]:
    detector = None if host else _create_detector(options.cache)
    seen = set()
    for requested_path in paths:
        try:
            kdb_paths = find_kdbs(requested_path)
        except KdbcheckError as error:
            yield FileResult(str(requested_path), error=str(error))
            continue
        for path in kdb_paths:
            # MIOpen selects files by name, so a link with another name counts as another file.
            if (identity := (os.path.realpath(path), path.name)) not in seen:
                seen.add(identity)
                yield scan_file(path, host, options, detector=detector)


def _create_detector(cache: Cache) -> HostDetector:
    from kdbcheck.check.host.detect import HostDetector  # A scan with a host never needs it.

    return HostDetector(cache)


def scan_file(
    path: Path,
    host: Host | None,
    options: ScanOptions = _DEFAULT_OPTIONS,
    rows: Iterable[DecodedRow] | None = None,
    detector: HostDetector | None = None,
) -> FileResult:
    """Scan one file. If `host` is None, detect it from `path`, or else use every bundled release.

    A caller that already has the file open can pass its `rows`.
    """
    name = parse_kdb_name(path.name)
    try:
        if host is None and os.path.isfile(path):
            host = (detector or _create_detector(options.cache)).detect_host(path)
        if options.recompile:
            from kdbcheck.check.recompile.scan import scan_and_recompile

            result = scan_and_recompile(path, host, options.built_from, options.recompile)
            return add_completeness_findings(result, host, options.find_dbs)
        with contextlib.ExitStack() as stack:
            if rows is None:
                stream = read_kdb(path, jobs=options.jobs, cache=options.cache)
                rows = stack.enter_context(contextlib.closing(stream))
            scan = ScanContext(
                str(path), name, host or Host(None), options.built_from, is_in_wal_mode(path)
            )
            result = check_rows(rows, scan) if host else check_against_releases(rows, scan)
        return add_completeness_findings(result, host, options.find_dbs)
    except KdbcheckError as error:
        return FileResult(str(path), error=str(error), arch=name.arch if name else None)
