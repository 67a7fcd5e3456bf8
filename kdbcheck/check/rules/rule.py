"""The definition of a rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kdbcheck.check.matching.model import MatchResult
from kdbcheck.check.rules.contexts import BinaryContext, FileContext, PackageContext, RowContext
from kdbcheck.model.location import Location
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.model.signature import Signature


@dataclass(frozen=True)
class Rule:
    """A kind of finding, and the checks that produce it.

    A rule with no check is reported elsewhere.
    """

    id: str  # permanent, kebab-case, and the name of its file
    severity: Severity
    remedy: Remedy
    summary: str  # one line with no full stop
    explanation: str  # what it detects and why that matters; blank lines separate paragraphs
    advice: str  # what to do about it
    verdict: Verdict | None = None  # the verdict of a row that has its finding
    needs_compiler: bool = False  # True for the rules of `scan --recompile`
    needs_built_from: bool = False  # True if `check_row` is only for `scan --built-from`

    check_row: Callable[[RowContext], Iterable[Finding]] | None = None
    check_damage: Callable[[DecodeError], Iterable[Finding]] | None = None
    check_binary: Callable[[BinaryContext], Iterable[Finding]] | None = None
    check_launches: Callable[[MatchResult], Iterable[Finding]] | None = None
    check_file: Callable[[FileContext], Iterable[Finding]] | None = None
    check_package: Callable[[PackageContext], Iterable[Finding]] | None = None

    def build_finding(
        self,
        message: str,
        *,
        cause: str = "",
        remedy: Remedy | None = None,
        kernel_file: str | None = None,
        kernel: str | None = None,
        source: Location | None = None,
        cached: Signature | None = None,
        expected: Signature | None = None,
        solvers: tuple[str, ...] = (),
    ) -> Finding:
        """Build a finding of this rule. The scan fills in the row and its kernel file."""
        return Finding(
            rule=self.id,
            severity=self.severity,
            message=message,
            remedy=remedy or self.remedy,
            cause=cause or self.summary,
            kernel_file=kernel_file,
            kernel=kernel,
            source=source,
            cached=cached,
            expected=expected,
            solvers=solvers,
        )
