"""A KDB that DVC tracks is checked only if it matches the committed pointer file."""

import bz2
import hashlib

import pytest

from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE

COMPRESSED = bz2.compress(AFTER_KDB.read_bytes())
MD5 = hashlib.md5(COMPRESSED).hexdigest()
POINTER = f"outs:\n- md5: {MD5}\n  size: {len(COMPRESSED)}\n  hash: md5\n  path: gfx942.kdb.bz2\n"


@pytest.fixture
def kdb(tmp_path):
    (tmp_path / "gfx942.kdb.bz2.dvc").write_text(POINTER)
    (tmp_path / "gfx942.kdb.bz2").write_bytes(COMPRESSED)
    return tmp_path / "gfx942.kdb.bz2"


def is_dvc_pull_error(result):
    return result.exit_code == 2 and "dvc pull" in " ".join(result.output.split())


@pytest.mark.parametrize("given", ["", "gfx942.kdb.bz2", "gfx942.kdb.bz2.dvc"])
def test_scan_outdated_or_missing_dvc_file_requires_pull(kdbcheck, kdb, given):
    scan = ("scan", kdb.parent / given, "--source", SOURCE)
    assert kdbcheck(*scan).exit_code == 0
    kdb.write_bytes(bz2.compress(BEFORE_KDB.read_bytes()))
    assert is_dvc_pull_error(kdbcheck(*scan))
    kdb.write_bytes(COMPRESSED[:-1] + bytes([COMPRESSED[-1] ^ 1]))
    assert is_dvc_pull_error(kdbcheck(*scan))
    kdb.unlink()
    (kdb.parent / "gfx942130.kdb").write_bytes(AFTER_KDB.read_bytes())
    assert is_dvc_pull_error(kdbcheck(*scan))


@pytest.mark.parametrize("command", [["show"], ["regen"], ["diff", AFTER_KDB]])
def test_other_commands_missing_dvc_file_require_pull(kdbcheck, kdb, command):
    kdb.unlink()
    assert is_dvc_pull_error(kdbcheck(*command, f"{kdb}.dvc"))
    assert is_dvc_pull_error(kdbcheck(*command, kdb))


@pytest.mark.parametrize(
    "text",
    [
        POINTER.replace("\n", "\r\n").encode("utf-8-sig"),
        POINTER.encode("utf-16"),
        f"# kernels\nouts:\n  - path: ./gfx942.kdb.bz2\n    md5: '{MD5.upper()}'".encode(),
    ],
)
def test_dvc_pointer_encoding_and_syntax_variants_are_accepted(kdbcheck, kdb, text):
    (kdb.parent / "gfx942.kdb.bz2.dvc").write_bytes(text)
    assert kdbcheck("show", kdb).exit_code == 0


@pytest.mark.parametrize(
    "text",
    [
        *("", "[", "outs: x", "outs: [x]", "[" * 5000, POINTER[:20]),
        POINTER.replace("gfx942", "gfx90a"),
        f"<<<<<<< HEAD\n{POINTER}=======\n{POINTER}>>>>>>> other\n",
    ],
    ids=range(8),
)
def test_dvc_pointer_corrupt_requires_pull(kdbcheck, kdb, text):
    (kdb.parent / "gfx942.kdb.bz2.dvc").write_text(text)
    assert is_dvc_pull_error(kdbcheck("show", kdb))
