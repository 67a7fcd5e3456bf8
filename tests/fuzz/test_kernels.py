"""The kernel reader is correct or reports unknown, on generated programs that clang compiles."""

import itertools

import pytest

from fuzz.differential.__main__ import generate_results
from fuzz.differential.compiler import CLANG
from tests.helpers.tools import require_tool


@pytest.mark.parametrize(
    ("target", "programs", "least_resolved"),
    [("hip", 200, 0.33), ("opencl", 200, 0.5), ("assembly", 30, 0.2)],
)
def test_generated_kernels_match_clang_or_are_unknown(target, programs, least_resolved):
    require_tool(CLANG)
    outcomes = list(
        itertools.islice(generate_results(target, 0, batch_size=programs + 20), programs)
    )
    assert [
        (outcome.program.text, outcome.disagreement) for outcome in outcomes if outcome.disagreement
    ] == []
    assert sum(outcome.resolved for outcome in outcomes) >= least_resolved * programs
