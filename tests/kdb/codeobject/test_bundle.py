import hashlib
import json
import struct
import zlib
from compression import zstd
from dataclasses import replace

import pytest

from kdbcheck.kdb.codeobject.bundle import MAGIC
from kdbcheck.kdb.codeobject.model import Binary, CodeObjectError
from kdbcheck.kdb.codeobject.read import read_binary
from tests.helpers import AFTER_KDB, SOURCE, read_code_object, read_rows, write_kdb

UNCOMPRESSED = read_code_object("bundle")
UNCOMPRESSED_BYTES = len(UNCOMPRESSED)
GFX942 = b"hipv4-amdgcn-amd-amdhsa--gfx942"


def build_compressed_bundle(
    version=2, method=1, size=UNCOMPRESSED_BYTES, hashed=UNCOMPRESSED, stream=None
):
    stream = stream or (zstd.compress if method else zlib.compress)(UNCOMPRESSED)
    sizes = {
        1: struct.pack("<I", size % 2**32),
        2: struct.pack("<II", 24 + len(stream), size % 2**32),
    }.get(version, struct.pack("<QQ", 32 + len(stream), size))
    header = b"CCOB" + struct.pack("<HH", version, method) + sizes
    return header + hashlib.md5(hashed).digest()[:8] + stream


def build_bundle(entry_id, data, entry_count=1):
    start = len(MAGIC) + 8 + entry_count * (24 + len(entry_id))
    entry = struct.pack("<QQQ", start, len(data), len(entry_id)) + entry_id
    return MAGIC + struct.pack("<Q", entry_count) + entry * entry_count + data


@pytest.mark.parametrize("name", ["bundle", "bundle-compressed"])
def test_read_binary_clang_bundle_returns_device_entries(name):
    binary = read_binary(read_code_object(name))
    assert binary.bundled
    assert [
        (str(device_object.target), len(device_object.kernels)) for device_object in binary.objects
    ] == [
        ("gfx90a:xnack-", 6),
        ("gfx942", 6),
    ]
    assert binary.objects[1].bundle_id == GFX942.decode()


@pytest.mark.parametrize("method", [0, 1], ids=["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_read_binary_compressed_bundle_equals_uncompressed(version, method):
    assert read_binary(build_compressed_bundle(version, method) + bytes(7)) == read_binary(
        UNCOMPRESSED
    )


def test_read_binary_host_only_bundle_has_no_objects():
    assert read_binary(build_bundle(b"host-x86_64-unknown-linux--", b"x")) == Binary(
        (), bundled=True
    )


SPIRV = bytes.fromhex("03022307") + bytes(16)
NATIVE = read_rows(AFTER_KDB)[3]


@pytest.mark.parametrize(
    ("code", "verdict", "rules"),
    [
        (build_bundle(b"hipv4-amdgpu9.42-amd-amdhsa--gfx942", NATIVE.code), "compatible", []),
        (build_bundle(b"hipv4-amdgpu9.42-amd-amdhsa--", NATIVE.code), "compatible", []),
        (
            build_bundle(b"hipv4-amdgpu9.0a-amd-amdhsa--gfx90a", read_code_object("scale-gfx90a")),
            "stale",
            ["bundle-lacks-target"],
        ),
        (
            build_bundle(b"hip-spirv64-amd-amdhsa--amdgcnspirv", SPIRV),
            "undecided",
            ["unknown-target"],
        ),
        (SPIRV, "undecided", ["unknown-target"]),
    ],
    ids=["new triple", "no target id", "another processor", "SPIR-V bundle", "bare SPIR-V"],
)
def test_scan_entry_from_newer_compiler_has_expected_verdict(
    kdbcheck, tmp_path, code, verdict, rules
):
    kdb = write_kdb(tmp_path / "gfx942.kdb", [replace(NATIVE, code=code)])
    result = kdbcheck("scan", kdb, "--source", SOURCE, "--format", "json")
    (file,) = json.loads(result.stdout)["files"]
    assert (file["summary"][verdict], [f["rule"] for f in file["findings"]]) == (1, rules)


INVALID_BUNDLES = {
    "unknown version 4": build_compressed_bundle(version=4),
    "unknown method 2": build_compressed_bundle(method=2),
    "size and hash": build_compressed_bundle(hashed=b""),
    "does not match the size": build_compressed_bundle(size=10),
    "past the limit": build_compressed_bundle(version=3, size=2**40),
    "stream .* is damaged": build_compressed_bundle(stream=b"rubbish"),
    "bundle entries": MAGIC + struct.pack("<Q", 2**60),
    "overlap": build_bundle(GFX942, read_code_object("scale-v5"), entry_count=2),
    "no code object.*entry hipv4": build_bundle(GFX942, UNCOMPRESSED),
}


@pytest.mark.parametrize("words", INVALID_BUNDLES)
def test_read_binary_invalid_bundle_reports_cause(words):
    with pytest.raises(CodeObjectError, match=words):
        read_binary(INVALID_BUNDLES[words])
