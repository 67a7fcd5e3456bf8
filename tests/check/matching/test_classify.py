"""Classification of a difference between binary and host, using the kernel's source."""

from dataclasses import replace

import pytest

from kdbcheck.check.host.model import Host
from kdbcheck.check.matching.classify import DECISION_TABLE
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.check.scan.file_checker import check_rows
from kdbcheck.kdb.codeobject.model import Binary, CodeObject
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.model.contract.launch import Packing
from kdbcheck.model.results.finding import Remedy
from tests.check.matching.builders import (
    GFX942,
    classify_row,
    make_contract,
    make_kernel_file,
    make_launch,
    make_row,
    make_unresolved,
    scan_rows,
)

OLD, NEW, OTHER = "p:in p:out", "p:in f8:alpha p:out", "i4:n p:in"
STALE = "stale argument-mismatch"
SOURCE_BUG = "stale invoker-disagrees-with-kernel"


@pytest.mark.parametrize(
    ("binary", "host", "current", "expected"),
    [
        (NEW, NEW, NEW, "compatible"),
        (OLD, OLD, NEW, SOURCE_BUG),
        (OLD, OLD, "p:in", "stale kernel-signature-changed"),
        (OLD, OLD, None, "compatible"),
        (OLD, NEW, NEW, STALE),
        (OLD, NEW, OLD, SOURCE_BUG),
        (OLD, NEW, OTHER, SOURCE_BUG),
        (OLD, f"{NEW} i4", NEW, STALE),
        (OLD, None, NEW, "stale kernel-signature-changed undecided"),
        (OLD, None, OLD, "undecided undecided"),
        (OLD, NEW, None, STALE),
        (OLD, None, None, "undecided undecided"),
    ],
)
def test_classify_binary_host_and_source_follows_decision_table(binary, host, current, expected):
    site = make_launch(host) if host else make_unresolved()
    assert (
        classify_row(
            make_contract(site, kernels=current and make_kernel_file(k=current)), make_row(k=binary)
        )
        == expected
    )


def test_stale_hip_kernel_finding_uses_source_names():
    site = make_launch("p:x f8:alpha_val p:y", line=12, solvers=("Naive",))
    host_contract = make_contract(site, kernels=make_kernel_file(k=NEW))
    (finding,) = scan_rows(host_contract, make_row(k="p p", id=78)).findings
    assert (finding.row, finding.kernel_file, finding.kernel) == (78, "k.cl", "k")
    assert (finding.source.line, finding.solvers) == (12, ("Naive",))
    assert finding.remedy is Remedy.REGENERATE
    assert (finding.cached.bytes, finding.expected.bytes) == (16, 24)
    assert finding.cause == "the host adds `alpha`"
    assert "the pointer at offset 8 (`out`) receives `alpha`" in finding.message


def test_source_bug_remedy_is_fix_source():
    (finding,) = scan_rows(
        make_contract(make_launch(NEW), kernels=make_kernel_file(k=OLD)), make_row(k=OLD)
    ).findings
    assert finding.remedy is Remedy.FIX_SOURCE
    assert "src/kernels/k.cl:7" in finding.message


@pytest.mark.parametrize(
    ("host", "kernel"),
    [("p i4 i4", "p i4"), ("i4 p", "i8 p"), ("i8 p", "i4 p"), ("i8 p", "p p")],
)
def test_benign_difference_is_tolerated_only_if_source_matches_binary(host, kernel):
    def classify_with(kernels):
        return classify_row(make_contract(make_launch(host), kernels=kernels), make_row(k=kernel))

    assert classify_with(make_kernel_file(k=kernel)) == "compatible tolerated-mismatch"
    assert classify_with(make_kernel_file(k=host)) == STALE
    assert classify_with(None) == STALE
    assert classify_with(make_kernel_file(k=None)) == "undecided undecided"
    assert classify_with(make_kernel_file(complete=False)) == "undecided undecided"


def test_integer_passed_for_double_is_source_bug():
    host_contract = make_contract(make_launch("i4 p"), kernels=make_kernel_file(k="f8 p"))
    assert classify_row(host_contract, make_row(k="v8 p")) == SOURCE_BUG


