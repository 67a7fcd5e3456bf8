import json

import jsonschema
import pytest

from kdbcheck.support.resources import get_schemas_directory
from tests.helpers import AFTER_KDB, OBJECTS, KdbRow, read_code_object, read_rows, write_kdb
from tests.helpers.corruption import TABLE_LEAF, corrupt_page, make_numbered_rows, read_directory
from tests.helpers.notes import encode_metadata_note, replace_notes
from tests.helpers.processes import posix_only

SCHEMA = json.loads((get_schemas_directory() / "show.schema.json").read_text())
CODE = read_code_object("scale-v5")


def parse_validated_json(result):
    document = json.loads(result.stdout)
    jsonschema.validate(document, SCHEMA)
    return document


def test_show_default_output_lists_kernels_without_arguments(kdbcheck):
    result = kdbcheck("show", AFTER_KDB)
    assert result.exit_code == 0
    assert "    direct_conv_fwd_nchw: 8 arguments (80 bytes)\n" in result.stdout
    assert "7 rows, 16 kernels" in result.stdout
    assert "offset" not in result.stdout


def test_show_kernel_option_lists_arguments(kdbcheck):
    text = kdbcheck("show", AFTER_KDB, "--kernel", "Scale*r").stdout
    assert "           8     4  value    factor\n" in text
    assert "           8     2  value    factor\n" in text
    assert "2 rows, 2 kernels" in text


@pytest.mark.parametrize(("glob", "kernels"), [("transpose_16*", 3), ("transpose.cpp", 6)])
def test_show_glob_selects_kernels_or_files(kdbcheck, glob, kernels):
    document = parse_validated_json(
        kdbcheck("show", AFTER_KDB, "--kernel", glob, "--format", "json")
    )
    assert (document["summary"]["rows"], document["summary"]["kernels"]) == (1, kernels)


def test_show_glob_without_match_exits_2(kdbcheck):
    result = kdbcheck("show", AFTER_KDB, "--kernel", "typo")
    assert result.exit_code == 2
    assert "matches typo" in result.stderr


def test_show_json_of_every_row_kind_matches_schema(kdbcheck, tmp_path):
    rows = [
        KdbRow("bad", "", b"rubbish"),
        KdbRow("no metadata", "", replace_notes(b"")),
        KdbRow("no arguments listed", "", replace_notes(encode_metadata_note([{".name": "k"}]))),
        *(KdbRow(path.name, "", path.read_bytes()) for path in OBJECTS.glob("*.co")),
    ]
    path = write_kdb(tmp_path / "a.kdb", rows)
    result = kdbcheck("show", path, "--format", "json")
    unreadable, no_metadata, unlisted, *_ = parse_validated_json(result)["rows"]
    assert result.exit_code == 1
    assert "no code object" in unreadable["error"]
    assert no_metadata["objects"][0]["kernels"] is None
    assert unlisted["objects"][0]["kernels"][0]["signature"] is None
    text = kdbcheck("show", path, "--kernel", "*").stdout
    assert all(
        fragment in text for fragment in ("unreadable: it", ", no metadata", "k: arguments not")
    )


def test_show_corrupt_pages_yield_valid_json(kdbcheck, tmp_path):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(20))
    corrupt_page(path, TABLE_LEAF)
    result = kdbcheck("show", path, "--format", "json")
    document = parse_validated_json(result)
    assert result.exit_code == 2
    assert "damaged pages" in document["error"]
    assert document["rows"][-1]["id"] == 20


def test_extract_writes_decompressed_code_object(kdbcheck, tmp_path):
    kdbcheck("show", AFTER_KDB, "--kernel", "transpose_16*", "--extract", tmp_path / "new")
    assert read_directory(tmp_path / "new") == {
        "row3-transpose.cpp.co": read_rows(AFTER_KDB)[2].code
    }


def test_extract_unsafe_names_are_escaped_and_stay_in_directory(kdbcheck, tmp_path):
    names = [
        "../../up.o",
        str(tmp_path / "abs"),
        "..\\x",
        "a\0b",
        "\x1b[2J\n",
        "é" * 900,
        "",
        "CON",
    ]
    path = write_kdb(tmp_path / "a.kdb", [KdbRow(name, "\x1b]0;", CODE) for name in names])
    output_directory = tmp_path / "deep" / "out"
    result = kdbcheck("show", path, "--extract", output_directory)
    assert result.exit_code == 0
    assert "\x1b" not in result.stdout
    written_files = [file for file in tmp_path.rglob("*") if file.is_file() and file != path]
    assert [file.parent for file in written_files] == [output_directory] * len(names)


@posix_only
def test_extract_existing_symlink_is_not_followed(kdbcheck, tmp_path):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "row3-transpose.cpp.co").symlink_to("precious")
    assert kdbcheck("show", AFTER_KDB, "--extract", tmp_path).exit_code == 0
    assert (tmp_path / "precious").read_text() == "mine"


def test_extract_to_regular_file_exits_2(kdbcheck):
    result = kdbcheck("show", AFTER_KDB, "--extract", AFTER_KDB)
    assert result.exit_code == 2
    assert "cannot write" in result.stderr
