"""The fixture's rows, compiled by hipRTC and comgr in the Debian root at `MIOPEN_ROOT`."""

import json
import subprocess
from dataclasses import replace

import pytest

from tests.helpers import AFTER_KDB, SOURCE, copy_source, edit_file, read_rows, write_kdb
from tests.helpers.compilers import require_clang
from tests.helpers.files import FIXTURES
from tests.helpers.library import build_library
from tests.helpers.root import KDBCHECK, run_in_root
from tests.helpers.tools import require_tool

ROWS = read_rows(AFTER_KDB)
HIP_ROW, OPENCL_ROW, ASSEMBLY_ROW = ROWS[2], ROWS[3], ROWS[5]
HIP_INCLUDE = "#include <hip/hip_runtime.h>"


@pytest.fixture
def run_kdbcheck(miopen_root, tmp_path):
    def run_command(*arguments):
        (tmp_path / "tmp").mkdir(exist_ok=True)
        variables = {"KDBCHECK_CACHE_DIR": tmp_path / "cache", "TMPDIR": tmp_path / "tmp"}
        variables["HOME"] = tmp_path / "home"
        result = run_in_root(miopen_root, *KDBCHECK, *arguments, visible=[tmp_path], env=variables)
        assert "Traceback" not in result.stderr
        assert not any((tmp_path / "tmp").iterdir()) and not (tmp_path / "home").exists()
        return result

    return run_command


@pytest.mark.parametrize("host_option", ["--source", "--library"])
def test_recompile_of_rows_built_by_hiprtc_detects_only_edits(run_kdbcheck, tmp_path, host_option):
    source = copy_source(tmp_path / "miopen")
    kernels = source / "src/kernels"
    # This compiles only with MIOpen's defines and hipRTC's implicit header.
    condition = "defined(MIOPEN_HIP_RUNTIME_COMPILE) && HIP_PACKAGE_VERSION_FLAT >= 6004000000ULL"
    edit_file(kernels / "transpose.cpp", HIP_INCLUDE, f"#if !({condition})\n#error\n#endif")
    edit_file(kernels / "transpose.cpp", "hipThreadIdx_x % Tile", "threadIdx.x % Tile")
    edit_file(kernels / "transpose.cpp", "hipThreadIdx_x / Tile", "threadIdx.x / Tile")
    kdb = tmp_path / "gfx942.kdb"

    def create_host():
        is_source = host_option == "--source"
        return host_option, source if is_source else build_library(tmp_path / "lib", source)

    def scan_kdb():
        result = run_kdbcheck("scan", kdb, *create_host(), "--recompile", "--format", "json")
        return json.loads(result.stdout)["files"][0]

    old_kdb = write_kdb(tmp_path / "old.kdb", [HIP_ROW, OPENCL_ROW, ASSEMBLY_ROW])
    result = run_kdbcheck("rebuild", old_kdb, *create_host(), "--all", "-o", kdb)
    assert (result.returncode, "libhiprtc.so" in result.stdout) == (0, True), result.stderr
    assert len(list((tmp_path / "cache/builds").iterdir())) == 3
    assert scan_kdb()["recompile"]["identical"] == 3

    edit_file(kernels / "transpose.cpp", "src[y * width + x]", "src[x * width + y]")
    edit_file(kernels / "ScaleTensor.cl", "*= factor", "+= factor")
    edit_file(kernels / "empty_kernel.inc", "s_endpgm", "s_nop 0\ns_endpgm")
    assert {(finding["row"], finding["rule"]) for finding in scan_kdb()["findings"]} == {
        (1, "recompiled-code-differs"),
        (2, "recompiled-code-differs"),
        (3, "recompiled-assembly-differs"),
    }


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("int a = b;", "it does not build: transpose.cpp:2:9: error: use of undeclared"),
        ("#pragma clang __debug crash", "the compiler was killed by signal"),
    ],
    ids=["error", "crash"],
)
def test_rebuild_with_hiprtc_failure_reports_the_row(run_kdbcheck, tmp_path, code, expected):
    source = copy_source(tmp_path / "miopen")
    edit_file(source / "src/kernels/transpose.cpp", HIP_INCLUDE, code)
    kdb, output = write_kdb(tmp_path / "gfx942.kdb", [HIP_ROW]), tmp_path / "new.kdb"
    result = run_kdbcheck("rebuild", kdb, "--source", source, "--all", "-o", output)
    assert (result.returncode, output.exists()) == (1, False)
    assert f"row 1 (transpose.cpp.o): {expected}" in result.stderr


