"""Undecided findings report why a kernel's source is unknown, and where."""

import json

import pytest

from kdbcheck import (
    derive_contract,
    diff_versions,
    exit_status,
    scan_kdbs,
    write_report,
)
from kdbcheck.model.location import Location
from kdbcheck.tools.diff.comparison import DiffResult
from tests.check.test_unknown_file_sites import create_source
from tests.helpers import AFTER_KDB, commit_all, copy_source, edit_file, run_git
from tests.helpers.library import build_library

HEADER = "src/kernels/strides.hpp"
KERNEL_FILE = "src/kernels/direct_conv.cpp"
REASON = "`other` is not declared in the kernel sources"
UNKNOWN_TYPE = (
    (KERNEL_FILE, "static __device__", "using Count = other::Type;\nstatic __device__"),
    (KERNEL_FILE, "int depth)", "Count depth)"),
)
CAUSE_SOURCE = Location(KERNEL_FILE, 12)
ABSENT_INCLUDE = (HEADER, "template <", '#include "absent.h"\ntemplate <')
SECOND_FAMILY = ("src/kernels/transpose.cpp", "#include <", '#include "strides.hpp"\n#include <')
FORMATS = ("text", "json", "sarif", "junit", "github", "html")


def get_undecided(result):
    findings = result.findings if isinstance(result, DiffResult) else result.all_findings()
    return [finding for finding in findings if finding.severity == "undecided"]


def create_library(directory, *edits):
    source = create_source(directory / "source", *edits)
    return build_library(directory / "lib", source)


def format_report(result, report_format, directory):
    write_report(result, directory / "report", format=report_format)
    return (directory / "report").read_text()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return create_source(tmp_path_factory.mktemp("source"), *UNKNOWN_TYPE)


@pytest.mark.parametrize("host", ["source", "contract"])
def test_scan_unknown_signature_reports_cause(host, source, tmp_path):
    write_report(derive_contract(source=source), tmp_path / "contract.json")
    path = source if host == "source" else tmp_path / "contract.json"

    findings = get_undecided(scan_kdbs(AFTER_KDB, **{host: path}))

    assert {(REASON in finding.message, finding.source) for finding in findings} == {
        (True, CAUSE_SOURCE)
    }


def test_scan_library_unknown_signature_reports_cause(tmp_path):
    findings = get_undecided(scan_kdbs(AFTER_KDB, library=create_library(tmp_path, *UNKNOWN_TYPE)))
    expected = {(True, Location("direct_conv.cpp", CAUSE_SOURCE.line))}
    assert {(REASON in finding.message, finding.source) for finding in findings} == expected


@pytest.mark.parametrize("report_format", FORMATS)
def test_report_in_each_format_contains_cause(report_format, source, tmp_path):
    text = format_report(scan_kdbs(AFTER_KDB, source=source), report_format, tmp_path)
    assert "is not declared in the kernel sources" in " ".join(text.split())
    assert KERNEL_FILE in text


def test_report_cause_in_two_families_appears_once(tmp_path):
    source = create_source(tmp_path / "source", ABSENT_INCLUDE, SECOND_FAMILY)
    result = scan_kdbs(AFTER_KDB, source=source)

    assert len({finding.kernel_file for finding in get_undecided(result)}) == 2
    assert format_report(result, "text", tmp_path).count('"absent.h"') == 1
    results = json.loads(format_report(result, "sarif", tmp_path))["runs"][0]["results"]
    assert [finding["ruleId"] for finding in results].count("undecided") == 1


@pytest.mark.parametrize("is_in_new", [True, False])
def test_diff_unknown_signature_reports_cause_and_version(is_in_new, source, tmp_path):
    versions = [create_source(tmp_path), source]
    findings = get_undecided(diff_versions(*(versions if is_in_new else reversed(versions))))

    assert {(REASON in finding.message, finding.source) for finding in findings} == {
        (True, CAUSE_SOURCE)
    }
    assert {"in the old version" in finding.message for finding in findings} == {not is_in_new}


@pytest.mark.parametrize("create", [create_source, create_library])
def test_diff_cause_on_another_line_is_no_change(create, tmp_path):
    shift = (KERNEL_FILE, "#include <", "\n// comment\n\n#include <")
    old = create(tmp_path / "old", *UNKNOWN_TYPE)
    new = create(tmp_path / "new", *UNKNOWN_TYPE, shift)
    assert get_undecided(result := diff_versions(old, new)) == []
    assert exit_status(result, strict=True) == 0


def test_diff_changed_file_missing_in_both_revisions_is_undecided(tmp_path):
    source = copy_source(tmp_path)
    for _ in range(2):
        edit_file(
            source / "src/kernels/gemm_fwd_tile64.s",
            ".amdgpu_metadata\n",
            "s_nop 0\n.amdgpu_metadata\n",
        )
        commit_all(source, "Edit a kernel")
    for revision in ("HEAD~", "HEAD"):
        blob = run_git(source, "rev-parse", f"{revision}:src/kernels/gemm_fwd_tile64.s")
        (source / ".git/objects" / blob[:2] / blob[2:]).unlink()

    findings = get_undecided(diff_versions("HEAD~..HEAD", source=source))

    assert [finding.source for finding in findings] == [
        Location("src/kernels/gemm_fwd_tile64.s", 1)
    ]
    assert "lacks its content" in findings[0].message


def test_scan_struct_member_shifted_since_build_is_stale(tmp_path):
    source = copy_source(tmp_path)
    edit_file(source / HEADER, "of[N];", "of[N - 2];\n    unsigned long long len[2];")
    commit_all(source, "Split the array")
    edit_file(
        source / HEADER,
        "of[N - 2];\n    unsigned long long len[2]",
        "of[N - 1];\n    unsigned long long len[1]",
    )

    result = scan_kdbs(AFTER_KDB, source=source, built_from="HEAD")

    assert exit_status(result) == 1
    assert "moves `strides.len`" in next(iter(result.all_findings())).message
