"""A change of arguments or kernel names passes only if the row key is proven to change too."""

from dataclasses import replace

import pytest

from tests.helpers import AFTER_KDB, SOURCE, read_rows, write_kdb
from tests.tools import edits

OPTIONS = "GetDataTypeKBP(problem.GetInDataType()).GenerateFor(kbp::HIP{})"
CHANGES = {"arguments-reordered": edits.SWAP, "kernel-added": edits.RENAME_KERNELS}
OTHER_ORDER = (
    ("src/include/miopen/datatype.hpp", '{"MIOPEN_FP8_CLIPPING", MIOPEN_FP8_CLIPPING},', ""),
    (
        "src/include/miopen/datatype.hpp",
        '{"MIOPEN_USE_RNE',
        '{"MIOPEN_FP8_CLIPPING", MIOPEN_FP8_CLIPPING}, {"MIOPEN_USE_RNE',
    ),
)


def build_option_edits(text):
    return ((edits.CONV, OPTIONS, f"{OPTIONS} + {text}"),)


@pytest.mark.parametrize("rule", CHANGES)
@pytest.mark.parametrize(
    ("before", "after", "wanted"),
    [
        ('""', '" -DN=" + std::to_string(batch)', 0),
        ('""', '" -O3"', 0),
        ('" -O3"', '""', 0),
        ('" -DA -DB"', '" -DB -DA"', 0),
        ('" -DA"', '" -DA=1"', 0),
        ('" -DA=1 " + Flags()', '" -DA=2 " + Flags()', 0),
        ('""', '(batch > 1 ? " -DA" : "")', 1),
        ('""', '(batch > 1 ? " -O3" : "")', 1),
        ('" -O3"', '" -O" + std::to_string(batch)', 1),
        ('" -DN=1"', '" -DN=" + std::to_string(batch)', 1),
        ('" -DA -DB"', '(batch > 1 ? " -DB -DA" : " -DA -DB")', 1),
        ('" -DA -DB"', '" -DA" + " -DB"', 1),
        ('" -DA " + Flags()', '" -DA " + Flags()', 1),
        ('" " + Flags(true)', '" -DA " + Flags(false)', 3),
        ('" -DA " + Flags(false)', '" " + Flags(true)', 3),
        ('" " + Flags(true)', '" -DA"', 3),
    ],
)
def test_diff_breaking_change_passes_only_with_proven_new_key(
    diff, tree, rule, before, after, wanted
):
    old, new = (
        tree("old", *build_option_edits(before)),
        tree("new", *build_option_edits(after), *CHANGES[rule]),
    )
    status, changes = diff(old, new)
    assert (status, rule in {change["rule"] for change in changes}) == (wanted, wanted == 1)
    if wanted == 0:
        assert "rows-orphaned" in {change["rule"] for change in changes}


def test_diff_launch_without_new_key_is_breaking(diff, tree):
    conditional_option = (
        edits.CONV,
        "ConvSolution result;",
        'if(problem.Is2d()) info.comp_options += " -DVERSION=2"; ConvSolution result;',
    )
    status, changes = diff(SOURCE, tree("new", conditional_option, *edits.SWAP))
    breaking_kernels = {change["kernel"] for change in changes if change["breaking"]}
    assert (status, breaking_kernels) == (1, {"direct_conv_fwd_ncdhw"})


def test_diff_key_previously_used_by_other_kernel_is_not_new(kdbcheck, tree):
    marker = "ConvSolution result;"
    conditional_option = (
        edits.CONV,
        marker,
        f'if(problem.Is2d()) info.comp_options += " -DV=2"; {marker}',
    )
    new = tree("new", *build_option_edits('" -DV=2"'), *edits.SWAP)
    result = kdbcheck("diff", tree("old", conditional_option), new, "--verbose")
    assert result.exit_code == 1
    assert "direct_conv_fwd_ncdhw" in result.stdout


@pytest.mark.parametrize(
    ("made", "words"), [(build_option_edits('" -O3"'), "`-O3`"), (OTHER_ORDER, "their order")]
)
def test_diff_added_flag_or_reordered_options_orphan_rows(kdbcheck, tree, made, words):
    result = kdbcheck("diff", SOURCE, tree("new", *made), "--kdb", AFTER_KDB)
    assert result.exit_code == 1
    assert f"the options differ in {words}" in " ".join(result.stdout.split())


def test_diff_rows_regenerated_with_flag_are_not_orphaned(diff, tree, tmp_path):
    rows = [
        replace(row, options=row.options.replace(" -mcpu", " -O3 -mcpu"))
        for row in read_rows(AFTER_KDB)
        if row.name.startswith("direct")
    ]
    kdb = write_kdb(tmp_path / "gfx942.kdb", rows)
    assert diff(SOURCE, tree("new", *build_option_edits('" -O3"')), "--kdb", kdb)[0] == 0


def test_built_from_possibly_unchanged_key_is_undecided(kdbcheck, history, commit):
    build_commit = commit(*build_option_edits('" -DA " + Flags(false)'))
    commit((edits.CONV, '" -DA " + Flags(false)', '" " + Flags(true)'), *edits.SWAP)
    result = kdbcheck("scan", AFTER_KDB, "--source", history.folder, "--built-from", build_commit)
    assert result.exit_code == 3
    assert "5 compatible, 2 undecided" in result.stdout
