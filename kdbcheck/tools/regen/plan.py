"""Scan KDBs against a host, and list what to rebuild."""

import json
from collections.abc import Sequence
from pathlib import Path

from kdbcheck.check.host.detect import HostDetector
from kdbcheck.check.host.model import Host
from kdbcheck.check.host.request import HostRequest
from kdbcheck.check.host.resolve import load_release_host, resolve_host
from kdbcheck.check.scan.scanner import ScanOptions, scan_file
from kdbcheck.kdb.store.find import find_kdbs
from kdbcheck.kdb.store.probe import get_validation_error, probe_file
from kdbcheck.model.contract import bundled
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.status import Status
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.model import Rendering
from kdbcheck.tools.regen.jobs import list_rebuild_jobs
from kdbcheck.tools.regen.locate import locate_find_dbs
from kdbcheck.tools.regen.rebuild_list import (
    describe_omissions,
    format_fin_jobs,
    list_kernels,
    list_problems,
    list_rows,
)


def plan_regeneration(
    paths: Sequence[Path],
    request: HostRequest,
    output_format: str,
    find_db: Path | None,
    cache: Cache,
) -> tuple[Rendering, Status]:
    """Scan KDBs, and list what to rebuild as rows, kernels, driver commands or fin jobs."""
    kdbs = list(dict.fromkeys(kdb for path in paths for kdb in find_kdbs(path)))
    for kdb in kdbs:
        if error := get_validation_error(kdb, probe_file(kdb)):
            raise error
    explicit_host, detector = resolve_host(request, cache), HostDetector(cache)
    plans = {
        kdb: _plan_kdb(
            kdb, explicit_host or detector.detect_host(kdb), request, output_format, find_db, cache
        )
        for kdb in kdbs
    }
    if len(plans) == 1:
        return plans[kdbs[0]]
    text = _merge_listings([listing.text for listing, _ in plans.values()], output_format)
    notes = (f"{kdb}: {note}" for kdb, (listing, _) in plans.items() for note in listing.notes)
    return Rendering(text, tuple(notes)), max(status for _, status in plans.values())


def _merge_listings(texts: Sequence[str], output_format: str) -> str:
    if output_format != "fin":
        return "".join(sorted({line for text in texts for line in text.splitlines(keepends=True)}))
    return format_fin_jobs({json.dumps(job) for text in texts for job in json.loads(text)})


def _plan_kdb(
    kdb: Path,
    host: Host | None,
    request: HostRequest,
    output_format: str,
    find_db: Path | None,
    cache: Cache,
) -> tuple[Rendering, Status]:
    result = scan_file(kdb, host, ScanOptions(cache=cache))
    if result.error:
        # A list from part of a file could be mistaken for a complete one.
        raise KdbcheckError(result.error.rstrip("."), "No list was written")
    jobs = list_rebuild_jobs(result)
    if output_format == "rows":
        listing = list_rows(jobs)
    elif output_format == "kernels":
        listing = list_kernels(jobs)
    else:
        needs_find_db = jobs or find_db
        find_dbs = locate_find_dbs(find_db, kdb, result.arch, request) if needs_find_db else []
        index = (host or _load_newest_release()).index
        listing = list_problems(jobs, output_format, index, find_dbs, parse_kdb_name(kdb.name))
    status = Status.UNDECIDED if result.needs_other_host else Status.OK
    return Rendering(listing.text, (*describe_omissions(result, jobs), *listing.notes)), status


def _load_newest_release() -> Host:
    """Return the newest bundled release, whose findings a scan with no host reports."""
    releases = bundled.list_releases()
    return load_release_host(releases[-1]) if releases else Host(None)
