"""`scan --recompile` of the fixture's rows, against edited copies of its source."""

import json
import re
import shlex
from dataclasses import replace

import jsonschema
import pytest

from kdbcheck.support.resources import get_schemas_directory
from tests.helpers import (
    AFTER_KDB,
    BEFORE_KDB,
    SOURCE,
    copy_source,
    edit_file,
    read_rows,
    write_kdb,
)
from tests.helpers.compilers import read_compile_log, require_clang, write_clang_wrapper
from tests.helpers.files import FIXTURES
from tests.helpers.library import build_library
from tests.helpers.processes import posix_only

ROWS = read_rows(AFTER_KDB)
SCHEMA = json.loads((get_schemas_directory() / "scan.schema.json").read_text())
ASSEMBLY, KERNELS = "recompiled-assembly-differs", "recompiled-kernels-differ"
INCLUDE, FORWARD = "empty_kernel.inc", "gemm_fwd_tile64.s"


@pytest.fixture
def recompile(kdbcheck):
    def run(kdb, source, *flags, compiler=None):
        flags = (
            "--recompile",
            "--compiler",
            compiler or require_clang(),
            "--format",
            "json",
            *flags,
        )
        result = kdbcheck("scan", kdb, "--source", source, *flags)
        document = json.loads(result.stdout)
        jsonschema.validate(document, SCHEMA)
        return result.exit_code, document["files"][0]

    return run


@pytest.fixture(scope="module")
def fresh_kdb(tmp_path_factory):
    """Rebuild the fixture's rows with the installed clang, whose patch release may differ."""
    from kdbcheck import rebuild_kdbs

    path = tmp_path_factory.mktemp("fresh") / "gfx942.kdb"
    rebuild_kdbs(AFTER_KDB, source=SOURCE, output=path, everything=True, compiler=require_clang())
    return path


def copy_edited_source(directory, name, old, new):
    edit_file(copy_source(directory / "miopen") / "src/kernels" / name, old, new)
    return directory / "miopen"


def collect_rule_rows(file):
    return {(finding["rule"], finding["row"]) for finding in file["findings"]}


def test_recompile_committed_rows_equal_fresh_build(recompile):
    status, file = recompile(AFTER_KDB, SOURCE, "--strict")
    assert (status, file["depth"], file["findings"]) == (0, "recompile", [])
    assert file["recompile"]["identical"] + file["recompile"]["code_not_compared"] == len(ROWS)


@pytest.mark.parametrize(
    ("name", "old", "new", "rule", "rows", "words"),
    [
        (
            INCLUDE,
            "s_endpgm",
            "s_nop 0\ns_endpgm",
            ASSEMBLY,
            {6, 7},
            "byte 0x0 of `gemm_fwd_tile64`",
        ),
        (INCLUDE, "s_endpgm", "s_endpgm\ns_endpgm", ASSEMBLY, {6, 7}, "byte 0x4 of `gemm_fwd"),
        (INCLUDE, "free_vgpr 8", "free_vgpr 64", ASSEMBLY, {6, 7}, "compute_pgm_rsrc1"),
        (INCLUDE, "s_endpgm", "s_endpgm // Done.", None, set(), ""),
        (FORWARD, "workgroup_size: 256", "workgroup_size: 512", KERNELS, {6}, "256, and a fresh"),
        (
            FORWARD,
            "group_segment_fixed_size: 0",
            "group_segment_fixed_size: 8",
            ASSEMBLY,
            {6},
            "LDS",
        ),
        ("ScaleTensor.cl", "*= factor", "+= factor", "recompiled-code-differs", {4, 5}, "The code"),
        (
            "ScaleTensor.cl",
            "__kernel",
            "__kernel void New() {}\n__kernel",
            KERNELS,
            {4, 5},
            "`New`",
        ),
        (INCLUDE, "s_endpgm", "s_nonsense", "recompile-failed", {6, 7}, "invalid instruction"),
    ],
)
def test_recompile_after_edit_reports_only_affected_rows(
    recompile, fresh_kdb, tmp_path, name, old, new, rule, rows, words
):
    status, file = recompile(fresh_kdb, copy_edited_source(tmp_path, name, old, new))
    assert collect_rule_rows(file) == {(rule, row) for row in rows}
    assert status == {ASSEMBLY: 1, KERNELS: 1, "recompile-failed": 3}.get(rule, 0)
    assert file["recompile"]["identical"] == len(ROWS) - len(rows)
    if rows:
        assert words in file["findings"][0]["message"]


