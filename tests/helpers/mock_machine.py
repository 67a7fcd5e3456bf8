"""A mock machine with its own /opt, /sys, /proc, home and environment, and two bundled releases."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import jsonschema
import pytest

from kdbcheck.model.contract import bundled
from kdbcheck.rocm import machine
from kdbcheck.support.resources import get_schemas_directory
from scripts.bundling import write_bundles
from tests.helpers import AFTER_KDB, BEFORE_KDB, read_rows, write_kdb
from tests.helpers.contracts import make_matching_contract
from tests.helpers.files import ROOT

SCHEMA = json.loads((get_schemas_directory() / "doctor.schema.json").read_text())
FIND_LINE = (
    "8-16-16-3x3-8-16-16-2-1x1-1x1-1x1-0-NCHW-FP32-F="
    "ConvDirectFwd:0.25,0,miopenConvolutionFwdAlgoDirect"
)
PERF_LINE = "2x8x32x32x1x3x3x1x16x4x1x1x0x1x1x0x1x1x0x0x1xNCHWxFP32xF=ConvDirectFwd:1,2"
LAUNCHER = """
import pathlib, sys
from kdbcheck.cli import main
from kdbcheck.model.contract import bundled
folder = pathlib.Path(sys.argv.pop(1))
bundled.get_bundle_directory = lambda: folder
main()
"""


@dataclass
class DoctorReport:
    status: int
    document: dict

    @property
    def found(self):
        return [(finding["rule"], finding["severity"]) for finding in self.document["findings"]]

    @property
    def only(self):
        (finding,) = self.document["findings"]
        return finding


@dataclass
class MockMachine:
    """ROCm 6.1.0 has the fixture's arguments as they were before alpha and beta, 6.2.0 after."""

    root: Path
    invoke: object
    programs: Path
    environment: dict = field(default_factory=dict)

    @property
    def home(self):
        return self.root / "home"

    def write_file(self, path, content):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def add_gpu(self, version=90402, simds=1216, per_unit=4, node=1):
        nodes = "sys/class/kfd/kfd/topology/nodes"
        self.write_file(
            f"{nodes}/0/properties", "cpu_cores_count 8\nsimd_count 0\ngfx_target_version 0\n"
        )
        text = f"simd_count {simds}\nsimd_per_cu {per_unit}\ngfx_target_version {version}\n"
        self.write_file(f"{nodes}/{node}/properties", text)

    def install_rocm(self, version="6.2.0", kdb=AFTER_KDB, directory=None):
        """Create a ROCm install, and return the path of its system KDB."""
        directory = directory or f"opt/rocm-{version}"
        self.write_file(f"{directory}/.info/version", f"{version}-66\n")
        self.write_file(f"{directory}/lib/libMIOpen.so.1", "")
        return self._write_system_kdb(directory, kdb)

    def install_torch(self, version="2.5.0+rocm6.2", hip="6.2.41133-dd7f95766", kdb=AFTER_KDB):
        directory = "home/venv/lib/python3.10/site-packages/torch"
        self.environment["VIRTUAL_ENV"] = str(self.home / "venv")
        self.write_file(f"{directory}/__init__.py", "raise SystemExit('torch was imported')")
        self.write_file(
            f"{directory}/version.py", f"__version__ = {version!r}\nhip: Optional[str] = {hip!r}\n"
        )
        self.write_file(f"{directory}/lib/libMIOpen.so", "")
        return self._write_system_kdb(directory, kdb)

    def _write_system_kdb(self, directory, kdb):
        path = self.root / directory / "share/miopen/db/gfx942.kdb"
        path.parent.mkdir(parents=True, exist_ok=True)
        self.write_file(path.with_name("gfx942130.HIP.fdb.txt"), f"{FIND_LINE}\n")
        self.write_file(path.with_name("gfx942130.db.txt"), f"{PERF_LINE}\n")
        return self.write_file(path, kdb.read_bytes()) if kdb else path

    def write_user_cache(self, rows, version="3.2.0.abc", name="gfx942130.ukdb"):
        return write_kdb(self.home / ".cache/miopen" / version / name, rows, wal=True)

    def add_mount(self, path, kind):
        escaped = str(path).replace("\\", r"\134").replace(" ", r"\040")
        self.write_file("proc/self/mounts", f"disk / ext4 rw 0 0\nserver {escaped} {kind} rw 0 0\n")

    def read_files(self):
        return {p: p.read_bytes() if p.is_file() else None for p in self.root.rglob("*")}

    def run_doctor_text(self, *arguments):
        before = self.read_files()
        result = self.invoke("doctor", *arguments)
        assert self.read_files() == before, "doctor must change nothing"
        return result

    def run_doctor(self, *arguments, unshipped=False):
        """Run `doctor`, and return its validated JSON report.

        Every GPU except gfx942 gets notes about missing tuning files; only `unshipped` keeps them.
        """
        result = self.run_doctor_text("--format", "json", *arguments)
        document = json.loads(result.stdout)
        jsonschema.validate(document, SCHEMA)
        hidden = () if unshipped else ("no-system-find-db", "no-system-perf-db")
        document["findings"] = [f for f in document["findings"] if f["rule"] not in hidden]
        return DoctorReport(result.exit_code, document)

    def run_fix_command(self, finding):
        """Run the command of `finding` in a real shell, and keep the resulting environment."""
        search = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        output = subprocess.check_output(
            ["bash", "-c", f"{{ {finding['command']}; }} >&2 && env -0"],
            env=self.environment | {"PATH": search, "PYTHONPATH": str(ROOT)},
            cwd=self.root,
            text=True,
        )
        self.environment = dict(entry.split("=", 1) for entry in output.split("\0") if entry)
        del self.environment["PATH"]

    def assert_found_and_fixed(self, rule, severity, *arguments):
        """Return the only finding, after asserting that its command leaves no findings."""
        report = self.run_doctor(*arguments)
        assert report.found == [(rule, severity)], report.document["findings"]
        assert report.status == (1 if severity == "error" else 0)
        self.run_fix_command(report.only)
        assert self.run_doctor(*arguments).found == []
        return report.only


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    directory = tmp_path_factory.mktemp("contracts")
    write_bundles(
        directory,
        [
            ("6.1.0", "1" * 40, make_matching_contract(read_rows(BEFORE_KDB), "3.1.0")),
            ("6.2.0", "2" * 40, make_matching_contract(read_rows(AFTER_KDB), "3.2.0")),
        ],
    )
    return directory


