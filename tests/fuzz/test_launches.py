"""The launches that are derived from generated solvers are those that clang's build makes."""

from fuzz.differential import launches
from fuzz.differential.compiler import CLANG
from tests.helpers.tools import require_tool


def test_generated_launches_match_clang_or_are_unresolved(tmp_path):
    require_tool(CLANG)
    results = list(launches.check_launches(range(120), tmp_path))
    assert [f"{x.program.text}\n{x.disagreement}" for x in results if x.disagreement] == []
    assert len(results) >= 100
    assert sum(result.resolved for result in results) >= 0.6 * len(results)
