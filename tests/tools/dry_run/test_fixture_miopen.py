"""The fixture MIOpen's host code, built into a library and run on the simulated device."""

import bz2
import gzip
import hashlib
import os
import shlex
import shutil
import sys
from dataclasses import replace

import pytest

import kdbcheck as package
from kdbcheck.report.formats import FORMATS
from kdbcheck.rocm.device import build
from kdbcheck.rocm.machine import Machine
from kdbcheck.support.cache import Cache
from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, read_code_object, read_rows, write_kdb
from tests.helpers.tools import require_tool

SHAPE = "-c 8 -H 4 -W 4 -k 8 -y 1 -x 1"
FORWARD = f"MIOpenDriver conv -n 2 {SHAPE} -F 1"
HALF = f"MIOpenDriver convfp16 -n 2 {SHAPE} -F 1 -b 1"
WEIGHTS = f"MIOpenDriver conv -n 2 {SHAPE} -F 4"
NETWORK = [FORWARD, HALF, WEIGHTS, "MIOpenDriver scale"]
KEY = "8-4-4-1x1-8-4-4-2-0x0-1x1-1x1-0-NCHW-FP32-F"
ROWS = read_rows(AFTER_KDB)


@pytest.fixture
def problems(dry_run, miniature, tmp_path):
    def run_problems(lines, *options):
        path = tmp_path / "problems.txt"
        path.write_bytes(lines if isinstance(lines, bytes) else "\n".join(lines).encode())
        return dry_run("--library", miniature.prefix, "--problems", path, *options)

    return run_problems


def collect_lookup_keys(report):
    return {(lookup["kernel_file"], lookup["options"]) for lookup in report["lookups"]}


def test_dry_run_stale_row_fails_and_current_row_passes(dry_run, miniature):
    report = dry_run("--kdb", BEFORE_KDB, "--", miniature.driver, "conv")
    (finding,) = report["findings"]
    assert report["exit_status"] == 1
    assert [finding[name] for name in ("rule", "kernel", "row", "origin")] == [
        *("bad-pointer", "direct_conv_fwd_nchw", 1, "kdb")
    ]
    expected_message = (
        "`out` receives 0x3FF0000000000000, which is no allocation (as a double, 1.0)"
    )
    assert expected_message in finding["message"]
    assert "adds `alpha` and `beta`" in finding["message"]

    report = dry_run("--kdb", AFTER_KDB, "--", miniature.driver, "conv")
    assert (report["exit_status"], report["findings"], report["output"]) == (0, [], "")
    assert report["summary"] == {"launches": 1, "found": 1, "missing": 0, "problems": 0}


def test_dry_run_stale_row_with_valid_pointers_fails(problems, tmp_path):
    """The row stores the half-precision binary under the key for float."""
    kdb = write_kdb(tmp_path / "gfx942.kdb", [replace(ROWS[3], code=ROWS[4].code)])
    report = problems(["MIOpenDriver scale"], "--kdb", kdb)
    assert (report["rules"], report["exit_status"]) == (["argument-mismatch"], 1)


def test_dry_run_saved_kdb_is_complete_and_deleted_row_is_reported(problems, kdbcheck, tmp_path):
    saved = tmp_path / "saved.kdb"
    report = problems(NETWORK, "--save", saved)
    assert (report["exit_status"], report["summary"]["missing"]) == (0, 7)
    assert sorted(read_rows(saved), key=repr) == sorted(ROWS, key=repr)
    assert kdbcheck("scan", saved, "--source", SOURCE).exit_code == 0

    report = problems(NETWORK, "--kdb", saved)
    assert (report["exit_status"], report["summary"]["found"], report["rules"]) == (0, 7, [])

    incomplete_kdb = write_kdb(tmp_path / "cut.kdb.bz2", ROWS[:2] + ROWS[3:])
    report = problems(NETWORK, "--kdb", incomplete_kdb)
    (finding,) = report["findings"]
    assert (report["exit_status"], finding["rule"]) == (1, "missing-row")
    assert (finding["kernel_file"], finding["options"]) == ("transpose.cpp", ROWS[2].options)
    # The second problem reuses the loaded module and makes no lookup.
    assert finding["problems"] == [FORWARD, HALF]

    report = problems(NETWORK, "--kdb", incomplete_kdb, "--save", saved, "--force")
    assert read_rows(saved) == [*ROWS[:2], *ROWS[3:], ROWS[2]]
    assert (report["exit_status"], report["rules"]) == (0, ["missing-row"])


