import pytest

from tests.helpers import AFTER_KDB


@pytest.mark.parametrize(
    "arguments",
    [
        ("scan", ""),
        ("contract", "--source", ""),
        ("show", ""),
        ("regen", ""),
        ("prune", AFTER_KDB, "-o", ""),
        ("triage", "-", "--kdb", ""),
    ],
    ids=lambda arguments: arguments[0],
)
def test_path_argument_empty_string_is_rejected(kdbcheck, arguments):
    result = kdbcheck(*arguments)
    assert (result.exit_code, "the path is empty" in result.stderr) == (2, True)
