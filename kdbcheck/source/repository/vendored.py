"""HIP headers that a source tree vendors, which replace ROCm's."""

from pathlib import Path

from kdbcheck.source.repository.git import Repository
from kdbcheck.source.repository.listing import iter_disk_files, list_commit_files

_VENDOR_DIRECTORY = "extern/"


def read_vendored_hip_headers(
    directory: Path, revision: str | None, prefix: str
) -> dict[str, bytes]:
    """Return the files of `extern/hip`, by the names under which they are included."""
    vendor_root = prefix + _VENDOR_DIRECTORY
    if revision is None:
        paths = [
            path
            for path in iter_disk_files(directory / vendor_root, "hip")
            if (directory / vendor_root / path).is_file()
        ]
        return {path: (directory / vendor_root / path).read_bytes() for path in paths}
    repository = Repository(directory)
    blob_ids = list_commit_files(
        repository, repository.resolve_commit(revision), [f"{vendor_root}hip"]
    )
    texts = (
        zip(blob_ids, repository.read_blobs(list(blob_ids.values())), strict=True)
        if blob_ids
        else ()
    )
    return {path.removeprefix(vendor_root): text for path, text in texts if text is not None}