def test_dry_run_unsaved_missing_row_remains_error(dry_run, miniature, tmp_path):
    options = ("--kdb", AFTER_KDB, "--save", tmp_path / "new.kdb")
    report = dry_run(*options, "--", miniature.driver, "conv", arch="gfx1100")
    assert (report["exit_status"], report["rules"][0]) == (1, "missing-row")


def test_dry_run_includes_lookup_keys_of_later_run(problems):
    later_run_keys = collect_lookup_keys(problems([FORWARD.replace("-n 2", "-n 668")]))
    assert later_run_keys - collect_lookup_keys(problems([FORWARD])) == {
        (ROWS[3].name, ROWS[3].options)
    }


def test_dry_run_find_db_entry_selects_solvers(problems):
    search_keys = collect_lookup_keys(problems([KEY]))
    find_db_keys = collect_lookup_keys(
        problems(bz2.compress(f"{KEY}=ConvDirectFwd:0.1,0,direct\n".encode()))
    )
    assert (len(search_keys), find_db_keys) == (3, {(ROWS[0].name, ROWS[0].options)})


@pytest.mark.parametrize(
    "text",
    [
        f"# A network\n\n./bin/{WEIGHTS} -V 0 > log 2>&1\n{WEIGHTS} -V 0\n".encode(),
        WEIGHTS.replace(" -k", " \\\r\n -k").encode("utf-16"),
        gzip.compress(WEIGHTS.removeprefix("MIOpenDriver ").encode()),
        (
            "epoch 1\nMIOpen(HIP): MIOpenDriver Info2 [GPUMem] hipMalloc 16 at 0x1 Ok\n"
            f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/{WEIGHTS} -t 1\nloss -1.5\n"
        ).encode(),
    ],
    ids=["script", "utf-16", "gzip", "log"],
)
def test_dry_run_accepts_each_problem_file_format(problems, text):
    report = problems(text, "--kdb", AFTER_KDB)
    assert report["summary"] == {"launches": 1, "found": 1, "missing": 0, "problems": 1}
    assert report["exit_status"] == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"MIOpenDriver conv -n 666 {SHAPE} -F 1", "crashed with SIGABRT"),
        (f"MIOpenDriver conv -n 667 {SHAPE} -F 1", "hung"),
        (f"MIOpenDriver conv -n 2 {SHAPE} -F 2", "miopenStatusNotImplemented"),
        (f"MIOpenDriver conv -n 0 {SHAPE}", "batch size is 0"),
        (f"MIOpenDriver conv -n 4294967298 {SHAPE} -F 1", "32 bits"),
        ("MIOpenDriver lrn $(touch x)", "no find-db key"),
        ("MIOpenDriver lrn -n 2", "exited with status 2"),
        ("MIOpenDriver help", "launched nothing"),
        ("1-2-3-4-5", "key"),
    ],
)
def test_dry_run_unrunnable_problem_is_undecided_and_others_run(problems, line, words):
    report = problems([FORWARD, line, WEIGHTS], "--kdb", AFTER_KDB, "--timeout", "3")
    assert (report["rules"], report["exit_status"]) == (["problem-not-run"], 3)
    assert "Line 2" in report["findings"][0]["message"]
    assert words in report["findings"][0]["message"]
    assert report["summary"]["found"] == 4


def test_dry_run_non_convolution_without_driver_is_undecided(dry_run, miniature, tmp_path):
    shutil.copytree(miniature.prefix / "lib", tmp_path / "a/b/lib")
    (tmp_path / "list").write_text("\n".join(NETWORK))
    report = dry_run("--library", tmp_path / "a/b", "--problems", tmp_path / "list")
    assert report["rules"] == ["problem-not-run"]
    assert "needs MIOpenDriver" in report["findings"][0]["message"]


