"""The scan as JSON (schemas/scan.schema.json), written a row at a time.

Fields are mapped by hand: they are permanent, and the classes behind them are not.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from kdbcheck.model.json import serialize_location, serialize_signature
from kdbcheck.model.results.depth import Recompilation, RecompileOutcome
from kdbcheck.model.results.finding import Acceptance, Finding, Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.model.signature import Signature
from kdbcheck.report.model import Report
from kdbcheck.support.json_stream import encode_unclosed_object, stream_array
from kdbcheck.support.version import __version__

SCHEMA = 1


def write(report: Report, stream: TextIO) -> None:
    header = {"schema": SCHEMA, "version": __version__, "exit_status": report.status.value}
    stream.write(f'{encode_unclosed_object(header)},\n "files": [')
    for index, file in enumerate(report.result.files):
        stream.write(
            f"{',' if index else ''}\n  "
            f'{encode_unclosed_object(_serialize_file_header(file))},\n   "rows": '
        )
        stream.writelines(stream_array(map(_encode_row, file.rows), indent=4))
        stream.write(',\n   "findings": ')
        stream.writelines(stream_array(_encode_findings(file.findings), indent=4))
        stream.write("}")
    stream.write('],\n "findings": ')
    stream.writelines(stream_array(_encode_findings(report.result.findings), indent=2))
    stream.write("}\n")


def serialize_finding(finding: Finding) -> dict[str, Any]:
    return {
        **_serialize_finding_header(finding),
        "cached": finding.cached and serialize_signature(finding.cached),
        "expected": finding.expected and serialize_signature(finding.expected),
    }


def serialize_summary(file: FileResult) -> dict[str, int]:
    summary = file.summary
    return {"rows": len(file.rows), **{key.value: summary[key] for key in Verdict}}


def _serialize_file_header(file: FileResult) -> dict[str, Any]:
    return {
        "path": file.path,
        "summary": serialize_summary(file),
        "error": file.error,
        "arch": file.arch,
        "host": file.host,
        "notes": file.notes,
        "fits_releases": file.fits_releases,
        "untied_launches": file.untied_launches,
        "depth": file.depth and file.depth.value,
        "recompile": file.recompilation and _serialize_recompilation(file.recompilation),
    }


def _serialize_recompilation(recompilation: Recompilation) -> dict[str, Any]:
    return {
        "compiler": recompilation.compiler,
        **{outcome.value: recompilation.count_rows(outcome) for outcome in RecompileOutcome},
    }


def _encode_row(row: RowResult) -> str:
    # Three times as quick as dumping a dictionary.
    return (
        f'{{"id": {row.id}, "kernel_file": {json.dumps(row.kernel_file)}, '
        f'"options": {json.dumps(row.options)}, "verdict": "{row.verdict.value}"}}'
    )


def _serialize_finding_header(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity.value,
        "row": finding.row,
        "kernel_file": finding.kernel_file,
        "kernel": finding.kernel,
        "message": finding.message,
        "cause": finding.cause,
        "remedy": finding.remedy.value,
        "source": finding.source and serialize_location(finding.source),
        "solvers": list(finding.solvers),
        "accepted": finding.accepted and _serialize_acceptance(finding.accepted),
    }


def _serialize_acceptance(acceptance: Acceptance) -> dict[str, Any]:
    expires = acceptance.expires
    return {"reason": acceptance.reason, "expires": expires and expires.isoformat()}


def _encode_findings(findings: Iterable[Finding]) -> Iterator[str]:
    """Encode findings as `serialize_finding` does, but each shared signature only once."""
    encoded = {id(None): "null"}

    def encode(signature: Signature | None) -> str:
        if signature is not None and id(signature) not in encoded:
            encoded[id(signature)] = json.dumps(serialize_signature(signature))
        return encoded[id(signature)]

    for finding in findings:
        yield (
            f"{encode_unclosed_object(_serialize_finding_header(finding))}, "
            f'"cached": {encode(finding.cached)}, "expected": {encode(finding.expected)}}}'
        )
