"""A missing test dependency is a skip on a developer's machine, and a failure under `.ci/run`."""

import pytest

from tests.helpers.tools import require_module, require_tool


@pytest.mark.parametrize("require", [require_module, require_tool])
@pytest.mark.parametrize(
    ("promised", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)]
)
def test_missing_dependency_skips_or_fails_with_its_name(monkeypatch, require, promised, outcome):
    monkeypatch.setenv("KDBCHECK_REQUIRE_TOOLS", promised)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        require("kdbcheck_absent")
    assert raised.type is outcome
    assert "kdbcheck_absent is not installed" in str(raised.value)
