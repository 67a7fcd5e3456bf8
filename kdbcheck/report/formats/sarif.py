"""SARIF 2.1.0: one result for each group of findings, at its source line."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from kdbcheck.check.rules.registry import load_rules
from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Severity
from kdbcheck.model.results.status import Status
from kdbcheck.report.groups import FindingGroup
from kdbcheck.report.model import ACCEPTED, Report, iter_assumptions
from kdbcheck.report.paragraph import format_brief_lines
from kdbcheck.support.escape import escape_unprintable
from kdbcheck.support.version import __version__

Json = dict[str, Any]

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# GitHub tracks an alert only by the second key. If it is omitted, GitHub computes it from the text
# of the line.
_FINGERPRINTS = ("familyAndCause/v1", "primaryLocationLineHash")
_LEVELS = {
    Severity.ERROR.value: "error",
    Severity.UNDECIDED.value: "warning",
    Severity.WARNING.value: "warning",
    ACCEPTED: "note",
}
_MAX_LISTED = 100
# Surrogates that represent no undecoded byte, which only a contract's JSON can contain.
_NON_BYTE_SURROGATE = re.compile("[\\ud800-\\udc7f\\udd00-\\udfff]")


def write(report: Report, stream: TextIO) -> None:
    rules = _serialize_rules(report)
    rule_indices = {rule["id"]: index for index, rule in enumerate(rules)}
    results = [
        _build_result(report, group, rule_indices[group.example.rule], fingerprint)
        for group, fingerprint in zip(
            report.groups, _compute_fingerprints(report.groups), strict=True
        )
    ]
    run = {
        "tool": {"driver": {"name": "kdbcheck", "version": __version__, "rules": rules}},
        "invocations": [_build_invocation(report)],
        # GitHub ignores suppressions, and would raise an alert for an accepted result.
        "results": [result for result in results if not result["suppressions"]],
        "properties": {"acceptedResults": [result for result in results if result["suppressions"]]},
    }
    json.dump({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, stream, indent=1)
    stream.write("\n")


def _serialize_rules(report: Report) -> list[Json]:
    descriptions = {
        rule.id: {
            "shortDescription": _build_message(rule.summary),
            "fullDescription": _build_message(*rule.explanation.split("\n")),
            "help": _build_message(*rule.advice.split("\n")),
            "defaultConfiguration": {"level": _LEVELS[rule.severity.value]},
        }
        for rule in load_rules()
    }
    ids = descriptions.keys() | {group.example.rule for group in report.groups}
    return [{"id": rule, **descriptions.get(rule, {})} for rule in sorted(ids)]


def _compute_fingerprints(groups: list[FindingGroup]) -> Iterator[str]:
    """Hash each group without line, row, path or count, so that the hash is stable across edits."""
    seen: Counter[str] = Counter()
    for group in groups:  # Accepted ones come last, so they never renumber the others.
        finding = group.example
        identity = json.dumps([finding.rule, group.family, finding.cause, finding.remedy.value])
        seen[identity] += 1  # A group is split in two when only part of it is accepted.
        yield f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}:{seen[identity]}"


def _build_result(report: Report, group: FindingGroup, rule_index: int, fingerprint: str) -> Json:
    finding = group.example
    first = [finding.source] if finding.source else []
    sources = map(_build_source_location, dict.fromkeys([*first, *group.sources[:_MAX_LISTED]]))
    # Code scanning drops a result with no location, so a result about all files uses the first
    # file's.
    paths = list(filter(None, group.by_file)) or [file.path for file in report.result.files[:1]]
    locations = [*sources, *map(_build_file_location, paths[:_MAX_LISTED])]
    result = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[report.get_level(finding)],
        "message": _build_message(*format_brief_lines(report, group)),
        "locations": locations[:1],
        "relatedLocations": [{"id": n, **other} for n, other in enumerate(locations[1:], start=1)],
        "partialFingerprints": dict.fromkeys(_FINGERPRINTS, fingerprint),
        "occurrenceCount": len(group.findings),
        "suppressions": [],
        "properties": {
            "family": escape_unprintable(group.family),
            "severity": finding.severity.value,
            "remedy": finding.remedy.value,
            "kernels": [escape_unprintable(kernel) for kernel in group.kernels[:_MAX_LISTED]],
        },
    }
    if finding.accepted:
        reason = escape_unprintable(finding.accepted.reason)
        result["suppressions"] = [
            {"kind": "external", "status": "accepted", "justification": reason}
        ]
    return result


def _build_invocation(report: Report) -> Json:
    notifications = [
        {
            "level": level,
            "message": _build_message(text),
            "locations": [_build_file_location(file.path)],
        }
        for file in report.result.files
        for level, text in (
            ("error", file.error),
            *(("note", f"{label}: {text}") for label, text in iter_assumptions(file)),
        )
        if text
    ]
    return {
        "executionSuccessful": report.status is not Status.BAD_INPUT,
        "exitCode": report.status.value,
        "exitCodeDescription": f"{report.outcome}: {report.tally}",
        "toolExecutionNotifications": notifications,
    }


def _build_source_location(source: Location) -> Json:
    physical = _build_file_location(source.path)["physicalLocation"]
    return {"physicalLocation": {**physical, "region": {"startLine": max(source.line, 1)}}}


def _build_file_location(name: str) -> Json:
    path = Path(_NON_BYTE_SURROGATE.sub("\ufffd", name))
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}}}


def _build_message(*lines: str) -> Json:
    """Make a message, escaping braces (placeholders, section 3.11.5) and links (3.11.6)."""
    text = "\n".join(map(escape_unprintable, lines)).replace("{", "{{").replace("}", "}}")
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text}
