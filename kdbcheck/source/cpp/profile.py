"""Project-specific configuration of the front end and the interpreter."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from kdbcheck.source.cpp.frontend.macros import Macros
from kdbcheck.source.repository.tree import SourceTree


@dataclass(frozen=True)
class Profile:
    """One project's directories, build macros and conventions."""

    include_folders: tuple[str, ...]
    included_only: tuple[str, ...]  # Like kernels, their files count only where included.
    predefined: Macros
    build_macros: Callable[[SourceTree], Macros]  # those that the build system defines
    foreign_macro: re.Pattern[str]  # a name that the compiler or a library may define
    overrides: Macros  # These override the source's own definitions.
    silenced: re.Pattern[str]  # the names of function-like macros that expand to nothing
    unread: tuple[tuple[re.Pattern[str], str], ...]  # a code pattern and its replacement text
    # A class with one of these methods is analysed separately, never through a base-class pointer.
    dispatched_methods: frozenset[str]
    prelude: str  # C++ stubs for declarations that are missing from the tree
    near_a_launch: re.Pattern[bytes]  # matches all code that launches a kernel, directly or not
    launch: re.Pattern[bytes]  # matches a launch in code that does not parse
    launch_hint: bytes  # A file without this substring is not searched for `launch`.
    launcher: re.Pattern[bytes]  # the variable through which a loop may launch
    stateless_classes: frozenset[str]  # Calls are assumed not to modify their objects.
    kernel_records: frozenset[str]  # A loop that adds one of these to a vector builds kernels.
