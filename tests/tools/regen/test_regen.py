import bz2
import json
import subprocess
from dataclasses import replace

import pytest

from kdbcheck.model.contract.json.document import dump_contract
from kdbcheck.model.data_types import find_first_data_type
from kdbcheck.tools.operations.driver import parse_driver_command
from kdbcheck.tools.operations.findkey import format_find_key
from kdbcheck.tools.operations.model import DataType, Direction
from kdbcheck.tools.operations.names import infer_direction
from tests.helpers import AFTER_KDB, BEFORE_KDB, copy_source, edit_file, read_rows, write_kdb
from tests.helpers.contracts import make_matching_contract

OLD, NEW = read_rows(BEFORE_KDB), read_rows(AFTER_KDB)
SOLVERS = {"direct_conv.cpp": ("ConvDirectFwd",), "gemm_wrw_tile64.s": ("ConvAsmGemmWrw",)}
KEY = "4-8-8-3x3-4-8-8-{}-1x1-1x1-1x1-0-NCHW-{}".format
FIND_DB = f"""\
{KEY(1, "FP16-F")}=Other:0.1,0,miopenConvolutionFwdAlgoGEMM;ConvDirectFwd<2-3>:0.2,0,algo
{KEY(2, "FP32-F")}=miopenConvolutionFwdAlgoDirect:ConvDirectFwd,0.2,0,algo,<unused>
{KEY(3, "BF16-F")}=ConvDirectFwd:0.2,0,algo
{KEY(4, "FP32-B")}=ConvDirectFwd:0.2,0,algo
{KEY(5, "FP32-F")}=ConvDirectFwd1x1:0.2,0,algo
{KEY(6, "FP32-W")}=ConvAsmGemmWrw:0.2,0,algo
"""


@pytest.fixture
def regen(kdbcheck, tmp_path):
    contract = make_matching_contract(NEW)
    launches = [
        replace(launch, solvers=SOLVERS.get(launch.kernel_file, ())) for launch in contract.launches
    ]
    host = tmp_path / "host.json"
    host.write_text(dump_contract(replace(contract, launches=tuple(launches))))
    (tmp_path / "gfx942130.HIP.fdb.txt").write_text(FIND_DB)
    (tmp_path / "gfx90a68.HIP.fdb.txt").write_text(FIND_DB.replace("4-8-8", "2-8-8"))

    def run_regen(rows, *options, status=0):
        kdb = write_kdb(tmp_path / "gfx942.kdb", rows)
        result = kdbcheck("regen", kdb, "--contract", host, *options)
        kdb.unlink()
        assert result.exit_code == status, result.stderr
        return result

    return run_regen


def convert_to_keys(commands):
    return [format_find_key(parse_driver_command(line)[0]) for line in commands.splitlines()]


def invalidate_hash(row):
    return replace(row, overrides={"kernel_hash": "0" * 32})


def test_regen_default_output_is_sorted_row_keys(regen):
    result = regen(OLD[::-1])
    assert result.stdout.splitlines() == sorted(f"{row.name}\t{row.options}" for row in OLD[:2])
    assert result.stderr == ""


def test_regen_kdb_without_rows_is_reported(regen):
    result = regen([])
    assert (result.stdout, "has no rows" in result.stderr) == ("", True)


def test_regen_as_kernels_lists_each_kernel_once(regen):
    assert regen(OLD, "--as", "kernels").stdout.split() == [
        "direct_conv_fwd_ncdhw",
        "direct_conv_fwd_nchw",
        "direct_conv_fwd_nhwc",
    ]


@pytest.mark.parametrize(("form", "text"), [("rows", ""), ("driver", ""), ("fin", "[]\n")])
def test_regen_valid_kdb_yields_empty_list(regen, form, text):
    result = regen(NEW, "--as", form)
    assert (result.stdout, "No row of 7" in result.stderr) == (text, True)


def test_regen_commands_match_solver_type_and_direction(regen):
    result = regen(OLD, "--as", "driver")
    assert convert_to_keys(result.stdout) == [KEY(2, "FP32-F"), KEY(1, "FP16-F")]
    assert "2 candidates" in result.stderr
    assert convert_to_keys(regen([NEW[0], OLD[1]], "--as", "driver").stdout) == [KEY(1, "FP16-F")]


