"""The solver classes of a source tree, with their database ids and whether they are tunable."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kdbcheck.model.contract.solver import SolverClass
from kdbcheck.source.memo import Memo
from kdbcheck.source.repository.tree import SourceTree
from kdbcheck.support.cache import Cache
from kdbcheck.support.grouping import group_by

_ID_METHOD = "SolverDbId"
# `AnySolver::IsTunable` tests whether this method is callable.
_TUNING_METHOD = "GetDefaultPerformanceConfig"
_COMMENT_OR_LITERAL = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_CLASS_HEAD = re.compile(
    r"\b(?:struct|class)\s+(?:[A-Z_]+\s+)?(\w+)(?:\s+final)?\s*(?::(?!:)([^;{}()]*))?\{"
)
_ALIAS = re.compile(r"^using\s+(\w+)\s*=([^;]*);", re.MULTILINE)
_CUSTOM_ID = re.compile(rf"{_ID_METHOD}\(\)[\w\s]*\{{([^{{}}]*\"[^{{}}]*)\}}")
_PRIVATE_TUNING_METHOD = re.compile(
    rf"private:(?:(?!public:).)*using [^;]*::{_TUNING_METHOD};", re.DOTALL
)


@dataclass(frozen=True)
class _Class:
    name: str
    bases: tuple[str, ...]
    body: str


def read_solvers(tree: SourceTree, cache: Cache) -> tuple[SolverClass, ...] | None:
    """Return None if a file is missing from the repository, or no class has a database id."""
    paths = [
        path
        for path in tree.paths
        if path.endswith(".hpp") and path.startswith(("src/include/", "src/solver/"))
    ]
    memo = Memo(cache, f"solvers {tree.compute_digest(paths)}")
    solvers = memo.get_or_compute("solvers", lambda: _parse_solvers(tree, paths))
    memo.save()
    return solvers


def _parse_solvers(tree: SourceTree, paths: list[str]) -> tuple[SolverClass, ...] | None:
    declarations: list[_Class] = []
    for _, text in tree.read_texts(paths):
        if text is None:
            return None
        if "Solver" in text:
            declarations += _parse_classes(
                _COMMENT_OR_LITERAL.sub(lambda match: match[1] or " ", text)
            )
    classes = group_by(declarations, lambda class_: class_.name)

    def iter_class_hierarchy(name: str, seen: frozenset[str] = frozenset()) -> Iterator[_Class]:
        for class_ in () if name in seen else classes.get(name, ()):
            yield class_
            for base in class_.bases:
                yield from iter_class_hierarchy(base, seen | {name})

    solvers = []
    for name in sorted(classes):
        bodies = [class_.body for class_ in iter_class_hierarchy(name)]
        if classes[name][0].body and any(_ID_METHOD in body for body in bodies):
            nearest = next((body for body in bodies if _TUNING_METHOD in body), None)
            tunable = nearest is not None and not _PRIVATE_TUNING_METHOD.search(nearest)
            solvers.append(SolverClass(name, _parse_db_id(name, bodies[0]), tunable))
    return tuple(solvers) or None


def _parse_classes(text: str) -> Iterator[_Class]:
    for head in _CLASS_HEAD.finditer(text):
        depth, end = 1, len(text)
        for brace in re.compile("[{}]").finditer(text, head.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                end = brace.end()
                break
        yield _Class(head[1], _parse_bases(head[2] or ""), text[head.end() : end])
    for alias in _ALIAS.finditer(text):
        yield _Class(alias[1], _parse_bases(alias[2]), "")


def _parse_bases(text: str) -> tuple[str, ...]:
    while (stripped := re.sub("<[^<>]*>", "", text)) != text:
        text = stripped
    return tuple(re.findall(r"(\w+)\s*(?:,|$)", text))


def _parse_db_id(name: str, body: str) -> str:
    """Return `name`, unless the class's `body` builds its id from literals and numbers."""
    custom_id = _CUSTOM_ID.search(body)
    if custom_id is None:
        return name
    parts = re.finditer(r'"([^"]*)"|to_string', custom_id[1])
    return "".join("*" if part[1] is None else part[1] for part in parts).partition("<")[0] or name
