"""The callbacks that record and template parsing need from the type resolver."""

from collections.abc import Sequence
from typing import Protocol

from kdbcheck.source.kernels.c.declarators import Declarator
from kdbcheck.source.kernels.c.macros import MacroTable
from kdbcheck.source.kernels.c.scopes import DeclarationScope, Entity
from kdbcheck.source.kernels.guards import GuardManager
from kdbcheck.source.kernels.term_builder import TermBuilder


class TypeReader(Protocol):
    """The part of `TypeResolver` that records and templates call back."""

    macros: MacroTable
    guards: GuardManager
    builder: TermBuilder
    unknown_packing: int | None

    def add_unknown(self, reason: str) -> Entity: ...

    def compute_layout(
        self, specifiers: Sequence[str], declarator: Declarator | None, scope: DeclarationScope
    ) -> Entity: ...

    def parse_type_id(self, tokens: Sequence[str], scope: DeclarationScope) -> Entity: ...

    def evaluate_integer(self, tokens: Sequence[str], scope: DeclarationScope) -> int: ...

    def convert_integer(
        self, specifiers: Sequence[str], number: int, scope: DeclarationScope
    ) -> int: ...

    def get_source_name(self, token: str) -> str: ...