def test_dry_run_kernel_compile_failure_is_undecided(dry_run, miniature, tmp_path):
    command = ("sh", "-c", '"$0" conv; true', miniature.driver)
    report = dry_run("--save", tmp_path / "new.kdb", "--", *command, arch="gfx1100")
    assert report["exit_status"] == 3
    assert any("`direct_conv.cpp` compiled" in finding["message"] for finding in report["findings"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"overrides": {"kernel_blob": b"BZh9 cut"}}, "unreadable-blob"),
        ({"code": read_code_object("transpose")}, "missing-kernel"),
    ],
)
def test_dry_run_invalid_row_is_error(problems, tmp_path, changes, rule):
    kdb = write_kdb(tmp_path / "gfx942.kdb", [replace(ROWS[6], **changes)], wal=True)
    report = problems([WEIGHTS], "--kdb", kdb)
    assert (report["rules"][0], report["findings"][0]["row"], report["exit_status"]) == (rule, 1, 1)


def test_dry_run_does_not_modify_user_files(dry_run, miniature, tmp_path, monkeypatch):
    kdb = write_kdb(tmp_path / "db/gfx942130.kdb", ROWS[1:], wal=True)
    write_kdb(tmp_path / "cache/gfx942130.ukdb", read_rows(BEFORE_KDB))
    (tmp_path / "db/gfx942130.HIP.fdb.txt").write_text("installed")
    (tmp_path / "list").write_text(f"{KEY}=ConvDirectFwd:0.1,0,direct")
    variables = {
        "HOME": tmp_path / "home",
        "MIOPEN_CUSTOM_CACHE_DIR": tmp_path / "cache",
        "MIOPEN_USER_DB_PATH": tmp_path / "tuning",
        "MIOPEN_SYSTEM_DB_PATH": tmp_path / "db",
        "MIOPEN_DISABLE_CACHE": 1,
        "MIOPEN_LOG_LEVEL": 1,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))

    def collect_file_states():
        return {
            path: (
                path.stat().st_mtime_ns,
                path.is_file() and hashlib.md5(path.read_bytes()).digest(),
            )
            for path in tmp_path.rglob("*")
        }

    before = collect_file_states()
    # A script may set these variables again, and redirect the log.
    env_prefix = ["env", *(f"{name}={value}" for name, value in variables.items())]
    script = ["sh", "-c", '"$0" conv 2>/dev/null && "$0" scale', miniature.driver]
    problem_options = ["--library", miniature.library, "--problems", tmp_path / "list"]
    for arguments in (["--", *script], ["--", *env_prefix, *script], problem_options):
        report = dry_run("--kdb", kdb, *arguments)
        assert report["rules"] == ["missing-row"]
    assert collect_file_states() == before


def test_dry_run_uses_installed_tuning_but_not_installed_kdb(dry_run, miniature, tmp_path):
    prefix = shutil.copytree(miniature.prefix, tmp_path / "rocm")
    write_kdb(prefix / "share/miopen/db/gfx942130.kdb", read_rows(BEFORE_KDB))
    (prefix / "share/miopen/db/gfx942130.HIP.fdb.txt").write_text(f"{KEY}=ConvDirectFwd:1,0,a")
    (tmp_path / "list").write_text(FORWARD)
    report = dry_run("--library", prefix, "--problems", tmp_path / "list")
    assert (report["rules"], len(report["lookups"])) == ([], 1)

    report = dry_run("--", prefix / "bin/MIOpenDriver", "conv")
    assert "Name that file with --library" in report["findings"][0]["message"]
    # --library takes precedence over the program's own search path.
    report = dry_run("--library", prefix, "--", miniature.driver, "conv")
    assert (report["library"], report["rules"]) == (str(prefix / "lib/libMIOpen.so.1"), [])


