from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.model.contract.lookup import LaunchIndex, narrow_to_kernel
from kdbcheck.support.patterns import PatternTable
from tests.check.matching.builders import make_contract, make_launch, make_unresolved


@given(st.lists(st.text("ab.*?[]", max_size=5), max_size=12), st.text("abA.", max_size=5))
def test_pattern_table_find_equals_linear_search(patterns, name):
    table = PatternTable((pattern, index) for index, pattern in enumerate(patterns))
    expected = tuple(index for index, pattern in enumerate(patterns) if fnmatchcase(name, pattern))
    assert table.find_items(name) == expected


def test_launch_index_finds_launches_by_file_and_kernel():
    fwd, wrw = make_launch("p", "fwd_*", file="fwd_*.s"), make_launch("p", "wrw_*", file="wrw_*.s")
    index = LaunchIndex(make_contract(fwd, wrw, make_unresolved("*_1.s"), make_unresolved(None)))
    assert index.find_file_launches("fwd_2.s").find_launches("fwd_2") == (fwd,)
    assert index.find_file_launches("fwd_2.s").find_launches("wrw_2") == ()
    assert [len(index.find_file_launches(name).unresolved) for name in ("fwd_1.s", "fwd_2.s")] == [
        1,
        0,
    ]
    assert index.unknown_file_site_count == 1


def test_kernel_filter_accepts_name_or_pattern():
    full_contract = make_contract(
        make_launch("p", "conv_*"), make_launch("p", "pool_fwd"), make_launch("p", "pool_bwd")
    )

    def filter_kernels(name):
        return [
            kept_launch.kernel for kept_launch in narrow_to_kernel(full_contract, name).launches
        ]

    assert filter_kernels("conv_fwd") == ["conv_*"]
    assert filter_kernels("pool_*") == ["pool_fwd", "pool_bwd"]
    assert filter_kernels("other") == []
