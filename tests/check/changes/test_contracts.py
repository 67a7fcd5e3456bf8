"""Which changes between two contracts break cached kernels."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.check.changes.contracts import ContractDiff
from kdbcheck.check.changes.model import ChangeKind
from kdbcheck.model.contract.launch import Define, Options
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature
from kdbcheck.tools.diff.comparison import compare_contracts
from kdbcheck.tools.diff.findings import make_change_finding
from tests.check.matching.builders import (
    FILE,
    make_contract,
    make_kernel_file,
    make_launch,
    make_options,
    make_unresolved,
    read_opencl,
)
from tests.model.signature.notation import parse_sig

XY = "p:x p:y i4:n"
HALF, FLOAT = {"data_types": ("miopenHalf",)}, {"data_types": ("miopenFloat",)}


def make_kernels(**signatures):
    """Build a kernel file whose digest changes with its kernels."""
    return replace(make_kernel_file(**signatures), digest=repr(signatures), code_digest="")


def make_version(launch_args, kernel_args):
    """Build a contract with one launch of `k`, and no kernel source if `kernel_args` is None."""
    return make_contract(
        make_launch(launch_args), kernels=kernel_args and make_kernels(k=kernel_args)
    )


def list_changes(old, new):
    """Return every change except the warning that a file's code changed."""
    all_changes = ContractDiff(LaunchIndex(old), LaunchIndex(new)).list_changes()
    return tuple(change for change in all_changes if change.kind is not ChangeKind.CODE)


def list_findings(old, new):
    optional_findings = (change.finding for change in compare_contracts(old, new))
    return sorted(
        {f"{finding.severity.value} {finding.rule}" for finding in optional_findings if finding}
    )


def summarize_changes(old, new):
    """Format each change as its kind and its side, with `!` for a breaking one."""
    token_lists = (
        [c.kind.value + "!" * c.breaking, c.side and c.side.value] for c in list_changes(old, new)
    )
    return ", ".join(sorted({" ".join(filter(None, tokens)) for tokens in token_lists}))


@pytest.mark.parametrize(
    ("passes", "takes", "expected"),
    [
        (XY, XY, ""),
        ("p:x f8:alpha p:y i4:n", "p:x f8:alpha p:y i4:n", "changed! both"),
        (f"{XY} i4:m", f"{XY} i4:m", "changed! both"),
        ("p:x p:y", "p:x p:y", "changed! both"),
        ("p:x p:y i8:n", "p:x p:y i8:n", "changed! both"),
        ("p:x p:y f4:n", "p:x p:y f4:n", "retyped! both"),
        ("p:y p:x i4:n", "p:y p:x i4:n", "reordered! both"),
        ("p:b p:a i4:n", "p:y p:x i4:n", "reordered! kernel"),
        ("p:y p:x i4:n", "p:b p:a i4:n", "reordered! both"),
        ("p:y p:z i4:n", "p:y p:z i4:n", "undecided both"),
        # Renamings
        ("p:a p:b i4:c", "p:d p:e i4:f", ""),
        ("p:y p:z i4:n", XY, ""),
        (XY, "p:y p:z i4:n", ""),
        (XY, "p:X p:y_ i4:N", ""),
        # The host alone
        (f"{XY} i4:m", XY, "changed host"),
        ("p:x p:y i8:n", XY, "changed host"),
        ("p:x p:y f4:n", XY, "retyped! host"),
        ("p:x p:y f4", XY, "retyped! host"),
        ("p:x p:y", XY, "changed! host"),
        ("p:x s40:strides p:y i4:n", XY, "changed! host"),
        ("p:y p:x i4:n", XY, "reordered! host"),
        # The kernel alone
        (XY, f"{XY} i4:m", "changed! kernel"),
        (XY, "p:x i4:n", "changed! kernel"),
        (XY, "p:y p:x i4:n", "reordered! kernel"),
        (XY, "p:x p:y f4:n", "retyped! kernel"),
        (XY, "p:x p:y", "changed kernel"),
    ],
)
def test_diff_single_launch_reports_kind_and_side(passes, takes, expected):
    assert summarize_changes(make_version(XY, XY), make_version(passes, takes)) == expected