@pytest.mark.parametrize("format", FORMATS)
def test_dry_run_finding_is_shown_in_every_format(kdbcheck, miniature, format, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    options = ("--arch", "gfx942", "--kdb", BEFORE_KDB, "--format", format)
    result = kdbcheck("dry-run", *options, miniature.driver, "conv")
    assert result.exit_code == 1
    assert "0x3FF0000000000000" in result.stdout


def test_simulate_run_result_supports_exit_status_and_report(miniature, tmp_path):
    result = package.simulate_run(miniature.driver, "conv", arch="gfx942", kdb=BEFORE_KDB)
    assert (result.launches, result.found, package.exit_status(result)) == (1, 1, 1)
    package.write_report(result, tmp_path / "report.xml")
    assert "bad-pointer" in (tmp_path / "report.xml").read_text()


def test_dry_run_compute_units_default_to_kdb_name(dry_run, tmp_path):
    kdb = write_kdb(tmp_path / "gfx942e4.kdb", ROWS)
    assert dry_run("--kdb", kdb, "true")["compute_units"] == 228


INVALID_ARGUMENTS = {
    "": "nothing to run",
    "--problems LIST true": "two things",
    "--arch gfx9999 true": "no architecture",
    "--arch gfx1100:xnack+ true": "has no setting",
    "--cus 0 true": "compute units",
    "--timeout nan true": "timeout",
    "absent-program": "cannot run absent-program",
    "--library absent --problems LIST": "cannot read the library",
    "--library LIST --problems LIST": "no Linux library",
    "--library RUNTIME --problems LIST": "miopenGetErrorString",
    "--library MIOPEN --problems absent": "cannot read the problem file",
    "--library MIOPEN --problems KDB": "holds no problem",
    "--kdb LIST true": "list",
    "--kdb KDB --save KDB --force true": "is an input",
    "--save KDB true": "already exists",
    "--save out -o out true": "both name",
    "--problems LIST -o LIST": "would overwrite",
}


@pytest.mark.parametrize(("line", "words"), INVALID_ARGUMENTS.items(), ids=INVALID_ARGUMENTS)
def test_dry_run_invalid_arguments_exit_2(kdbcheck, miniature, tmp_path, monkeypatch, line, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list").write_text(FORWARD)
    placeholders = {"LIST": "list", "KDB": shutil.copy(AFTER_KDB, tmp_path)}
    placeholders |= {"MIOPEN": miniature.library, "RUNTIME": miniature.runtime}
    result = kdbcheck(
        "dry-run", "--arch", "gfx942", *(placeholders.get(token, token) for token in line.split())
    )
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [("PATH", "", "no C compiler"), ("CC", "absent-cc", "absent-cc"), ("CC", "false", "could not")],
)
def test_dry_run_missing_compiler_is_reported(kdbcheck, monkeypatch, tmp_path, name, value, words):
    monkeypatch.setattr(build, "get_local_machine", lambda: Machine({}, tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv(name, value)
    result = kdbcheck("dry-run", "--arch", "gfx942", "--no-cache", "/bin/true")
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.parametrize("place", ["bin/clang-21", "opt/rocm/llvm/bin/clang"])
def test_device_build_without_cc_uses_miopen_clang(monkeypatch, tmp_path, place):
    clang, path = tmp_path / place, shlex.quote(os.environ["PATH"])
    clang.parent.mkdir(parents=True)
    clang.write_text(f'#!/bin/sh\nPATH={path} exec {require_tool("cc")} "$@"\n')
    clang.chmod(0o755)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(build, "get_local_machine", lambda: Machine(os.environ, tmp_path))
    build.build_device(tmp_path / "device.so", Cache())
    assert (tmp_path / "device.so").read_bytes().startswith(b"\x7fELF")


def test_dry_run_missing_library_or_unsupported_platform_is_reported(
    kdbcheck, tmp_path, monkeypatch
):
    (tmp_path / "list").write_text(FORWARD)
    arguments = ("dry-run", "--arch", "gfx942", "--problems", tmp_path / "list")
    monkeypatch.setattr("kdbcheck.tools.dry_run.library.find_installs", lambda _: ((), []))
    assert "no MIOpen library" in kdbcheck(*arguments).stderr
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "needs Linux" in kdbcheck(*arguments).stderr


def test_problems_key_suffixes_reach_the_library(problems):
    report = problems([f"{KEY}_si_256-32-8-1", f"{KEY}_si_512-64-16-2", f"{KEY}_cxTF32"])
    not_run = [
        finding["message"] for finding in report["findings"] if finding["rule"] == "problem-not-run"
    ]
    assert len(not_run) == 2
    assert "miopenSetTensorDescriptor gave miopenStatusNotImplemented" in not_run[0]
    assert "the library has no miopenSetConvolutionAttribute" in not_run[1]
