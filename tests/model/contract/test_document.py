import json
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from kdbcheck.model.contract.json import document
from kdbcheck.model.contract.json.document import dump_contract, load_contract, parse_contract
from kdbcheck.model.contract.kernel_source.kernel_set import Definition, KernelFile
from kdbcheck.model.contract.kernel_source.terms import Term
from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.model.contract.launch import (
    Coverage,
    Define,
    Launch,
    Options,
    Packing,
    UnresolvedSite,
)
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Arg, ArgKind, Signature, StructField, ValueClass
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.resources import get_schemas_directory

# Written by the first release. It must open in every later one: never regenerate it.
FORMAT_1 = Path(__file__).with_name("format-1.json")
SCHEMA = json.loads((get_schemas_directory() / "contract.schema.json").read_text())

PAIR = (
    Arg(8, 4, ArgKind.VALUE, "w", ValueClass.INTEGER),
    Arg(12, 4, ArgKind.VALUE, "h", ValueClass.FLOAT),
)
TERMS = (
    Term("const", 1),
    Term("const", 8),
    Term("pointer", None, (1,)),
    Term("arg", "out", (2,)),
    Term("value", "WIDE"),
    Term("const", 4),
    Term("if", None, (4, 1, 5)),
    Term("scalar", "integer", (6,)),
    Term("arg", "n", (7,)),
    Term("args", None, (3, 8)),
    Term("spelling", "NAME"),
)
FULL_CONTRACT = Contract(
    launches=(
        Launch(
            "fill.cpp",
            "fill_*",
            Signature(
                (
                    Arg(0, 8, ArgKind.POINTER),
                    Arg(8, 8, ArgKind.VALUE, "größe", ValueClass.STRUCT, PAIR),
                )
            ),
            Location("src/solver/fill.cpp", 40),
            Packing.VECTOR,
            ("Fill",),
            ("miopenHalf",),
            Options((Define("WIDE", True, ("0", "1")), Define("NAME", False, None)), True),
        ),
    ),
    coverage=Coverage(
        4, 3, 2, 1, (UnresolvedSite(Location("src/a.cpp", 7), "why", "a.cl", "a_*", ("A",), "d1"),)
    ),
    kernel_files={
        "fill.cpp": KernelFile(
            "src/kernels/fill.cpp",
            "d2",
            TERMS,
            (
                Definition("fill_all", 0, 9, Location("src/kernels/fill.cpp", 3)),
                Definition(10, 4, 3, Location("src/kernels/fill.hpp", 9)),
            ),
            0,
        ),
        "huge.s": KernelFile("src/kernels/huge.s", ""),
    },
    key_rules=KeyRules(True, False, None, False, (("CLIP", "1"),)),
    miopen_version="3.2.0",
)


def get_load_error(path):
    with pytest.raises(KdbcheckError) as caught:
        load_contract(path)
    assert str(path) in caught.value.cause
    return str(caught.value)


@pytest.mark.parametrize("contract", [FULL_CONTRACT, Contract(), Contract(kernel_files={})])
def test_contract_round_trip_is_lossless_and_matches_schema(contract):
    finding = {"rule": "r", "severity": "warning", "message": "m"}
    written = dump_contract(contract, [finding])
    jsonschema.validate(json.loads(written), SCHEMA)
    assert json.loads(written)["findings"] == [finding]
    assert parse_contract(written, "test") == contract
    assert dump_contract(parse_contract(written, "test"), [finding]) == written


def test_load_format_1_returns_full_contract():
    contract = load_contract(FORMAT_1)
    assert contract == FULL_CONTRACT
    kernels = contract.kernel_files["fill.cpp"].evaluate({"WIDE": "1", "NAME": "other"}).kernels
    assert {name: kernel.signature.bytes for name, kernel in kernels.items()} == {
        "fill_all": 16,
        "other": 8,
    }
    assert pickle.loads(pickle.dumps(contract)) == FULL_CONTRACT


