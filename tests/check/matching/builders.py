"""Small contracts and rows, for testing the checks apart from reading files."""

import tempfile
from dataclasses import replace
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.file_checker import check_rows
from kdbcheck.kdb.codeobject.model import Binary, CodeObject, Feature, Kernel, Target
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.model.contract.kernel_source.kernel_set import SourceKernel
from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.model.contract.launch import Coverage, Define, Launch, Options, UnresolvedSite
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.location import Location
from kdbcheck.source.kernels import read_kernel_files
from kdbcheck.source.repository.tree import DirectoryTree
from kdbcheck.support.cache import Cache
from tests.helpers.kernel_files import make_fixed_kernel_file
from tests.model.signature.notation import parse_sig

FILE = "k.cl"
GFX942 = Target("gfx942", Feature.ANY, Feature.ANY, 0x4C)


def make_launch(args, kernel="k", line=1, file=FILE, **fields):
    return Launch(file, kernel, parse_sig(args), Location("src/host.cpp", line), **fields)


def make_options(complete=False, **defines):
    """Build options that always have `defines`; None is a value computed at run time."""
    values = {name: None if value is None else (str(value),) for name, value in defines.items()}
    return Options(tuple(Define(name, True, values[name]) for name in values), complete)


def make_unresolved(file=FILE, kernel=None):
    return UnresolvedSite(Location("src/host.cpp", 99), "the type of `x` is unknown", file, kernel)


def make_kernel_file(complete=True, **kernels):
    """Build a kernel file that no option changes. A kernel of None has unreadable parameters."""
    location = Location(f"src/kernels/{FILE}", 7)
    source_kernels = [
        SourceKernel(name, args and parse_sig(args), location) for name, args in kernels.items()
    ]
    return replace(
        make_fixed_kernel_file(location.path, "digest", source_kernels, complete),
        code_digest="code",
    )


def read_opencl(text):
    """Parse `text` as a kernel file with the real reader of kernel sources."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "src", "kernels", FILE)
        path.parent.mkdir(parents=True)
        path.write_text(text)
        return read_kernel_files(DirectoryTree(Path(directory), ""), Cache())[FILE]


def make_contract(*sites, kernels=None, **key_rules):
    return Contract(
        launches=tuple(site for site in sites if isinstance(site, Launch)),
        coverage=Coverage(
            unresolved=tuple(site for site in sites if isinstance(site, UnresolvedSite))
        ),
        kernel_files=None if kernels is None else {FILE: kernels},
        key_rules=KeyRules(**key_rules),
    )


def make_row(options="", name=f"{FILE}.o", suffix=" -mcpu=gfx942", id=1, **kernels):
    row_kernels = tuple(
        Kernel(key, None if args is None else parse_sig(args)) for key, args in kernels.items()
    )
    return DecodedRow(id, name, options + suffix, Binary((CodeObject(5, GFX942, row_kernels),)))


def scan_rows(contract, *rows, path="gfx942.kdb"):
    return check_rows(rows, ScanContext(path, parse_kdb_name(path), Host(contract)))


def classify_row(contract, row):
    """Return the verdict of `row`, followed by the rules that fired on it."""
    result = scan_rows(contract, row)
    rules = sorted(finding.rule for finding in result.findings if finding.row is not None)
    return " ".join([result.rows[0].verdict.value, *rules])