@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        ("p:a p:b i4:c", ""),
        ("p:y p:x i4:n", "reordered! both"),
        (f"{XY} i4:m", "changed! both"),
    ],
)
def test_diff_without_kernel_source_uses_host_signature(passes, expected):
    assert summarize_changes(make_version(XY, None), make_version(passes, None)) == expected


def test_diff_unchanged_unreadable_file_tolerates_extra_value():
    def build_version(launch_args):
        return make_contract(make_launch(launch_args), kernels=make_kernels(k=None))

    assert summarize_changes(build_version(XY), build_version(f"{XY} i4:m")) == "changed host"
    assert summarize_changes(build_version(XY), build_version("p:x i4:n")) == "changed! host"


def test_diff_file_missing_from_partial_copy_classifies_by_launch():
    def build_version(launch_args):
        return make_contract(
            make_launch(launch_args), kernels=replace(make_kernels(k=None), digest="")
        )

    assert summarize_changes(build_version("i8:x p:y i4:n"), build_version(XY)) == "changed host"
    assert (
        summarize_changes(build_version("i8:count p:y i4:n"), build_version(XY)) == "changed! both"
    )
    assert summarize_changes(build_version(XY), build_version(f"{XY} i4:m")) == "undecided"
    assert summarize_changes(build_version(XY), build_version("p:x i4:n")) == "changed! both"


def test_diff_new_launch_is_compared_with_launch_it_extends():
    lines = make_launch("p:x p:mean p:variance"), make_launch("p:x", line=2)
    (change,) = list_changes(
        make_contract(*lines), make_contract(*lines, make_launch("p:x i4:a i4:b", line=3))
    )
    assert change.before == parse_sig("p:x")


def test_diff_host_fix_is_not_breaking():
    assert summarize_changes(make_version("p:x i4:n", XY), make_version(XY, XY)) == "changed host"
    assert (
        summarize_changes(make_version("p:y p:x i4:n", XY), make_version(XY, XY))
        == "reordered host"
    )


@pytest.mark.parametrize("wrong", ["p:x i4:n", "p:y p:x i4:n", "p:x p:y f4:n"])
def test_diff_remedy_depends_on_whether_kernel_is_fixed_or_broken(wrong):
    for old, new, remedy in ((wrong, XY, "regenerate"), (XY, wrong, "fix-source")):
        (change,) = list_changes(make_version(XY, old), make_version(XY, new))
        assert (change.breaking, make_change_finding(change).remedy.value) == (True, remedy)


def test_diff_value_inserted_among_integers_is_breaking():
    kernel_args = "p:a i4:b i4:c"
    old = make_version("p:x i4:h i4:w", kernel_args)
    assert (
        summarize_changes(old, make_version("p:x i4:d i4:h i4:w", kernel_args)) == "changed! host"
    )


def test_diff_moved_launch_is_no_change():
    moved = replace(make_launch(XY), source=Location("src/solver/new.cpp", 80), solvers=("New",))
    assert (
        list_changes(make_version(XY, XY), make_contract(moved, kernels=make_kernels(k=XY))) == ()
    )


def test_diff_change_in_one_of_two_branches_is_breaking():
    def build_version(cached):
        return make_contract(
            make_launch(XY), make_launch(cached, line=2), kernels=make_kernels(k=XY)
        )

    assert summarize_changes(build_version(XY), build_version("p:y p:x i4:n")) == "reordered! host"
    assert summarize_changes(build_version(XY), build_version("p:x p:y")) == "changed! host"


def test_diff_unchanged_line_reaching_another_kernel_is_undecided():
    file, other = make_kernels(k=XY, j="f4:z"), make_launch("f4:z", "j", 2)
    old = make_contract(make_launch(XY), other, kernels=file)
    redirected = replace(other, kernel="k")
    assert (
        summarize_changes(old, make_contract(make_launch(XY), other, redirected, kernels=file))
        == "undecided"
    )
    assert (
        summarize_changes(old, make_contract(make_launch(XY), redirected, kernels=file))
        == "added host, removed"
    )