@pytest.mark.parametrize("kernels", [None, make_kernel_file(k="p i8 i1")])
def test_short_launch_beside_exact_launch_is_compatible(kernels):
    short, exact = make_launch("p i8", line=1), make_launch("p i8 i1", line=2)
    cached = make_row(k="p v8 v1")
    assert (
        classify_row(make_contract(short, exact, kernels=kernels), cached)
        == "compatible short-launch"
    )
    assert classify_row(make_contract(short, kernels=kernels), cached) == (
        SOURCE_BUG if kernels else STALE
    )


def test_short_launch_matching_shortened_kernel_is_stale():
    host_contract = make_contract(
        make_launch("p", line=1), make_launch("p i4", line=2), kernels=make_kernel_file(k="p")
    )
    assert classify_row(host_contract, make_row(k="p v4")) == STALE


def test_short_cooperative_launch_is_stale():
    short = make_launch("p", line=1, packing=Packing.COOPERATIVE)
    assert (
        classify_row(make_contract(short, make_launch("p i4", line=2)), make_row(k="p v4")) == STALE
    )


def test_reordered_arguments_in_named_binary_are_stale():
    old, new = "p i4:n i4:c", "p i4:c i4:n"
    (finding,) = scan_rows(
        make_contract(make_launch(new), kernels=make_kernel_file(k=new)), make_row(k=old)
    ).findings
    assert (finding.rule, finding.remedy) == ("argument-mismatch", Remedy.REGENERATE)
    assert finding.cause == "the host passes `n` and `c` in another order"
    # A host may swap two values on purpose, and a source may merely correct its labels.
    assert (
        classify_row(
            make_contract(make_launch(new), kernels=make_kernel_file(k=old)), make_row(k=old)
        )
        == "compatible"
    )
    assert (
        classify_row(
            make_contract(make_launch(old), kernels=make_kernel_file(k=new)), make_row(k=old)
        )
        == "compatible"
    )


def test_classify_with_several_launches_compares_all():
    host_contract = make_contract(
        make_launch(OLD, line=1), make_launch(NEW, "k*", line=2), make_launch(OTHER, "j", line=3)
    )
    assert [
        finding.source.line for finding in scan_rows(host_contract, make_row(k=OLD)).findings
    ] == [2]


def test_proven_mismatch_overrides_unresolved_launch():
    assert (
        classify_row(make_contract(make_launch(NEW), make_unresolved()), make_row(k=OLD))
        == f"{STALE} undecided"
    )


def test_unresolved_launch_makes_only_matching_files_undecided():
    assert (
        classify_row(make_contract(make_launch(OLD), make_unresolved("k.*")), make_row(k=OLD))
        == "undecided undecided"
    )
    assert (
        classify_row(make_contract(make_launch(OLD), make_unresolved("j.*")), make_row(k=OLD))
        == "compatible"
    )


def test_unknown_file_site_row_without_source_is_undecided():
    def classify_with(site, kernels):
        return classify_row(make_contract(make_launch(OLD), site, kernels=kernels), make_row(k=OLD))

    assert classify_with(make_unresolved(None), make_kernel_file(k=OLD)) == "compatible"
    assert classify_with(make_unresolved(None, "k*"), None) == "undecided undecided"
    assert classify_with(make_unresolved(None, "j*"), make_kernel_file(k=OLD)) == "compatible"


def test_unknown_file_site_contract_without_code_digests_warns():
    earlier = replace(make_kernel_file(k=OLD), code_digest="")
    result = scan_rows(
        make_contract(make_launch(OLD), make_unresolved(None), kernels=earlier), make_row(k=OLD)
    )
    assert [finding.rule for finding in result.findings] == ["unresolved-launch"]
    assert result.untied_launches == 1


@pytest.mark.parametrize("current", [NEW, OLD, None])
def test_uncertain_launch_is_undecided(current):
    def classify_with(*sites):
        return classify_row(
            make_contract(*sites, kernels=current and make_kernel_file(k=current)), make_row(k=OLD)
        )

    assert classify_with(make_launch(NEW, doubt="an index is unknown")) == "undecided undecided"
    assert (
        classify_with(make_launch(OLD, "j", doubt="an index is unknown")) == "undecided undecided"
    )
    assert classify_with(
        make_launch(NEW, doubt="an index is unknown"), make_launch(NEW)
    ).startswith("stale")


