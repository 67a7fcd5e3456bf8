import json

import pytest

from kdbcheck import diff_versions, exit_status
from tests.helpers import AFTER_KDB, SOURCE
from tests.helpers.library import build_library, edit_embedded_files, read_embedded_files

SCALE, TRANSPOSE = "ScaleTensor.cl", "transpose.cpp"
WIDER_GROUPS = "__attribute__((reqd_work_group_size(512, 1, 1))) __kernel"
ONE_MORE = "DEFINE_TRANSPOSE(64, byte, char)\nDEFINE_TRANSPOSE(32, byte"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("prefix") / "lib", stripped=True)


def test_diff_library_against_its_source_has_no_changes(library):
    for sides in ((library, SOURCE), (SOURCE, library.parents[1]), (library, library)):
        result = diff_versions(*sides)
        assert result.changes == ()
        assert "invokers are not read" in result.notes[0]


@pytest.mark.parametrize(
    ("name", "old", "new", "rules", "status"),
    [
        (SCALE, "ulong count", "uint count", {"arguments-changed"}, 1),
        (SCALE, "const FLOAT factor", "const float factor", {"arguments-changed"}, 1),
        (SCALE, "ulong count", "double count", {"arguments-changed"}, 1),
        (TRANSPOSE, "(32, dword", "(64, dword", {"kernel-added"}, 1),
        (TRANSPOSE, "DEFINE_TRANSPOSE(32, byte", ONE_MORE, {"kernel-added"}, 0),
        (SCALE, "ulong count", "mystery count", {"change-undecided"}, 3),
        (SCALE, "__kernel", WIDER_GROUPS, {"change-undecided"}, 3),
        (TRANSPOSE, "<hip/hip_runtime.h>", '"absent.hpp"', {"change-undecided"}, 3),
        (SCALE, "*= factor", "/= factor", set(), 0),
        (SCALE, "__kernel", "#if NEW_OPTION\n#define ulong uint\n#endif\n__kernel", set(), 0),
        (SCALE, "#if MIOPEN_USE_FP32", "#if !MIOPEN_USE_FP16 && MIOPEN_USE_FP32", set(), 0),
    ],
)
def test_diff_upgraded_library_is_checked_by_its_kernels(
    library, tmp_path, name, old, new, rules, status
):
    upgraded = build_library(tmp_path, files=edit_embedded_files(name, old, new))
    for before in (library, SOURCE):
        result = diff_versions(before, upgraded)
        assert {finding.rule for finding in result.findings} - {"kernel-source-changed"} == rules
        assert {finding.kernel_file for finding in result.findings} <= {name}
        assert exit_status(result) == status


def test_diff_libraries_compare_code_and_ignore_comments(library, tmp_path):
    def list_rules(old, new):
        upgraded = build_library(tmp_path, files=edit_embedded_files(SCALE, old, new))
        return [finding.rule for finding in diff_versions(library, upgraded).findings]

    assert list_rules("*= factor", "/= factor") == ["kernel-source-changed"]
    assert list_rules("rightly differ", "differ") == []


def test_diff_library_with_renamed_file_has_no_findings(kdbcheck, library, tmp_path):
    files = edit_embedded_files(SCALE, "ulong count", "uint count")
    files["Scale2.cl"] = files.pop(SCALE)
    upgraded = build_library(tmp_path, files=files)
    assert f"1 kernel file removed: {SCALE}" in kdbcheck("diff", library, upgraded).output
    result = diff_versions(library, upgraded)
    kinds = {(change.kernel_file, change.kind) for change in result.changes}
    assert (kinds, result.findings) == ({(SCALE, "removed"), ("Scale2.cl", "added")}, ())


def test_diff_library_with_unreadable_file_name_is_undecided(library, tmp_path):
    path = build_library(tmp_path, files=read_embedded_files(), stripped=True)
    path.write_bytes(path.read_bytes().replace(b"transpose.cpp\0", b"?????????????\0"))
    assert exit_status(diff_versions(library, path)) == 3


def test_diff_saved_library_contract_with_kdb_reports_change(kdbcheck, library, tmp_path):
    saved = tmp_path / "old.json"
    kdbcheck("contract", "--library", library, "-o", saved)
    upgraded = build_library(
        tmp_path, files=edit_embedded_files(SCALE, "FLOAT factor", "float factor")
    )
    result = kdbcheck("diff", saved, upgraded, "--kdb", AFTER_KDB)
    assert result.exit_code == 1 and "`factor` from 2 bytes to 4" in " ".join(result.output.split())
    document = json.loads(kdbcheck("diff", saved, upgraded, "--format", "json").stdout)
    assert [change["kernel"] for change in document["changes"]] == ["ScaleTensor"]
