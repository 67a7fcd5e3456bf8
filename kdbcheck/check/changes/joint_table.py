"""Compare two versions of a kernel file under equal options, when no launch lists the options."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations

from kdbcheck.check.changes.versions import have_same_arguments
from kdbcheck.model.contract.kernel_source.kernel_set import Definition, KernelFile
from kdbcheck.model.contract.kernel_source.settings import enumerate_outcomes
from kdbcheck.model.contract.kernel_source.terms import (
    OPTION_OPS,
    Term,
    Value,
    build_signature,
    list_reachable_terms,
)
from kdbcheck.model.contract.options import get_enabled_data_types
from kdbcheck.model.signature import Signature

# Operations whose operands include a type or a parameter list, and not just a condition.
_TYPED_OPERANDS = {"if": slice(1, 3), "select": slice(1, None)}
_TYPE_OPS = frozenset({"arg", "args", "array", "aligned", "struct", "union", "scalar"})


class JointTable:
    """The terms of both versions in one table, in which equal terms share an index.

    It enumerates the options that an old row may have: none that only the new version reads, and at
    most one data type.
    """

    def __init__(self, old: KernelFile, new: KernelFile) -> None:
        self._term_indices: dict[Term, int] = {}
        self._old_indices, self._new_indices = (
            self._merge_terms(old, old.options),
            self._merge_terms(new, old.options),
        )
        flags = (name for name in old.options if get_enabled_data_types({name: "1"}))
        pairs = combinations([self._intern_term(Term("value", name)) for name in flags], 2)
        type_conflict = self._intern_term(
            Term("or", None, tuple(self._intern_term(Term("and", None, pair)) for pair in pairs))
        )
        self._single_type_condition = self._intern_term(Term("not", None, (type_conflict,)))

    def find_differences(
        self, old_definition: Definition, new_definition: Definition
    ) -> Iterator[tuple[str, Signature | None, Signature | None]]:
        """Yield a kernel name with its old and new signature, for options that may change it."""
        if (
            isinstance(old_definition.name, str)
            and isinstance(new_definition.name, str)
            and old_definition.name != new_definition.name
        ):
            return
        parameter_lists = (
            self._old_indices[old_definition.parameters],
            self._new_indices[new_definition.parameters],
        )
        if parameter_lists[0] == parameter_lists[1] and not self._has_unknown_type(
            parameter_lists[0]
        ):
            return
        names = (
            self._get_name_index(old_definition, self._old_indices),
            self._get_name_index(new_definition, self._new_indices),
        )
        candidates = []
        for values in self._evaluate_roots(
            old_definition, new_definition, (*parameter_lists, *names)
        ):
            old_name, new_name = (values[name_index] for name_index in names)
            # Otherwise they are different kernels, or the comparison of name patterns reports the
            # change.
            if old_name == new_name and (old_name is not None or names[0] == names[1]):
                name = old_name if isinstance(old_name, str) else "*"
                candidates.append(
                    (
                        name,
                        build_signature(values[parameter_lists[0]]),
                        build_signature(values[parameter_lists[1]]),
                    )
                )
        # A kernel that can be read is unknown under options that leave one of its types undefined.
        is_readable = any(before and after for _, before, after in candidates)
        for name, before, after in candidates:
            if not (after and have_same_arguments(before, after) if before else is_readable):
                yield name, before, after

    def has_raised_limit(self, old_definition: Definition, new_definition: Definition) -> bool:
        if old_definition.workgroup_limit is None or new_definition.workgroup_limit is None:
            return False
        roots = (
            self._old_indices[old_definition.workgroup_limit],
            self._new_indices[new_definition.workgroup_limit],
        )
        limits = (
            [values[root] for root in roots]
            for values in self._evaluate_roots(old_definition, new_definition, roots)
        )
        return roots[0] != roots[1] and any(
            isinstance(old, int) and isinstance(new, int) and old < new for old, new in limits
        )

    def _evaluate_roots(
        self, old_definition: Definition, new_definition: Definition, roots: tuple[int, ...]
    ) -> tuple[Mapping[int, Value], ...]:
        """Return the possible values of `roots` under options that compile both definitions."""
        condition = self._intern_term(
            Term(
                "and",
                None,
                (
                    self._old_indices[old_definition.when],
                    self._new_indices[new_definition.when],
                    self._single_type_condition,
                ),
            )
        )
        return enumerate_outcomes(tuple(self._term_indices), roots, condition)

    def _get_name_index(self, definition: Definition, index_map: list[int]) -> int:
        name = definition.name
        return self._intern_term(Term("const", name)) if isinstance(name, str) else index_map[name]

    def _has_unknown_type(self, root: int) -> bool:
        """Return whether `root` contains an unknown type, so that equal terms may hide a change."""
        terms = tuple(self._term_indices)
        type_indices = [root]
        for op, _, operands in (terms[index] for index in list_reachable_terms(terms, [root])):
            type_indices += (
                operands if op in _TYPE_OPS else operands[_TYPED_OPERANDS.get(op, slice(0))]
            )
        return any(terms[index].op == "unknown" for index in type_indices)

    def _merge_terms(self, file: KernelFile, options: Collection[str]) -> list[int]:
        index_map: list[int] = []
        for op, literal, operands in file.terms:
            if op in OPTION_OPS and literal not in options:
                op, literal = "const", literal if op == "spelling" else 0
            elif op == "unknown":
                literal = None  # The index of a cause is valid only within one version.
            index_map.append(
                self._intern_term(
                    Term(op, literal, tuple(index_map[operand] for operand in operands))
                )
            )
        return index_map

    def _intern_term(self, term: Term) -> int:
        return self._term_indices.setdefault(term, len(self._term_indices))
