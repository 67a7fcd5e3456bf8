"""Full scans of the fixtures, each with one defect that triggers its rule and no other."""

import json
from dataclasses import dataclass, field, replace

import pytest

from kdbcheck.check.rules.registry import load_rules
from tests.helpers import (
    AFTER_KDB,
    BEFORE_KDB,
    copy_source,
    edit_file,
    read_code_object,
    read_rows,
    write_kdb,
)

CONV, TRANSPOSE, SCALE, GEMM_FWD, GEMM_WRW = {1, 2}, {3}, {4, 5}, {6}, {7}
FILE = {None}

DIRECT = "src/solver/conv_direct.cpp"
GEMM = "src/conv/invokers/asm_gemm.cpp"
TENSOR = "src/ocl/tensorocl.cpp"
TRANSPOSE_CALL = "params.tensors.in, height, width"
COMPUTED_NAME = '"transpose_" + std::to_string(problem.GetBatchSize())'
UNKNOWN_DEPTH = (DIRECT, "depth);", "Mystery(handle));")
RAW_LAUNCH = (
    TENSOR,
    "namespace miopen {",
    "namespace miopen { void Launch(hipFunction_t f) { hipModuleLaunchKernel(f); }",
)


@dataclass
class Case:
    fires: dict  # rule id -> rows; None represents the file
    status: int
    kdb: object = AFTER_KDB
    old_source: bool = False
    edits: tuple = ()  # (path, old, new)
    rows: dict = field(default_factory=dict)  # row id -> changed fields, or None to drop it
    name: str = "gfx942.kdb"
    flags: tuple = ()
    wal: bool = False


def make_unused_keys(*ids):
    return {id: {"options": f"-DID={id}"} for id in ids}