def test_rebuild_with_hiprtc_timeout_reports_the_row(run_kdbcheck, tmp_path):
    kdb = write_kdb(tmp_path / "gfx942.kdb", [HIP_ROW])
    options = ("--all", "--timeout", "0.05", "-o", tmp_path / "new.kdb")
    result = run_kdbcheck("rebuild", kdb, "--source", SOURCE, *options)
    assert (result.returncode, "did not finish in 0.05 s" in result.stderr) == (1, True)


def test_rebuild_with_unloadable_comgr_uses_the_next_toolchain(kdbcheck, tmp_path):
    require_clang()
    library = build_library(tmp_path / "lib")
    for name in ("libhiprtc.so.7", "libamd_comgr.so.3"):
        (library.parent / name).touch()
    kdb = write_kdb(tmp_path / "gfx942.kdb", [ASSEMBLY_ROW])
    result = kdbcheck("rebuild", kdb, "--library", library, "--all", "-o", tmp_path / "new.kdb")
    assert result.exit_code == 0
    assert "libhiprtc.so.7 fails to start (error: " in result.stderr


def test_recompile_after_rebuild_of_offload_bundle_is_identical(run_kdbcheck, tmp_path):
    bundle = replace(HIP_ROW, code=(FIXTURES / "objects/bundle.co").read_bytes())
    kdb, output = write_kdb(tmp_path / "gfx942.kdb", [bundle, OPENCL_ROW]), tmp_path / "new.kdb"
    assert run_kdbcheck("rebuild", kdb, "--source", SOURCE, "--all", "-o", output).returncode == 0
    result = run_kdbcheck("scan", output, "--source", SOURCE, "--recompile", "--format", "json")
    file = json.loads(result.stdout)["files"][0]
    assert (file["findings"], file["recompile"]["identical"]) == ([], 2)


MOCK_HIPRTC = """
#include <string.h>
static const char code[] = "clang version 1.0.0";
int hiprtcCreateProgram() { return 0; }
int hiprtcCompileProgram() { return STATUS; }
int hiprtcGetProgramLogSize() { return 0; }
int hiprtcGetProgramLog() { return 0; }
int hiprtcGetCodeSize(void* program, size_t* size) { *size = sizeof code; return 0; }
int hiprtcGetCode(void* program, char* output) { strcpy(output, code); return 0; }
"""


@pytest.mark.parametrize(
    ("status", "expected"),
    [(6, "hiprtcCompileProgram returned status 6"), (0, "hipRTC uses clang version 1.0.0, but")],
    ids=["compile error", "version mismatch"],
)
def test_rebuild_with_unusable_hiprtc_uses_the_next_toolchain(
    run_kdbcheck, tmp_path, status, expected
):
    library = build_library(
        tmp_path / "lib", flags=("-Wl,-rpath,$ORIGIN:/usr/lib/x86_64-linux-gnu",)
    )
    command = [require_tool("gcc"), "-shared", "-fPIC", f"-DSTATUS={status}", "-xc", "-", "-o"]
    subprocess.run(
        [*command, library.parent / "libhiprtc.so.7"], input=MOCK_HIPRTC, text=True, check=True
    )
    kdb, output = write_kdb(tmp_path / "gfx942.kdb", [ASSEMBLY_ROW]), tmp_path / "new.kdb"
    result = run_kdbcheck("rebuild", kdb, "--library", library, "--all", "-o", output)
    assert (result.returncode, expected in result.stderr) == (0, True), result.stderr
