"""Select and check the rows of the user's databases that are relevant to a log."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kdbcheck.check.host.detect import HostDetector
from kdbcheck.check.host.model import Host
from kdbcheck.check.host.request import HostRequest
from kdbcheck.check.host.resolve import resolve_host
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.file_checker import check_rows
from kdbcheck.kdb.decode.reading import read_kdb
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.find import find_kdbs
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.kdb.store.probe import FileKind, get_validation_error, probe_file
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.model.results.finding import Finding, Verdict
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.grouping import group_by
from kdbcheck.tools.triage.checks.machine import find_installed_host
from kdbcheck.tools.triage.log.events import RowKey

# Called with a row's key and its kernel names, which are None if they cannot be listed.
RowFilter = Callable[[RowKey, frozenset[str] | None], bool]


@dataclass(frozen=True)
class CheckedRow:
    """A row of a `--kdb` database, with its verdict and findings."""

    path: Path
    id: int
    key: RowKey
    kernels: frozenset[str] | None
    host: Host
    verdict: Verdict
    findings: tuple[Finding, ...]

    @property
    def in_user_cache(self) -> bool:
        return ".ukdb" in self.path.name.lower()

    def __str__(self) -> str:
        return f"row {self.id} ({self.key.kernel_file}) of {self.path}"


class KernelDatabases:
    """The databases that `--kdb` specifies. Each is read only when a check needs it."""

    def __init__(self, paths: tuple[Path, ...], request: HostRequest, cache: Cache) -> None:
        self.paths = tuple(kdb_path for path in paths for kdb_path in _list_database_files(path))
        self.request = request
        self._cache = cache
        self._explicit_host = resolve_host(request, cache) if paths else None
        self._detector = HostDetector(cache)
        self._installed_hosts: dict[str, Host | None] = {"": None}

    def find_rows(self, row_filter: RowFilter, version: str) -> list[CheckedRow]:
        """Return the rows that match `row_filter`, checked against the logged MIOpen `version`."""
        return [
            row
            for path in self.paths
            for row in self._check_matching_rows(path, row_filter, version)
        ]

    def _select_host(self, path: Path, version: str) -> Host:
        if self._explicit_host:
            return self._explicit_host
        if version not in self._installed_hosts:
            self._installed_hosts[version] = find_installed_host(version, self._cache)
        if host := self._installed_hosts[version]:
            note = f"No host was given. The log's version is that of {host.description}."
            return replace(host, notes=(note, *host.notes))
        return self._detector.detect_host(path) or Host(None, "no host")

    def find_read_error(self, path: Path) -> str | None:
        """Return why the database at `path` cannot be read completely, or None if it can."""
        try:
            self._read_rows(path, lambda key, kernels: False)
        except KdbcheckError as error:
            return error.cause
        return None

    def _read_rows(self, path: Path, row_filter: RowFilter) -> list[DecodedRow]:
        with contextlib.closing(read_kdb(path, cache=self._cache)) as rows:
            return [row for row in rows if row_filter(_get_row_key(row), _get_kernel_names(row))]

    def _check_matching_rows(
        self, path: Path, row_filter: RowFilter, version: str
    ) -> Iterator[CheckedRow]:
        matching_rows = self._read_rows(path, row_filter)
        if not matching_rows:
            return
        host = self._select_host(path, version)
        result = check_rows(matching_rows, ScanContext(str(path), parse_kdb_name(path.name), host))
        findings = group_by(result.findings, lambda finding: finding.row)
        for row, row_result in zip(matching_rows, result.rows, strict=True):
            row_findings = tuple(findings.get(row.id, ()))
            yield CheckedRow(
                path,
                row.id,
                _get_row_key(row),
                _get_kernel_names(row),
                host,
                row_result.verdict,
                row_findings,
            )


def _list_database_files(path: Path) -> list[Path]:
    """Return the databases at `path`, raising only if it is missing or unreadable.

    A file that is not a valid KDB is accepted, since it may be the cause of the fault.
    """
    probe_result = probe_file(path)
    if probe_result.kind in (FileKind.MISSING, FileKind.UNREADABLE) and (
        error := get_validation_error(path, probe_result)
    ):
        raise error
    return find_kdbs(path)


def _get_row_key(row: DecodedRow) -> RowKey:
    return RowKey(split_object_name(row.kernel_name)[0], row.options)


def _get_kernel_names(row: DecodedRow) -> frozenset[str] | None:
    if isinstance(row.content, DecodeError) or any(
        code.kernels is None for code in row.content.objects
    ):
        return None
    return frozenset(kernel.name for code in row.content.objects for kernel in code.kernels or ())
