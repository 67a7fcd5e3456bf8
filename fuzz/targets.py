"""The fuzz targets and their seed inputs."""

import bz2
import contextlib
import gzip
import hashlib
import lzma
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fuzz import readers
from fuzz.differential.grammar import generate_program, load_grammar
from kdbcheck.kdb.codeobject.elf import read_elf
from kdbcheck.kdb.codeobject.model import CodeObjectError
from kdbcheck.model.contract.json.bundle import compress_bundle, encode_bundle
from kdbcheck.model.contract.json.document import dump_contract
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import AFTER_KDB, FIXTURES, OBJECTS, read_code_object, read_rows
from tests.helpers.library import COMPILERS, build_library

SAMPLES = Path(__file__).with_name("samples")
_RELEASED = FIXTURES / "released" / "493a1bc" / "inputs"


@dataclass(frozen=True)
class FuzzTarget:
    read: Callable[[bytes], None]
    seeds: Callable[[], Iterable[bytes]]
    is_text: bool = False  # Text is also mutated token by token.

    def run_input(self, data: bytes) -> None:
        """Read `data`. kdbcheck may reject it with its own error; any other exception is a bug."""
        with contextlib.suppress(KdbcheckError, CodeObjectError):
            self.read(data)


def _read_files(directory: Path, *patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(directory.glob(pattern))]


def _generate_object_seeds() -> Iterator[bytes]:
    yield from _read_files(OBJECTS, "scale-v?.co", "bundle*.co", "greedy-lds.co")
    for name in ("scale-v2", "conv-v2", "scale-v3", "conv-v5", "gemm"):
        yield from (note.data for note in read_elf(read_code_object(name)).notes)


def _generate_database_seeds() -> Iterator[bytes]:
    yield from (data := AFTER_KDB.read_bytes(), bz2.compress(data))
    with tempfile.TemporaryDirectory() as directory:
        with contextlib.closing(sqlite3.connect(path := Path(directory, "gfx942.db"))) as perf_db:
            perf_db.executescript("""
                PRAGMA page_size = 512;
                CREATE TABLE config (id INTEGER PRIMARY KEY);
                CREATE TABLE perf_db (id INTEGER PRIMARY KEY, solver TEXT, config INTEGER);
                INSERT INTO config VALUES (1);
                INSERT INTO perf_db VALUES (1, 'ConvDirectFwd', 1);
            """)
        yield path.read_bytes()


def _generate_library_seeds() -> Iterator[bytes]:
    """Yield a library with symbols, a stripped one and, if it can be built, a DLL."""
    variants = [{}, {"stripped": True}]
    if any(map(shutil.which, COMPILERS["mingw"])):
        variants.append({"stripped": True, "compiler": "mingw"})
    for variant in variants:
        with tempfile.TemporaryDirectory() as directory:
            yield build_library(
                Path(directory), optimize="-O3", form="calls", **variant
            ).read_bytes()


def _generate_log_seeds() -> list[bytes]:
    logs = [*_read_files(SAMPLES, "*.log"), *_read_files(FIXTURES / "logs", "*")]
    return [*logs, gzip.compress(logs[0], mtime=0)]


def _generate_problem_seeds() -> list[bytes]:
    options = [row.options.encode() for row in read_rows(AFTER_KDB)]
    keys = (SAMPLES / "keys.txt").read_bytes()
    return [*keys.splitlines(), keys, *options, *_read_files(_RELEASED, "*.fdb.txt")]


def _generate_trace_seeds() -> Iterator[bytes]:
    def encode_record(event: str, *numbers: int, data: bytes = b"") -> bytes:
        return f"{' '.join(map(str, (1, 1, event, len(data), *numbers)))}\n".encode() + data

    pointer = (4096).to_bytes(8, "little")
    for launch, arguments in (
        ("launch", pointer * 4),
        ("launch-values", (b"\x08\0" + pointer) * 4),
    ):
        records = (
            encode_record("start"),
            encode_record("runtime", 6, data=b"/libamdhip64.so.6"),
            encode_record("problem", 0),
            encode_record("allocate", 4096, 64),
            encode_record(
                "log", data=b'[LoadBinary] Loading binary for: "a.cl.o"; args: -mcpu=gfx942\n'
            ),
            encode_record("module", 2, data=read_code_object("scale-v5")),
            encode_record("function", 3, 2, data=b"ScaleTensor"),
            encode_record("fork", 1, 1),
            encode_record("child", 1, 1),
            encode_record(launch, 3, 64, 1, 1, 64, 1, 1, data=arguments),
            encode_record("free", 4096),
            encode_record(launch, 3, 64, 1, 1, 64, 1, 1, data=arguments),
        )
        yield b"".join(records)
        yield b"".join(record for record in records if b" module " not in record)


def _generate_settings_seeds() -> Iterator[bytes]:
    yield from _read_files(_RELEASED, "accept.toml")
    yield f"outs:\n- md5: {hashlib.md5(b'').hexdigest()}\n  size: 0\n  path: gfx942.kdb\n".encode()
    yield from _read_files(SAMPLES, "machine.txt")


def _generate_contract_seeds() -> Iterator[bytes]:
    yield dump_contract(readers.get_fixture_contract()).encode()
    yield from _read_files(_RELEASED, "contract*.json")
    yield compress_bundle(encode_bundle(readers.get_fixture_contract()))
    yield lzma.compress((_RELEASED / "contract.json").read_bytes())


def _generate_source_seeds(kernel_files: bool) -> Iterator[bytes]:
    for path, text in readers.read_fixture_sources().items():
        if path.startswith(readers.KERNEL_DIRECTORY) == kernel_files:
            yield f"{path}\n".encode() + text


def _generate_kernel_seeds() -> Iterator[bytes]:
    yield from _generate_source_seeds(kernel_files=True)
    yield from _generate_grammar_seeds(f"{readers.KERNEL_DIRECTORY}direct_conv.cpp", "types", "hip")
    yield from _generate_grammar_seeds(f"{readers.KERNEL_DIRECTORY}ScaleTensor.cl", "opencl")
    yield from _generate_grammar_seeds(f"{readers.KERNEL_DIRECTORY}gemm_fwd_tile64.s", "assembly")


def _generate_grammar_seeds(path: str, *grammars: str) -> list[bytes]:
    grammar = load_grammar(*grammars)
    return [f"{path}\n{generate_program(grammar, seed).text}".encode() for seed in range(10)]


TARGETS = {
    "objects": FuzzTarget(readers.fuzz_code_object, _generate_object_seeds),
    "databases": FuzzTarget(readers.fuzz_database, _generate_database_seeds),
    "libraries": FuzzTarget(readers.fuzz_library, _generate_library_seeds),
    "traces": FuzzTarget(readers.fuzz_trace, _generate_trace_seeds),
    "logs": FuzzTarget(readers.fuzz_log, _generate_log_seeds, is_text=True),
    "problems": FuzzTarget(readers.fuzz_problems, _generate_problem_seeds, is_text=True),
    "settings": FuzzTarget(readers.fuzz_settings, _generate_settings_seeds, is_text=True),
    "contracts": FuzzTarget(readers.fuzz_contract, _generate_contract_seeds, is_text=True),
    "kernels": FuzzTarget(readers.fuzz_kernel_source, _generate_kernel_seeds, is_text=True),
    "host": FuzzTarget(
        readers.fuzz_host_source, lambda: _generate_source_seeds(kernel_files=False), is_text=True
    ),
}
