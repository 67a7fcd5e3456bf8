"""Builders that many tests share: databases, code objects and source trees."""

from tests.helpers.files import AFTER_KDB, BEFORE_KDB, FIXTURES, OBJECTS, SOURCE, read_code_object
from tests.helpers.kdb import KdbRow, read_rows, write_kdb
from tests.helpers.trees import History, commit_all, copy_source, edit_file, make_history, run_git

__all__ = [
    "AFTER_KDB",
    "BEFORE_KDB",
    "FIXTURES",
    "OBJECTS",
    "SOURCE",
    "History",
    "KdbRow",
    "commit_all",
    "copy_source",
    "edit_file",
    "make_history",
    "read_code_object",
    "read_rows",
    "run_git",
    "write_kdb",
]
