"""A kernel file, and the kernels that it defines under given compile options."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from kdbcheck.model.contract.kernel_source.causes import UnknownCause, trace_cause
from kdbcheck.model.contract.kernel_source.settings import enumerate_outcomes
from kdbcheck.model.contract.kernel_source.terms import (
    DEVICE_OPTIONS,
    OPTION_OPS,
    UNSET,
    Setting,
    Term,
    Value,
    apply_settings,
    build_signature,
    evaluate_terms,
)
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature
from kdbcheck.support.bounded_dict import BoundedDict

_DEVICE = re.compile(r"gfx(\d{1,2})(\d)([0-9a-f])(?::|$)")


@dataclass(frozen=True)
class SourceKernel:
    """A kernel as its source defines it under some options."""

    name: str
    signature: Signature | None  # None when its parameters could not be read
    source: Location
    workgroup_limit: int | None = None  # the most work-items of a work-group; None when not known
    # Why `signature` is None, or else why `workgroup_limit` is. `KernelFile.evaluate` sets it.
    cause: UnknownCause | None = field(default=None, compare=False)


@dataclass(frozen=True)
class KernelSet:
    """The kernels that a file defines under one set of options."""

    kernels: Mapping[str, SourceKernel]
    complete: bool  # True when it is proven to define no others
    cause: UnknownCause | None = field(default=None, compare=False)  # why it is not `complete`

    def get_cause(self, name: str) -> UnknownCause | None:
        """Return why the kernel `name` is not fully known, or why the set may omit it."""
        return self.kernels[name].cause if name in self.kernels else self.cause


@dataclass(frozen=True)
class Definition:
    """A kernel in the source. Each number is the position of a term in its file's table."""

    name: str | int
    when: int
    parameters: int
    source: Location
    workgroup_limit: int | None = None

    @property
    def name_term(self) -> int | None:
        """The term that computes the name; None for a literal name."""
        return self.name if isinstance(self.name, int) else None


@dataclass(frozen=True)
class KernelFile:
    """A kernel source file, reduced to terms that compute its kernels under any options."""

    path: str
    digest: str  # of its text and of all that it includes; empty when they cannot be read
    terms: tuple[Term, ...] = ()
    definitions: tuple[Definition, ...] = ()
    # The term that is true when the file defines no other kernel; None when that is never proven.
    exhaustive: int | None = None
    code_digest: str = ""  # like `digest`, but ignores comments and spacing; empty if unknown
    causes: tuple[UnknownCause, ...] = ()  # indexed by the literals of its `unknown` terms
    blob_digest: str = ""  # of the blob ids of it and its includes; set only if `digest` is empty

    def has_different_text(self, other: KernelFile) -> bool:
        """Return whether the digests show that `other` differs, even if neither could be read."""
        if self.blob_digest and other.blob_digest:
            return self.blob_digest != other.blob_digest
        return self.digest != other.digest

    @cached_property
    def options(self) -> tuple[str, ...]:
        """The defines on which its kernels' names, parameters and work-group limits depend."""
        return tuple(sorted({str(term.literal) for term in self.terms if term.op in OPTION_OPS}))

    def evaluate(
        self,
        defines: Mapping[str, str],
        unknown: Collection[str] = (),
        others_unset: bool = True,
        processor: str | None = None,
    ) -> KernelSet:
        """Return the kernels that a row with `defines` would contain if built from this source.

        The names in `unknown` may have any value, as may names missing from `defines` unless
        `others_unset`. Some assembly kernels also depend on the `processor`, such as "gfx942".
        """
        if DEVICE_OPTIONS[0] in self.options and (device := _DEVICE.match(processor or "")):
            numbers = (device[1], device[2], str(int(device[3], 16)))
            defines = {**defines, **dict(zip(DEVICE_OPTIONS, numbers, strict=True))}
        absent = UNSET if others_unset else None
        settings = tuple(
            None if name in unknown else defines.get(name, absent) for name in self.options
        )
        return self._kernel_sets.get_or_create(settings, self._build_kernel_set)

    def get_variants(self) -> Mapping[str, tuple[SourceKernel, ...]]:
        """Return each kernel with every signature that it has under some options.

        A variant whose signature is None represents those that cannot be listed. Workgroup limits
        are omitted: `evaluate` computes them.
        """
        return self._all_variants[0]

    @property
    def names_complete(self) -> bool:
        """Whether `get_variants` lists every kernel that any options can define."""
        return self._all_variants[1]

    def find_names_cause(self) -> UnknownCause | None:
        """Return why its kernels' names cannot be listed under all options."""
        roots = [self.exhaustive, *(definition.name_term for definition in self.definitions)]
        return self._trace_cause(evaluate_constant_terms(self.terms), roots, Location(self.path, 1))

    def find_signature_cause(self, definition: Definition) -> UnknownCause | None:
        """Return why the parameters of `definition` are not known under all options."""
        values = evaluate_constant_terms(self.terms)
        return self._trace_cause(values, [definition.parameters], definition.source)

    def _trace_cause(
        self, values: Mapping[int, Value], roots: Iterable[int | None], source: Location
    ) -> UnknownCause | None:
        root = next((index for index in roots if index is not None and values[index] is None), None)
        return None if root is None else trace_cause(self.terms, self.causes, values, root, source)

    @cached_property
    def _kernel_sets(self) -> BoundedDict[tuple[Setting, ...], KernelSet]:
        return BoundedDict()

    def _build_kernel_set(self, settings: tuple[Setting, ...]) -> KernelSet:
        values, signatures = _evaluate_table(
            self.terms, tuple(zip(self.options, settings, strict=True))
        )
        complete = self.exhaustive is not None and bool(values[self.exhaustive])
        set_cause = None
        if not complete:
            set_cause = self._trace_cause(values, [self.exhaustive], Location(self.path, 1))
        kernels: dict[str, SourceKernel] = {}
        for definition in self.definitions:
            if values[definition.when] == 0:
                continue
            name = _get_kernel_name(definition, values)
            if name is None or values[definition.when] is None:
                complete = False
                roots = definition.when, definition.name_term
                set_cause = set_cause or self._trace_cause(values, roots, definition.source)
                continue
            if definition.parameters not in signatures:
                signatures[definition.parameters] = build_signature(values[definition.parameters])
            signature = signatures[definition.parameters]
            limit, cause = _get_workgroup_limit(definition, values), None
            if signature is None or limit is None:
                roots = definition.parameters, definition.workgroup_limit
                cause = self._trace_cause(values, roots, definition.source)
            kernel = SourceKernel(name, signature, definition.source, limit, cause)
            kernels[name] = _merge_duplicates(kernels[name], kernel) if name in kernels else kernel
        return KernelSet(kernels, complete, set_cause)

    @cached_property
    def _all_variants(self) -> tuple[dict[str, tuple[SourceKernel, ...]], bool]:
        complete = self.exhaustive is not None and all(
            values[self.exhaustive]
            for values, _ in _list_outcomes_with_signatures(self.terms, (self.exhaustive,), None)
        )
        variants_by_name: dict[str, list[SourceKernel]] = {}
        for definition in self.definitions:
            computed = (definition.name,) if isinstance(definition.name, int) else ()
            roots = (definition.parameters, *computed)
            for values, signature in _list_outcomes_with_signatures(
                self.terms, roots, definition.when
            ):
                name = _get_kernel_name(definition, values)
                if name is None:
                    complete = False
                elif all(
                    other.signature != signature for other in variants_by_name.setdefault(name, [])
                ):
                    variants_by_name[name].append(SourceKernel(name, signature, definition.source))
        return {name: tuple(kernels) for name, kernels in variants_by_name.items()}, complete


