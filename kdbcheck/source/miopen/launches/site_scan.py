"""Launch sites found by their syntax alone, so that one the interpreter misses is still counted.

A site that no evaluation reaches is counted as unresolved, as are a kernel that is passed to code
outside the tree and a direct call of the HIP runtime. An unreached site is counted only if some
function references the site's function and also mentions a handle, a kernel, a solution or an
invoker's parameters.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from kdbcheck.source.cpp.frontend.syntax import LANGUAGE, get_line_number, get_node_text
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.miopen.profile import KERNEL_GETTERS, RAW_LAUNCH

_RETURNS_KERNEL = rf"[\w()]\s*(?:\.|->)\s*(?:Run|{'|'.join(sorted(KERNEL_GETTERS))})\s*\("
_KERNEL_REQUEST = re.compile(rf"(?:\.|->)\s*(?:{'|'.join(sorted(KERNEL_GETTERS))})\s*\(\s*[^\s)]")
_KERNEL_PRODUCER = re.compile(rf"(?s)[^,;]*?{_RETURNS_KERNEL}")
_KERNEL_VARIABLE = re.compile(
    rf"\b(\w+)\s*=[^;=]*?{_RETURNS_KERNEL}|\bKernelInvoke\s*>?\s*&?\s*(\w+)"
)
_COPY = re.compile(r"\b(\w+)\s*(?:=|:)\s*(\w+)\s*(?:\.(?:front|back|at)\(|\[|\))")
_VARIABLE_ACCESS = re.compile(r"(?s)(\w+)\s*(?:\.(?:front|back|at)\(.*\)|\[.*\])?")
_CALLS = Query(LANGUAGE, "(call_expression) @call")
_NAMES = Query(LANGUAGE, "[(identifier) (field_identifier)] @name")


class Site(NamedTuple):
    """The source position of a launch."""

    path: str
    start: int  # the byte offset of its argument list
    line: int


class SyntacticSites(NamedTuple):
    """The launch sites found in a function's text."""

    sites: tuple[Site, ...]
    raw_sites: tuple[Site, ...]  # calls of the runtime itself
    asks_for_a_kernel: bool  # by name or key


def make_site(path: str, call: Node) -> Site:
    return Site(path, (call.named_children or [call])[-1].start_byte, get_line_number(call))


def _iter_sites(function: Declaration) -> Iterator[Site]:
    source = get_node_text(function.whole)
    kernel_variables = {first or second for first, second in _KERNEL_VARIABLE.findall(source)}
    kernel_variables |= {
        copy for copy, original in _COPY.findall(source) if original in kernel_variables
    }
    if not kernel_variables and not re.search(_RETURNS_KERNEL, source):
        return
    for call in QueryCursor(_CALLS).captures(function.whole).get("call", ()):
        callee = call.named_children[0]
        access = _VARIABLE_ACCESS.fullmatch(get_node_text(callee))
        direct = callee.type == "call_expression" and _KERNEL_PRODUCER.fullmatch(
            get_node_text(callee.named_children[0]) + "("
        )
        if direct or (access and access[1] in kernel_variables):
            yield make_site(function.unit.path, call)


def _iter_raw_sites(function: Declaration) -> Iterator[Site]:
    """Yield each use of a runtime launch function: a call, or its address for a later call."""
    for name in QueryCursor(_NAMES).captures(function.whole).get("name", ()):
        is_declared = name.parent is not None and name.parent.type == "function_declarator"
        if RAW_LAUNCH.search(get_node_text(name)) and not is_declared:
            yield make_site(function.unit.path, name)


def scan_sites(function: Declaration) -> SyntacticSites:
    source, sites = get_node_text(function.whole), tuple(sorted(_iter_sites(function)))
    raw = tuple(sorted(_iter_raw_sites(function))) if RAW_LAUNCH.search(source) else ()
    return SyntacticSites(sites, raw, bool(_KERNEL_REQUEST.search(source)))
