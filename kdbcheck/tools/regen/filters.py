"""Filters for the problems that may make MIOpen build a row, which the row does not record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kdbcheck.kdb.store.keys import parse_options, split_object_name
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.contract.options import get_enabled_data_types, select_launches
from kdbcheck.model.data_types import convert_type_enumerators, find_first_data_type
from kdbcheck.tools.operations.model import Convolution, DataType, Direction
from kdbcheck.tools.operations.names import infer_direction
from kdbcheck.tools.regen.jobs import RebuildJob


@dataclass(frozen=True)
class ProblemFilter:
    """The solver, data types and direction of the problems that may build a row."""

    solver: str  # with no template arguments
    types: frozenset[DataType]  # empty for any
    direction: Direction | None

    def is_matching_problem(self, problem: Convolution) -> bool:
        type_matches = not self.types or problem.types[0] in self.types
        return type_matches and self.direction in (None, problem.direction)


def derive_filters(job: RebuildJob, index: LaunchIndex) -> frozenset[ProblemFilter]:
    """Derive the problem filters for the row of `job`.

    The data type comes from the options, or else from the launch, or else from the kernel and file
    names.
    """
    kernel_file, _ = split_object_name(job.row.kernel_file)
    defines = parse_options(job.row.options).defines
    launches = select_launches(index.find_file_launches(kernel_file).launches, defines)
    filters: set[ProblemFilter] = set()
    for kernel, solvers, enumerators in _list_affected_kernels(job, launches):
        named_type = find_first_data_type(kernel) or find_first_data_type(kernel_file)
        types = convert_type_enumerators(get_enabled_data_types(defines) or enumerators)
        types = types or frozenset([named_type] if named_type else [])
        direction = infer_direction(kernel) or infer_direction(kernel_file)
        filters.update(ProblemFilter(solver, types, direction) for solver in solvers)
    return frozenset(filters)


def _list_affected_kernels(
    job: RebuildJob, launches: Sequence[Launch]
) -> Iterator[tuple[str, tuple[str, ...], tuple[str, ...]]]:
    """Yield each kernel that has a finding, with its solvers and data types."""
    for finding in job.findings:
        if finding.solvers:
            same_location = [launch for launch in launches if launch.source == finding.source]
            matching = [
                launch for launch in same_location if launch.signature == finding.expected
            ] or same_location
            has_types = all(launch.data_types for launch in matching)
            types = (
                tuple(name for launch in matching for name in launch.data_types)
                if has_types
                else ()
            )
            yield finding.kernel or "", finding.solvers, types
        else:
            # A corrupt row, or one for the wrong target, affects every launch from its file.
            yield from (("", launch.solvers, launch.data_types) for launch in launches)
