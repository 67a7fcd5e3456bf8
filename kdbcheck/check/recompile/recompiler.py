"""Recompile the rows of a checked KDB, and compare each with its fresh build."""

import contextlib
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kdbcheck.check.recompile.build_mode import has_implicit_denormal_flush
from kdbcheck.check.recompile.comparison import Build, compare_builds, find_defaulted_bits
from kdbcheck.check.recompile.comparison_cache import ComparisonCache
from kdbcheck.check.recompile.recipes import RecipeFactory, get_max_code_object_version
from kdbcheck.check.rules import recompile_failed, undecided
from kdbcheck.check.scan.checked_kdb import CheckedKdb
from kdbcheck.kdb.codeobject.code import read_machine_code
from kdbcheck.kdb.codeobject.model import Binary, CodeObject, CodeObjectError
from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.model.results.depth import Depth, Recompilation, RecompileOutcome
from kdbcheck.model.results.finding import Finding, Remedy, Verdict
from kdbcheck.rocm.compiler.builder import Builder
from kdbcheck.rocm.compiler.failures import FREE_DISK_SPACE
from kdbcheck.rocm.compiler.model import BuildFailure, KernelLanguage, Recipe
from kdbcheck.support.errors import KdbcheckError


class Recompiler:
    """Compiles the rows of one KDB from their keys."""

    def __init__(self, checked: CheckedKdb, builder: Builder) -> None:
        self._checked_kdb = checked
        self.builder = builder
        self._recipes = RecipeFactory(list(checked.rows.values()), checked.scan, builder.llvm)
        self._defaulted_bits: dict[str, dict[int, int]] = {}
        self._builder_by_row: dict[int, Builder] = {}  # that of each row's latest build

    def build_rows(
        self, row_ids: Iterable[int], link_assembly: bool = True, for_storage: bool = False
    ) -> Generator[tuple[list[int], bytes | BuildFailure]]:
        """Yield each distinct binary once, with the ids of the rows that it belongs to."""
        rows_by_builder: dict[Builder, dict[Recipe, list[int]]] = defaultdict(dict)
        for row_id in row_ids:
            recipe = self._recipes.derive_recipe(self._checked_kdb.rows[row_id])
            if isinstance(recipe, BuildFailure):
                yield [row_id], recipe
                continue
            builder = self._select_builder(row_id, recipe, for_storage)
            if isinstance(builder, BuildFailure):
                yield [row_id], builder
                continue
            self._builder_by_row[row_id] = builder
            version = min(recipe.code_object_version, get_max_code_object_version(builder.llvm))
            recipe = replace(recipe, code_object_version=version)
            if recipe.language is KernelLanguage.ASSEMBLY:
                recipe = replace(recipe, linked=link_assembly)
            rows_by_builder[builder].setdefault(recipe, []).append(row_id)
        label = f"Compiling for {Path(self._checked_kdb.scan.path).name}"
        for builder, rows_by_recipe in rows_by_builder.items():
            with contextlib.closing(builder.build_recipes(rows_by_recipe, label)) as builds:
                for recipe, built in builds:
                    # Every later build would fail in the same way.
                    if isinstance(built, BuildFailure) and built.next_step == FREE_DISK_SPACE:
                        row = f"row {rows_by_recipe[recipe][0]} ({recipe.kernel_file})"
                        raise KdbcheckError(f"cannot compile {row}: {built.cause}", FREE_DISK_SPACE)
                    yield rows_by_recipe[recipe], built

    def list_used_builders(self) -> list[Builder]:
        """Return the builders that rows were given to, or else the default one."""
        return list(dict.fromkeys(self._builder_by_row.values())) or [self.builder]

    def describe_compilers(self) -> str:
        return " and ".join(dict.fromkeys(map(str, self.list_used_builders())))

    def _select_builder(
        self, row_id: int, recipe: Recipe, for_storage: bool
    ) -> Builder | BuildFailure:
        """Return the builder for `recipe`. A stored binary must select the one that produced it.

        A library has one build mode. A source tree supports both, so the row's binary decides.
        """
        if self._checked_kdb.scan.host.library:
            return self.builder
        if recipe.language is KernelLanguage.OPENCL:
            codes = (old.code for old in self.read_old_builds(row_id))
            uses_clang = any(code and has_implicit_denormal_flush(code, recipe) for code in codes)
        else:
            # Only a MIOpen that starts clang writes offload bundles. A stored binary is unbundled.
            content = self._checked_kdb.rows[row_id].content
            uses_clang = not for_storage and isinstance(content, Binary) and content.bundled
        return self._clang_builder if uses_clang else self.builder

    @cached_property
    def _clang_builder(self) -> Builder | BuildFailure:
        try:
            return self.builder.create_clang_builder()
        except KdbcheckError as error:
            return BuildFailure(f"its binary requires clang, and {error.cause}", error.next_step)

    def read_old_builds(self, row_id: int) -> list[Build]:
        """Return the code objects of a row that its device could run."""
        objects = self._recipes.list_runnable_objects(self._checked_kdb.rows[row_id])
        return [_read_build(code, self._checked_kdb.read_row_binary(row_id)) for code in objects]

    def drop_resolved_findings(
        self, findings: Sequence[Finding], fresh: CodeObject
    ) -> list[Finding]:
        """Drop the undecided findings that the build `fresh` resolves.

        A library host is checked by its kernel source alone.
        """
        return (
            self._drop_undecided_findings(findings)
            if _has_all_signatures(fresh)
            else list(findings)
        )

    def verify_rows(self) -> None:
        """Compare each row that the static checks have not rejected with a fresh build."""
        checked, builder = self._checked_kdb, self.builder
        comparison_cache = ComparisonCache(checked, builder.settings.cache, builder.version)
        outcomes = dict.fromkeys(checked.rows, RecompileOutcome.SKIPPED)
        findings: dict[int, list[Finding]] = {}
        pending_ids = [
            row.id for row in checked.result.rows if self._needs_verification(row.id, row.verdict)
        ]
        # Assembly is first compared unlinked, which starts one process where a build starts three.
        for link_assembly in (False, True):
            unproven_ids = []
            with contextlib.closing(self.build_rows(pending_ids, link_assembly)) as builds:
                for row_ids, built in builds:
                    for row_id in row_ids:
                        outcomes[row_id], findings[row_id], needs_linking = self._compare_row(
                            row_id, built, comparison_cache
                        )
                        if needs_linking:
                            unproven_ids.append(row_id)
            pending_ids = unproven_ids
        comparison_cache.save()
        checked.replace_findings(findings)
        checked.result = replace(
            checked.result,
            depth=Depth.RECOMPILE,
            recompilation=Recompilation(
                self.describe_compilers(), outcomes, builder.settings.compiler
            ),
        )

    def _needs_verification(self, row_id: int, verdict: Verdict) -> bool:
        if verdict is not Verdict.STALE:
            return verdict in (Verdict.COMPATIBLE, Verdict.UNDECIDED)
        # A source bug may be on an accept list, and must not hide an outdated binary.
        return not any(
            finding.remedy is Remedy.REGENERATE and self._checked_kdb.checker.get_verdict(finding)
            for finding in self._checked_kdb.get_findings(row_id)
        )

    def _compare_row(
        self, row_id: int, built: bytes | BuildFailure, comparison_cache: ComparisonCache
    ) -> tuple[RecompileOutcome, list[Finding], bool]:
        """Return a row's outcome and findings, and whether a linked build must confirm them."""
        if isinstance(built, BuildFailure):
            return self._report_build_failure(row_id, built)
        recipe = self._recipes.derive_recipe(self._checked_kdb.rows[row_id])
        assert isinstance(recipe, Recipe)
        defaulted_bits = self._get_defaulted_bits(recipe)
        key = comparison_cache.compute_key(row_id, built, recipe, defaulted_bits)
        findings = self._checked_kdb.get_findings(row_id)
        if cached := comparison_cache.get(key):
            return (
                cached[0],
                self._drop_undecided_findings(findings) if cached[1] else findings,
                False,
            )
        fresh = parse_fresh_build(built)
        if isinstance(fresh, BuildFailure):
            return self._report_build_failure(row_id, fresh)
        new_findings: list[Finding] = []
        outcome, has_signatures = RecompileOutcome.CODE_NOT_COMPARED, False
        # Of a bundle's several entries, the one with the fresh build's features can equal it.
        old_builds = self.read_old_builds(row_id)
        if old := min(
            old_builds,
            key=lambda build: build.metadata.target != fresh.metadata.target,
            default=None,
        ):
            version = self._builder_by_row[row_id].version
            outcome, new_findings = compare_builds(
                old, fresh, recipe.language, version, defaulted_bits
            )
            has_signatures = _has_all_signatures(old.metadata) and _has_all_signatures(
                fresh.metadata
            )
        needs_linking = _needs_linking(fresh, outcome)
        if not new_findings and not needs_linking:
            comparison_cache.add(key, (outcome, has_signatures))
        findings = [*findings, *new_findings]
        return (
            outcome,
            self._drop_undecided_findings(findings) if has_signatures else findings,
            needs_linking,
        )

    def _report_build_failure(
        self, row_id: int, failure: BuildFailure
    ) -> tuple[RecompileOutcome, list[Finding], bool]:
        message = f"The row was not compared with a fresh build: {failure}"
        finding = recompile_failed.RULE.build_finding(message, cause=failure.cause)
        return RecompileOutcome.NOT_BUILT, [*self._checked_kdb.get_findings(row_id), finding], False

    def _get_defaulted_bits(self, recipe: Recipe) -> dict[int, int]:
        if recipe.language is not KernelLanguage.ASSEMBLY or not recipe.target.startswith("gfx1"):
            return {}
        name = recipe.kernel_file
        if name not in self._defaulted_bits:
            self._defaulted_bits[name] = find_defaulted_bits(self.builder.read_source_files(name))
        return self._defaulted_bits[name]

    def _drop_undecided_findings(self, findings: Sequence[Finding]) -> list[Finding]:
        contract = self._checked_kdb.scan.host.contract
        is_resolved = contract and contract.kernels_only
        return [
            finding
            for finding in findings
            if not (is_resolved and finding.rule == undecided.RULE.id)
        ]


def parse_fresh_build(built: bytes | BuildFailure) -> Build | BuildFailure:
    if isinstance(built, BuildFailure):
        return built
    try:
        return _read_build(read_binary(built).objects[0], built)
    except CodeObjectError as error:
        return BuildFailure(
            f"the compiler's output cannot be used: {error}",
            "Give another --compiler, or --no-cache if this one has been mended",
        )


def _read_build(metadata: CodeObject, binary: bytes) -> Build:
    try:
        return Build(metadata, read_machine_code(binary, metadata.bundle_id))
    except CodeObjectError:
        return Build(metadata, None)


def _needs_linking(fresh: Build, outcome: RecompileOutcome) -> bool:
    if fresh.metadata.linked:
        return False
    return not (outcome is RecompileOutcome.IDENTICAL and fresh.code and fresh.code.is_final)


def _has_all_signatures(code: CodeObject) -> bool:
    return code.kernels is not None and all(kernel.signature is not None for kernel in code.kernels)
