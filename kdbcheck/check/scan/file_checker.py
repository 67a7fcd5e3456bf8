"""Check a stream of rows, and build the result for their file."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from kdbcheck.check.matching.matcher import Matcher
from kdbcheck.check.rules.contexts import BinaryContext, FileContext, RowContext, ScanContext
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.check.scan.row_checker import RowChecker
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.model.results.depth import Depth
from kdbcheck.model.results.finding import Finding, Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.support.errors import KdbcheckError


def check_rows(
    rows: Iterable[DecodedRow], scan: ScanContext, matcher: Matcher | None = None
) -> FileResult:
    """Check a file's `rows`.

    If reading them fails, the result has the error and the earlier rows.
    """
    checker = RowChecker(scan, matcher)
    results: list[RowResult] = []
    findings: list[Finding] = []
    processor_counts: Counter[str] = Counter()
    error = None
    try:
        for row in rows:
            context, row_findings = checker.check_row(row)
            verdict = Verdict.COMPATIBLE
            if row_findings:
                verdict, kept = checker.decide_verdict(row_findings)
                findings += [
                    replace(finding, row=row.id, kernel_file=context.kernel_file)
                    for finding in kept
                ]
            names = context.content.names if isinstance(context.content, BinaryContext) else ()
            name = sys.intern(row.kernel_name)
            results.append(RowResult(row.id, name, row.options, verdict, names))
            if processor := _get_row_processor(context):
                processor_counts[processor] += 1
    except KdbcheckError as failure:
        error = str(failure)
    file = FileContext(scan, tuple(results), dict(processor_counts), complete=error is None)
    checks = (rule.check_file for rule in load_rules() if rule.check_file)
    most_common_processor = processor_counts.most_common(1)[0][0] if processor_counts else None
    return FileResult(
        path=scan.path,
        rows=file.rows,
        findings=(*(finding for check in checks for finding in check(file)), *findings),
        error=error,
        arch=scan.name.arch if scan.name else most_common_processor,
        host=scan.host.description,
        notes=scan.host.notes,
        untied_launches=scan.host.index.unknown_file_site_count,
        depth=Depth.READ,
        can_rebuild=scan.host.has_sources,
        kernels_only=bool(scan.host.contract and scan.host.contract.kernels_only),
    )


def _get_row_processor(context: RowContext) -> str | None:
    if context.device:
        return context.device.processor
    if isinstance(context.content, BinaryContext) and context.content.loaded:
        return context.content.loaded[0].target.processor
    return None
