"""Pass each kind of external input through its parsers and into the code that trusts them."""

import contextlib
import io
import tempfile
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path

from kdbcheck import api
from kdbcheck.check.accept.apply import apply_accept_list
from kdbcheck.check.accept.load import load_accept_list
from kdbcheck.check.host.model import Host
from kdbcheck.check.host.request import HostRequest
from kdbcheck.check.scan.lint import lint_contract
from kdbcheck.check.scan.scanner import scan_file
from kdbcheck.kdb.codeobject.code import find_first_difference, read_machine_code
from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.kdb.decode.reading import read_kdb
from kdbcheck.kdb.decode.records import from_record, to_record
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.dvc import require_pulled
from kdbcheck.kdb.store.keys import parse_options, split_object_name
from kdbcheck.kdb.tuning.model import TuningKind
from kdbcheck.kdb.tuning.read import read_sqlite_database, read_text_database
from kdbcheck.model.contract.json.bundle import load_bundle
from kdbcheck.model.contract.json.document import dump_contract, load_contract
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.scan import ScanResult
from kdbcheck.rocm import versions
from kdbcheck.rocm.compiler.options import validate_options
from kdbcheck.rocm.device.gpu import parse_gpu
from kdbcheck.rocm.device.trace import read_trace
from kdbcheck.rocm.gpus import find_gpus
from kdbcheck.rocm.library.read import open_library
from kdbcheck.rocm.machine import Machine
from kdbcheck.source.extract import extract_contract
from kdbcheck.source.kernels import read_kernel_files
from kdbcheck.source.repository.tree import SourceTree, open_tree
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.diff.comparison import compare_contracts
from kdbcheck.tools.dry_run.launches import LaunchChecker
from kdbcheck.tools.dry_run.problems import read_problems
from kdbcheck.tools.dry_run.recording import Recording
from kdbcheck.tools.operations.commands import parse_commands
from kdbcheck.tools.operations.finddb import read_first_choices
from kdbcheck.tools.operations.model import Workload
from kdbcheck.tools.repro.render import render_workload
from kdbcheck.tools.repro.workload import read_workload
from kdbcheck.tools.triage.checks.model import CheckContext
from kdbcheck.tools.triage.checks.rows import KernelDatabases
from kdbcheck.tools.triage.diagnosis import diagnose_run
from kdbcheck.tools.triage.json import serialize_diagnosis
from kdbcheck.tools.triage.log.reader import read_stream
from kdbcheck.tools.triage.text import write_diagnosis_text
from tests.helpers import BEFORE_KDB, SOURCE
from tests.helpers.notes import encode_note, replace_notes

KERNEL_DIRECTORY = "src/kernels/"
# The small files that `doctor` reads, from a machine's root.
MACHINE_FILES = (
    ".info/version",
    "include/miopen/version.h",
    "version.py",
    "var/lib/dpkg/status",
    "sys/class/kfd/kfd/topology/nodes/1/properties",
)
_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"


def fuzz_code_object(data: bytes) -> None:
    """Read a code object, or bare metadata, so that no mutation is spent on the enclosing file."""
    if data.startswith(b"-"):
        data = replace_notes(encode_note(b"AMD", 10, data))
    elif data.startswith(tuple(bytes([size]) for size in range(0x80, 0x90))):  # A MessagePack map.
        data = replace_notes(encode_note(b"AMDGPU", 32, data))
    binary = read_binary(data)
    assert from_record(to_record(binary)) == binary
    rows = [DecodedRow(1, "ScaleTensor.cl.o", " -mcpu=gfx942", binary)]
    scan_file(BEFORE_KDB, _get_fixture_host(), rows=rows)
    code = read_machine_code(data, binary.objects[0].bundle_id if binary.objects else None)
    assert find_first_difference(code, code, {}) is None


def fuzz_database(data: bytes) -> None:
    with _write_temporary_file(data, "gfx942.kdb") as path:
        if b"perf_db" in data:
            read_sqlite_database(path)
        else:
            list(read_kdb(path, jobs=1))


def fuzz_library(data: bytes) -> None:
    with _write_temporary_file(data, "libMIOpen.so") as path:
        library = open_library(path)
        for name, span in library.spans.items():
            assert library.read(name) == data[span.offset : span.offset + span.size]


def fuzz_log(data: bytes) -> None:
    run = read_stream(io.BytesIO(data), "fuzz.log")
    diagnosis = diagnose_run(CheckContext(run, KernelDatabases((), HostRequest(), Cache())))
    serialize_diagnosis(diagnosis)
    write_diagnosis_text(diagnosis, io.StringIO())
    with _write_temporary_file(data, "fuzz.log") as path:
        _render_reproducers(read_workload(str(path)))


