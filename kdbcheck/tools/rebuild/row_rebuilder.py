"""Choose the rows of a KDB to rebuild, and check each new binary before it is stored."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence

from kdbcheck.check.recompile.producers import describe_producer, is_produced_by
from kdbcheck.check.recompile.recompiler import Recompiler, parse_fresh_build
from kdbcheck.check.rules import recompiled_code_differs
from kdbcheck.check.scan.checked_kdb import CheckedKdb
from kdbcheck.kdb.codeobject.model import Binary
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.kdb.store.write import KdbWriter
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.rocm.compiler.model import BuildFailure, detect_language
from kdbcheck.support.text_format import format_count, format_list
from kdbcheck.tools.rebuild.model import FailedRow

_PRODUCER_SAMPLE_SIZE = 200
_FIX_SOURCE_STEP = "Correct the launch or the kernel; `kdbcheck scan` shows both"


class RowRebuilder:
    """Selects and rebuilds the rows of one KDB."""

    def __init__(self, checked: CheckedKdb, rebuild_all: bool) -> None:
        self._checked = checked
        self._rows = {row.id: row for row in checked.result.rows}
        self.wanted: list[int] = []
        self.rebuilt: list[int] = []
        self.source_bugs: list[FailedRow] = []
        self.failures: list[FailedRow] = []
        # rows that only `rebuild_all` selects, and that are copied unchanged
        self.left_alone: list[int] = []
        for row in checked.result.rows:
            findings = checked.get_findings(row.id)
            differs = any(finding.rule == recompiled_code_differs.RULE.id for finding in findings)
            if self._record_source_bug(row.id, findings):
                continue
            if differs or row.verdict in (Verdict.STALE, Verdict.UNREADABLE):
                self.wanted.append(row.id)
            elif rebuild_all:
                has_source = detect_language(split_object_name(row.kernel_file)[0]) is not None
                (self.wanted if has_source else self.left_alone).append(row.id)

    def store_new_rows(self, recompiler: Recompiler, writer: KdbWriter) -> None:
        """Build the selected rows, and add to `writer` those whose new binary passes the scan."""
        findings: dict[int, Sequence[Finding]] = {}
        with contextlib.closing(recompiler.build_rows(self.wanted, for_storage=True)) as builds:
            for row_ids, code_object in builds:
                new_build = parse_fresh_build(code_object)
                for row_id in row_ids:
                    if isinstance(new_build, BuildFailure):
                        self._record_failure(row_id, new_build)
                        continue
                    row = self._checked.rows[row_id]._replace(content=Binary((new_build.metadata,)))
                    row_findings = recompiler.drop_resolved_findings(
                        self._checked.checker.check_row(row)[1], new_build.metadata
                    )
                    if self._validate_rebuilt_row(row_id, row_findings):
                        assert isinstance(code_object, bytes)
                        writer.add_row(row.kernel_name, row.options, code_object, row_id)
                        findings[row_id] = row_findings
        self.rebuilt = sorted(findings)
        self._checked.replace_findings(findings)

    def format_warnings(self, recompiler: Recompiler | None) -> Iterator[str]:
        if self.left_alone:
            rows = (
                f"{format_count(len(self.left_alone), 'row')} "
                f"({format_list(self._format_row_ids(self.left_alone))})"
            )
            yield f"Copied {rows} that MIOpen generates, or never looks up and cannot build."
        if recompiler is None or not self.rebuilt:
            return
        kept = sorted(self._rows.keys() - self.rebuilt) or self.rebuilt
        sample = kept[:: -(-len(kept) // _PRODUCER_SAMPLE_SIZE)]
        codes = (old.code for row_id in sample for old in recompiler.read_old_builds(row_id))
        versions = [builder.version for builder in recompiler.list_used_builders()]
        other_producers = Counter(
            describe_producer(code.tools)
            for code in codes
            if code
            and code.tools
            and not any(is_produced_by(code.tools, each) for each in versions)
        )
        if other_producers:
            subject = "The old rows" if kept is self.rebuilt else "Other rows"
            yield (
                f"{subject} were made by another compiler: "
                f"{format_list([producer for producer, _ in other_producers.most_common()], 2)}. "
                f"For HIP and OpenCL "
                "rows that ship, give --compiler the clang of their ROCm release."
            )

    def _validate_rebuilt_row(self, row_id: int, findings: Sequence[Finding]) -> bool:
        """Return whether `findings` leave the new binary not stale. Otherwise record the cause."""
        verdict, kept = self._checked.checker.decide_verdict(findings)
        if verdict is not Verdict.STALE:
            return True
        if not self._record_source_bug(row_id, kept):
            error = next(finding for finding in kept if finding.severity is Severity.ERROR)
            cause = f"a fresh build is stale too ({error.rule}): {error.message.rstrip('.')}"
            self.failures.append(FailedRow(self._rows[row_id], cause, _FIX_SOURCE_STEP))
        return False

    def _record_failure(self, row_id: int, failure: BuildFailure) -> None:
        row = self._rows[row_id]
        if row.verdict is Verdict.UNUSED:
            self.left_alone.append(row_id)
        else:
            self.failures.append(FailedRow(row, failure.cause, failure.next_step))

    def _record_source_bug(self, row_id: int, findings: Sequence[Finding]) -> bool:
        """Record the first error in `findings` that needs a source fix; return True if any."""
        for finding in findings:
            if finding.remedy is Remedy.FIX_SOURCE and finding.severity is Severity.ERROR:
                location = f" at {finding.source}" if finding.source else ""
                cause = (
                    f"the fault is in the source{location} (fix-source): "
                    f"{finding.message.rstrip('.')}"
                )
                self.source_bugs.append(FailedRow(self._rows[row_id], cause, _FIX_SOURCE_STEP))
                return True
        return False

    @staticmethod
    def _format_row_ids(row_ids: Sequence[int]) -> list[str]:
        return list(map(str, sorted(row_ids)))
