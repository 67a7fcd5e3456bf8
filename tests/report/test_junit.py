from dataclasses import replace

import pytest
from junitparser import JUnitXml

from kdbcheck.model.results.scan import FileResult
from kdbcheck.model.results.status import Status
from kdbcheck.support.escape import escape_unprintable
from tests.report.samples import (
    UNDECIDED,
    UNSAFE_TEXT,
    UNUSED,
    accept_findings,
    build_conv_findings,
    build_diff_report,
    build_file_result,
    build_report,
    build_stale_report,
    build_unsafe_report,
    render_report,
)


def parse_junit(report):
    return JUnitXml.fromstring(render_report(report, "junit").encode())


def get_cases_by_name(report):
    return {case.name: case for suite in parse_junit(report) for case in suite}


def get_outcome(case):
    return type(case.result[0]).__name__ if case.result else "Pass"


def test_junit_has_one_case_per_passing_or_failing_family():
    cases = get_cases_by_name(build_stale_report())
    assert {name: get_outcome(case) for name, case in cases.items()} == {
        "whole file": "Pass",
        "gemm_fwd": "Pass",
        "plain_conv": "Failure",
    }
    (failure,) = cases["plain_conv"].result
    assert failure.type == "argument-mismatch"
    assert "adds `alpha` and `beta`" in failure.message
    assert "src/solver/plain.cpp:200" in failure.text
    assert cases["gemm_fwd"].system_out == "98 rows: 98 compatible"
    assert cases["gemm_fwd"].classname == "kdbcheck.gfx942_kdb"


@pytest.mark.parametrize(
    ("findings", "policy", "expected"),
    [
        ([UNUSED], {}, "Pass"),
        ([UNUSED], {"strict": True}, "Failure"),
        ([UNDECIDED], {}, "Error"),
        ([UNDECIDED], {"allow_undecided": True}, "Skipped"),
        (accept_findings(build_conv_findings()), {}, "Skipped"),
        ((*accept_findings(build_conv_findings([1])), *build_conv_findings([2])), {}, "Failure"),
    ],
)
def test_junit_case_fails_only_with_nonzero_exit_status(findings, policy, expected):
    report = build_report(build_file_result(*findings), **policy)
    assert get_outcome(get_cases_by_name(report)[report.groups[0].family]) == expected
    xml = parse_junit(report)
    assert (xml.failures + xml.errors > 0) == (report.status is not Status.OK)


def test_junit_counts_sum_over_files_and_file_set():
    file_set_finding = replace(
        build_conv_findings()[0], rule="missing-architecture", row=None, kernel=None
    )
    xml = parse_junit(
        build_report(
            build_file_result(*build_conv_findings(), UNDECIDED),
            FileResult("gfx90a.kdb", error="gfx90a.kdb is empty"),
            findings=(file_set_finding,),
        )
    )
    assert [(suite.name, suite.tests, suite.failures, suite.errors) for suite in xml] == [
        ("db/gfx942.kdb", 4, 1, 1),
        ("gfx90a.kdb", 1, 0, 1),
        ("all files", 1, 1, 0),
    ]
    assert (xml.tests, xml.failures, xml.errors) == (6, 2, 2)


def test_junit_unsafe_names_are_escaped():
    unreadable_suite = list(parse_junit(build_unsafe_report()))[1]
    assert [case.result[0].message for case in unreadable_suite] == [
        escape_unprintable(UNSAFE_TEXT)
    ]
    assert "<script>" not in render_report(build_unsafe_report(), "junit")


def test_junit_findings_without_rows_fail_their_family():
    assert get_outcome(get_cases_by_name(build_diff_report())["plain_conv"]) == "Failure"