@pytest.fixture
def site(tmp_path, monkeypatch, kdbcheck, bundles):
    """Create a machine with one gfx942, isolated from real MIOPEN_*, HSA_* and ROCM_* variables."""
    if os.name == "nt":
        pytest.skip("the commands are for a POSIX shell")
    programs = tmp_path / "bin"
    programs.mkdir()
    launch = shlex.join([sys.executable, "-c", LAUNCHER, str(bundles)])
    (programs / "kdbcheck").write_text(f'#!/bin/sh\nexec {launch} "$@"\n')
    (programs / "kdbcheck").chmod(0o755)

    # Every command must quote this name correctly.
    mock_machine = MockMachine(tmp_path / "it's a $(touch x) `é`; *[a]", kdbcheck, programs)
    mock_machine.environment = {
        "HOME": str(mock_machine.home),
        "TMPDIR": str(mock_machine.root / "tmp"),
        "USER": "ada",
    }
    (mock_machine.root / "tmp").mkdir(parents=True)
    mock_machine.home.mkdir()
    mock_machine.add_gpu()
    monkeypatch.setattr(bundled, "get_bundle_directory", lambda: bundles)
    monkeypatch.setattr(
        machine,
        "get_local_machine",
        lambda: machine.Machine(mock_machine.environment, mock_machine.root),
    )
    return mock_machine


@pytest.fixture(scope="session")
def good_rows():
    return read_rows(AFTER_KDB)


@pytest.fixture(scope="session")
def old_rows():
    """Read the old KDB's rows, of which the first two are stale for ROCm 6.2.0."""
    return read_rows(BEFORE_KDB)
