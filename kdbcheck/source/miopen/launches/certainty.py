"""Whether a launch is feasible for some input, or may be an artefact of the evaluation.

Both sides of an unsupported branch are followed, though only one may ever run.

Each unknown value is a program input, a function of inputs, or a loss of precision. A launch is
certain if some input leads to it regardless of the values of the last kind. Otherwise its `doubt`
field states the reason. An outcome of a comparison counts as feasible only if sampled integer
inputs produce it.

Two inputs may express the same fact, such as a tensor's rank. If one selects the kernel and the
other selects the arguments, each pair is `UNCORRELATED`. If the other instead guards the launch,
and both are compared with a number above 1, the launch is `GUARDED`. `pairing` then clears these
reasons where the kernel sources make the pairing irrelevant.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from tree_sitter import Node

from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, NEVER, Diagram
from kdbcheck.source.cpp.symbolic.provenance import Provenance, ProvenanceAnalysis
from kdbcheck.source.cpp.symbolic.witnesses import compute_witnessed_condition
from kdbcheck.source.miopen.launches.call_resolution import CallTarget, ResolvedCall
from kdbcheck.source.miopen.profile import SETTING
from kdbcheck.support.patterns import is_pattern

_UNSUPPORTED_BRANCH = "it depends on a branch or index that is not understood"
UNCORRELATED = "its kernel and its arguments are chosen by conditions that are not known to agree"
GUARDED = "its kernel is chosen by a condition that is not known to agree with the launch's guard"


class FeasibilityChecker:
    """Checks the feasibility of the calls of one evaluation."""

    def __init__(
        self, calls: Sequence[ResolvedCall], all_resolved: bool, interpreter: Interpreter
    ) -> None:
        """Initialize. `all_resolved` is False if the evaluation also has unresolved calls."""
        self._condition_solver, self._diagrams = interpreter.prover, interpreter.prover.diagrams
        self._origins = ProvenanceAnalysis(SETTING)
        self._by_kernel: dict[CallTarget, list[ResolvedCall]] = defaultdict(list)
        self._by_layout: dict[object, list[ResolvedCall]] = defaultdict(list)
        for call in calls:
            self._by_kernel[call.target].append(call)
            self._by_layout[call.signature.layout].append(call)
        self._launching = {call.when for call in calls} if all_resolved else {ALWAYS}
        self._path_condition = interpreter.path_condition
        self._cache: dict[tuple[Diagram, Provenance], bool] = {}
        self._witnessed: dict[int, Diagram] = {}

    @cached_property
    def _runs(self) -> Diagram:
        """The paths that launch and complete. Other paths are not alternatives to a launch."""
        launching = self._diagrams.disjoin_all(self._launching)
        return (
            self._diagrams.conjoin(
                launching, self._condition_solver.to_diagram(self._path_condition)
            )
            or launching
        )

    def is_certain(self, when: Diagram, threshold: Provenance = Provenance.LOST) -> bool:
        """Return whether some input satisfies `when` for all values of the untrusted unknowns.

        An unknown is untrusted if its provenance is at least `threshold`.
        """
        if (when, threshold) not in self._cache:
            diagrams = self._diagrams
            unknowns = self._find_untrusted_variables(when, threshold)
            otherwise = diagrams.conjoin(self._runs, diagrams.negate(when)) if unknowns else NEVER
            # A path still counts as an alternative if it is unknown whether it throws.
            unknowns |= self._find_untrusted_variables(otherwise, Provenance.LOST)
            avoidable = diagrams.drop_quantified(otherwise, unknowns.__contains__)
            self._cache[when, threshold] = not diagrams.implies(
                self._restrict_to_witnessed(when), avoidable
            )
        return self._cache[when, threshold]

    def get_uncertainty_reason(self, call: ResolvedCall, has_data_types: bool) -> str | None:
        """Return why the kernel may never receive the layout of `call`; None if certain."""
        layout, same_kernel = call.signature.layout, self._by_kernel[call.target]
        same_layout = [other for other in same_kernel if other.signature.layout == layout]
        when = self._diagrams.disjoin_all(other.when for other in same_layout)
        if not self.is_certain(when):
            return _UNSUPPORTED_BRANCH
        # One argument list may have a layout for each data type, and those layouts do not conflict.
        list_keys = set(map(_get_argument_list_key, same_layout)) if has_data_types else set()
        other_layouts = [
            other.when
            for other in same_kernel
            if other.signature.layout != layout and _get_argument_list_key(other) not in list_keys
        ]
        other_kernels = [
            other.when for other in self._by_layout[layout] if other.target != call.target
        ]
        # A name with a wildcard represents several kernels, selected by a computed number.
        is_cross_product = other_layouts and (other_kernels or is_pattern(call.target.name or ""))
        if is_cross_product and (
            not self._is_chosen_by_one_unknown(when, other_layouts, other_kernels)
            or not self.is_certain(when, Provenance.COMPUTED)
            or self._requires_unmentioned_value(when, other_layouts)
        ):
            return UNCORRELATED
        if not other_layouts and other_kernels and self._is_guarded_by_other_unknown(call, when):
            return GUARDED
        return None

    def _is_guarded_by_other_unknown(self, call: ResolvedCall, when: Diagram) -> bool:
        """Whether one number selects the kernel, and another guards all launches of its layout.

        Both may state one fact, such as a tensor's rank, and then the kernel is never selected.
        Unknowns that are only compared with 0 or 1 are flags, which count as independent.
        """
        diagrams = self._diagrams
        guard = diagrams.disjoin_all(each.when for each in self._by_layout[call.signature.layout])
        rivals = [
            each.when
            for target, calls in self._by_kernel.items()
            if target != call.target
            for each in calls
        ]
        has_selector = has_guard = False
        for variable in diagrams.collect_variables(when):
            if max(self._condition_solver.compared.get(variable, ()), default=0) <= 1:
                continue
            values = diagrams.drop_quantified(when, variable.__ne__)
            if any(diagrams.conjoin(values, each) == NEVER for each in rivals):
                has_selector |= not diagrams.implies(guard, values)
            else:
                has_guard |= diagrams.drop_quantified(guard, variable.__ne__) != ALWAYS
        return has_selector and has_guard

    def _is_chosen_by_one_unknown(
        self, when: Diagram, other_layouts: Collection[Diagram], other_kernels: Collection[Diagram]
    ) -> bool:
        """Return whether one unknown excludes all of `other_layouts` and one of `other_kernels`.

        Two unknowns may represent one fact, as the sizes of a tensor's lengths and strides do.
        """
        diagrams = self._diagrams
        for variable in sorted(diagrams.collect_variables(when)):
            values = diagrams.drop_quantified(when, variable.__ne__)
            if (
                values != ALWAYS
                and all(diagrams.conjoin(values, other) == NEVER for other in other_layouts)
                and any(diagrams.conjoin(values, other) == NEVER for other in other_kernels)
            ):
                return True
        return False

    def _find_untrusted_variables(self, when: Diagram, threshold: Provenance) -> set[int]:
        return {
            variable
            for variable in self._diagrams.collect_variables(when)
            if (
                max(map(self._origins.classify_value, self._condition_solver.subjects[variable]))
                or Provenance.LOST
            )
            >= threshold
        }

    def _restrict_to_witnessed(self, when: Diagram) -> Diagram:
        """Remove from `when` the outcomes that have no integer witness, such as `n % 2 == 2`."""
        for variable in sorted(self._diagrams.collect_variables(when)):
            if variable not in self._witnessed:
                self._witnessed[variable] = compute_witnessed_condition(
                    variable, self._condition_solver
                )
            when = self._diagrams.conjoin(when, self._witnessed[variable])
        return when

    def _requires_unmentioned_value(self, when: Diagram, others: Collection[Diagram]) -> bool:
        """Return whether `when` needs a value that the code never mentions, unlike `others`.

        A name selected by `rank != 5` and arguments selected by `rank == 4` are mismatched only for
        other ranks, which may not exist.
        """
        diagrams = self._diagrams
        for variable in diagrams.collect_variables(when) & self._condition_solver.compared.keys():
            numbers = self._condition_solver.compared[variable]
            mentioned = diagrams.disjoin_all(
                diagrams.make_equal_to(variable, number) for number in numbers
            )
            if numbers == {0} or diagrams.conjoin(when, mentioned) != NEVER:
                continue
            if any(diagrams.conjoin(other, mentioned) != NEVER for other in others):
                return True
        return False


def _get_argument_list_key(call: ResolvedCall) -> tuple[Node, int]:
    return call.call.node, len(call.signature.args)
