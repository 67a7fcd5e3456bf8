"""Cached and skipped checks, compared with running every check on each row separately."""

import itertools
from dataclasses import replace

import pytest

from kdbcheck.check.host.model import Host
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.check.scan import row_checker
from kdbcheck.check.scan.row_checker import RowChecker
from kdbcheck.kdb.codeobject.model import Resources
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.decode_error import DecodeError, DecodeErrorKind
from tests.check.matching.builders import make_contract, make_kernel_file, make_launch, make_row

HOST = Host(make_contract(make_launch("p p"), kernels=make_kernel_file(k="p p"), mcpu_suffix=True))
EARLIER = Host(
    make_contract(
        make_launch("p"), kernels=replace(make_kernel_file(k="p"), digest="old", code_digest="old")
    )
)
NAMES = ("k.cl.o", "k.cl.obj", "k.cl", "gone.cl.o")
OPTIONS = (
    "",
    "-DA -mcpu=gfx942",
    "-DB -mcpu=gfx942",
    "-mcpu=gfx942",
    "-DA -mcpu=gfx942:xnack+",
    "-DA -mcpu=gfx90a",
    "-mcpu=gfx942 -DA",
    "-mcpu=gfx90a -DA",
)


def make_binary_with_resources(resources):
    binary = make_row(k="p p").content
    (code,) = binary.objects
    kernels = (replace(code.kernels[0], resources=resources),)
    return replace(binary, objects=(replace(code, kernels=kernels),))


CONTENTS = (
    make_row(k="p p").content,
    make_row(k="p").content,
    make_binary_with_resources(Resources(lds_bytes=2**20, vgprs=9999)),
    DecodeError(DecodeErrorKind.BLOB, "its bzip2 stream is damaged"),
)


@pytest.mark.parametrize("built_from", [None, EARLIER], ids=["alone", "built from"])
@pytest.mark.parametrize("path", ["gfx942.kdb", "renamed.kdb"])
def test_row_checker_with_caching_yields_same_findings(path, built_from, monkeypatch):
    scan = ScanContext(path, parse_kdb_name(path), HOST, built_from)
    rows = [
        make_row(options, name, suffix="")._replace(content=content)
        for name, options, content in itertools.product(NAMES, OPTIONS, CONTENTS)
    ]

    def check_row(checker, checked_row):
        context, findings = checker.check_row(checked_row)
        return context.kernel_file, context.suffix, context.device, findings

    shared = RowChecker(scan)
    together = [check_row(shared, checked_row) for checked_row in rows]
    unskipped_rules = [replace(rule, needs_built_from=False) for rule in load_rules()]
    monkeypatch.setattr(row_checker, "load_rules", lambda: unskipped_rules)
    assert together == [check_row(RowChecker(scan), checked_row) for checked_row in rows]
    fired = {finding.rule for *_, findings in together for finding in findings}
    assert {"argument-mismatch", "kernel-exceeds-device", "implausible-metadata"} < fired
    assert ("kernel-source-changed" in fired) == bool(built_from)
