"""Contracts that match a set of rows, for testing the stages after the source evaluator."""

from collections.abc import Iterable

from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.kdb.store.keys import parse_options, split_object_name
from kdbcheck.model.contract.launch import Define, Launch, Options
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.location import Location
from tests.helpers.kdb import KdbRow


def make_matching_contract(rows: Iterable[KdbRow], miopen_version: str | None = None) -> Contract:
    """Build a contract that launches every kernel of `rows` with exactly its own signature."""
    launches = {}
    for row in rows:
        defines = parse_options(row.options).defines.items()
        options = Options(tuple(Define(name, True, (value,)) for name, value in defines))
        for code in read_binary(row.code).objects:
            for kernel in code.kernels:
                file, source = split_object_name(row.name)[0], Location("src/solver/host.cpp", 1)
                launches[Launch(file, kernel.name, kernel.signature, source, options=options)] = (
                    None
                )
    return Contract(tuple(launches), miopen_version=miopen_version)
