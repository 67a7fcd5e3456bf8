import bz2
import hashlib

import pytest

from kdbcheck.kdb.store.blob import BlobError, HashMismatchError, decompress_blob
from kdbcheck.kdb.store.row import StoredBlob
from tests.helpers import read_code_object

CODE = read_code_object("scale-v5")
COMPRESSED = bz2.compress(CODE)
MD5 = hashlib.md5(CODE).hexdigest()


@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(StoredBlob(COMPRESSED, MD5, len(CODE)), id="compressed"),
        pytest.param(StoredBlob(CODE, MD5, 0), id="plain"),
        pytest.param(StoredBlob(COMPRESSED, MD5, 2**31), id="stated size too large"),
        pytest.param(
            StoredBlob(COMPRESSED + COMPRESSED, MD5, len(CODE)), id="second stream ignored"
        ),
        pytest.param(StoredBlob(CODE, None, 0), id="first schema"),
    ],
)
def test_blob_that_miopen_loads_is_accepted(stored):
    assert decompress_blob(stored) == CODE


@pytest.mark.parametrize(
    ("stored", "kind", "words"),
    [
        (StoredBlob(COMPRESSED, "0" * 32, len(CODE)), HashMismatchError, MD5),
        (StoredBlob(COMPRESSED, MD5.upper(), len(CODE)), HashMismatchError, "as text"),
        (StoredBlob(COMPRESSED, MD5, 0), HashMismatchError, "does not unpack"),
        (StoredBlob(COMPRESSED, MD5, len(CODE) - 1), BlobError, "more than its uncompressed_size"),
        (StoredBlob(COMPRESSED, MD5, -1), BlobError, "cannot be the size"),
        (StoredBlob(COMPRESSED, MD5, 2**40), BlobError, "cannot be the size"),
        (StoredBlob(COMPRESSED[:-3], MD5, len(CODE)), BlobError, "cut short"),
        (
            StoredBlob(COMPRESSED[:10] + bytes(4) + COMPRESSED[14:], MD5, len(CODE)),
            BlobError,
            "damaged",
        ),
        (StoredBlob(CODE, MD5, len(CODE)), BlobError, "missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_blob_that_miopen_cannot_load_is_rejected(stored, kind, words):
    with pytest.raises(BlobError, match=words) as raised:
        decompress_blob(stored)
    assert raised.type is kind
