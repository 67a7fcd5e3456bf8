"""A dry run as JSON (schemas/dry-run.schema.json), and as a report in the other formats."""

import json
from typing import Any

from kdbcheck.model.results.status import Policy
from kdbcheck.report.destination import Destination
from kdbcheck.report.formats.json import serialize_finding
from kdbcheck.report.model import Report
from kdbcheck.report.render import write_report
from kdbcheck.support.json_stream import encode_unclosed_object, stream_array
from kdbcheck.support.text_format import format_count
from kdbcheck.support.version import __version__
from kdbcheck.tools.dry_run.model import DryRunResult, KeyLookup, RunFinding

SCHEMA = 1


def write_dry_run(result: DryRunResult, policy: Policy, destination: Destination) -> None:
    report = Report(
        result.as_scan(),
        policy,
        "dry-run",
        headline=_format_summary_line(result),
        sides=("cached", "library"),
    )
    if destination.format != "json":
        write_report(report, destination)
        return
    counts = {name: getattr(result, name) for name in ("launches", "found", "missing", "problems")}
    head = {
        "schema": SCHEMA,
        "version": __version__,
        "exit_status": report.status.value,
        "target": result.target,
        "compute_units": result.compute_units,
        "library": result.library,
        "saved": result.saved,
        "error": result.error,
        "notes": result.notes,
        "summary": counts,
    }
    with destination.open() as stream:
        stream.write(f'{encode_unclosed_object(head)},\n "lookups": ')
        stream.writelines(
            stream_array(map(json.dumps, map(_serialize_lookup, result.lookups)), indent=2)
        )
        stream.write(',\n "findings": ')
        stream.writelines(
            stream_array(map(json.dumps, map(_serialize_finding, result.findings)), indent=2)
        )
        stream.write("}\n")


def _format_summary_line(result: DryRunResult) -> str:
    parts = [format_count(result.problems, "problem")] if result.problems else []
    parts.append(format_count(result.launches, "launch", "launches"))
    parts.append(format_count(len(result.lookups), "key"))
    in_kdb = f": {result.found:,} found, {result.missing:,} missing" if result.has_kdb else ""
    return ", ".join(parts) + in_kdb


def _serialize_lookup(lookup: KeyLookup) -> dict[str, Any]:
    return {
        "kernel_file": lookup.kernel_file,
        "options": lookup.options,
        "found": lookup.found,
        "row": lookup.row,
        "problems": lookup.problems,
    }


def _serialize_finding(finding: RunFinding) -> dict[str, Any]:
    return {
        **serialize_finding(finding),
        "options": finding.options,
        "origin": finding.origin and finding.origin.value,
        "problems": finding.problems,
    }
