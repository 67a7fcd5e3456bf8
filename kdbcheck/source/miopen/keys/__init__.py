"""Read the rules by which a source tree builds its kernel cache keys.

A row is `unused` only if these rules prove that the host never looks up its key.
"""

import re
from dataclasses import replace

from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.source.memo import Memo
from kdbcheck.source.miopen.keys.constants import (
    OptionUses,
    find_build_constants,
    find_exported_defaults,
    find_option_uses,
)
from kdbcheck.source.miopen.keys.functions import uses_hashed_names
from kdbcheck.source.miopen.keys.suffix import Suffix, find_option_suffixes
from kdbcheck.source.repository.cmake import strip_cmake_comments
from kdbcheck.source.repository.tree import SourceTree
from kdbcheck.support.cache import Cache

_HOST_SUFFIXES = (".cpp", ".hpp", ".h", ".in", "CMakeLists.txt")
_VERSION = re.compile(
    r"^\s*(?:rocm_setup_version\s*\(|project\s*\(\s*MIOpen\b[^)]*?)\s*VERSION\s+\"?(\d{1,9}\.\d{1,9}\.\d{1,9})",
    re.MULTILINE | re.IGNORECASE,
)


def read_key_rules(tree: SourceTree, cache: Cache) -> KeyRules:
    """Read the key rules of `tree`.

    Most `.cpp` files can only reference a constant, and are cached individually.
    """
    paths = [
        path
        for path in tree.paths
        if path.endswith(_HOST_SUFFIXES) and not path.startswith(tree.kernel_folders)
    ]
    shared_paths = list(filter(_is_shared, paths))
    memo = Memo(cache, f"key rules {tree.compute_digest(shared_paths)}")
    cached: tuple[KeyRules, dict[str, str], list[OptionUses]] | None = memo.load("shared")
    if cached is None:
        texts = {path: text for path, text in tree.read_texts(shared_paths) if text is not None}
        if len(texts) < len(shared_paths):  # A file that cannot be read may set any define.
            return _derive_lookup_rules(texts)
        defaults = find_exported_defaults(texts)
        host_texts = (text for path, text in texts.items() if not path.endswith("CMakeLists.txt"))
        cached = (
            _derive_lookup_rules(texts),
            defaults,
            [find_option_uses(text, defaults) for text in host_texts],
        )
        memo.store("shared", cached)
    rules, defaults, mentions = cached
    content_ids = {path: tree.get_content_id(path) for path in paths if not _is_shared(path)}
    for path, text in tree.read_texts(
        [path for path in content_ids if content_ids[path] not in memo]
    ):
        if text is not None:
            memo.store(content_ids[path], find_option_uses(text, defaults))
    memo.save()
    mentions += map(memo.load, content_ids.values())
    constants = () if None in mentions else find_build_constants(defaults, mentions)
    return replace(rules, build_constants=constants)


def read_version(tree: SourceTree) -> str | None:
    """Return MIOpen's version, such as 3.2.0."""
    for _, text in tree.read_texts([path for path in tree.paths if path == "CMakeLists.txt"]):
        if match := _VERSION.search(strip_cmake_comments(text or "")):
            # One version is 3.00.0.
            return ".".join(str(int(part)) for part in match[1].split("."))
    return None


def _is_shared(path: str) -> bool:
    """Return whether `path` may contain a lookup, or a switch or default that other files use."""
    has_lookup = path.startswith("src/hip/") or path.endswith("/binary_cache.cpp")
    return has_lookup or not path.endswith(".cpp")


def _derive_lookup_rules(texts: dict[str, str]) -> KeyRules:
    suffixes = find_option_suffixes(texts, (".cl", ".cpp", ".s", ".mlir"))
    compiled = {suffixes[".cl"], suffixes[".cpp"]}
    assembly, mlir = suffixes[".s"], suffixes[".mlir"]
    mcpu_suffix = None
    if compiled == {Suffix.DEVICE} and assembly in (Suffix.DEVICE, Suffix.TARGET_ID):
        mcpu_suffix = True
    elif compiled | {assembly} == {Suffix.NONE}:
        mcpu_suffix = False
    return KeyRules(
        mcpu_suffix=mcpu_suffix,
        mlir_mcpu_suffix=None if mlir in (None, Suffix.TARGET_ID) else mlir is Suffix.DEVICE,
        assembly_target_id=None if assembly is None else assembly is Suffix.TARGET_ID,
        hashed_names=uses_hashed_names(texts),
    )
