"""Apply an accept list to findings."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from kdbcheck.check.accept.model import AcceptEntry, AcceptList
from kdbcheck.check.rules import accept_expired, accept_unmatched
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Acceptance, Finding
from kdbcheck.model.results.scan import ScanResult


class Acceptor:
    """Marks the findings that an accept list accepts, and records which entries matched."""

    def __init__(self, accept_list: AcceptList, today: date | None = None) -> None:
        self._expired_entries = [
            entry for entry in accept_list if entry.is_expired(today or date.today())
        ]
        self._valid_entries = [entry for entry in accept_list if entry not in self._expired_entries]
        self._used_entries: set[AcceptEntry] = set()
        self._get_acceptance = functools.cache(self._find_acceptance)

    def mark_finding(self, finding: Finding) -> Finding:
        accepted = self._get_acceptance(finding.rule, finding.kernel, finding.kernel_file)
        return replace(finding, accepted=accepted) if accepted else finding

    def list_unused_entries(self) -> list[AcceptEntry]:
        return [entry for entry in self._valid_entries if entry not in self._used_entries]

    def report_expired_entries(self) -> tuple[Finding, ...]:
        return tuple(
            _build_entry_warning(
                accept_expired.RULE, entry, f"expired on {entry.acceptance.expires}"
            )
            for entry in self._expired_entries
        )

    def finalize_findings(self, findings: Iterable[Finding], complete: bool) -> tuple[Finding, ...]:
        """Mark the remaining `findings`, and append the findings about the accept list itself.

        Unused entries are reported only if the check was `complete`, since they may match something
        that it skipped.
        """
        marked = tuple(map(self.mark_finding, findings))
        unused = self.list_unused_entries() if complete else ()
        unmatched = (
            _build_entry_warning(accept_unmatched.RULE, entry, "matches no finding")
            for entry in unused
        )
        return (*marked, *self.report_expired_entries(), *unmatched)

    def _find_acceptance(
        self, rule: str, kernel: str | None, kernel_file: str | None
    ) -> Acceptance | None:
        matching_entries = [
            entry for entry in self._valid_entries if entry.is_match(rule, kernel, kernel_file)
        ]
        self._used_entries.update(matching_entries)
        return matching_entries[0].acceptance if matching_entries else None


def apply_accept_list(
    accept_list: AcceptList, result: ScanResult, today: date | None = None
) -> ScanResult:
    """Mark the accepted findings of `result`, and warn about entries that accept nothing."""
    acceptor = Acceptor(accept_list, today)
    files = tuple(
        replace(file, findings=tuple(map(acceptor.mark_finding, file.findings)))
        for file in result.files
    )
    findings = acceptor.finalize_findings(
        result.findings, complete=not any(file.error for file in files)
    )
    return replace(result, files=files, findings=findings)


def _build_entry_warning(rule: Rule, entry: AcceptEntry, problem: str) -> Finding:
    message = f"The entry that accepts {entry} {problem}."
    return rule.build_finding(message, cause=str(entry), source=entry.source)