def test_parse_defaults_optional_fields_and_ignores_unknown_fields():
    arg = {"offset": 0, "size": 8, "kind": "pointer", "name": None}
    launch = {"kernel_file": "a.cl", "kernel": "a", "args": [arg], "later": 1}
    launch["source"] = {"path": "a.cpp", "line": 1}
    counts = {"sites": 2, "resolved": 1, "solver_sites": 0, "solver_resolved": 0}
    coverage = {**counts, "unresolved": [{"source": launch["source"], "reason": "why"}]}
    data = {"schema": 1, "launches": [launch], "coverage": coverage, "findings": [], "later": 1}
    jsonschema.validate(data, SCHEMA)
    location = Location("a.cpp", 1)
    assert parse_contract(json.dumps(data), "test") == Contract(
        (Launch("a.cl", "a", Signature((Arg(0, 8, ArgKind.POINTER),)), location),),
        Coverage(**counts, unresolved=(UnresolvedSite(location, "why"),)),
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "latin-1"])
def test_load_any_encoding_or_line_ending_returns_same_contract(tmp_path, encoding):
    saved = json.dumps(json.loads(FORMAT_1.read_text()), indent=1, ensure_ascii=False)
    (tmp_path / "c.json").write_bytes(saved.replace("\n", "\r\n\r\n").encode(encoding))
    assert load_contract(tmp_path / "c.json") == FULL_CONTRACT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'{"schema": 1,\n "launches": [', "not JSON at line 2"),
        (b"[]", "in the document, expected `object`"),
        (b'{"schema": 1, "files": []}', "missing required field `launches`"),
        (b'{"schema": 0, "launches": []}', "in schema, expected `int` >= 1"),
        (b'{"schema": 2}', "has schema 2, and this kdbcheck reads up to 1. Upgrade"),
        (b"[" * 200_000, "nested too deeply"),
        (b"SQLite format 3\0", "is a SQLite database"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lzma.compress(b"{}")[:-9], "cut short"),
        (lzma.compress(b"{}")[:8] + bytes(50), "damaged xz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_load_invalid_file_reports_cause(tmp_path, content, cause):
    (tmp_path / "c.json").write_bytes(content)
    assert cause in get_load_error(tmp_path / "c.json")


def test_load_oversized_compressed_file_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "MAX_DECOMPRESSED_BYTES", 2**21)
    (tmp_path / "c.json.xz").write_bytes(lzma.compress(bytes(2**22), preset=0))
    assert "unpacks to over 2 MiB" in get_load_error(tmp_path / "c.json.xz")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"kind": "pointer"', '"kind": "ptr"', "launches[0].args[0].kind, invalid enum value"),
        ('"offset": 0', '"offset": -1', "launches[0].args[0].offset, expected `int` >= 0"),
        ('"offset": 0', '"offset": 4', "launches[0], args[1] starts before the end"),
        ('"line": 40', '"line": true', "launches[0].source.line, expected `int`, got `bool`"),
        ('"args": 9', '"args": 99', "fill.cpp.kernels[0].args, expected the position of a term"),
        ('["pointer", null, 1]', '["pointer", null, 2]', "tables[0][2], expected operands"),
        ('"line": 9', '"line": "9"', "files.fill.cpp.kernels[1].line, expected `int`"),
    ],
)
def test_load_invalid_value_reports_json_path(tmp_path, old, new, cause):
    (tmp_path / "c.json").write_text(FORMAT_1.read_text().replace(old, new))
    message = get_load_error(tmp_path / "c.json")
    assert cause in message
    assert "kdbcheck contract --source" in message


def test_parse_equal_signatures_are_interned():
    first, second = parse_contract(
        dump_contract(Contract(FULL_CONTRACT.launches * 2)), "test"
    ).launches
    assert first.signature is second.signature
    assert first.options is second.options


def test_non_utf8_names_round_trip():
    contract = Contract(kernel_files={"\udc80.cl": KernelFile("src/\udc80.cl", "d")})
    assert parse_contract(dump_contract(contract), "test") == contract


def iter_slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from iter_slots(value[key])


@pytest.mark.parametrize("wrong", ["x", 3, -1, 1.5, True, [], [[]], {}, None], ids=repr)
def test_parse_any_invalid_value_raises_only_kdbcheck_error(wrong):
    data = json.loads(FORMAT_1.read_text())
    rejected_count = 0
    for container, key in list(iter_slots(data)):
        original, container[key] = container[key], wrong
        try:
            for file in (parse_contract(json.dumps(data), "test").kernel_files or {}).values():
                file.evaluate({"WIDE": "1"})
                file.get_variants()
        except KdbcheckError:
            rejected_count += 1
        container[key] = original
    assert rejected_count > 20


def test_bundled_module_does_not_import_jsonschema():
    code = "import sys, kdbcheck.model.contract.bundled; print('jsonschema' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_struct_fields_round_trip():
    fields = (StructField("extent", 0, 4, form=ValueClass.INTEGER, count=2),)
    struct = Signature((Arg(8, 8, ArgKind.VALUE, "view", ValueClass.STRUCT, fields=fields),))
    contract = Contract((Launch("a.cl", "a", struct, Location("src/a.cpp", 1)),))
    assert parse_contract(dump_contract(contract), "saved") == contract
