"""Write the directory of bundled contracts."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from kdbcheck.model.contract.bundled import INDEX, OFFICIAL, Release, parse_rocm_version
from kdbcheck.model.contract.json.bundle import compress_bundle, encode_bundle
from kdbcheck.model.contract.model import Contract

_SUFFIX = ".msgpack.zst"


def write_bundles(
    directory: Path,
    contracts: Iterable[tuple[str, str, Contract]],
    origins: Mapping[str, str] = {},
    kept: Iterable[Release] = (),
) -> list[Release]:
    """Write each (ROCm version, commit, contract), replacing every release not in `kept`.

    Files are named by content hash, so equal contracts share a file and an unchanged contract keeps
    its file.
    """
    compressed: dict[str, bytes] = {}
    releases = list(kept)
    for rocm, commit, contract in contracts:
        document = encode_bundle(contract)
        name = hashlib.sha256(document).hexdigest()[:12] + _SUFFIX
        if name not in compressed:
            compressed[name] = compress_bundle(document)
        releases.append(
            Release(rocm, contract.miopen_version, name, commit, origins.get(rocm, OFFICIAL))
        )
    releases.sort(key=lambda release: parse_rocm_version(release.rocm))

    directory.mkdir(parents=True, exist_ok=True)
    for name, data in compressed.items():
        (directory / name).write_bytes(data)
    index = {"schema": 1, "releases": [asdict(release) for release in releases]}
    (directory / INDEX).write_bytes(json.dumps(index, indent=2).encode() + b"\n")
    for path in directory.glob(f"*{_SUFFIX}"):
        if path.name not in {release.file for release in releases}:
            path.unlink()
    return releases
