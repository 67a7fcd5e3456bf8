"""Write decompressed blobs to a directory, for tools such as `llvm-objdump`."""

import os
import re
from pathlib import Path

from kdbcheck.kdb.store.blob import BlobError, decompress_blob
from kdbcheck.kdb.store.database import Kdb
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.support.atomic import make_write_error, reserve_temporary_path

_UNSAFE_CHARACTER = re.compile(r"[^A-Za-z0-9_.+-]")
_MAX_NAME_LENGTH = 160


def make_file_name(row_id: int, kernel_name: str) -> str:
    """Return a file name for a row that is safe on any OS.

    The `row_id` prefix makes it unique, and keeps it from being parsed as a command-line option.
    """
    source = _UNSAFE_CHARACTER.sub("_", split_object_name(kernel_name)[0][:_MAX_NAME_LENGTH])
    return f"row{row_id}-{source}.co"


class RowExtractor:
    """Writes the rows of one KDB to one directory."""

    def __init__(self, kdb: Kdb, directory: Path) -> None:
        self._kdb = kdb
        self._directory = directory
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise make_write_error(directory, error.strerror or str(error)) from error

    def extract_row(self, row_id: int) -> Path | None:
        """Write a row's code object. Return None if MIOpen could not decompress it either."""
        row = self._kdb.read_row(row_id)
        if row is None:
            return None
        try:
            data = decompress_blob(row.stored)
        except BlobError:
            return None
        path = self._directory / make_file_name(row.id, row.kernel_name)
        if os.path.realpath(path) == os.path.realpath(self._kdb.path):
            raise make_write_error(path, "it is the input")
        try:
            # Renaming replaces a link of that name, where opening would write through it.
            with reserve_temporary_path(path) as temporary:
                temporary.write_bytes(data)
                temporary.replace(path)
        except OSError as error:
            raise make_write_error(path, error.strerror or str(error)) from error
        return path
