import json

import pytest
from jsonschema import validate

from kdbcheck import scan_kdbs
from kdbcheck.check.host.model import Host
from kdbcheck.check.host.resolve import combine_with_release, load_library_host, load_source_host
from kdbcheck.check.scan.scanner import scan_file
from kdbcheck.rocm.library.model import Library
from kdbcheck.source.kernels import KernelReader
from kdbcheck.source.kernels.embedded import EmbeddedKernelFiles, EmbeddedTree
from kdbcheck.support.cache import Cache
from kdbcheck.support.resources import get_schemas_directory
from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, read_rows, write_kdb
from tests.helpers.library import build_library, edit_embedded_files, read_embedded_files

SCALE, TRANSPOSE = "ScaleTensor.cl", "transpose.cpp"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("prefix") / "lib", stripped=True)


def collect_verdicts(result, kernel_file=""):
    return {row.verdict.value for row in result.rows if row.kernel_file.startswith(kernel_file)}


def scan_edited(directory, name, old, new):
    library = build_library(directory, files=edit_embedded_files(name, old, new))
    return scan_kdbs(AFTER_KDB, library=library).files[0]


def test_library_scan_verdicts_equal_source_scan(library):
    for kdb, expected in ((AFTER_KDB, {"compatible"}), (BEFORE_KDB, {"compatible", "stale"})):
        result = scan_kdbs(kdb, library=library).files[0]
        assert result.rows == scan_kdbs(kdb, source=SOURCE).files[0].rows
        assert collect_verdicts(result) == expected


def test_library_scan_report_names_parameters_and_depth(kdbcheck, library):
    result = kdbcheck("scan", BEFORE_KDB, "--library", library.parents[1])
    text = " ".join(result.output.split())
    assert result.exit_code == 1
    assert "adds `alpha` and `beta`" in text
    assert "(MIOpen 1.0.0)" in text and "depth read" in text and "invoker was not read" in text


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        (SCALE, "ulong count)", "ulong count, int step)", "adds `step`"),
        (SCALE, ", const ulong count)", ")", "drops"),
        (SCALE, "ulong count", "uint count", "`count` from 8 bytes to 4 bytes"),
        (TRANSPOSE, "width)        ", "width, long depth)", "adds `depth`"),
        (TRANSPOSE, "unsigned width)        ", "long width)", "`width` from 4 bytes to 8 bytes"),
        (TRANSPOSE, "(32, dword", "(64, dword", "`transpose_64x64_dword`"),
        ("gemm_fwd_tile64.s", "28, .size: 4", "28, .size: 2", "`channels` from 4 bytes to 2"),
    ],
)
def test_library_scan_with_changed_signature_is_stale(tmp_path, name, old, new, words):
    result = scan_edited(tmp_path, name, old, new)
    assert collect_verdicts(result, name) == {"stale"}
    assert {finding.kernel_file for finding in result.findings} == {name}
    assert all(words in finding.message for finding in result.findings)


def test_library_scan_with_reordered_arguments_is_stale(tmp_path):
    files = edit_embedded_files("gemm_fwd_tile64.s", "p_wei,", "p_tmp,")
    text = files["gemm_fwd_tile64.s"].replace(b"p_in,", b"p_wei,").replace(b"p_tmp", b"p_in")
    library = build_library(tmp_path, files=files | {"gemm_fwd_tile64.s": text})
    (finding,) = scan_kdbs(AFTER_KDB, library=library).files[0].findings
    assert "reorders `p_wei` and `p_in`" in finding.message


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (SCALE, "ulong count", "ulong length"),
        (SCALE, "*= factor", "/= factor"),
        (TRANSPOSE, "DEFINE_TRANSPOSE(32, dword, unsigned)", ""),
    ],
)
def test_library_scan_with_all_source_kernels_in_row_is_compatible(tmp_path, name, old, new):
    assert collect_verdicts(scan_edited(tmp_path, name, old, new)) == {"compatible"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (SCALE, "const ulong count", "const mystery count"),
        (SCALE, "__kernel void", "void"),
        (SCALE, "__kernel void", "__attribute__((reqd_work_group_size(512, 1, 1))) __kernel void"),
        (TRANSPOSE, "#include <hip/hip_runtime.h>", '#include "absent.hpp"'),
        (
            TRANSPOSE,
            "DEFINE_TRANSPOSE(16, byte",
            "#if HIP_PACKAGE_VERSION_FLAT > 7\nDEFINE_TRANSPOSE(8, byte, char)\n#endif\n"
            "DEFINE_TRANSPOSE(16, byte",
        ),
    ],
)
def test_library_scan_with_unreadable_source_is_undecided(tmp_path, name, old, new):
    assert collect_verdicts(scan_edited(tmp_path, name, old, new), name) == {"undecided"}


@pytest.fixture(scope="module")
def without_assembly(tmp_path_factory):
    files = {name: text for name, text in read_embedded_files().items() if not name.endswith(".s")}
    return build_library(tmp_path_factory.mktemp("lib"), files=files)


def test_row_with_file_missing_from_library_is_undecided_and_kept(
    kdbcheck, without_assembly, tmp_path
):
    result = scan_kdbs(AFTER_KDB, library=without_assembly).files[0]
    assert collect_verdicts(result, "gemm") == {"undecided"}
    assert "has no source for the row's kernel file" in result.findings[0].message
    report = kdbcheck("scan", AFTER_KDB, "--library", without_assembly).output
    assert "The library alone cannot decide" in report and "`--library`" not in report
    pruned = tmp_path / "gfx942.kdb"
    kdbcheck("prune", AFTER_KDB, "--library", without_assembly, "--unused", "-o", pruned)
    assert read_rows(pruned) == read_rows(AFTER_KDB)


