import contextlib
import struct

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.kdb.codeobject.limits import MAX_KERNELS, MAX_NOTE_BYTES, MAX_NOTES
from kdbcheck.kdb.codeobject.model import CodeObjectError, Feature
from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.model.signature import ArgKind, Signature
from tests.helpers import OBJECTS, read_code_object
from tests.helpers.notes import encode_metadata_note, encode_note, replace_notes

POINTER, VALUE = ArgKind.POINTER, ArgKind.VALUE
INT = {".offset": 0, ".size": 4, ".value_kind": "by_value"}


def read_single_object(data):
    (device_object,) = read_binary(data).objects
    return device_object


def read_kernel_with_fields(fields):
    return read_single_object(
        replace_notes(encode_metadata_note([{".name": "k", **fields}]))
    ).kernels[0]


def build_v2_object(text):
    return replace_notes(encode_note(b"AMD", 10, text.encode()), base="scale-v2")


@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_signature_is_equal_across_code_object_versions(version):
    device_object = read_single_object(read_code_object(f"scale-v{version}"))
    (kernel,) = device_object.kernels
    assert (device_object.version, kernel.name, device_object.linked) == (
        version,
        "ScaleTensor",
        True,
    )
    assert kernel.signature.layout == ((0, 8, POINTER), (8, 4, VALUE), (16, 8, VALUE))
    assert [arg.name for arg in kernel.signature.args] == ["data", "factor", "count"]
    assert (kernel.resources.wavefront_size, kernel.resources.max_workgroup_size) == (64, 256)


@pytest.mark.parametrize("name", ["conv-v4", "gemm"])
def test_signature_excludes_hidden_arguments(name):
    kernel = read_single_object(read_code_object(name)).kernels[0]
    assert kernel.signature.bytes == {"conv-v4": 80, "gemm": 36}[name]
    assert kernel.resources.kernarg_bytes > kernel.signature.bytes


def test_read_binary_two_notes_returns_kernels_of_both():
    assert len(read_single_object(read_code_object("gemm-two-notes")).kernels) == 2


def test_read_binary_without_segments_finds_notes_by_section():
    data = bytearray(read_code_object("scale-v5"))
    data[16:18], data[56:58] = struct.pack("<H", 1), bytes(2)
    device_object = read_single_object(bytes(data))
    assert ([kernel.name for kernel in device_object.kernels], device_object.linked) == (
        ["ScaleTensor"],
        False,
    )


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("scale-v5", "gfx942"),
        ("scale-xnack-on", "gfx942:xnack+"),
        ("scale-sramecc-off", "gfx942:sramecc-"),
        ("scale-v3-xnack-off", "gfx906:sramecc+:xnack-"),
        ("scale-gfx11-generic", "gfx11-generic"),
    ],
)
def test_target_includes_processor_and_features(name, target):
    assert str(read_single_object(read_code_object(name)).target) == target


def test_target_feature_any_differs_from_unsupported():
    old, new = (
        read_single_object(read_code_object(f"scale-gfx{n}-generic")).target for n in (9, 11)
    )
    assert (old.xnack, new.xnack, new.generic_version) == (Feature.ANY, Feature.UNSUPPORTED, 1)


def test_target_unknown_machine_code_has_no_processor():
    data = bytearray(read_code_object("scale-v5"))
    data[48] = 0xEE
    target = read_single_object(bytes(data)).target
    assert (target.processor, str(target)) == (None, "unknown-0xee")


@pytest.mark.parametrize(
    ("isa", "target"),
    [((9, 0, 6), "gfx906:xnack-"), ((9, 0, 1), "gfx900:xnack+"), ((8, 0, 4), "gfx803:xnack-")],
)
def test_target_of_early_v2_is_read_from_isa_note(isa, target):
    isa_note = struct.pack("<HHIII", 4, 7, *isa) + b"AMD\0AMDGPU\0"
    data = bytearray(replace_notes(encode_note(b"AMD", 3, isa_note), base="scale-v2"))
    data[48:52] = bytes(4)
    assert str(read_single_object(bytes(data)).target) == target


def test_kernels_missing_metadata_differs_from_empty_list():
    assert read_single_object(replace_notes(encode_note(b"GNU", 3, b"id"))).kernels is None
    assert (
        read_single_object(replace_notes(encode_note(b"AMDGPU", 32, msgpack.packb({})))).kernels
        is None
    )
    assert read_single_object(replace_notes(encode_metadata_note([]))).kernels == ()


