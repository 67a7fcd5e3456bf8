"""Serialize the doctor report as JSON, as specified by schemas/doctor.schema.json."""

from typing import Any

from kdbcheck.model.kdb_name import KdbName
from kdbcheck.report.formats.json import serialize_summary
from kdbcheck.rocm.compiler.failures import find_missing_component
from kdbcheck.rocm.compiler.model import KernelLanguage
from kdbcheck.rocm.compiler.selection import AnyToolchain
from kdbcheck.rocm.model import Gpu, Install, Packaging
from kdbcheck.support.version import __version__
from kdbcheck.tools.doctor.checks.compiler import find_default_toolchain
from kdbcheck.tools.doctor.model import DatabaseFile, DoctorFinding, DoctorReport, TuningFile

Json = dict[str, Any]


def serialize_doctor_report(report: DoctorReport) -> Json:
    inventory = report.inventory
    return {
        "schema": 1,
        "kdbcheck": __version__,
        "environment": dict(inventory.machine.list_relevant_variables()),
        "gpus": [_serialize_gpu(gpu) for gpu in inventory.gpus],
        "installs": [_serialize_install(install) for install in inventory.installs],
        "caches": [_serialize_cache(database) for database in inventory.databases],
        "rebuilding": _serialize_rebuild_support(
            find_default_toolchain(inventory, inventory.installs)
        ),
        "tuning_databases": [_serialize_tuning_file(file) for file in inventory.tuning_files],
        "findings": [_serialize_finding(finding) for finding in report.findings],
        "searched": [
            {"for": searched.purpose, "path": str(searched.path), "found": searched.found}
            for searched in inventory.searched
        ],
    }


def _serialize_device(name: KdbName) -> Json:
    return {"arch": name.arch, "compute_units": name.compute_units, "xnack": name.xnack}


def _serialize_gpu(gpu: Gpu) -> Json:
    return {
        "hardware": _serialize_device(gpu.hardware) if gpu.hardware else None,
        "effective": _serialize_device(gpu.effective),
        "origin": gpu.origin,
        "overrides": list(gpu.overrides),
    }


def _serialize_install(install: Install) -> Json:
    return {
        "kind": "pytorch" if install.packaging is Packaging.PYTORCH_WHEEL else "rocm",
        "packaging": install.packaging.value,
        "path": str(install.root),
        "library": str(install.library) if install.library else None,
        "rocm": install.rocm,
        "miopen": install.miopen,
        "torch": install.torch,
    }


def _serialize_cache(database: DatabaseFile) -> Json:
    result = database.result
    return {
        "path": str(database.path),
        "kind": database.kind.value,
        "in_use": database.in_use,
        "host": result.host if result else None,
        "summary": serialize_summary(result) if result else None,
    }


def _serialize_rebuild_support(toolchain: AnyToolchain | None) -> Json:
    return {
        "compiler": toolchain and str(toolchain.path),
        "languages": [
            language.value
            for language in KernelLanguage
            if not find_missing_component(toolchain, language)
        ],
    }


def _serialize_tuning_file(file: TuningFile) -> Json:
    content, absent = file.content, file.absent_solvers
    return {
        "path": str(file.path),
        "kind": file.name.kind.value,
        "user": file.name.is_user,
        "records": content.solvers.total() if content else None,
        "damaged": list(content.damaged) if content else None,
        "unknown_solvers": None if absent is None else sorted(absent),
    }


def _serialize_finding(finding: DoctorFinding) -> Json:
    return {
        "rule": finding.id,
        "severity": finding.severity.value,
        "path": str(finding.path) if finding.path else None,
        "message": finding.message,
        "command": finding.command,
    }
