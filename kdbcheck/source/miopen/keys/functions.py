"""Finding the few host functions that build keys, as a default build compiles them."""

import re
from collections.abc import Mapping

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.directives import split_directives
from kdbcheck.source.cpp.frontend.macros import Macro
from kdbcheck.source.cpp.frontend.preprocess import Preprocessor
from kdbcheck.source.cpp.frontend.syntax import (
    find_declared_name,
    get_node_text,
    iter_descendants,
    parse_cpp,
)
from kdbcheck.source.miopen.profile import MIOPEN

_HASHED_NAME = re.compile(r"\bmd5\s*\(\s*\w+(?:\.string\(\))?\s*\)")
_UNHASHED_NAME = re.compile(
    r'\bmake_object_file_name\s*\(\s*\w+\s*\)|\b\w+(?:\.string\(\))?\s*\+\s*"\.o"'
)


def uses_hashed_names(texts: Mapping[str, str]) -> bool | None:
    """Return whether a row can be named by a hash instead of a file name; None if unknown."""
    bodies = [
        get_node_text(function)
        for path in texts
        if path.endswith("/binary_cache.cpp")
        for function in find_function_definitions("LoadBinary", path, texts)
    ]
    if any(_HASHED_NAME.search(body) for body in bodies):
        return True
    is_unhashed = bodies and all(
        _UNHASHED_NAME.search(body) and "md5" not in body for body in bodies
    )
    return False if is_unhashed else None


def find_function_definitions(name: str, path: str, texts: Mapping[str, str]) -> list[Node]:
    """Return the functions in `path` whose declared name ends with `name`."""
    pieces = list(split_directives(texts[path]))
    tested = {
        macro
        for _, directive in pieces
        if directive and "if" in directive.word
        for macro in re.findall(r"\b[A-Z]\w+", directive.rest)
    }
    switches = {macro: _resolve_switch(macro, texts) for macro in tested - MIOPEN.predefined.keys()}
    # Headers are not followed, so the first include is assumed to define every switch.
    pending_switches = iter([switches])
    root = parse_cpp(
        Preprocessor(MIOPEN, lambda _: next(pending_switches, {})).preprocess_pieces(pieces)
    ).root_node
    return [
        node
        for node in iter_descendants(root)
        if node.type == "function_definition"
        and (declared := find_declared_name(node.child_by_field_name("declarator"))) is not None
        and get_node_text(declared).endswith(name)
    ]


def _resolve_switch(name: str, texts: Mapping[str, str]) -> Macro:
    """Return the macro `name`, whose value is known only if headers define it as one integer."""
    pattern = re.compile(rf"^[ \t]*#[ \t]*(?:cmake)?define(?:01)?[ \t]+{name}\b([^/\n]*)", re.M)
    values = {
        value.strip()
        for path, text in texts.items()
        if not path.endswith(".cpp") and name in text
        for value in pattern.findall(text)
    }
    value = values.pop() if len(values) == 1 else ""
    return Macro(value if value.isdigit() else None)