def test_diff_new_mismatching_caller_reports_invoker_error():
    both = make_contract(
        make_launch(XY), make_launch("p:x s40:view", line=2), kernels=make_kernels(k=XY)
    )
    assert summarize_changes(make_version(XY, XY), both) == "added host"
    assert list_findings(make_version(XY, XY), both) == ["error invoker-disagrees-with-kernel"]


@pytest.mark.parametrize(
    ("passes", "name", "takes", "is_new"),
    [
        ("p:a f8:b", "k", XY, False),
        ("p:x f8:y", "k2", XY, False),
        ("p:z p:x f8:y", "k", f"p:z {XY}", False),
        ("f4:x", "k", XY, True),
    ],
)
def test_diff_existing_mismatch_renamed_or_extended_is_not_new(passes, name, takes, is_new):
    def build_version(launch_args, name, kernel_args):
        sites = make_launch(kernel_args, name), make_launch(launch_args, name, 2)
        return make_contract(*sites, kernels=make_kernels(**{name: kernel_args}))

    reported_changes = compare_contracts(
        build_version("p:x f8:y", "k", XY), build_version(passes, name, takes)
    )
    assert (
        any(change.finding and change.finding.remedy == "fix-source" for change in reported_changes)
        == is_new
    )


def test_diff_second_caller_with_other_names_is_no_change():
    both = make_contract(
        make_launch(XY), make_launch("p:y p:x i4:n", line=2), kernels=make_kernels(k=XY)
    )
    assert list_changes(make_version(XY, XY), both) == ()


def test_diff_unnamed_integer_is_treated_as_zero():
    assert (
        summarize_changes(make_version("p:x f4:a", "p:x f4:a"), make_version("p:x i4", "p:x f4:a"))
        == ""
    )


def test_diff_kernel_renamed_within_file_is_breaking():
    new = make_contract(make_launch(XY, kernel="k2"), kernels=make_kernels(k2=XY))
    assert summarize_changes(make_version(XY, XY), new) == "added!, removed"
    assert list_findings(make_version(XY, XY), new) == ["error kernel-added"]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"options": make_options(True, V=1)}, "error kernel-added"),
        ({"options": make_options(True, V=1), "doubt": "an index"}, "undecided change-undecided"),
        ({"options": make_options(True, V=2)}, None),
        ({"options": make_options(True, V=1, W=1)}, None),
        ({"options": make_options()}, "warning kernel-added"),
        ({"options": make_options(True, V=1), "kernel": "k*"}, "warning kernel-added"),
    ],
)
def test_diff_new_kernel_is_breaking_if_options_match_old_rows(second, expected):
    first = make_launch(XY, options=make_options(True, V=1))
    added = make_launch(XY, **{"kernel": "k2", "line": 2, **second})
    old, new = (
        make_contract(first, kernels=make_kernels(k=XY)),
        make_contract(first, added, kernels=make_kernels(k=XY, k2=XY)),
    )
    assert set(list_findings(old, new)) - {"warning kernel-source-changed"} == {expected} - {None}


def test_diff_kernel_excluded_from_old_builds_is_error():
    def build_version(condition, *sites):
        text = f"__kernel void k() {{}}\n#if {condition}\n__kernel void two() {{}}\n#endif"
        both = (
            make_launch("", options=make_options(True, V=1)),
            make_launch("", "two", 2, options=make_options(True, V=2)),
        )
        return make_contract(*both, *sites, kernels=read_opencl(text))

    added = make_launch("", "two", 3, options=make_options(True, V=1))
    assert list_findings(build_version("V == 2"), build_version("V >= 1", added)) == [
        "error kernel-added"
    ]


def test_diff_new_name_in_incomplete_file_is_undecided():
    def build_version(name):
        file = replace(make_kernel_file(complete=False, **{name: XY}), digest=name, code_digest="")
        return make_contract(make_launch(XY, name), kernels=file)

    assert summarize_changes(build_version("k"), build_version("k2")) == "removed, undecided"


