"""Conventions that apply across the package."""

import ast
from collections import defaultdict

from tests.helpers.files import ROOT

MODULES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in sorted((ROOT / "kdbcheck").rglob("*.py"))
}
PUBLIC_CLASSES = [
    (path, node)
    for path, module in MODULES.items()
    for node in module.body
    if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
]


def test_public_class_names_are_unique():
    paths = defaultdict(list)
    for path, node in PUBLIC_CLASSES:
        paths[node.name].append(path)
    assert "Finding" in paths
    assert {
        name: defining_paths for name, defining_paths in paths.items() if len(defining_paths) > 1
    } == {}


def test_modules_and_public_classes_have_docstrings():
    bare = [path for path, module in MODULES.items() if not ast.get_docstring(module)]
    bare += [f"{path}:{node.name}" for path, node in PUBLIC_CLASSES if not ast.get_docstring(node)]
    assert bare == []
