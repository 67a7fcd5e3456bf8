"""The kernels that a file may define under the options of a launch, rather than of one row."""

import glob
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from kdbcheck.model.contract.kernel_source.kernel_set import (
    KernelFile,
    KernelSet,
    SourceKernel,
    evaluate_constant_terms,
)
from kdbcheck.model.contract.kernel_source.terms import Value, build_signature
from kdbcheck.model.contract.launch import Options
from kdbcheck.support.patterns import (
    filter_matching_names,
    is_pattern,
    is_pattern_match,
    may_overlap,
)

_MAX_COMBINATIONS = 128
_MAX_PARTS = 64

_Kernels = Mapping[str, tuple[SourceKernel, ...]]


class KernelBuilds:
    """The kernels that a file defines under one launch's options, or else under any options."""

    def __init__(self, file: KernelFile, options: Options) -> None:
        self._file = file
        self._options = options
        self._settings, self._unknown_defines = enumerate_define_combinations(options, file.options)
        self._kernel_sets = self._evaluate_all(others_unset=options.complete)
        self._resolved_variants = _collect_resolved_variants(self._kernel_sets)
        if self._resolved_variants and len(self._settings) > 1 and not options.complete:
            # Unseen options may leave only some settings unknown. Those keep their default variant.
            variants = _collect_resolved_variants(
                [*self._kernel_sets, *self._evaluate_all(others_unset=True)]
            )
            self._resolved_variants = {name: variants[name] for name in self._resolved_variants}
        self._complete = all(kernel_set.complete for kernel_set in self._kernel_sets)

    def find_matching_kernels(self, pattern: str) -> _Kernels:
        """Return the variants of the kernels that a launch's name or pattern matches."""
        if self._complete or not is_pattern(pattern):
            defined = {name for kernel_set in self._kernel_sets for name in kernel_set.kernels}
            names = sorted(filter_matching_names(pattern, defined))
            if names and all(name in self._resolved_variants for name in names):
                return {name: self._resolved_variants[name] for name in names}
        if names := filter_matching_names(pattern, self.kernels):
            return {name: self.kernels[name] for name in names}
        covering = tuple(
            kernel for kernel in self.name_patterns or () if is_pattern_match(kernel.name, pattern)
        )
        return {covering[0].name: covering} if covering else {}

    def list_kernel_by_setting(
        self, name: str
    ) -> list[tuple[Mapping[str, str], SourceKernel | None]]:
        """Return the kernel `name` under each combination of defines that may define it."""
        return [
            (setting, kernel_set.kernels.get(name))
            for setting, kernel_set in zip(self._settings, self._kernel_sets, strict=True)
            if name in kernel_set.kernels or not kernel_set.complete
        ]

    def may_define(self, pattern: str) -> bool:
        """Return whether a kernel that is missing from `kernels` may match `pattern`."""
        others = self.name_patterns
        return others is None or any(may_overlap(kernel.name, pattern) for kernel in others)

    @cached_property
    def kernels(self) -> _Kernels:
        """Each kernel's possible variants. A variant with no signature represents any signature."""
        any_options = self._file.get_variants()
        kernels = {**any_options, **self._resolved_variants}
        if not self._options.complete:
            # Unseen options may choose any listed variant. But a kernel that can be read without
            # them is not held to be unknown because some -D could redefine one of its types.
            default_variants = _collect_resolved_variants(self._evaluate_all(others_unset=True))
            for name, variants in default_variants.items():
                if name not in self._resolved_variants:
                    other_variants = (
                        variant for variant in any_options.get(name, ()) if variant.signature
                    )
                    kernels[name] = (*variants, *other_variants)
        for kernel_set in self._kernel_sets:
            for name, kernel in kernel_set.kernels.items():
                kernels.setdefault(name, (kernel,))
        return kernels

    @cached_property
    def name_patterns(self) -> tuple[SourceKernel, ...] | None:
        """Patterns that cover the names missing from `kernels`; None if those can be anything."""
        return (
            () if self._complete or self._file.names_complete else _list_name_patterns(self._file)
        )

    def _evaluate_all(self, others_unset: bool) -> list[KernelSet]:
        return [
            self._file.evaluate(defines, self._unknown_defines, others_unset)
            for defines in self._settings
        ]


def enumerate_define_combinations(
    options: Options, names: Collection[str]
) -> tuple[list[dict[str, str]], set[str]]:
    """Return each way a launch may set the defines `names`, and the names with unknown values."""
    relevant = [define for define in options.defines if define.name in names]
    choices = {
        define.name: [*define.values, *([] if define.always else [None])]
        for define in relevant
        if define.values is not None
    }
    while math.prod(map(len, choices.values())) > _MAX_COMBINATIONS:
        del choices[max(choices, key=lambda name: len(choices[name]))]
    assignments = [
        {name: value for name, value in zip(choices, values, strict=True) if value is not None}
        for values in itertools.product(*choices.values())
    ]
    return assignments, {define.name for define in relevant} - choices.keys()


def _collect_resolved_variants(kernel_sets: Iterable[KernelSet]) -> _Kernels:
    """Collect the variants that have a signature. Options that no path builds may yield none."""
    variants: dict[str, list[SourceKernel]] = defaultdict(list)
    for kernel_set in kernel_sets:
        for name, kernel in kernel_set.kernels.items():
            if kernel.signature is not None and kernel not in variants[name]:
                variants[name].append(kernel)
    return {name: tuple(kernels) for name, kernels in variants.items()}


def _list_name_patterns(file: KernelFile) -> tuple[SourceKernel, ...] | None:
    """Return patterns for every kernel under any options; None if `file` may define others."""
    values = evaluate_constant_terms(file.terms)
    if file.exhaustive is None or not values[file.exhaustive]:
        return None
    return tuple(
        SourceKernel(
            definition.name
            if isinstance(definition.name, str)
            else _build_name_pattern(file, definition.name, values),
            build_signature(values[definition.parameters]),
            definition.source,
        )
        for definition in file.definitions
        if values[definition.when] != 0
    )


def _build_name_pattern(file: KernelFile, name_term: int, values: Mapping[int, Value]) -> str:
    """Build the pattern of a name concatenated from options, with `*` for each unknown part."""
    parts: list[str] = []
    pending = [name_term]
    while pending:
        if len(parts) + len(pending) > _MAX_PARTS:
            return "*"
        index = pending.pop()
        if isinstance(text := values[index], str):
            parts.append(glob.escape(text))
        elif file.terms[index].op == "join":
            pending += reversed(file.terms[index].operands)
        else:
            parts.append("*")
    return "".join(parts)