def test_diff_file_readable_in_one_version_is_undecided():
    unread = make_contract(make_launch(XY), kernels=replace(make_kernels(k=None), digest=""))
    assert list_findings(make_version(XY, XY), unread) == ["undecided change-undecided"]
    assert list_findings(unread, unread) == []


@pytest.mark.parametrize(
    ("sizes", "limit", "expected"),
    [
        ((64,), 128, "warning kernel-source-changed"),
        ((128,), 128, "error workgroup-too-large"),
        ((128,), 64, "error workgroup-too-large"),
        ((), 128, "undecided change-undecided"),
    ],
)
def test_diff_workgroup_size_is_checked_against_old_limit(sizes, limit, expected):
    def build_version(sizes, limit):
        text = f"__attribute__((reqd_work_group_size({limit}, 1, 1))) __kernel void k() {{}}"
        site = make_launch("", options=make_options(True), work_group_sizes=sizes)
        return make_contract(site, kernels=read_opencl(text))

    assert list_findings(build_version((64,), 64), build_version(sizes, limit))[0] == expected


@pytest.mark.parametrize(
    ("code", "expected"), [("a", "warning tolerated-mismatch"), ("b", "error arguments-changed")]
)
def test_diff_extra_value_with_changed_assembly_is_error(code, expected):
    def build_version(launch_args, code):
        file = replace(make_kernels(k=XY), digest=code)
        return replace(
            make_contract(make_launch(launch_args, file="k.s")), kernel_files={"k.s": file}
        )

    assert list_findings(build_version(XY, "a"), build_version(f"{XY} i4:m", code))[0] == expected


def test_diff_facts_absent_from_first_release_contract_are_no_change():
    file = read_opencl("__kernel void k() {}")
    old = make_contract(
        make_launch(""), make_unresolved(file=None), kernels=replace(file, code_digest="")
    )
    too_large = make_launch("", work_group_sizes=(2048,))
    assert list_findings(old, make_contract(too_large, kernels=file)) == []
    assert (
        list_findings(
            make_contract(make_launch(""), kernels=file), make_contract(too_large, kernels=file)
        )
        != []
    )
    assert list_findings(old, make_contract(make_launch("i4:n"), kernels=file)) != []


def test_diff_new_key_format_orphans_all_rows():
    old, new = (
        make_contract(make_launch(XY), mcpu_suffix=has_suffix) for has_suffix in (False, True)
    )
    assert list_findings(old, new) == ["warning rows-orphaned"]
    assert list_findings(make_contract(make_launch(XY)), new) == []


def test_diff_renamed_file_has_no_finding():
    new = replace(
        make_contract(make_launch("p:x", file="k2.cl")),
        kernel_files={"k2.cl": make_kernels(k="p:x")},
    )
    assert summarize_changes(make_version(XY, XY), new) == "added, removed"
    assert not any(map(make_change_finding, list_changes(make_version(XY, XY), new)))


def test_diff_unlaunched_kernel_changed_is_no_change():
    def build_version(idle):
        return make_contract(make_launch(XY), kernels=make_kernels(k=XY, idle=idle))

    assert list_changes(build_version("p"), build_version("p p")) == ()


def test_diff_newly_launched_kernel_is_compared_with_old_rows():
    old = make_contract(make_launch(XY), kernels=make_kernels(k=XY, idle="p:x"))
    for kernel_args, expected in (("p:x", "added"), ("p:x p:y", "added, changed! kernel")):
        new = make_contract(
            make_launch(XY),
            make_launch(kernel_args, "idle", 2),
            kernels=make_kernels(k=XY, idle=kernel_args),
        )
        assert summarize_changes(old, new) == expected


def test_diff_newly_launched_kernel_excluded_by_old_options_is_added():
    def build_file(kernel_args):
        return read_opencl(
            f"__kernel void k() {{}}\n#ifdef TWO\n__kernel void idle({kernel_args}) {{}}\n#endif"
        )

    old = make_contract(make_launch(""), kernels=build_file("int n"))
    first = make_launch("i8:n", "idle", 2, options=make_options(TWO=1))
    assert (
        summarize_changes(old, make_contract(make_launch(""), first, kernels=build_file("long n")))
        == "added"
    )


