"""Find-dbs and perf-dbs."""

import bz2
import contextlib
import io
import sqlite3
import subprocess
from dataclasses import replace

import pytest

from kdbcheck.kdb.tuning.model import TuningKind, parse_tuning_name
from kdbcheck.kdb.tuning.read import read_text_database
from kdbcheck.model.contract.json.document import dump_contract
from kdbcheck.model.contract.solver import SolverClass
from kdbcheck.rocm.library.solvers import find_absent_solvers
from tests.helpers import AFTER_KDB, read_rows
from tests.helpers.contracts import make_matching_contract
from tests.helpers.mock_machine import FIND_LINE, PERF_LINE

USER_FIND = "home/.config/miopen/gfx942130.HIP.3_2_0_abc.ufdb.txt"
USER_SQLITE = "home/.config/miopen/gfx942130_1.1.0.udb"
KEY = FIND_LINE.partition("=")[0]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("gfx942130.HIP.3_4_0_.ufdb.txt", ("find-db", 304, True, "3.4.0.", True)),
        ("gfx906_60.HIP.3_1_0_ab-dirty.udb.txt", ("perf-db", 60, True, "3.1.0.ab-dirty", True)),
        ("gfx90a68.HIP.3_3_0_a.fusion.ufdb.txt", ("find-db", 104, True, "3.3.0.a", False)),
        ("gfx1030_36_1.1.0.udb", ("perf-db", 36, True, None, True)),
        ("batchnorm_gfx942e4.db.txt", ("perf-db", 228, False, None, False)),
        ("gfx900_56.OpenCL.fdb.txt", ("find-db", 56, False, None, False)),
        ("gfx942130.HIP.3_4_0_.ufdb.txt.time", None),
        ("gfx942.kdb", None),
    ],
)
def test_parse_tuning_name_extracts_kind_device_and_version(name, facts):
    parsed = parse_tuning_name(name)
    assert (
        parsed
        and (
            parsed.kind,
            parsed.device.compute_units,
            parsed.is_user,
            parsed.miopen,
            parsed.is_main,
        )
    ) == facts


@pytest.mark.parametrize(
    ("line", "sound"),
    [
        ("", True),
        (f"{FIND_LINE};Wino<2-3>:1e-05,64,miopenConvolutionFwdAlgoWinograd", True),
        (f"{KEY}=miopenConvolutionFwdAlgoGEMM:gemm,0.5,0,rocBlas,<unused>", True),
        (KEY, False),
        (f"{KEY}=", False),
        (FIND_LINE[len(KEY) :], False),
        (FIND_LINE[:-3], False),
        (FIND_LINE[:-3] + FIND_LINE, False),
        (f"{FIND_LINE};0,4", False),
        (f"{KEY}=A:fast,0,miopenConvolutionFwdAlgoDirect", False),
        (f"\0\0{FIND_LINE}", False),
        (f"{FIND_LINE}\r", False),
    ],
)
def test_find_db_malformed_line_is_detected(line, sound):
    content = read_text_database(io.BytesIO(f"{FIND_LINE}\n{line}\n".encode()), TuningKind.FIND)
    assert list(content.damaged) == ([] if sound else [2])


def test_find_db_from_miopen_has_no_corrupt_lines(miopen_git):
    name = "121b317bab:src/kernels/gfx942130.HIP.fdb.txt.bz2"
    data = bz2.decompress(subprocess.check_output(["git", "-C", miopen_git, "show", name]))
    content = read_text_database(io.BytesIO(data), TuningKind.FIND)
    assert (content.damaged, content.solvers.total()) == ({}, data.count(b":"))


def test_doctor_corrupt_find_db_lines_are_listed_and_deleted(site):
    site.install_rocm()
    path = site.write_file(USER_FIND, f"{FIND_LINE}\ncut off\n\n{FIND_LINE}\nagain\n")
    site.write_file(USER_FIND.replace("3_2_0", "2_0_0"), "of another version\n")
    site.write_file(USER_FIND.replace("gfx942130", "gfx90a68"), "of another GPU\n")
    finding = site.assert_found_and_fixed("damaged-tuning-database", "warning")
    assert "no key in lines 2 and 5" in finding["message"]
    assert path.read_text() == f"{FIND_LINE}\n\n{FIND_LINE}\n"


