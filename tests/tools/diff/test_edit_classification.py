"""Breaking edits that are easy to misclassify, and similar edits that are harmless."""

import pytest

from tests.tools.edits import (
    CONV,
    CONV_KERNEL,
    GEMM,
    SCALE,
    SWAP,
    SWAP_IN_KERNEL,
    TRANSPOSE_KERNEL,
    build_swap_edits,
)

THROUGH_A_MACRO = (
    (CONV_KERNEL, "alpha * sum + beta * out[i]", "BLEND"),
    (CONV_KERNEL, "static __device__", "#define BLEND alpha * sum + beta * out[i]\n__device__"),
)
NAMES_EXCHANGED = (
    *build_swap_edits(TRANSPOSE_KERNEL, "height", "width"),
    *build_swap_edits(GEMM, "height", "width"),
)


def build_second_caller_edits(height):
    call = f"handle.Run(kernels[1])(params.workSpace, params.tensors.in, {height}, width);"
    return ((GEMM, "height, width);", f"height, width); \n{call}"),)


@pytest.mark.parametrize(
    ("base", "made", "status", "rule"),
    [
        (THROUGH_A_MACRO, SWAP, 1, "arguments-reordered"),
        (THROUGH_A_MACRO, SWAP_IN_KERNEL, 1, "arguments-reordered"),
        ((), NAMES_EXCHANGED, 0, None),
        ((), build_second_caller_edits("1.5f * height"), 1, "arguments-changed"),
        ((), build_second_caller_edits("2 * height"), 0, None),
        ((), ((TRANSPOSE_KERNEL, 'extern "C" ', ""),), 1, "invoker-disagrees-with-kernel"),
        ((), ((SCALE, "Params(desc.GetType())", "Params(miopenFloat)"),), 3, "change-undecided"),
    ],
)
def test_diff_subtle_edit_yields_expected_status_and_rule(diff, tree, base, made, status, rule):
    actual_status, changes = diff(tree("old", *base), tree("new", *base, *made))
    rule_ids = {change["rule"] for change in changes} - {None, "kernel-source-changed"}
    assert (actual_status, rule_ids) == (status, {rule} - {None})


def test_diff_struct_that_only_moves_is_not_expanded(kdbcheck, tree):
    source_edits = (
        (CONV_KERNEL, "double alpha,", "double alpha, int z,"),
        (CONV, "params.alpha,", "params.alpha, 1,"),
    )
    output = kdbcheck("diff", tree("old"), tree("new", *source_edits), "--verbose").stdout
    assert "strides" in output and "of[" not in output
