"""`scan --find-db`."""

import bz2
import json
import re
import subprocess

import pytest

import kdbcheck as package
from kdbcheck.model.contract.json.document import dump_contract
from tests.helpers import AFTER_KDB, copy_source, read_rows, write_kdb

HEADER = "src/include/miopen/solver.hpp"
SOLVERS = """
struct Base { virtual const std::string& SolverDbId() const = 0; };
template <class Config> struct Tunable : Base { Config GetDefaultPerformanceConfig() const; };
using Plain = Base;
struct Fixed final : Plain {};
struct External final : Tunable<int> {};
template <int N> struct Tile : Tunable<int> {
    static const std::string& GetSolverDbId() { return std::string("Tilef") + std::to_string(N); }
};
struct Untuned final : Tile<1> { private: using Tile<1>::GetDefaultPerformanceConfig; };
"""


def format_find_record(solvers, kind="FP32"):
    records = (f"{name}:0.1,0,miopenConvolutionFwdAlgoDirect" for name in solvers.split())
    return f"8-16-16-3x3-8-16-16-2-1x1-1x1-1x1-0-NCHW-{kind}-F={';'.join(records)}\n"


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    """Save the contract of the fixture MIOpen, with all solvers tunable and extra solvers.

    The extra solvers launch nothing.
    """
    directory = tmp_path_factory.mktemp("tunable")
    source = copy_source(directory / "miopen")
    header = source / HEADER
    members = "\\g<0> int SolverDbId() const; int GetDefaultPerformanceConfig() const;"
    header.write_text(re.sub(r"struct ConvSolver\s*\{", members, header.read_text()))
    header.with_name("more_solvers.hpp").write_text(f"// Solvers\nnamespace Solver {{{SOLVERS}}}")
    path = directory / "contract.json"
    path.write_text(dump_contract(package.derive_contract(source=source).contract))
    return path


@pytest.fixture
def scan(contract, tmp_path):
    def run(text, kdb=AFTER_KDB):
        find_db = tmp_path / "gfx942130.HIP.fdb.txt"
        find_db.write_text(text)
        (file,) = package.scan_kdbs(kdb, contract=contract, find_db=find_db).files
        return [(f.rule, f.message) for f in file.findings], " ".join(file.notes)

    return run


def test_find_db_data_type_without_rows_is_reported(scan, tmp_path):
    text = format_find_record("ConvDirectFwd") + format_find_record("ConvDirectFwd", "FP16")
    assert scan(text)[0] == []
    rows = [row for row in read_rows(AFTER_KDB) if "MIOPEN_USE_FP16=1" not in row.options]
    ((rule, message),), notes = scan(text, write_kdb(tmp_path / "gfx942.kdb", rows))
    assert (rule, "first for 1 FP16 problem" in message) == ("solver-without-rows", True)
    assert "found to have rows: ConvDirectFwd for FP32." in notes


@pytest.mark.parametrize(
    ("solvers", "said"),
    [
        ("Fixed Gone", "not tunable"),
        ("Untuned", "not tunable"),
        ("External", "no kernel file"),
        ("Tilef3", "no kernel file"),
    ],
)
def test_find_db_solver_needing_no_rows_is_noted(scan, solvers, said):
    findings, notes = scan(format_find_record(solvers))
    assert (findings, said in notes, solvers.split()[0] in notes) == ([], True, True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (format_find_record("Gone"), "no such solver"),
        (
            format_find_record("Fixed") + "cut\n" + format_find_record("Fixed", "FP17"),
            "2 lines could not be read: 2 and 3",
        ),
    ],
)
def test_find_db_unknown_solver_or_invalid_line_is_undecided(scan, text, said):
    ((rule, message),), _ = scan(text)
    assert (rule, said in message) == ("completeness-undecided", True)


def test_find_db_exit_status_depends_on_contract_and_file(kdbcheck, contract, tmp_path):
    document = json.loads(contract.read_text())
    del document["solvers"]
    (old := tmp_path / "old.json").write_text(json.dumps(document))
    for name, host, status in [
        ("gfx942e4", contract, 0),
        ("gfx942e4", old, 3),
        ("gfx90a68", old, 2),
    ]:
        (find_db := tmp_path / f"{name}.HIP.fdb.txt").write_text(format_find_record("Fixed"))
        result = kdbcheck("scan", AFTER_KDB, "--contract", host, "--find-db", find_db)
        assert result.exit_code == status, result.output
    assert kdbcheck("scan", AFTER_KDB, "--find-db", tmp_path / "absent").exit_code == 2


def test_find_db_real_kdb_is_complete_and_single_row_is_not(miopen_git, real_kdb, tmp_path):
    find_db = tmp_path / "gfx942130.HIP.fdb.txt.bz2"
    name = f"121b317bab:src/kernels/{find_db.name}"
    find_db.write_bytes(subprocess.check_output(["git", "-C", miopen_git, "show", name]))
    (full_kdb := tmp_path / "whole.kdb").write_bytes(bz2.decompress(real_kdb.read_bytes()))
    single_row_kdb = write_kdb(tmp_path / "gfx942.kdb", read_rows(full_kdb)[:1])
    result = package.scan_kdbs(
        real_kdb, single_row_kdb, source=miopen_git, rev="e7cc58af1", find_db=find_db
    )
    complete, incomplete = ({f.rule for f in file.findings} for file in result.files)
    assert not complete & {"solver-without-rows", "completeness-undecided"}
    assert "solver-without-rows" in incomplete
