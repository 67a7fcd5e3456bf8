"""Compute one row's findings and verdict. Rows with equal inputs share cached results."""

from collections.abc import Sequence
from typing import NamedTuple

from kdbcheck.check.host.model import Host
from kdbcheck.check.matching.library_matcher import LibraryMatcher
from kdbcheck.check.matching.matcher import Matcher, MatchFunction
from kdbcheck.check.matching.model import MatchResult
from kdbcheck.check.rules.contexts import BinaryContext, RowContext, ScanContext
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.kdb.codeobject.model import Binary
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.kdb.targets.device import Device, infer_device
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.model.results.finding import Finding, Verdict
from kdbcheck.support.bounded_dict import BoundedDict

Findings = tuple[Finding, ...]
_ParsedKey = tuple[str, str, Device | None]  # a key's kernel file, suffix and device

_VERDICT_PRECEDENCE = (Verdict.UNREADABLE, Verdict.UNUSED, Verdict.STALE, Verdict.UNDECIDED)


class _SharedCheck(NamedTuple):
    """What rows with one name, content and -mcpu have in common."""

    place: _ParsedKey
    content: BinaryContext | DecodeError
    findings: Findings
    match: MatchFunction | None


class RowChecker:
    """Runs the rules on the rows of one file. `matcher` may contain cached results."""

    def __init__(self, scan: ScanContext, matcher: Matcher | None = None) -> None:
        self._scan = scan
        rules = load_rules()
        self._verdicts_by_rule = {rule.id: rule.verdict for rule in rules}
        self._row_checks = [
            rule.check_row
            for rule in rules
            if rule.check_row and (scan.built_from or not rule.needs_built_from)
        ]
        self._corruption_checks = [rule.check_damage for rule in rules if rule.check_damage]
        self._binary_checks = [rule.check_binary for rule in rules if rule.check_binary]
        self._launch_checks = [rule.check_launches for rule in rules if rule.check_launches]
        self._matcher = matcher or _create_matcher(scan.host, scan.built_from)
        self._parsed_keys: BoundedDict[tuple[str, str], _ParsedKey] = BoundedDict(8192)
        # Keyed by `id`: each value keeps the objects of its key alive.
        self._shared_checks: BoundedDict[tuple[str, int, str], _SharedCheck] = BoundedDict(65536)
        self._match_findings: BoundedDict[int, tuple[MatchResult, Findings]] = BoundedDict(8192)

    def check_row(self, row: DecodedRow) -> tuple[RowContext, Findings]:
        """Run every rule on `row`. The findings do not have its id yet."""
        options = row.options
        last_token = options.rpartition(" ")[2]
        device_options = last_token if last_token.startswith("-mcpu=") else options
        key = row.kernel_name, id(row.content), device_options
        shared = self._shared_checks.get(key) or self._shared_checks.put(
            key, self._run_shared_checks(row, device_options)
        )
        (kernel_file, suffix, device), content, findings, match = shared
        if match and (result := match(options, device.processor if device else None)):
            findings += self._check_match(result)
        context = RowContext(self._scan, kernel_file, suffix, options, device, content)
        for check in self._row_checks:
            findings += tuple(check(context))
        return context, findings

    def get_verdict(self, finding: Finding) -> Verdict | None:
        return self._verdicts_by_rule[finding.rule]

    def decide_verdict(self, findings: Sequence[Finding]) -> tuple[Verdict, Sequence[Finding]]:
        """Return a row's verdict, and the findings that still matter under it."""
        verdicts = set(map(self.get_verdict, findings))
        verdict = next(
            (candidate for candidate in _VERDICT_PRECEDENCE if candidate in verdicts),
            Verdict.COMPATIBLE,
        )
        if verdict in (Verdict.UNREADABLE, Verdict.UNUSED):
            return verdict, [
                finding for finding in findings if self.get_verdict(finding) is verdict
            ]
        return verdict, findings

    def _run_shared_checks(self, row: DecodedRow, device_options: str) -> _SharedCheck:
        key = row.kernel_name, device_options
        parsed_key = self._parsed_keys.get(key) or self._parsed_keys.put(
            key, (*split_object_name(row.kernel_name), infer_device(row.options, self._scan.name))
        )
        kernel_file, _, device = parsed_key
        if not isinstance(row.content, Binary):
            findings = tuple(
                finding for check in self._corruption_checks for finding in check(row.content)
            )
            return _SharedCheck(parsed_key, row.content, findings, None)
        binary = BinaryContext(self._scan, row.content, device)
        findings = tuple(finding for check in self._binary_checks for finding in check(binary))
        match = None
        if self._matcher and binary.loaded:
            match = self._matcher.prepare_match(kernel_file, binary.kernels)
        return _SharedCheck(parsed_key, binary, findings, match)

    def _check_match(self, result: MatchResult) -> Findings:
        if cached := self._match_findings.get(id(result)):
            return cached[1]
        findings = tuple(finding for check in self._launch_checks for finding in check(result))
        return self._match_findings.put(id(result), (result, findings))[1]


def _create_matcher(host: Host, built_from: Host | None) -> Matcher | LibraryMatcher | None:
    launch_matcher = (
        Matcher(host.index, built_from.contract if built_from else None)
        if host.contract and not host.contract.kernels_only
        else None
    )
    return LibraryMatcher(host.embedded, launch_matcher) if host.embedded else launch_matcher
