from dataclasses import replace
from datetime import date

import pytest

from kdbcheck.check.accept.apply import apply_accept_list
from kdbcheck.check.accept.model import AcceptEntry
from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Acceptance
from kdbcheck.model.results.scan import FileResult, ScanResult
from kdbcheck.model.results.status import Policy, Status
from tests.report.samples import UNUSED, build_conv_findings, build_file_result

TODAY = date(2030, 1, 31)
STALE = ScanResult((build_file_result(*build_conv_findings()),))
ENTRY = AcceptEntry(
    "argument-mismatch", "plain_conv_*", None, Acceptance("Known"), Location("a.toml", 4)
)


def apply_entries(*entries, result=STALE):
    return apply_accept_list(entries, result, TODAY)


def list_warnings(result):
    return [(finding.rule, finding.source.line) for finding in result.findings]


def test_accept_matching_findings_pass_and_stay_in_report():
    result = apply_entries(ENTRY)
    assert Policy(strict=True).compute_scan_status(result) is Status.OK
    assert [finding.accepted for finding in result.all_findings()] == [ENTRY.acceptance] * 176
    assert result.files[0].rows == STALE.files[0].rows


def test_accept_unmatched_finding_still_fails():
    result = apply_entries(replace(ENTRY, kernel="plain_conv_2d_*"))
    assert sum(finding.accepted is None for finding in result.all_findings()) == 88
    assert Policy().compute_scan_status(result) is Status.ERROR_FOUND


@pytest.mark.parametrize(
    "change",
    [
        {"rule": "missing-kernel"},
        {"kernel": "plain_conv"},
        {"kernel": "PLAIN_CONV_*"},
        {"kernel_file": "other.cpp"},
    ],
)
def test_accept_unmatched_entry_only_warns(change):
    result = apply_entries(replace(ENTRY, **change))
    assert result.files == STALE.files
    assert list_warnings(result) == [("accept-unmatched", 4)]
    assert Policy().compute_status(result.findings) is Status.OK
    assert Policy(strict=True).compute_status(result.findings) is Status.ERROR_FOUND


def test_accept_overlapping_entries_use_first_reason():
    result = apply_entries(ENTRY, replace(ENTRY, kernel="*", acceptance=Acceptance("Second")))
    assert {finding.accepted.reason for finding in result.all_findings()} == {"Known"}


@pytest.mark.parametrize(
    ("expires", "status", "expected"),
    [(TODAY, Status.OK, []), (date(2030, 1, 30), Status.ERROR_FOUND, [("accept-expired", 4)])],
)
def test_accept_entry_expires_after_its_last_day(expires, status, expected):
    result = apply_entries(replace(ENTRY, acceptance=Acceptance("Known", expires)))
    assert (Policy().compute_scan_status(result), list_warnings(result)) == (status, expected)


@pytest.mark.parametrize(("kernel", "kernel_file"), [("*", None), (None, "Gone.*")])
def test_accept_finding_without_kernel_matches_file_or_wildcard(kernel, kernel_file):
    entry = replace(ENTRY, rule="unused-row", kernel=kernel, kernel_file=kernel_file)
    result = apply_entries(entry, result=ScanResult((build_file_result(UNUSED),), (UNUSED,)))
    assert [finding.accepted for finding in result.all_findings()] == [ENTRY.acceptance] * 2


def test_accept_name_with_brackets_matches_literally():
    finding = replace(build_conv_findings()[0], kernel="copy[2]")
    result = apply_entries(
        replace(ENTRY, kernel="copy[2]"), result=ScanResult((build_file_result(finding),))
    )
    assert Policy(strict=True).compute_scan_status(result) is Status.OK


def test_accept_with_unreadable_file_reports_no_unmatched_entry():
    result = apply_entries(ENTRY, result=ScanResult((FileResult("a.kdb", error="a.kdb is empty"),)))
    assert (list_warnings(result), Policy().compute_scan_status(result)) == ([], Status.BAD_INPUT)