def test_diff_rewritten_patterns_are_compared_by_expanded_names():
    old = make_contract(make_launch(XY, kernel="k_*"), kernels=make_kernels(k_a=XY, k_b=XY))
    new = make_contract(
        make_launch(XY, kernel="*_a"),
        make_launch("p:x", kernel="*_b"),
        kernels=make_kernels(k_a=XY, k_b="p:x"),
    )
    assert [(c.kernel, c.breaking) for c in list_changes(old, new)] == [("k_b", True)]


def test_diff_undefined_name_beside_defined_kernel_is_omitted():
    def build_version(launch_args):
        sites = make_launch(launch_args, "ghost"), make_launch(launch_args, file="real.cl")
        files = {FILE: make_kernels(other="p"), "real.cl": make_kernels(k=launch_args)}
        return replace(make_contract(*sites), kernel_files=files)

    assert [change.kernel for change in list_changes(build_version(XY), build_version("p:x"))] == [
        "k"
    ]


def test_diff_pattern_with_incomplete_source_is_kept():
    def build_version(launch_args):
        return make_contract(
            make_launch(launch_args, "k_*"), kernels=make_kernel_file(complete=False, k_a=XY)
        )

    assert [
        c.kernel for c in list_changes(build_version(XY), build_version("p:x i4:n")) if c.breaking
    ] == ["k_*", "k_a"]


def test_diff_overlapping_patterns_are_undecided():
    old = make_contract(make_launch(XY, kernel="k_*_a"))
    assert summarize_changes(old, make_contract(make_launch("p:x", kernel="k_b_*"))) == "undecided"
    assert (
        summarize_changes(old, make_contract(make_launch("p:x", kernel="j_*"))) == "added, removed"
    )


def test_diff_generated_files_are_compared_as_patterns():
    old, new = (
        make_contract(make_launch(args, "gen_*", file="gen_*.mlir")) for args in (XY, "p:x")
    )
    assert [(c.kernel_file, c.breaking) for c in list_changes(old, new)] == [("gen_*.mlir", True)]


def make_typed_kernel(half_type):
    return read_opencl(f"""
        #if MIOPEN_USE_FP16
        #define T {half_type}
        #else
        #define T float
        #endif
        __kernel void k(__global float* x, T a) {{}}""")


def make_typed_launch(args, fp16, **fields):
    return make_launch(args, options=make_options(True, MIOPEN_USE_FP16=fp16), **fields)


def test_diff_data_type_adopting_another_layout_is_breaking():
    single = make_typed_launch("p:x f4:a", 0, **FLOAT)
    old = make_contract(
        single, make_typed_launch("p:x f2:a", 1, **HALF), kernels=make_typed_kernel("half")
    )
    either = Options((Define("MIOPEN_USE_FP16", True, ("0", "1")),), complete=True)
    new = make_contract(make_launch("p:x f4:a", options=either), kernels=make_typed_kernel("float"))
    (change,) = list_changes(old, new)
    assert (change.breaking, change.before.bytes, change.after.bytes) == (True, 10, 12)


def test_diff_new_data_type_is_not_breaking():
    single = make_typed_launch("p:x f4:a", 0, **FLOAT)
    old = make_contract(single, kernels=make_typed_kernel("float"))
    new = make_contract(
        single, make_typed_launch("p:x f2:a", 1, **HALF), kernels=make_typed_kernel("half")
    )
    assert summarize_changes(old, new) == "added host"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (make_options(V=1), "error arguments-changed"),
        (make_options(V=None), "error arguments-changed"),
        (
            Options((Define("V", True, ("1",)), Define("W", False, ("1",)))),
            "error arguments-changed",
        ),
        (make_options(V=2), "warning rows-orphaned"),
        # The unknown options may have included W.
        (make_options(V=1, W=1), "undecided change-undecided"),
        (make_options(True, V=1, W=1), "undecided change-undecided"),
    ],
)
def test_diff_changed_arguments_with_new_key_are_not_error(options, expected):
    old = make_contract(make_launch(XY, options=make_options(V=1)), kernels=make_kernels(k=XY))
    new = make_contract(make_launch("p:x", options=options), kernels=make_kernels(k="p:x"))
    assert list_findings(old, new)[0] == expected


