"""Compare the launches that kdbcheck derives with those that the compiled solvers make."""

import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from fuzz.differential.compiler import CLANG, ComparisonResult, compile_valid_programs
from fuzz.differential.grammar import Program, generate_program, load_grammar
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.signature import ArgKind, StructField
from kdbcheck.source.extract import read_launches
from kdbcheck.source.repository.tree import DirectoryTree
from kdbcheck.support.cache import Cache
from tests.helpers import SOURCE

INCLUDE = Path(__file__).with_name("include")
OPTIONS = [
    *("--driver-mode=g++", "-std=c++20"),
    *(f"-I{directory}" for directory in (INCLUDE, "src/include", "include", SOURCE / "extern")),
    *("-x", "c++", "-"),
]


class TracedLaunch(NamedTuple):
    """One launch of a compiled solver."""

    kernel: str
    work_group_size: int
    args: tuple[str, ...]  # offset:size:kind
    types: tuple[str, ...]


class StructMember(NamedTuple):
    """A member of a struct that a solver passes, as kdbcheck derived it."""

    program: str
    struct: str
    field: StructField


def check_launches(seeds: range, directory: Path) -> Iterator[ComparisonResult]:
    """Generate, compile, run and derive one batch of solvers."""
    grammar = load_grammar("types", "launches")
    programs = [generate_program(grammar, seed) for seed in seeds]
    shutil.copytree(SOURCE / "include", directory / "include")
    shutil.copytree(SOURCE / "src/include", directory / "src/include")
    shutil.copy(INCLUDE / "problem.hpp", directory / "src/include")
    for program in programs:
        (directory / f"src/{program.name}.cpp").write_text(program.text, "utf-8")
    valid = _compile_programs(programs, directory)
    for program in set(programs) - set(valid):
        (directory / f"src/{program.name}.cpp").unlink()
    traces = _trace_launches(directory) if valid else {}
    launches, coverage = read_launches(DirectoryTree(directory, ""), Cache())
    unresolved = {Path(site.source.path).stem for site in coverage.unresolved}
    member_errors = _check_member_layouts(
        sorted(set(_list_struct_members(launches, traces)), key=str), directory
    )
    for program in valid:
        derived = [launch for launch in launches if launch.kernel_file == f"{program.name}.cpp"]
        is_complete = program.name not in unresolved
        disagreement = _find_disagreement(
            derived, traces[program.name], is_complete
        ) or member_errors.get(program.name)
        yield ComparisonResult(
            program, is_complete and not any(launch.doubt for launch in derived), disagreement
        )


def _compile_programs(programs: Sequence[Program], directory: Path) -> list[Program]:
    def make_unit(batch: Sequence[Program]) -> str:
        includes = "".join(f'#include "src/{program.name}.cpp"\n' for program in batch)
        solve = "Trace([](const Problem& p) {{ return {}().GetSolution({{}}, p); }});\n"
        calls = "".join(solve.format(program.name) for program in batch)
        return f"#include <trace.hpp>\n{includes}int main() {{ using namespace miopen;\n{calls}}}"

    return compile_valid_programs(programs, make_unit, OPTIONS, directory)


def _trace_launches(directory: Path) -> dict[str, set[TracedLaunch]]:
    traces = defaultdict(set)
    for line in subprocess.check_output([directory / "output"], text=True).splitlines():
        file, kernel, size, *args = line.split("\t")
        layout = tuple(arg.partition(";")[0] for arg in args)
        types = tuple(arg.partition("T = ")[2][:-1] for arg in args)
        traces[Path(file).stem].add(TracedLaunch(kernel, int(size), layout, types))
    return traces


def _list_struct_members(
    launches: Sequence[Launch], traces: dict[str, set[TracedLaunch]]
) -> Iterator[StructMember]:
    for launch in launches:
        program = Path(launch.kernel_file).stem
        matching = {
            trace.types for trace in traces.get(program, ()) if _is_matching_trace(launch, trace)
        }
        for types in matching if len(matching) == 1 and not launch.doubt else ():
            for arg, struct in zip(launch.signature.args, types, strict=True):
                yield from (StructMember(program, struct, field) for field in arg.fields)


def _check_member_layouts(members: Sequence[StructMember], directory: Path) -> dict[str, str]:
    """Check each of `members`, by name, against the compiler. Return disagreements by program."""
    if not members:
        return {}
    includes = "".join(f'#include "src/{name}.cpp"\n' for name in {x.program for x in members})
    paths = (f".{x.field.name}" if x.field.name[:1].isalpha() else x.field.name for x in members)
    calls = "".join(
        f"Describe((*reinterpret_cast<{member.struct}*>(object)){path});\n"
        for member, path in zip(members, paths, strict=True)
    )
    unit = f"#include <members.hpp>\n{includes}int main() {{ using namespace miopen;\n{calls}}}"
    command = [CLANG, "-w", "-fno-access-control", "-o", "members", *OPTIONS]
    subprocess.run(command, input=unit, cwd=directory, text=True, check=True)
    compiled_layouts = subprocess.check_output([directory / "members"], text=True).split()
    disagreements = {}
    for (program, struct, field), expected in zip(members, compiled_layouts, strict=True):
        kind = field.form.value if field.form else "pointer"
        if expected != f"{field.offset}:{field.size}:{field.count}:{kind}":
            disagreements[program] = f"{struct} has {expected}, not {field}"
    return disagreements


def _find_disagreement(
    derived: Sequence[Launch], traces: set[TracedLaunch], is_complete: bool
) -> str | None:
    """Describe the differences between `derived` and `traces`, or return None.

    A launch that is not derived is a false negative. A certain launch that never runs is a false
    positive.
    """
    missed = [
        trace
        for trace in traces
        if not any(_is_matching_trace(launch, trace) for launch in derived)
    ]
    lines = [f"not derived: {trace[:3]}" for trace in sorted(missed) if is_complete]
    for launch in (launch for launch in derived if not launch.doubt):
        sizes = {trace.work_group_size for trace in traces if _is_matching_trace(launch, trace)}
        if not sizes or not sizes.issuperset(launch.work_group_sizes):
            lines.append(
                f"never runs: {launch.kernel} {launch.work_group_sizes} {_format_arguments(launch)}"
            )
    return "\n".join(lines) or None


def _is_matching_trace(launch: Launch, trace: TracedLaunch) -> bool:
    args = _format_arguments(launch)
    return (
        fnmatchcase(trace.kernel, launch.kernel)
        and trace.work_group_size in (launch.work_group_sizes or [trace.work_group_size])
        and len(args) == len(trace.args)
        and all(map(fnmatchcase, trace.args, args, strict=False))
    )


def _format_arguments(launch: Launch) -> list[str]:
    """Format the arguments as the tracer does, with `*` for a kind that was not derived."""
    kinds = (
        "pointer" if arg.kind is ArgKind.POINTER else arg.form.value if arg.form else "*"
        for arg in launch.signature.args
    )
    pairs = zip(launch.signature.args, kinds, strict=True)
    return [f"{arg.offset}:{arg.size}:{kind}" for arg, kind in pairs]
