"""JUnit XML: a suite for each file and a case for each kernel family.

A family keeps its case's name whether it passes or fails, so a CI server can follow it.
"""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kdbcheck.model.results.finding import Severity
from kdbcheck.model.results.scan import FileResult
from kdbcheck.model.results.status import Status
from kdbcheck.report.groups import NO_FILE, FindingGroup, group_findings
from kdbcheck.report.model import Report, count_verdicts_by_family, iter_assumptions
from kdbcheck.report.paragraph import explain_group, format_unstyled_paragraph
from kdbcheck.report.phrases import format_row_summary
from kdbcheck.support.escape import escape_unprintable
from kdbcheck.support.grouping import group_by
from kdbcheck.support.text_format import format_count

_FILE_CASE_NAME = "whole file"
_MAX_PARAGRAPHS = 20
_COUNTED_TAGS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write(report: Report, stream: TextIO) -> None:
    root = _create_element("testsuites", name=f"kdbcheck {report.command}")
    root.extend(_build_file_suite(report, file) for file in report.result.files)
    if report.result.findings:
        root.append(_build_package_suite(report))
    for element in (root, *root):
        element.set("tests", str(sum(1 for _ in element.iter("testcase"))))
        for attribute, tag in _COUNTED_TAGS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    # Character references keep it right whatever the encoding of standard output.
    text = tostring(root, encoding="us-ascii").decode()
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n')


def _build_file_suite(report: Report, file: FileResult) -> Element:
    suite = _create_element("testsuite", name=file.path)
    if entries := list(iter_assumptions(file)):
        properties = SubElement(suite, "properties")
        properties.extend(
            _create_element("property", name=label, value=text) for label, text in entries
        )
    suite.extend(_build_file_cases(report, file))
    return suite


def _build_file_cases(report: Report, file: FileResult) -> Iterator[Element]:
    # Jenkins treats the text before the last dot as a package name.
    name = PurePath(file.path).name.replace(".", "_") if report.is_scan else report.command
    all_groups = group_findings([(file.path, file.findings)], always_by_family=True)
    groups = group_by(all_groups, lambda group: group.family)
    file_summary = format_row_summary(file.summary) if report.is_scan else report.headline
    yield _build_test_case(
        report, name, _FILE_CASE_NAME, groups.pop("", []), file_summary, file.error
    )
    summaries = count_verdicts_by_family(file)
    for family in sorted(summaries.keys() | groups.keys()):
        rows = format_row_summary(summaries[family]) if family in summaries else ""
        yield _build_test_case(report, name, family or "(unnamed)", groups.get(family, []), rows)


def _build_package_suite(report: Report) -> Element:
    suite = _create_element("testsuite", name="all files")
    by_rule = group_by(
        group_findings([(NO_FILE, report.result.findings)]), lambda g: g.example.rule
    )
    suite.extend(
        _build_test_case(report, "all_files", rule, groups, "") for rule, groups in by_rule.items()
    )
    return suite


def _build_test_case(
    report: Report,
    suite: str,
    name: str,
    groups: Sequence[FindingGroup],
    output: str,
    error: str | None = None,
) -> Element:
    case = _create_element("testcase", classname=f"kdbcheck.{suite}", name=name)
    details = "\n".join(
        format_unstyled_paragraph(report, group) for group in groups[:_MAX_PARAGRAPHS]
    )
    if len(groups) > _MAX_PARAGRAPHS:
        details += f"\nAnd {format_count(len(groups) - _MAX_PARAGRAPHS, 'more cause')}.\n"
    if error:
        outcome: Element | None = _create_element("error", type="bad-input", message=error)
    else:
        outcome = _build_outcome_element(report, groups)
    if outcome is not None:
        outcome.text, details = details, ""
        case.append(outcome)
    if text := "\n".join(filter(None, [escape_unprintable(output), details])):
        SubElement(case, "system-out").text = text
    return case


def _build_outcome_element(report: Report, groups: Sequence[FindingGroup]) -> Element | None:
    """Return a failure or error only if the exit status is not 0. Unchecked groups never pass."""
    for tag, status in (("failure", Status.ERROR_FOUND), ("error", Status.UNDECIDED)):
        for group in groups:
            if report.policy.compute_status([group.example]) is status:
                return _create_element(tag, type=group.example.rule, message=_format_message(group))
    for group in groups:
        finding = group.example
        if finding.accepted and (report.policy.strict or finding.severity is not Severity.WARNING):
            return _create_element("skipped", message=f"accepted: {finding.accepted.reason}")
        if finding.severity is Severity.UNDECIDED:
            return _create_element("skipped", message=_format_message(group))
    return None


def _format_message(group: FindingGroup) -> str:
    return f"{group.heading}. {' '.join(explain_group(group))}"


def _create_element(tag: str, **attributes: str) -> Element:
    return Element(tag, {key: escape_unprintable(value) for key, value in attributes.items()})