CASES = {
    "clean": Case({}, 0),
    "clean before the change": Case({}, 0, kdb=BEFORE_KDB, old_source=True),
    "old binary": Case({"argument-mismatch": CONV}, 1, kdb=BEFORE_KDB),
    "new binary": Case({"argument-mismatch": CONV}, 1, old_source=True),
    "rows swapped between data types": Case(
        {"argument-mismatch": {5}}, 1, rows={5: {"code": read_code_object("scale-v5")}}
    ),
    "host adds": Case(
        {"invoker-disagrees-with-kernel": TRANSPOSE},
        1,
        edits=[(GEMM, TRANSPOSE_CALL, f"1.0, {TRANSPOSE_CALL}")],
    ),
    "host drops": Case(
        {"invoker-disagrees-with-kernel": GEMM_WRW},
        1,
        edits=[(GEMM, "args.emplace_back(splits);", "")],
    ),
    "host widens": Case(
        {"invoker-disagrees-with-kernel": GEMM_FWD | GEMM_WRW},
        1,
        edits=[(GEMM, "(int batch,", "(int64_t batch,")],
    ),
    "host appends": Case(
        {"tolerated-mismatch": TRANSPOSE},
        0,
        edits=[(GEMM, TRANSPOSE_CALL, f"{TRANSPOSE_CALL}, 0")],
    ),
    "one launch stops short": Case(
        {"short-launch": SCALE},
        0,
        edits=[(TENSOR, "kernel(data, as_float(factor), count)", "kernel(data, as_float(factor))")],
    ),
    "kernel renamed": Case(
        {"missing-kernel": SCALE},
        1,
        edits=[
            (TENSOR, '.cl", "ScaleTensor"', '.cl", "ScaleTensor2"'),
            ("src/kernels/ScaleTensor.cl", "ScaleTensor(", "ScaleTensor2("),
        ],
    ),
    "renamed in the host alone": Case(
        {"invoker-disagrees-with-kernel": SCALE},
        1,
        edits=[(TENSOR, '.cl", "ScaleTensor"', '.cl", "ScaleTensor2"')],
    ),
    "kernel added": Case(
        {"missing-kernel": TRANSPOSE},
        1,
        edits=[
            ("src/solver/conv_asm_gemm.cpp", "16x16_half", "8x8_half"),
            ("src/kernels/transpose.cpp", "TRANSPOSE(32, half", "TRANSPOSE(8, half"),
        ],
    ),
    "kernel added under a computed name": Case(
        {"kernel-may-be-missing": TRANSPOSE},
        0,
        edits=[
            ("src/solver/conv_asm_gemm.cpp", '"transpose_16x16_half"', COMPUTED_NAME),
            ("src/kernels/transpose.cpp", "TRANSPOSE(32, half", "TRANSPOSE(8, half"),
        ],
    ),
    "larger work-groups": Case(
        {"workgroup-too-large": GEMM_FWD | GEMM_WRW},
        1,
        edits=[("src/solver/conv_asm_gemm.cpp", "info.l_wk         = {256", "info.l_wk = {512")],
    ),
    "unresolved launch": Case({"undecided": CONV}, 3, edits=[UNKNOWN_DEPTH]),
    "unresolved launch of an old binary": Case(
        {"undecided": CONV, "argument-mismatch": CONV, "kernel-signature-changed": CONV},
        1,
        kdb=BEFORE_KDB,
        edits=[UNKNOWN_DEPTH],
    ),
    "launch from an unknown file": Case({"unresolved-launch": FILE}, 0, edits=[RAW_LAUNCH]),
    "launch from an unknown file beside an old binary": Case(
        {"unresolved-launch": FILE, "argument-mismatch": CONV},
        1,
        kdb=BEFORE_KDB,
        edits=[RAW_LAUNCH],
    ),
    "no metadata": Case(
        {"undecided": {4}},
        3,
        rows={4: {"code": read_code_object("scale-v5").replace(b"AMDGPU\0", b"OTHERS\0")}},
    ),
    "damaged stream": Case(
        {"unreadable-blob": {3}}, 1, rows={3: {"overrides": {"kernel_blob": b"BZh9 cut"}}}
    ),
    "no code object": Case({"unreadable-blob": {3}}, 1, rows={3: {"code": b"some text"}}),
    "wrong hash": Case(
        {"hash-mismatch": {3}}, 1, rows={3: {"overrides": {"kernel_hash": "0" * 32}}}
    ),
    "dead key": Case({"unused-row": {1}}, 0, rows=make_unused_keys(1)),
    "dead key on an old binary": Case(
        {"unused-row": CONV}, 0, kdb=BEFORE_KDB, rows=make_unused_keys(1, 2)
    ),
    "kernel file gone": Case({"unused-row": {3}}, 0, rows={3: {"name": "gone.cpp.o"}}),
    "most keys dead": Case(
        {"unused-row": CONV | SCALE, "mostly-unused": FILE}, 1, rows=make_unused_keys(1, 2, 4, 5)
    ),
    "keys with features": Case(
        {"device-dependent-key": FILE},
        0,
        edits=[
            (
                "src/hip/handlehip.cpp",
                'if(program_name.extension() != ".mlir")',
                'if(program_name.extension() == ".s")\n'
                '  params += " -mcpu=" + LcOptionTargetStrings{GetTargetProperties()}.targetId;\n'
                'else if(program_name.extension() != ".mlir")',
            )
        ],
    ),
    "no rows": Case({"empty-database": FILE}, 1, rows=dict.fromkeys(range(1, 8))),
    "system KDB in WAL mode": Case({"system-kdb-in-wal-mode": FILE}, 1, wal=True),
    "packed in WAL mode": Case(
        {"system-kdb-in-wal-mode": FILE}, 1, wal=True, name="gfx942.kdb.bz2"
    ),
    "user cache in WAL mode": Case({}, 0, wal=True, name="gfx942130.ukdb"),
    "wrong file name": Case(
        {"file-name-mismatch": FILE, "unused-row": set(range(1, 8))}, 1, name="gfx90a68.kdb"
    ),
    "wrong processor": Case(
        {"wrong-isa": {4}}, 1, rows={4: {"code": read_code_object("scale-gfx90a")}}
    ),
    "bundle": Case({}, 0, rows={3: {"code": read_code_object("bundle-compressed")}}),
    "bundle for others": Case(
        {"bundle-lacks-target": {3}},
        1,
        rows={3: {"code": read_code_object("bundle-without-gfx942")}},
    ),
    "expected architecture": Case({}, 0, flags=("--expect-arch", "gfx942")),
    "architecture missing": Case(
        {"missing-architecture": FILE}, 1, flags=("--expect-arch", "gfx90a,gfx942")
    ),
    "another architecture": Case(
        {"missing-architecture": FILE, "unexpected-architecture": FILE},
        1,
        name="renamed.kdb",
        flags=("--expect-arch", "gfx90a"),
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_scan_with_one_defect_fires_only_expected_rules(case, kdbcheck, tmp_path):
    source = copy_source(tmp_path / "miopen", before=case.old_source)
    for path, old, new in case.edits:
        edit_file(source / path, old, new)
    rows = [
        replace(row, **changes)
        for id, row in enumerate(read_rows(case.kdb), start=1)
        if (changes := case.rows.get(id, {})) is not None
    ]
    kdb = write_kdb(tmp_path / case.name, rows, wal=case.wal)

    result = kdbcheck("scan", kdb, "--source", source, "--format", "json", *case.flags)

    report = json.loads(result.stdout)
    fired = {}
    for finding in report["files"][0]["findings"] + report.get("findings", []):
        fired.setdefault(finding["rule"], set()).add(finding["row"])
    assert fired == case.fires
    assert result.exit_code == case.status


def test_cases_cover_every_launch_key_and_file_rule():
    covered = {rule for case in CASES.values() for rule in case.fires}
    expected = {
        rule.id
        for rule in load_rules()
        if rule.check_launches or rule.check_damage or rule.check_file or rule.check_package
    }
    assert expected <= covered