def test_regen_key_suffixes_keeps_tf32_and_omits_strided(regen, tmp_path):
    keys = [KEY(2, "FP32-F_cxTF32"), KEY(2, "FP32-F_si_512-128-16-1")]
    path = tmp_path / "suffixes.txt"
    path.write_text("".join(f"{key}=ConvDirectFwd:0.2,0,algo\n" for key in keys))
    result = regen(OLD, "--as", "driver", "--find-db", path)
    assert convert_to_keys(result.stdout) == keys[:1]
    assert "Left out 1 problem" in result.stderr


def test_regen_corrupt_row_uses_any_launch_of_its_file(regen):
    rows = [invalidate_hash(NEW[6]), invalidate_hash(NEW[3])]
    result = regen(rows, "--as", "driver")
    assert convert_to_keys(result.stdout) == [KEY(6, "FP32-W")]
    assert "No command for row 2 (ScaleTensor.cl.o): no solver" in result.stderr
    assert "No kernel is named for row 1" in regen(rows, "--as", "kernels").stderr


def test_regen_row_without_command_is_reported(regen, tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text(FIND_DB.splitlines()[0])
    result = regen(OLD, "--as", "driver", "--find-db", path)
    assert "No command for row 1 (direct_conv.cpp.o)" in result.stderr
    assert "row 2" not in result.stderr


def test_regen_as_fin_writes_job_with_device_solver_and_config(regen):
    (job,) = json.loads(regen([OLD[1]], "--as", "fin").stdout)
    assert (job["arch"], job["num_cu"], job["solvers"]) == ("gfx942", 304, ["ConvDirectFwd<2-3>"])
    expected = {
        "cmd": "convfp16",
        "direction": "F",
        "mode": "conv",
        "in_d": 1,
        "in_h": 8,
        "pad_w": 1,
    }
    assert expected.items() <= job["config"].items()


@pytest.mark.parametrize(
    "data",
    [
        bz2.compress(FIND_DB.encode()),
        FIND_DB.replace("\n", "\r\n\r\n").encode("utf-16"),
        FIND_DB.encode("utf-8-sig"),
    ],
    ids=["bzip2", "utf-16", "bom"],
)
def test_regen_compressed_or_reencoded_find_db_is_accepted(regen, tmp_path, data):
    (tmp_path / "mine").write_bytes(data)
    assert (
        len(convert_to_keys(regen(OLD, "--as", "driver", "--find-db", tmp_path / "mine").stdout))
        == 2
    )


@pytest.mark.parametrize(
    ("data", "form", "cause"),
    [
        (b"", "driver", "is not a find-db"),
        (AFTER_KDB.read_bytes(), "driver", "is not a find-db"),
        (bz2.compress(FIND_DB.encode())[:-20], "driver", "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "driver", "LFS pointer"),
        (FIND_DB.encode(), "fin", "compute units"),
    ],
    ids=["empty", "a KDB", "truncated", "pointer", "unnamed"],
)
def test_regen_invalid_find_db_exits_2(regen, tmp_path, data, form, cause):
    (tmp_path / "mine").write_bytes(data)
    result = regen(OLD, "--as", form, "--find-db", tmp_path / "mine", status=2)
    assert (result.stdout, cause in result.stderr) == ("", True)


def test_regen_find_db_of_other_device_is_not_used(regen, tmp_path):
    (tmp_path / "gfx942130.HIP.fdb.txt").unlink()
    assert "no find-db for gfx942" in regen(OLD, "--as", "driver", status=2).stderr


def test_regen_undecided_rows_are_counted(regen):
    result = regen([replace(NEW[0], name="unheard_of.cpp.o")])
    assert (result.stdout, "1 undecided row" in result.stderr) == ("", True)


def test_regen_control_characters_in_key_are_escaped(regen):
    result = regen([invalidate_hash(replace(NEW[3], options=f"\t\n\x1b[2J{NEW[3].options}"))])
    assert result.stdout == f"ScaleTensor.cl.o\t\\t\\n\\x1b[2J{NEW[3].options}\n"


@pytest.mark.parametrize(
    ("name", "data_type", "direction"),
    [
        ("conv_bwd_nchw_half_double_float", DataType.FP16, Direction.BACKWARD_DATA),
        ("gemm_wrw_nhwc_bf16_tile64", DataType.BF16, Direction.BACKWARD_WEIGHTS),
        ("ConvBwdWrW", None, Direction.BACKWARD_WEIGHTS),
        ("Winograd_fp32_f2x3", DataType.FP32, None),
    ],
)
def test_type_and_direction_are_parsed_from_name(name, data_type, direction):
    assert (find_first_data_type(name), infer_direction(name)) == (data_type, direction)


def test_regen_find_db_in_source_tree_is_used(kdbcheck, tmp_path):
    source = copy_source(tmp_path / "miopen")
    (source / "src/kernels/gfx942130.HIP.fdb.txt.bz2").write_bytes(bz2.compress(FIND_DB.encode()))
    result = kdbcheck("regen", BEFORE_KDB, "--source", source, "--as", "driver")
    assert convert_to_keys(result.stdout) == [KEY(2, "FP32-F"), KEY(1, "FP16-F")]


def test_regen_source_bug_is_listed_separately(kdbcheck, tmp_path):
    source = copy_source(tmp_path / "miopen")
    old = copy_source(tmp_path / "old", before=True)
    (kernel,) = source.rglob("direct_conv.cpp")
    edit_file(kernel, kernel.read_text(), next(old.rglob("direct_conv.cpp")).read_text())
    result = kdbcheck("regen", BEFORE_KDB, "--source", source)
    assert (result.exit_code, result.stdout) == (0, "")
    assert "fix-source: direct_conv_fwd_nchw at src/solver/conv_direct.cpp" in result.stderr


def test_regen_real_kdb_lists_naive_rows_and_commands(kdbcheck, real_kdb, miopen_git):
    arguments = ("regen", real_kdb, "--source", miopen_git, "--rev", "c96417364")
    rows = kdbcheck(*arguments).stdout.splitlines()
    assert [row.split("\t")[0] for row in rows] == ["naive_conv.cpp.o"] * 2
    name = "c96417364:src/kernels/gfx942130.HIP.fdb.txt.bz2"
    lines = bz2.decompress(subprocess.check_output(["git", "-C", miopen_git, "show", name]))
    naive = {line.partition("=")[0] for line in lines.decode().split() if "DirectNaive" in line}
    result = kdbcheck(*arguments, "--as", "driver")
    assert "No command" not in result.stderr
    assert set(convert_to_keys(result.stdout)) == naive


def test_regen_documented_workflow_repairs_kdb(regen, kdbcheck, tmp_path, monkeypatch):
    """Run every step but the GPU's: the rows that it would compile are written as a user cache."""
    monkeypatch.chdir(tmp_path)
    stale_keys = regen(OLD).stdout.splitlines()
    compiled = [row for row in NEW if f"{row.name}\t{row.options}" in stale_keys]
    write_kdb(tmp_path / "fresh" / "gfx942130.ukdb", compiled, wal=True)
    (tmp_path / "db").mkdir()
    kdbcheck("prune", BEFORE_KDB, "--contract", "host.json", "-o", "db/gfx942.kdb")
    kdbcheck("merge", "db/gfx942.kdb", "fresh", "--contract", "host.json", "-o", "gfx942.kdb")
    result = kdbcheck("scan", "gfx942.kdb", "--contract", "host.json", "--format", "json")
    assert json.loads(result.stdout)["files"][0]["summary"]["compatible"] == len(NEW)


def test_regen_unknown_version_lists_nothing_and_exits_3(kdbcheck):
    result = kdbcheck("regen", BEFORE_KDB, "--rocm", "99.0")
    assert (result.exit_code, result.stdout) == (3, "")
    assert "ROCm 99.0.0" in result.stderr


@pytest.mark.parametrize("form", ["rows", "kernels", "driver", "fin"])
def test_regen_directory_yields_one_list_without_duplicates(regen, kdbcheck, tmp_path, form):
    single_file_output = regen(OLD, "--as", form).stdout
    kdb = write_kdb(tmp_path / "gfx942.kdb", OLD)
    write_kdb(kdb.with_suffix(".kdb.bz2"), OLD)
    result = kdbcheck("regen", kdb.parent, "--contract", tmp_path / "host.json", "--as", form)
    assert (result.exit_code, result.stdout) == (0, single_file_output)
