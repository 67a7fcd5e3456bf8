from dataclasses import replace

import pytest

from kdbcheck.model.contract.launch import Coverage, Launch, UnresolvedSite
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Remedy, Severity
from kdbcheck.model.signature import Arg, ArgKind, Signature, StructField, ValueClass
from kdbcheck.report.destination import Destination
from kdbcheck.report.render import write_contract
from tests.report.samples import UNSAFE_TEXT, build_mismatch, build_signature

SCALE = Launch(
    "Scale.cl",
    "Scale",
    build_signature("data*", "factor:4"),
    Location("src/scale.cpp", 30),
    solvers=("ScaleSolver",),
    data_types=("miopenFloat",),
)
HALF = replace(SCALE, signature=build_signature("data*", "factor:2"), data_types=("miopenHalf",))
UNRESOLVED = UnresolvedSite(Location("src/pool.cpp", 12), "the type of `window` is unknown")


@pytest.fixture
def text_of(capsys):
    def render_contract(contract, findings=(), kernel=None):
        write_contract(contract, findings, Destination(), "the source MIOpen", kernel)
        return capsys.readouterr().out

    return render_contract


def test_contract_overview_lists_launches_unresolved_sites_and_coverage(text_of):
    copies = [
        replace(SCALE, kernel=f"CopyTensor{rank}d", source=Location("src/copy.cpp", 8))
        for rank in range(1, 6)
    ]
    contract = Contract((SCALE, HALF, *copies), Coverage(3, 2, 1, 1, (UNRESOLVED,)))
    assert text_of(contract) == OVERVIEW


OVERVIEW = """\
Launches in the source MIOpen

  line   args    bytes  kernel (file)
src/copy.cpp
     8      2       12  CopyTensor*, 5 names (Scale.cl)
src/scale.cpp
    30      2    10-12  Scale (Scale.cl)

Not resolved: 1 launch site
  src/pool.cpp:12 (kernel file unknown)
      the type of `window` is unknown

7 launches of 1 kernel file; --kernel NAME shows arguments.
Coverage: 2 of 3 (66%) launch sites resolved; in solvers, 1 of 1 (100%).
Host and kernel source: no findings.
"""


def test_contract_single_kernel_shows_table_per_layout(text_of):
    cached_branch = replace(SCALE, source=Location("src/scale.cpp", 55))
    output = " ".join(text_of(Contract((SCALE, HALF, cached_branch)), kernel="Scale").split())
    assert (
        "Scale: 2 arguments (12 bytes) file Scale.cl source src/scale.cpp:30, 55 "
        "solvers ScaleSolver types miopenFloat packing variadic "
        "offset size kind name 0 8 pointer data 8 4 value factor"
    ) in output
    assert "types miopenHalf" in output


def test_contract_struct_argument_shows_members(text_of):
    member = Arg(0, 4, ArgKind.VALUE, "shape.rows", ValueClass.INTEGER)
    struct = Signature((Arg(0, 4, ArgKind.VALUE, "shape", ValueClass.STRUCT, (member,)),))
    output = text_of(Contract((replace(SCALE, signature=struct),)), kernel="Scale")
    assert "0     4  struct   shape\n         0     4  integer    shape.rows\n" in output


def test_contract_array_in_struct_uses_one_line(text_of):
    size = StructField("size", 0, 8, form=ValueClass.INTEGER, count=5)
    struct = Signature((Arg(8, 40, ArgKind.VALUE, "view", ValueClass.STRUCT, fields=(size,)),))
    output = text_of(Contract((replace(SCALE, signature=struct),)), kernel="Scale")
    assert "8    40  struct   view\n         8    40  integer    size[5]\n" in output


def test_contract_kernel_without_launch_prints_notice(text_of):
    assert "No resolved launch may call Absent." in text_of(Contract(), kernel="Absent")


def test_contract_many_lint_findings_are_all_shown(text_of):
    first = build_mismatch("Scale", build_signature("data*"), SCALE.signature, row=None)
    lint = replace(first, severity=Severity.WARNING, remedy=Remedy.FIX_SOURCE)
    output = text_of(Contract((SCALE,)), [replace(lint, cause=str(n)) for n in range(20)])
    assert output.count("warning[argument-mismatch]") == 20
    assert "kernel: 1 argument (8 bytes)" in output
    assert "host: 2 arguments (12 bytes)" in output


@pytest.mark.parametrize("kernel", [None, UNSAFE_TEXT])
def test_contract_unsafe_names_are_escaped(text_of, kernel):
    args = Signature((Arg(0, 4, ArgKind.VALUE, UNSAFE_TEXT),))
    launch = Launch(
        UNSAFE_TEXT, UNSAFE_TEXT, args, Location(UNSAFE_TEXT, 1), solvers=(UNSAFE_TEXT,)
    )
    coverage = Coverage(unresolved=(UnresolvedSite(launch.source, UNSAFE_TEXT, UNSAFE_TEXT),))
    lines = text_of(Contract((launch,), coverage), kernel=kernel).split("\n")
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