def test_doctor_corrupt_sqlite_perf_db_is_reported(site):
    site.install_rocm()
    path = site.write_file(USER_SQLITE, "")
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE TABLE config (id); INSERT INTO config VALUES (1);"
            "CREATE TABLE perf_db (id, solver, config, params);"
            "INSERT INTO perf_db VALUES (1, 'A', 1, '2'), (7, 'A', 9, '2');"
        )
    assert "config table in row 7" in site.run_doctor().only["message"]
    path.write_bytes(path.read_bytes()[:5000])
    assert (
        "truncated" in site.assert_found_and_fixed("damaged-tuning-database", "warning")["message"]
    )


def test_doctor_solver_is_unknown_only_if_absent_from_library(site):
    site.install_rocm()
    others = "".join(f";{name}:1,0,miopenConvolutionFwdAlgoGEMM" for name in ("Gone", "Tilef2x3"))
    site.write_file(USER_FIND, f"{FIND_LINE}{others}\n")
    site.write_file(USER_FIND.replace("ufdb", "udb"), f"{PERF_LINE}\n")
    assert "solvers not checked" in site.run_doctor_text().stdout
    assert site.run_doctor().found == []
    site.write_file("opt/rocm-6.2.0/lib/libMIOpen.so.1", "N6miopen6solver13ConvDirectFwdE\0Tilef\0")
    message = site.assert_found_and_fixed("unknown-solver", "warning")["message"]
    assert "1 record of solvers that this MIOpen lacks: Gone." in message


@pytest.mark.parametrize(
    ("name", "rule"),
    [("gfx942130.HIP.fdb.txt", "no-system-find-db"), ("gfx942130.db.txt", "no-system-perf-db")],
)
def test_doctor_no_system_tuning_database_for_gpu_yields_note(site, name, rule):
    path = site.install_rocm().with_name(name)
    path.rename(path.with_name(name.replace("gfx942130", "gfx90a68")))
    report = site.run_doctor(unshipped=True)
    assert (report.status, report.found) == (0, [(rule, "note")])


@pytest.mark.parametrize(
    ("solver", "absent"),
    [
        ("GemmV4R1Fwd", False),
        ("Wino<2-3>", False),
        ("Tilef3x2", False),
        ("Literal", False),
        ("OfWindows", False),
        ("GemmV4R4GenFwd", True),
        ("GemmV4R1F", True),
        ("Gone3x3", True),
    ],
)
def test_library_solver_lookup_matches_full_name(tmp_path, solver, absent):
    library = tmp_path / "libMIOpen.so"
    library.write_bytes(
        b"N6miopen6solver11GemmV4R1FwdE\0N6miopen6solver4WinoILi2ELi3EEE\0Tilef\0Literal\0"
        b".?AUOfWindows@solver@miopen@@\0"
    )
    assert find_absent_solvers(library, [solver]) == ({solver} if absent else set())


@pytest.mark.parametrize(("version", "proven"), [("3.2.0", True), ("3.3.0", False)])
def test_doctor_contract_proves_solver_absent_only_for_its_version(site, version, proven):
    site.install_rocm()
    others = "".join(f";{name}:1,0,miopenConvolutionFwdAlgoGEMM" for name in ("Gone", "Tilef2x3"))
    site.write_file(USER_FIND, f"{FIND_LINE}{others}\n")
    solvers = (
        SolverClass("ConvDirectFwd", "ConvDirectFwd", True),
        SolverClass("T", "Tilef*", True),
    )
    contract = replace(make_matching_contract(read_rows(AFTER_KDB), version), solvers=solvers)
    report = site.run_doctor(
        "--contract", site.write_file("contract.json", dump_contract(contract))
    )
    findings = [
        finding for finding in report.document["findings"] if finding["rule"] == "unknown-solver"
    ]
    assert ["lacks: Gone." in finding["message"] for finding in findings] == [True] * proven
