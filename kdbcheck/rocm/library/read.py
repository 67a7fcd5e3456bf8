"""Read a shared library file into a `Library`."""

import contextlib
import mmap
import os
import pickle
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kdbcheck.model.contract.model import SOURCE_SUFFIXES
from kdbcheck.rocm.library.image import CorruptImageError, Image
from kdbcheck.rocm.library.model import Library, Span
from kdbcheck.rocm.library.symbols import find_symbol_arrays, resolve_array_names
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError

_SPECIFY_LIBRARY = "Give --library a libMIOpen.so or MIOpen.dll, or the folder of an install"
_SPECIFY_SOURCE = "Give --source the source that it was built from"
_VERSION = re.compile(rb"MIOpen version (\d{1,4}\.\d{1,4}\.\d{1,4}(?:\.[\w.+-]{0,80})?)")
# It starts with a literal, since a pattern that starts at each NUL takes seconds in a large
# library.
_PRIVATE_LIBRARY_NAME = re.compile(
    rb"MIOpen_private(?:(?<=\0.{14})|(?<=\0(lib).{14}))[\w.-]{0,60}(?=\0)"
)
_MAGIC = (b"\x7fELF", b"MZ")
_NO_CACHE = Cache()


def open_library(path: Path, cache: Cache = _NO_CACHE) -> Library:
    """Find the version and the embedded files of `libMIOpen.so` or `MIOpen.dll`."""
    with _map_image(path) as image:
        # Hashing a library of a gigabyte would cost more than reading it does.
        status = path.stat()
        stat_signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        key = f"library {os.path.realpath(path)} {stat_signature}"
        if serialized := cache.load(key):
            cached: Library = pickle.loads(serialized)
            return replace(cached, path=path)
        spans, complete = _find_embedded_files(image)
        has_kernels = any(name.endswith(SOURCE_SUFFIXES) for name in spans)
        private_library = None if has_kernels else _find_private_library(path, image)
        if has_kernels or (not (complete or private_library) and _is_miopen(image)):
            library = Library(path, _read_version(image), dict(sorted(spans.items())), complete)
            cache.save(key, pickle.dumps(library))
            return library
        if private_library is None:
            raise _make_no_sources_error(path, image)
        library = open_library(private_library, cache)
        return replace(library, version=library.version or _read_version(image))


def read_library_version(path: Path) -> str | None:
    """Return only the version of the library at `path`, or None if it is absent or unreadable."""
    with contextlib.suppress(KdbcheckError), _map_image(path) as image:
        private_library = _find_private_library(path, image)
        return (private_library and read_library_version(private_library)) or _read_version(image)
    return None


def is_shared_library(path: Path) -> bool:
    """Return whether the file at `path` starts with the ELF or PE magic number."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return file.read(4).startswith(_MAGIC)
    return False


@contextlib.contextmanager
def _map_image(path: Path) -> Iterator[Image]:
    try:
        if not path.is_file():
            reason = "is not a regular file" if path.exists() else "does not exist"
            raise KdbcheckError(f"the library {path} {reason}", _SPECIFY_LIBRARY)
        with open(path, "rb") as file:
            magic = file.read(4)
            if not magic.startswith(_MAGIC):
                reason = "is not a shared library (ELF or PE)" if magic else "is empty"
                raise KdbcheckError(f"{path} {reason}", _SPECIFY_LIBRARY)
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        cause = f"cannot read the library {path}: {error.strerror}"
        raise KdbcheckError(cause, "Check the path and its permissions") from None
    with data:
        try:
            yield _parse_image(data)
        except CorruptImageError:
            raise KdbcheckError(
                f"the library {path} is truncated or damaged", "Copy or install it again"
            ) from None


def _parse_image(data: mmap.mmap) -> Image:
    if data[:2] == b"MZ":
        from kdbcheck.rocm.library.pe import PeImage

        return PeImage(data)
    from kdbcheck.rocm.library.elf import ElfImage

    return ElfImage(data)


def _find_embedded_files(image: Image) -> tuple[dict[str, Span], bool]:
    """Return the files whose names are certain, and whether that includes every embedded file."""
    arrays = find_symbol_arrays(image)
    if not arrays:
        return _find_files_from_code(image)
    files = resolve_array_names(image, arrays, allow_tail_merging=True)
    if len(files) < len(arrays):
        # Several strings match a symbol, or its name is not a string but encoded in instructions.
        for additional in (
            _find_files_from_code(image)[0],
            resolve_array_names(image, arrays, allow_tail_merging=False),
        ):
            assigned = set(files.values())
            files |= {name: text for name, text in additional.items() if text not in assigned}
    return files, {*files.values()} >= {*arrays.values()}


def _find_files_from_code(image: Image) -> tuple[dict[str, Span], bool]:
    if not image.is_x86_64:
        return {}, True
    from kdbcheck.rocm.library.pairing import match_names_to_texts

    return match_names_to_texts(image)


def _read_version(image: Image) -> str | None:
    """Return the version that the library logs, or else the three numbers that its API returns."""
    for section in image.sections:
        end = section.offset + section.size
        if not section.is_code and (match := _VERSION.search(image.data, section.offset, end)):
            return match[1].decode()
    function = image.find_symbols("miopenGetVersion").get("miopenGetVersion")
    if function is None or not image.is_x86_64:
        return None
    from kdbcheck.rocm.library.x86 import find_returned_constants

    numbers = find_returned_constants(image, function)
    return ".".join(map(str, numbers)) if len(numbers) == 3 else None


def _find_private_library(path: Path, image: Image) -> Path | None:
    """Return the `libMIOpen_private` to which a split build's public library forwards calls."""
    resolved = Path(os.path.realpath(path))
    if "_private" in resolved.name or not (match := _PRIVATE_LIBRARY_NAME.search(image.data)):
        return None
    name = ((match[1] or b"") + match[0]).decode()
    for directory in (resolved.parent, path.parent):
        if (
            "_private" in Path(os.path.realpath(directory / name)).name
            and (directory / name).exists()
        ):
            return directory / name
    raise KdbcheckError(
        f"{path} keeps its kernels in {name}, which is not beside it", "Give --library that file"
    )


def _is_miopen(image: Image) -> bool:
    return bool(image.find_symbols("miopen") or _read_version(image))


def _make_no_sources_error(path: Path, image: Image) -> KdbcheckError:
    is_miopen = _is_miopen(image)
    if not image.is_x86_64 and (is_miopen or "miopen" in path.name.lower()):
        return KdbcheckError(
            f"{path} is a stripped library for {image.cpu}, and only x86-64 code can be read",
            "Give --library the x86-64 build of that version or one with symbols, or give --source",
        )
    if not is_miopen:
        return KdbcheckError(f"{path} is not MIOpen: it embeds no kernel source", _SPECIFY_LIBRARY)
    return KdbcheckError(
        f"no kernel source was found in the MIOpen library {path}", _SPECIFY_SOURCE
    )