# Thousands of generated files share one table, so results are cached by table.
@lru_cache(maxsize=256)
def _evaluate_table(
    terms: tuple[Term, ...], settings: tuple[tuple[str, Setting], ...]
) -> tuple[dict[int, Value], dict[int, Signature | None]]:
    """Return the values of all terms, and an empty cache for the signatures built from them."""
    return apply_settings(
        terms, range(len(terms)), evaluate_constant_terms(terms), dict(settings)
    ), {}


@lru_cache(maxsize=256)
def evaluate_constant_terms(terms: tuple[Term, ...]) -> Mapping[int, Value]:
    """Return the value of each term that no option changes, and None for the others."""
    return evaluate_terms(terms, range(len(terms)))


@lru_cache(maxsize=256)
def _list_outcomes_with_signatures(
    terms: tuple[Term, ...], roots: tuple[int, ...], when: int | None
) -> list[tuple[Mapping[int, Value], Signature | None]]:
    """Return each outcome, with the signature that its first root evaluates to."""
    return [
        (values, build_signature(values[roots[0]]))
        for values in enumerate_outcomes(terms, roots, when)
    ]


def _merge_duplicates(first: SourceKernel, second: SourceKernel) -> SourceKernel:
    """Keep the signature and the limit only where two definitions of one name agree."""
    signature = first.signature if first.signature == second.signature else None
    limit = first.workgroup_limit if first.workgroup_limit == second.workgroup_limit else None
    cause = first.cause or second.cause
    if cause is None and (signature is None or limit is None):
        cause = UnknownCause("the kernel has conflicting definitions", second.source)
    return SourceKernel(second.name, signature, second.source, limit, cause)


def _get_kernel_name(definition: Definition, values: Mapping[int, Value]) -> str | None:
    name = definition.name if isinstance(definition.name, str) else values[definition.name]
    return name if isinstance(name, str) else None


def _get_workgroup_limit(definition: Definition, values: Mapping[int, Value]) -> int | None:
    limit = None if definition.workgroup_limit is None else values[definition.workgroup_limit]
    return limit if isinstance(limit, int) and limit > 0 else None
