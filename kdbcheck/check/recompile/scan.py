"""Run `scan --recompile` on one file."""

from dataclasses import replace
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.check.recompile.recompiler import Recompiler
from kdbcheck.check.recompile.sources import open_host_sources, require_sources
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.checked_kdb import open_checked_kdb
from kdbcheck.kdb.store.probe import get_validation_error, is_in_wal_mode, probe_file
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.scan import FileResult
from kdbcheck.rocm.compiler.builder import open_builder
from kdbcheck.rocm.compiler.model import BuildSettings


def scan_and_recompile(
    path: Path, host: Host | None, built_from: Host | None, settings: BuildSettings
) -> FileResult:
    if error := get_validation_error(path, probe_file(path)):
        raise error
    name = parse_kdb_name(path.name)
    scan = ScanContext(str(path), name, require_sources(host), built_from, is_in_wal_mode(path))
    with (
        open_checked_kdb(path, scan, settings.jobs, settings.cache) as checked,
        open_builder(open_host_sources(scan.host), settings) as builder,
    ):
        Recompiler(checked, builder).verify_rows()
        return replace(checked.result, notes=(*checked.result.notes, *builder.notes))
