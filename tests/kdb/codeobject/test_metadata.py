import random

import msgpack
import pytest

from kdbcheck.kdb.codeobject import metadata
from kdbcheck.kdb.codeobject.elf import read_elf
from kdbcheck.kdb.codeobject.model import CodeObjectError
from tests.helpers import read_code_object


def read_kernels_or_error(note):
    try:
        return metadata.read_kernels(note)
    except CodeObjectError as error:
        return str(error)


@pytest.mark.parametrize("name", ["scale-v3", "scale-v5", "gemm"])
def test_read_kernels_mutated_note_fast_path_matches_slow_path(name, monkeypatch):
    (valid_note,) = (
        elf_note.data for elf_note in read_elf(read_code_object(name)).notes if elf_note.type == 32
    )
    rng, notes = random.Random(0), [valid_note]
    for _ in range(1500):
        offset = rng.randrange(len(valid_note))
        notes.append(valid_note[:offset] + rng.randbytes(1) + valid_note[offset + 1 :])
    assert 500 < sum(metadata._decode_standard_entries(note) is not None for note in notes) < 1500
    fast_results = list(map(read_kernels_or_error, notes))
    monkeypatch.setattr(metadata, "_decode_standard_entries", lambda note: None)
    assert list(map(read_kernels_or_error, notes)) == fast_results


@pytest.mark.parametrize(
    ("key", "padding", "names"),
    [
        ("amdhsa.kernels", b"\0\0", ["k"]),
        (b"amdhsa.kernels", b"", ["k"]),
        ("old.amdhsa.kernels", b"", []),
    ],
)
def test_read_kernels_unusual_note_is_parsed_by_slow_path(key, padding, names):
    note = msgpack.packb({key: [{".name": "k", 7: 7}]}) + padding
    assert [kernel.name for kernel in metadata.read_kernels(note) or ()] == names