def test_prune_and_regen_with_no_decided_row_exit_3(kdbcheck, without_assembly, tmp_path):
    assembly = [row for row in read_rows(AFTER_KDB) if row.name.endswith(".s.o")]
    host = ("--library", without_assembly)
    for kdb, status in ((write_kdb(tmp_path / "a.kdb", assembly), 3), (AFTER_KDB, 0)):
        assert kdbcheck("prune", kdb, *host, "-o", tmp_path / f"{status}.kdb").exit_code == status
        assert kdbcheck("regen", kdb, *host).exit_code == status


def test_library_scan_parses_only_referenced_files_once(library, tmp_path, monkeypatch):
    kdb = write_kdb(tmp_path / "a.kdb", [r for r in read_rows(AFTER_KDB) if SCALE in r.name])
    read, parsed = set(), []
    real_read, real_parse = Library.read, KernelReader.read
    monkeypatch.setattr(Library, "read", lambda s, name: read.add(name) or real_read(s, name))
    monkeypatch.setattr(KernelReader, "read", lambda *a: parsed.append(a[1]) or real_parse(*a))
    for _ in range(2):
        host = load_library_host(library, Cache(tmp_path / "cache"))
        assert collect_verdicts(scan_file(kdb, host)) == {"compatible"}
    assert (read, len(parsed)) == ({SCALE}, 1)


def test_embedded_file_reads_only_included_headers():
    files = {"a.cpp": b'#include "used.hpp"', "used.hpp": b"", "other.hpp": b""}
    read = set()
    tree = EmbeddedTree(files, lambda name: read.add(name) or files[name])
    assert EmbeddedKernelFiles(tree, Cache())["a.cpp"].digest
    assert read == {"a.cpp", "used.hpp"}


def test_saved_library_contract_yields_same_findings(kdbcheck, without_assembly, tmp_path):
    saved = tmp_path / "library.json"
    assert kdbcheck("contract", "--library", without_assembly, "-o", saved).exit_code == 0
    document = json.loads(saved.read_text())
    validate(document, json.loads((get_schemas_directory() / "contract.schema.json").read_text()))
    assert document["schema"] > 1  # A reader of schema 1 must reject it.
    direct = scan_kdbs(BEFORE_KDB, library=without_assembly).files[0]
    again = scan_kdbs(BEFORE_KDB, contract=saved).files[0]
    assert (again.rows, again.findings, again.notes) == (direct.rows, direct.findings, direct.notes)
    assert collect_verdicts(again) == {"compatible", "stale", "undecided"}


def test_contract_command_with_library_lists_kernels(kdbcheck, library):
    listing = kdbcheck("contract", "--library", library).output
    assert "ScaleTensor.cl: ScaleTensor" in listing and "invokers are not read" in listing
    tables = kdbcheck("contract", "--library", library, "--kernel", "ScaleTensor").output
    assert tables.count("factor") == 2 and "transpose" not in tables


def test_prune_and_regen_with_library_select_stale_rows(kdbcheck, library, tmp_path):
    pruned = tmp_path / "gfx942.kdb"
    assert kdbcheck("prune", BEFORE_KDB, "--library", library, "-o", pruned).exit_code == 0
    assert read_rows(pruned) == [r for r in read_rows(BEFORE_KDB) if "direct_conv" not in r.name]
    assert "direct_conv.cpp" in kdbcheck("regen", BEFORE_KDB, "--library", library).output


def test_library_scan_with_release_checks_its_contract_too(library, without_assembly, tmp_path):
    release = load_source_host(SOURCE, None, Cache())

    def scan(kdb, path, release=release):
        return scan_file(kdb, combine_with_release(load_library_host(path, Cache()), release))

    assert scan(BEFORE_KDB, library).findings == scan_file(BEFORE_KDB, release).findings
    patched = build_library(
        tmp_path / "a", files=edit_embedded_files(SCALE, "ulong count", "uint count")
    )
    assert collect_verdicts(scan(AFTER_KDB, patched), SCALE) == {"stale"}
    unread = build_library(
        tmp_path / "b", files=edit_embedded_files(SCALE, "ulong count", "odd count")
    )
    assert collect_verdicts(scan(AFTER_KDB, unread)) == {"compatible"}
    assert collect_verdicts(scan(AFTER_KDB, without_assembly), "gemm") == {"undecided"}
    assert collect_verdicts(scan(AFTER_KDB, library, Host(None, rocm="7.0.0"))) == {"compatible"}


def test_library_directory_without_exactly_one_library_is_rejected(kdbcheck, library, tmp_path):
    result = kdbcheck("scan", AFTER_KDB, "--library", tmp_path)
    assert result.exit_code == 2 and "no libMIOpen.so or MIOpen.dll was found" in result.stderr
    for version in ("6.4.0", "7.0.0"):
        build_library(tmp_path / f"opt/rocm-{version}/lib")
    result = kdbcheck("scan", AFTER_KDB, "--library", tmp_path)
    assert result.exit_code == 2 and "holds 2 MIOpen libraries" in result.stderr


def test_report_output_over_library_is_rejected(kdbcheck, library):
    before = library.read_bytes()
    for named in (library, library.parent):
        assert kdbcheck("scan", AFTER_KDB, "--library", named, "-o", library).exit_code == 2
    assert library.read_bytes() == before