def test_row_matching_host_but_not_source_reports_source_bug():
    (finding,) = scan_rows(
        make_contract(make_launch(OLD), kernels=make_kernel_file(k=NEW)), make_row(k=OLD)
    ).findings
    assert finding.remedy is Remedy.FIX_SOURCE
    assert (finding.cached.bytes, finding.expected.bytes) == (16, 24)
    assert "a rebuilt one would not" in finding.message
    assert (
        classify_row(
            make_contract(make_launch(OLD), kernels=make_kernel_file(j=OLD)), make_row(k=OLD)
        )
        == SOURCE_BUG
    )


@pytest.mark.parametrize(
    ("short", "packing", "expected"),
    [
        ("p i4 i4", Packing.VARIADIC, "compatible short-launch"),
        ("p i4 i4", Packing.VECTOR, SOURCE_BUG),
        ("p i4", Packing.VARIADIC, SOURCE_BUG),
        ("p", Packing.VARIADIC, SOURCE_BUG),
    ],
)
def test_short_launch_is_compatible_only_over_zeroed_bytes(short, packing, expected):
    full_args = "p i4 i4 s48"
    sites = make_launch(short, line=1, packing=packing), make_launch(full_args, line=2)
    assert (
        classify_row(
            make_contract(*sites, kernels=make_kernel_file(k=full_args)), make_row(k=full_args)
        )
        == expected
    )


def test_kernel_reading_trailing_padding_is_source_bug():
    assert (
        classify_row(
            make_contract(make_launch("p i1"), kernels=make_kernel_file(k="p i4")),
            make_row(k="p v4"),
        )
        == SOURCE_BUG
    )


@pytest.mark.parametrize(
    ("code_then", "expected"), [(None, "undecided"), ("other", "undecided"), ("code", "compatible")]
)
def test_assembly_with_extra_values_is_compatible_only_if_code_unchanged(code_then, expected):
    def build_host(code):
        files = {"k.s": replace(make_kernel_file(k="p"), code_digest=code)}
        return code and Host(
            replace(make_contract(make_launch("p i4", file="k.s")), kernel_files=files)
        )

    scan = ScanContext("gfx942.kdb", None, build_host("code"), build_host(code_then))
    assert check_rows([make_row(name="k.s.o", k="p")], scan).rows[0].verdict.value == expected


def test_file_without_launch_is_undecided():
    elsewhere = make_launch(OLD, file="other.cl")
    assert (
        classify_row(make_contract(elsewhere, kernels=make_kernel_file(k=NEW)), make_row(k=OLD))
        == "undecided undecided"
    )
    maybe = make_contract(elsewhere, make_unresolved(None), kernels=make_kernel_file(k=NEW))
    assert classify_row(maybe, make_row(k=OLD)) == "stale kernel-signature-changed"


def test_missing_metadata_differs_from_empty_argument_list():
    host_contract = make_contract(make_launch(""))
    assert classify_row(host_contract, make_row(k="")) == "compatible"
    assert classify_row(host_contract, make_row(k=None)) == "undecided undecided"
    assert classify_row(host_contract, make_row(k="", never_launched=None)) == "compatible"
    bare = DecodedRow(1, "k.cl.o", " -mcpu=gfx942", Binary((CodeObject(5, GFX942, None),)))
    assert classify_row(host_contract, bare) == "undecided undecided"


def test_bundle_with_duplicate_kernel_name_compares_both():
    entries = make_row(k=NEW).content.objects + make_row(k=OLD).content.objects * 2
    bundle = DecodedRow(1, "k.cl.o", " -mcpu=gfx942", Binary(entries, bundled=True))
    assert classify_row(make_contract(make_launch(NEW)), bundle) == STALE


def test_decision_table_references_only_existing_rules():
    named = {result.value for _, _, result in DECISION_TABLE} - {None}
    assert named <= {rule.id for rule in load_rules() if rule.check_launches}
