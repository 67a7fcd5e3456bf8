"""The MIOpen library of a dry run: its file, its tuning databases and its kernel sources."""

import contextlib
import os
import pickle
from pathlib import Path

from kdbcheck.check.host.resolve import find_single_library, load_library_host
from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.signature import Signature
from kdbcheck.rocm.installs import find_installs, identify_install
from kdbcheck.rocm.machine import get_local_machine
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.dry_run.recording import CacheKey, Recording


def resolve_library_option(path: Path) -> Path:
    """Return the file to load for `--library`. For a split build, that is the public library."""
    file = Path(os.path.realpath(find_single_library(path) if os.path.isdir(path) else path))
    try:
        with file.open("rb") as stream:
            is_elf = stream.read(4) == b"\x7fELF"
    except OSError as error:
        raise KdbcheckError(
            f"cannot read the library {path}: {error.strerror}", "Check the path"
        ) from error
    if not is_elf:
        raise KdbcheckError(f"{path} is no Linux library", "Give --library a libMIOpen.so")
    if "_private" in file.name:
        return min(file.parent.glob("libMIOpen.so*"), default=file)
    return file


def find_installed_library() -> Path | None:
    installs = find_installs(get_local_machine())[0]
    return next(
        (resolve_library_option(install.library) for install in installs if install.library), None
    )


def find_tuning_directory(library: Path | None) -> Path | None:
    """Return the directory in which `library` would look for its system databases."""
    if custom_directory := os.environ.get("MIOPEN_SYSTEM_DB_PATH"):
        return Path(os.path.expanduser(custom_directory))
    return identify_install(library).db_folder if library else None


def list_loaded_libraries(recording: Recording) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in recording.libraries))


def _read_library_signature(library: Path) -> list[object]:
    """Return values that change when `library`, or its companion in a split build, is replaced."""
    stat_signature: list[object] = [library]
    for path in sorted({library, *library.parent.glob("libMIOpen*")}):
        with contextlib.suppress(OSError):
            status = path.stat()
            stat_signature.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return stat_signature


class EmbeddedSources:
    """Provides kernel signatures from the sources embedded in the library that a run loaded."""

    def __init__(self, recording: Recording, processor: str, cache: Cache) -> None:
        self._recording, self._processor, self._cache = recording, processor, cache
        self._contracts: dict[Path, Contract | None] = {}

    def find_signature(self, key: CacheKey, kernel: str) -> Signature | None:
        libraries = list_loaded_libraries(self._recording)
        if len(libraries) != 1:
            return None
        # Reading the sources takes longer than running an entire neural network.
        cache_key = (
            f"signature {_read_library_signature(libraries[0])} {self._processor} {key} {kernel}"
        )
        if serialized := self._cache.load(cache_key):
            cached: Signature = pickle.loads(serialized)
            return cached
        if signature := self._read_signature(libraries[0], key, kernel):
            self._cache.store(cache_key, pickle.dumps(signature))
        return signature

    def _read_signature(self, library: Path, key: CacheKey, kernel: str) -> Signature | None:
        contract = self._load_contract(library)
        if contract is None or contract.kernel_files is None:
            return None
        if (file := contract.kernel_files.get(key.kernel_file)) is None:
            return None
        kernels = file.evaluate(parse_options(key.options).defines, processor=self._processor)
        source_kernel = kernels.kernels.get(kernel)
        return source_kernel.signature if source_kernel else None

    def _load_contract(self, library: Path) -> Contract | None:
        if library not in self._contracts:
            self._contracts[library] = None
            # The sources are optional. Checks that cannot be decided without them are reported.
            with contextlib.suppress(KdbcheckError):
                self._contracts[library] = load_library_host(library, self._cache).embedded
        return self._contracts[library]
