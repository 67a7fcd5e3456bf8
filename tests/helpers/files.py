"""Paths of the committed fixtures."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
SOURCE = FIXTURES / "miopen"
PATCH = FIXTURES / "alpha-beta.patch"
OBJECTS = FIXTURES / "objects"
BEFORE_KDB = FIXTURES / "kdb" / "before" / "gfx942.kdb"
AFTER_KDB = FIXTURES / "kdb" / "after" / "gfx942.kdb"


def read_code_object(name: str) -> bytes:
    """Read a standalone code object, by its name in `fixtures/recipes.py`."""
    return (OBJECTS / f"{name}.co").read_bytes()