def test_recompile_relocated_address_differs_from_zero(recompile, kdbcheck, tmp_path):
    zero = copy_edited_source(tmp_path / "a", INCLUDE, "s_endpgm", "s_endpgm\n.long 0")
    kdb = tmp_path / "gfx942.kdb"
    kdbcheck(
        "rebuild", AFTER_KDB, "--source", zero, "--all", "--compiler", require_clang(), "-o", kdb
    )
    address = ".long table-.\n.rodata\ntable: .long 0\n.text"
    source = copy_edited_source(tmp_path / "b", INCLUDE, "s_endpgm", f"s_endpgm\n{address}")
    assert collect_rule_rows(recompile(kdb, source)[1]) == {(ASSEMBLY, 6), (ASSEMBLY, 7)}


def test_recompile_code_of_another_compiler_is_counted_not_compared(recompile, tmp_path):
    version = re.compile(rb"(clang version|LLD) 19")
    rows = [replace(row, code=version.sub(rb"\1 17", row.code)) for row in ROWS]
    source = copy_edited_source(tmp_path, "ScaleTensor.cl", "*= factor", "+= factor")
    edit_file(source / "src/kernels" / INCLUDE, "s_endpgm", "s_nop 0")
    _, file = recompile(write_kdb(tmp_path / "gfx942.kdb", rows), source)
    assert collect_rule_rows(file) == {(ASSEMBLY, 6), (ASSEMBLY, 7)}
    assert file["recompile"]["code_not_compared"] == 5
    assert re.search(
        "made by .*LLD 17.*fresh build by .*version 19", file["findings"][0]["message"]
    )


PROGRESS, WAVE32 = ".amdhsa_forward_progress", ".amdhsa_wavefront_size32"


@pytest.mark.parametrize(
    ("maker", "was", "now", "identical"),
    [
        (b"LLD 21", f"{PROGRESS} 1", f"// {PROGRESS} 0", 1),  # as LLVM 21 has it by default
        (b"LLD 14", f"{WAVE32} 0", "", 1),  # as LLVM 14 has it by default
        (b"LLD 19", f"{PROGRESS} 1", "", 0),
        (b"LLD 21", f"{PROGRESS} 1", f"{PROGRESS} 0", 0),
        (b"LLD 14", f"{WAVE32} 0", f"{WAVE32} 1", 0),
    ],
)
def test_recompile_ignores_bit_only_if_other_assembler_default_differs(
    recompile, kdbcheck, tmp_path, maker, was, now, identical
):
    def make_gfx10_source(name, directive):
        source = copy_edited_source(tmp_path / name, INCLUDE, ".amdhsa_accum_offset 4", directive)
        edit_file(
            source / "src/kernels" / INCLUDE, "vgpr 8", "vgpr 4"
        )  # one block in either wave size
        return source

    old = make_gfx10_source("old", was)
    options = ROWS[5].options.replace("-mcpu=gfx942", "-mcpu=gfx1030")
    kdb = write_kdb(tmp_path / "gfx1030.kdb", [replace(ROWS[5], options=options, code=b"damaged")])
    kdbcheck(
        "rebuild", kdb, "--source", old, "--compiler", require_clang(), "-o", tmp_path / "built.kdb"
    )
    (row,) = read_rows(tmp_path / "built.kdb")
    write_kdb(kdb, [replace(row, code=row.code.replace(b"LLD 19", maker))])
    counts = recompile(kdb, make_gfx10_source("new", now))[1]["recompile"]
    assert (counts["identical"], counts["different"]) == (identical, 1 - identical)


@posix_only
def test_recompile_with_older_clang_still_compares_assembly(recompile, tmp_path):
    older = write_clang_wrapper(tmp_path / "clang")
    edit_file(older, "\nfi\n", "\nelse echo clang version 14.0.6; exit\nfi\n")
    source = copy_edited_source(
        tmp_path, FORWARD, "empty_kernel gemm", ".text\ns_nop 0\nempty_kernel gemm"
    )
    _, file = recompile(write_kdb(tmp_path / "gfx942.kdb", ROWS[5:]), source, compiler=older)
    assert "-mcode-object-version=4" in read_compile_log(older)[0]
    assert (collect_rule_rows(file), file["recompile"]["identical"]) == ({(ASSEMBLY, 1)}, 1)