@pytest.mark.parametrize(
    ("fields", "signature"),
    [
        ({".args": [], ".kernarg_segment_size": 0}, Signature(())),
        ({".kernarg_segment_size": 0}, Signature(())),
        ({".kernarg_segment_size": 64}, None),
        ({}, None),
        ({".args": [], ".kernarg_segment_size": 64}, None),
        (
            {".args": [{**INT, ".value_kind": "hidden_none"}], ".kernarg_segment_size": 4},
            Signature(()),
        ),
        ({".args": [{**INT, ".value_kind": "future"}]}, None),
        ({".args": [{**INT, ".offset": -4}]}, None),
        ({".args": [{".size": 4, ".value_kind": "by_value"}]}, None),
    ],
)
def test_signature_unlisted_arguments_differ_from_no_arguments(fields, signature):
    assert read_kernel_with_fields(fields).signature == signature


def test_signature_v2_aligns_offsets_and_keeps_names_as_strings():
    args = (
        "{Name: on, Size: 1, Align: 1, ValueKind: ByValue},"
        "{Size: 8, Align: 8, ValueKind: HiddenNone},"
        "{Name: null, Size: 12, Align: 4, ValueKind: ByValue}"
    )
    (kernel,) = read_single_object(
        build_v2_object(f"Kernels: [{{Name: 123, Args: [{args}]}}]\0")
    ).kernels
    assert kernel.name == "123"
    assert [(arg.name, arg.offset) for arg in kernel.signature.args] == [("on", 0), ("null", 16)]


INVALID_BINARIES = {
    "it is empty": lambda: b"",
    "starts with 42 43": lambda: b"BC\xc0\xde",
    "not AMDGPU": lambda: read_code_object("scale-v5").replace(b"\xe0\x00\x01", b"\x3e\x00\x01", 1),
    "64-bit": lambda: b"\x7fELF\x01" + read_code_object("scale-v5")[5:],
    "HSA runtime": lambda: b"\x7fELF\x02\x01\x01\x41" + read_code_object("scale-v5")[8:],
    "runs past": lambda: replace_notes(encode_metadata_note([])[:-4]),
    "MessagePack": lambda: replace_notes(encode_note(b"AMDGPU", 32, b"\x81\xa1a" + b"\x91" * 5000)),
    "no name": lambda: replace_notes(encode_metadata_note([{}])),
    "list of maps": lambda: replace_notes(encode_metadata_note([{".name": "k", ".args": [1]}])),
    "bytes of notes": lambda: replace_notes(bytes(MAX_NOTE_BYTES + 1)),
    "notes or more": lambda: replace_notes(encode_note(b"", 0, b"") * (MAX_NOTES + 1)),
    "kernels, past": lambda: replace_notes(encode_metadata_note([{}] * (MAX_KERNELS + 1))),
    "for one kernel": lambda: replace_notes(encode_metadata_note([{".args": [{}] * 2**20}])),
    "not YAML": lambda: build_v2_object("Kernels: [}"),
    "alias": lambda: build_v2_object("A: &a {Name: k}\nKernels: [*a, *a]"),
    "levels of YAML": lambda: build_v2_object("[" * 100),
}


@pytest.mark.parametrize("words", INVALID_BINARIES)
def test_read_binary_invalid_input_reports_cause(words):
    with pytest.raises(CodeObjectError, match=words):
        read_binary(INVALID_BINARIES[words]())


@pytest.mark.parametrize("name", ["scale-v2", "scale-v5", "bundle", "bundle-compressed"])
def test_read_binary_truncated_input_raises_error(name):
    data = read_code_object(name)
    for length in range(1, len(data), 37):
        with pytest.raises(CodeObjectError):
            read_binary(data[:length])


@given(
    st.sampled_from(sorted(path.stem for path in OBJECTS.glob("*.co"))),
    st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 255)), max_size=8),
)
def test_read_binary_mutated_input_raises_only_code_object_error(name, changes):
    data = bytearray(read_code_object(name))
    for offset, value in changes:
        data[offset % len(data)] = value
    with contextlib.suppress(CodeObjectError):
        assert all(device_object.version >= 2 for device_object in read_binary(bytes(data)).objects)
