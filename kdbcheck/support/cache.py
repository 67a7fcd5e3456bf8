"""Files in the user's cache directory. A corrupt or unwritable cache causes only cache misses."""

import contextlib
import functools
import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.support.resources import PACKAGE_DIRECTORY
from kdbcheck.support.version import __version__

MAX_BYTES = 256 * 2**20
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@functools.cache
def compute_code_fingerprint() -> str:
    """Hash the version and the code, so that an edited checkout never reuses old results."""
    digest = hashlib.sha256(__version__.encode())
    for directory, _, names in sorted(os.walk(PACKAGE_DIRECTORY)):
        for name in sorted(name for name in names if name.endswith((".py", ".hpp"))):
            with open(os.path.join(directory, name), "rb", buffering=0) as file:
                digest.update(file.readall())
    return digest.hexdigest()


@dataclass(frozen=True)
class Cache:
    """A key-value store of bytes. If `folder` is None it stores nothing, as with `--no-cache`."""

    folder: Path | None = None
    max_bytes: int = MAX_BYTES

    def load(self, key: str) -> bytes | None:
        if self.folder is None:
            return None
        path = self.folder / _make_entry_name(key)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _compute_checksum(path, data):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # Eviction is by time of last use.
        return data

    def save(self, key: str, data: bytes) -> None:
        self.store(key, data)
        self.evict()

    def store(self, key: str, data: bytes) -> None:
        """Save without evicting, for a caller that saves many entries and then calls `evict`."""
        if self.folder is None:
            return
        path = self.folder / _make_entry_name(key)
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, temporary = tempfile.mkstemp(dir=self.folder, suffix=".entry")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_compute_checksum(path, data) + data)
                os.replace(temporary, path)
            finally:
                Path(temporary).unlink(missing_ok=True)

    def evict(self) -> None:
        if self.folder is None:
            return
        with contextlib.suppress(OSError):
            entries = [(path.stat(), path) for path in self.folder.glob("*.entry")]
            total = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += status.st_size
                if total > self.max_bytes:
                    path.unlink(missing_ok=True)


def get_user_cache(enabled: bool = True) -> Cache:
    """Return the cache in `KDBCHECK_CACHE_DIR`, or else in the platform's cache directory."""
    if not enabled:
        return Cache()
    if override := os.environ.get("KDBCHECK_CACHE_DIR"):
        return Cache(Path(override))
    import platformdirs

    try:
        directory = platformdirs.user_cache_path("kdbcheck", appauthor=False)
    except RuntimeError, KeyError, ValueError, OSError:
        return Cache()  # A container's user may have no home directory.
    return Cache(directory if directory.is_absolute() else None)


def _make_entry_name(key: str) -> str:
    versioned_key = f"{compute_code_fingerprint()} {key}".encode(errors="surrogateescape")
    return hashlib.sha256(versioned_key).hexdigest() + ".entry"


def _compute_checksum(path: Path, data: bytes) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(data)
    return digest.digest()