def test_diff_removed_define_value_orphans_rows_unless_launch_is_removed():
    def build_version(*values):
        options = (Options((Define("V", True, define_values),), True) for define_values in values)
        return make_contract(
            *(make_launch(XY, options=launch_options) for launch_options in options),
            kernels=make_kernels(k=XY),
        )

    assert list_findings(build_version(("0", "1")), build_version(("0", "2"))) == [
        "warning rows-orphaned"
    ]
    assert list_findings(build_version(("0", "1")), build_version(("0",), ("1", "2"))) == []
    assert list_findings(build_version(("0",), ("1",)), build_version(("0",))) == []


@pytest.mark.parametrize(
    ("members", "expected"), [("i8:b i8:a", "reordered! both"), ("i8:c i8:d", "")]
)
def test_diff_struct_members_break_if_reordered_but_not_if_renamed(members, expected):
    def build_version(member_args):
        struct_arg = replace(parse_sig("s16:view").args[0], members=parse_sig(member_args).args)
        site = replace(make_launch(""), signature=Signature((struct_arg,)))
        return make_contract(site, kernels=replace(make_kernels(k="s16:view"), digest=member_args))

    assert summarize_changes(build_version("i8:a i8:b"), build_version(members)) == expected


def make_site(digest, line=99, **fields):
    return replace(make_unresolved(**fields), digest=digest, source=Location("src/host.cpp", line))


@pytest.mark.parametrize("file", [FILE, None])
@pytest.mark.parametrize(
    ("before", "after", "count"), [("a", "a", 0), ("a", "b", 1), ("", "a", 1), ("a", "", 1)]
)
def test_diff_unresolved_launch_is_undecided_only_if_changed(before, after, count, file):
    old = make_contract(
        *(make_site(digest, file=file) for digest in before), kernels=make_kernels(k=XY)
    )
    new = make_contract(
        *(make_site(digest, 5, file=file) for digest in after), kernels=make_kernels(k=XY)
    )
    is_reported = bool(after or file)  # A removed site with an unknown file is no finding.
    assert [change.kind for change in list_changes(old, new)] == ["undecided"] * count * is_reported


def test_diff_unresolved_launch_of_new_file_is_no_change():
    old = replace(make_contract(), kernel_files={})
    assert list_changes(old, make_contract(make_site("a"), kernels=make_kernels(k=XY))) == ()


def test_diff_unresolved_launch_falls_back_to_kernel_source():
    def build_version(kernel_args):
        return make_contract(make_site("a"), kernels=make_kernels(k=kernel_args))

    assert summarize_changes(build_version(XY), build_version("p:x i4:n")) == "changed! kernel"
    assert (
        summarize_changes(build_version(XY), build_version("p:y p:x i4:n")) == "reordered! kernel"
    )
    assert summarize_changes(build_version(XY), build_version("p:a p:b i4:c")) == ""


shapes = st.lists(st.sampled_from(["p", "i1", "i4", "i8", "f4", "s40"]), min_size=1, max_size=12)


def add_arg_names(arg_types, prefix="a"):
    return [f"{arg_type}:{prefix}{number}" for number, arg_type in enumerate(arg_types)]


@given(shapes)
def test_diff_all_arguments_renamed_is_no_change(words):
    old, new = (" ".join(add_arg_names(words, prefix)) for prefix in "ab")
    assert list_changes(make_version(old, old), make_version(new, new)) == ()


@given(shapes, st.data())
def test_diff_any_permutation_is_breaking(words, data):
    old, new = (
        " ".join(add_arg_names(words)),
        " ".join(data.draw(st.permutations(add_arg_names(words)))),
    )
    detected_changes = list_changes(make_version(old, old), make_version(new, new))
    assert any(make_change_finding(change) for change in detected_changes if change.breaking) == (
        old != new
    )
