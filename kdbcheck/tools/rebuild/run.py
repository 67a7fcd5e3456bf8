"""Scan each KDB, compile the rows that need it, and write a repaired copy."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from kdbcheck.check.host.detect import HostDetector
from kdbcheck.check.host.model import Host
from kdbcheck.check.recompile.recompiler import Recompiler
from kdbcheck.check.recompile.sources import open_host_sources, require_sources
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.checked_kdb import CheckedKdb, open_checked_kdb
from kdbcheck.kdb.store.output import create_parent_directories, require_same_device
from kdbcheck.kdb.store.probe import get_validation_error, probe_file
from kdbcheck.kdb.store.write import create_kdb
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.scan import FileResult
from kdbcheck.report.phrases import format_rows
from kdbcheck.rocm.compiler.builder import open_builder
from kdbcheck.rocm.compiler.model import BuildSettings
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.rebuild.model import RebuildResult, RebuildScope, RebuiltKdb
from kdbcheck.tools.rebuild.row_rebuilder import RowRebuilder


class _RowBuildError(Exception):
    """Aborts the writer's `with` block, so that nothing is written."""


def write_rebuilt_kdbs(
    outputs: Iterable[tuple[Path, Path]],
    host: Host | None,
    scope: RebuildScope,
    settings: BuildSettings,
) -> RebuildResult:
    """Rebuild each KDB in `outputs` into its output path. A failure does not stop the others."""
    detector = HostDetector(settings.cache)
    files = []
    for path, output in outputs:
        try:
            if error := get_validation_error(path, probe_file(path)):
                raise error
            require_same_device([path, output])
            name = parse_kdb_name(path.name) or parse_kdb_name(output.name)
            scan = ScanContext(str(path), name, require_sources(host or detector.detect_host(path)))
            with open_checked_kdb(path, scan, settings.jobs, settings.cache) as checked:
                files.append(_rebuild_kdb(checked, output, scope, settings))
        except KdbcheckError as error:
            files.append(RebuiltKdb(FileResult(str(path), error=str(error))))
    return RebuildResult(tuple(files))


def _rebuild_kdb(
    checked: CheckedKdb, output: Path, scope: RebuildScope, settings: BuildSettings
) -> RebuiltKdb:
    with contextlib.ExitStack() as stack:
        recompiler = None
        rebuilder = RowRebuilder(checked, scope.everything)
        if rebuilder.wanted or scope.recompile:
            try:
                sources = open_host_sources(checked.scan.host)
                builder = stack.enter_context(open_builder(sources, settings))
            except KdbcheckError as error:
                selected_ids = set(rebuilder.wanted)
                rows = [row for row in checked.result.rows if row.id in selected_ids]
                cause = (
                    f"cannot rebuild {format_rows(rows)}: {error.cause}" if rows else error.cause
                )
                raise KdbcheckError(cause, error.next_step) from error
            recompiler = Recompiler(checked, builder)
            if scope.recompile and not scope.everything:
                recompiler.verify_rows()
                rebuilder = RowRebuilder(checked, rebuild_all=False)
        written_path = None
        with contextlib.suppress(_RowBuildError):
            with (
                create_parent_directories(output),
                create_kdb(output, template=checked.kdb) as writer,
            ):
                if recompiler:
                    rebuilder.store_new_rows(recompiler, writer)
                if rebuilder.failures and not scope.keep_going:
                    raise _RowBuildError
                writer.copy_rows(checked.kdb, sorted(checked.rows.keys() - rebuilder.rebuilt))
            written_path = output
        rebuilt_ids = set(rebuilder.rebuilt)
        return RebuiltKdb(
            checked.result,
            written_path,
            tuple(row for row in checked.result.rows if row.id in rebuilt_ids),
            tuple(
                sorted(
                    [*rebuilder.source_bugs, *rebuilder.failures],
                    key=lambda failure: failure.row.id,
                )
            ),
            recompiler.describe_compilers() if recompiler else None,
            (
                *(recompiler.builder.notes if recompiler else ()),
                *rebuilder.format_warnings(recompiler),
            ),
        )