def fuzz_problems(data: bytes) -> None:
    """Parse keys and commands: as typed, in a list of problems, or in a find-db or perf-db."""
    text = data.decode(errors="backslashreplace")
    assert "".join(split_object_name(text)) == text
    assert "" not in parse_options(text).defines
    validate_options(text)
    if name := parse_kdb_name(text):
        assert parse_kdb_name(f"{name.stem}.kdb") == name
    for kind in TuningKind:
        read_text_database(io.BytesIO(data), kind)
    with _write_temporary_file(data, "gfx942130.HIP.fdb.txt") as path:
        for read in (read_problems, read_first_choices):
            with contextlib.suppress(KdbcheckError):
                read(path)
    _render_reproducers(parse_commands(text))


def fuzz_trace(data: bytes) -> None:
    recording, checker = Recording(), LaunchChecker(parse_gpu("gfx942"), lambda _key, _kernel: None)
    with _write_temporary_file(data, "trace") as path:
        for launch in recording.replay_trace(read_trace(path)):
            checker.check_launch(launch)
    for module, names in recording.symbols.items():
        checker.check_symbols(module, names)


def fuzz_settings(data: bytes) -> None:
    """Parse `data` as an accept list, a DVC pointer, and each of a machine's small files."""
    with _write_temporary_file(data, "gfx942.kdb.dvc") as path:
        root = path.parent
        for name in MACHINE_FILES:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        versions.read_rocm_version(root)
        versions.read_miopen_version(root)
        versions.read_torch_versions(root)
        versions.read_debian_version(root)
        find_gpus(Machine({}, root), None)
        (root / "gfx942.kdb").touch()
        with contextlib.suppress(KdbcheckError):
            require_pulled(root / "gfx942.kdb")
        _render_reports(
            apply_accept_list(load_accept_list(path), _scan_fixture_rows(_get_fixture_host()))
        )


def fuzz_contract(data: bytes) -> None:
    with _write_temporary_file(data, "contract.json") as path:
        loaded = (load_bundle if data.startswith(_ZSTANDARD_MAGIC) else load_contract)(path)
    dump_contract(loaded)
    _render_reports(_scan_fixture_rows(Host(loaded)))
    lint_contract(loaded)
    compare_contracts(get_fixture_contract(), loaded)
    compare_contracts(loaded, get_fixture_contract())


def fuzz_kernel_source(data: bytes) -> None:
    for file in read_kernel_files(
        _make_source_tree(data, f"{KERNEL_DIRECTORY}other.cl"), Cache()
    ).values():
        file.get_variants()
        file.evaluate({}, processor="gfx942")


def fuzz_host_source(data: bytes) -> None:
    extract_contract(_make_source_tree(data, "src/solver/other.cpp"), Cache())


@cache
def get_fixture_contract() -> Contract:
    return extract_contract(open_tree(SOURCE), Cache())


@cache
def read_fixture_sources() -> dict[str, bytes]:
    tree = open_tree(SOURCE)
    return {path: data for path, data in tree.read_bytes(tree.paths) if data is not None}


class _MemoryTree(SourceTree):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__("", files)
        self._files = files

    def get_content_id(self, path: str) -> str:
        return f"{hash(self._files[path]):x}"

    def read_bytes(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        return ((path, self._files[path]) for path in paths)


def _make_source_tree(data: bytes, default_path: str) -> SourceTree:
    """Build a tree from `data`: its first line names a fixture file, and the rest is the text.

    The other sources are omitted: they would cost time, and their own seeds would appear to add no
    coverage.
    """
    name, _, text = data.partition(b"\n")
    files, path = read_fixture_sources(), name.decode(errors="replace")
    included = {path: files[path] for path in files if not path.endswith((".cpp", ".cl", ".s"))}
    return _MemoryTree({**included, path if path in files else default_path: text})


@cache
def _get_fixture_host() -> Host:
    return Host(get_fixture_contract())


@cache
def _read_fixture_rows() -> list[DecodedRow]:
    return list(read_kdb(BEFORE_KDB, jobs=1))


def _scan_fixture_rows(host: Host) -> ScanResult:
    return ScanResult((scan_file(BEFORE_KDB, host, rows=_read_fixture_rows()),))


def _render_reports(result: ScanResult) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        for name in ("text", "json"):
            api.write_report(result, format=name)


def _render_reproducers(workload: Workload) -> None:
    for name in ("json", "driver", "benchdnn", "torch"):
        with contextlib.suppress(KdbcheckError):
            text = render_workload(workload, name).text
            if name == "torch":
                compile(text, "the script", "exec")


@contextlib.contextmanager
def _write_temporary_file(data: bytes, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, name)
        path.write_bytes(data)
        yield path
