"""Derive a row's `Recipe`: its key, with the target features and version of its old binary."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.kdb.codeobject.model import Binary, CodeObject, Feature
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.kdb.targets.device import Device, infer_device
from kdbcheck.kdb.targets.loading import (
    has_strict_features,
    is_generic,
    is_isa_compatible,
    select_loaded_objects,
)
from kdbcheck.kdb.targets.runtimes import NEWEST_KNOWN_CODE_OBJECT, find_runtime
from kdbcheck.model.processors import PROCESSORS
from kdbcheck.rocm.compiler.failures import NOT_A_SOURCE
from kdbcheck.rocm.compiler.model import BuildFailure, KernelLanguage, Recipe, detect_language
from kdbcheck.rocm.compiler.options import validate_options
from kdbcheck.rocm.install_layouts import identify_install

# Every ROCm from 4.1 on loads it, and every clang from 13 on writes it.
_SAFE_VERSION = 4
_FIRST_LLVM_WITH = {5: 15, 6: 19}
_SIGNS = {Feature.ON: "+", Feature.OFF: "-"}


def get_max_code_object_version(llvm: int) -> int:
    """Return the highest code object version that LLVM of major version `llvm` writes."""
    too_new = [version for version, first in _FIRST_LLVM_WITH.items() if llvm < first]
    return min(too_new, default=NEWEST_KNOWN_CODE_OBJECT + 1) - 1


class RecipeFactory:
    """Derives the recipes of one file's rows.

    A row with no usable binary takes its target features and version from the other rows.
    """

    def __init__(self, rows: Sequence[DecodedRow], scan: ScanContext, llvm: int) -> None:
        self._rows = rows
        self._kdb_name = scan.name
        library = scan.host.library
        rocm = scan.host.rocm or (identify_install(library.path).rocm if library else None)
        self._runtime = find_runtime(rocm)
        self._newest_version = min(
            get_max_code_object_version(llvm),
            self._runtime.newest_code_object if self._runtime else NEWEST_KNOWN_CODE_OBJECT,
        )

    def derive_recipe(self, row: DecodedRow) -> Recipe | BuildFailure:
        kernel_file, _ = split_object_name(row.kernel_name)
        language = detect_language(kernel_file)
        if language is None:
            return NOT_A_SOURCE
        options = validate_options(row.options)
        if isinstance(options, BuildFailure):
            return options
        device = infer_device(row.options, self._kdb_name)
        if device is None:
            return BuildFailure(
                "neither its key nor the file's name gives a processor",
                "Name the file as MIOpen does, such as gfx942.kdb",
            )
        reference_objects = self.list_runnable_objects(row) or self._find_typical_objects(
            device.processor, language
        )
        preferred_version = max(
            _SAFE_VERSION, min((code.version for code in reference_objects), default=0)
        )
        version = min(preferred_version, self._newest_version)
        return Recipe(
            kernel_file,
            language,
            options,
            self._build_target_id(device, reference_objects, version),
            version,
        )

    def list_runnable_objects(self, row: DecodedRow) -> tuple[CodeObject, ...]:
        """Return the code objects of `row` that its device could run."""
        device = infer_device(row.options, self._kdb_name)
        if not isinstance(row.content, Binary) or device is None:
            return ()
        loaded = select_loaded_objects(row.content, device)
        return tuple(code for code in loaded if is_isa_compatible(code.target, device) is not False)

    def _build_target_id(
        self, device: Device, reference_objects: Sequence[CodeObject], version: int
    ) -> str:
        target = device.processor
        loads_generic = version >= 6 and (not self._runtime or self._runtime.loads_generic_targets)
        if reference_objects and is_generic(reference_objects[0].target) and loads_generic:
            target = str(reference_objects[0].target.processor)
        processor_info = PROCESSORS.get(device.processor)
        for feature, setting in (("sramecc", device.sramecc), ("xnack", device.xnack)):
            built_settings = {
                getattr(code.target, feature)
                for code in reference_objects
                if has_strict_features(code)
            }
            sign = _SIGNS.get(next(iter(built_settings))) if len(built_settings) == 1 else None
            # The device's own setting overrides a conflicting one, and supplies a missing one.
            if setting and (sign or len(built_settings) != 1):
                sign = "+" if setting.on else "-"
            if sign and (processor_info is None or getattr(processor_info, feature)):
                target += f":{feature}{sign}"
        return target

    def _find_typical_objects(
        self, processor: str, language: KernelLanguage
    ) -> tuple[CodeObject, ...]:
        """Return an object of the most common kind for `language`, or else for any language."""
        ranked = [kind for kind in self._kinds if kind[0] == processor]
        ranked.sort(key=lambda kind: kind[1] is not language)
        return (ranked[0][2],) if ranked else ()

    @cached_property
    def _kinds(self) -> list[tuple[str | None, KernelLanguage | None, CodeObject]]:
        counts = Counter(
            (
                code.target.processor,
                detect_language(split_object_name(row.kernel_name)[0]),
                CodeObject(code.version, code.target, None),
            )
            for row in self._rows
            for code in self.list_runnable_objects(row)
        )
        return [kind for kind, _ in counts.most_common()]