@posix_only
def test_recompile_of_merged_kdb_infers_denormal_mode_per_row(recompile, kdbcheck, tmp_path):
    flushing = write_clang_wrapper(tmp_path / "clang", 'set -- "$@" -cl-denorms-are-zero')
    kdb, output = tmp_path / "gfx942.kdb", tmp_path / "new.kdb"
    options = ("--source", SOURCE, "--all", "--force", "-o", output, "--compiler")
    rows = [replace(ROWS[2], code=(FIXTURES / "objects/bundle.co").read_bytes())]
    for row, compiler in ((ROWS[3], flushing), (ROWS[4], require_clang())):
        assert kdbcheck("rebuild", write_kdb(kdb, [row]), *options, compiler).exit_code == 0
        rows += read_rows(output)
    _, file = recompile(write_kdb(kdb, rows), SOURCE)
    assert {row for _, row in collect_rule_rows(file)} <= {1}
    assert file["recompile"]["identical"] >= 2

    assert kdbcheck("rebuild", kdb, *options, require_clang()).exit_code == 0
    _, file = recompile(output, SOURCE)
    assert (file["findings"], file["recompile"]["identical"]) == ([], 3)


def test_recompile_changed_row_invalidates_cached_comparison(recompile, tmp_path):
    kdb, (end, nop) = tmp_path / "gfx942.kdb", (b"\0\0\x81\xbf", b"\0\0\x80\xbf")
    first = recompile(write_kdb(kdb, ROWS[5:]), SOURCE)
    assert (first[0], recompile(kdb, SOURCE)) == (0, first)
    write_kdb(kdb, [ROWS[5], replace(ROWS[6], code=ROWS[6].code.replace(end, nop))])
    assert collect_rule_rows(recompile(kdb, SOURCE)[1]) == {(ASSEMBLY, 2)}


def test_recompile_decides_rows_with_unreadable_library_source(kdbcheck, tmp_path):
    source = copy_edited_source(
        tmp_path, "ScaleTensor.cl", "const ulong count", "__typeof__(1ul) count"
    )
    kdb = write_kdb(tmp_path / "gfx942.kdb", ROWS[3:5])
    scan = ("scan", kdb, "--library", build_library(tmp_path / "lib", source))
    assert kdbcheck(*scan).exit_code == 3
    for _cold_then_cached in range(2):
        assert kdbcheck(*scan, "--recompile", "--compiler", require_clang()).exit_code == 0


def test_recompile_already_stale_row_is_reported_once(recompile):
    _, file = recompile(BEFORE_KDB, SOURCE)
    assert {rule_row for rule_row in collect_rule_rows(file) if rule_row[1] < 3} == {
        ("argument-mismatch", n) for n in (1, 2)
    }
    assert file["recompile"]["skipped"] == 2


def test_recompile_suggested_command_repairs_rows(kdbcheck, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    host = (
        "--source",
        copy_edited_source(tmp_path, INCLUDE, "s_endpgm", "s_nop 0"),
        "--compiler",
        require_clang(),
    )
    report = kdbcheck("scan", AFTER_KDB, *host, "--recompile").stdout.replace("\\\n", "")
    (command,) = set(re.findall(r"^ {13}kdbcheck (.*)", report, re.MULTILINE))
    assert "Rebuilt rows 6 and 7" in kdbcheck(*shlex.split(command)).stdout
    assert kdbcheck("scan", "rebuilt", *host, "--recompile", "--strict").exit_code == 0


@posix_only
def test_recompile_equal_inputs_are_cached_until_changed(recompile, tmp_path):
    rows = [*ROWS[3:], replace(ROWS[5], options=f" {ROWS[5].options}")]
    kdb, source = write_kdb(tmp_path / "gfx942.kdb", rows), copy_source(tmp_path / "miopen")
    wrapper = write_clang_wrapper(tmp_path / "clang")

    def count_compilations(*flags):
        before = len(read_compile_log(wrapper))
        assert recompile(kdb, source, *flags, compiler=wrapper)[0] == 0
        return len(read_compile_log(wrapper)) - before

    assert (count_compilations(), count_compilations(), count_compilations("--no-cache")) == (
        4,
        0,
        4,
    )
    edit_file(source / "src/kernels" / INCLUDE, "at once", "immediately")
    assert count_compilations() == 2
    write_clang_wrapper(wrapper, "true another compiler")
    assert count_compilations() == 4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rocm", "6.2.0", "--recompile"), "holds no kernel source"),
        (("--source", SOURCE, "--timeout", "5"), "Add --recompile"),
    ],
)
def test_recompile_with_invalid_options_exits_2(kdbcheck, flags, words):
    result = kdbcheck("scan", AFTER_KDB, *flags)
    assert (result.exit_code, words in result.stderr) == (2, True)
