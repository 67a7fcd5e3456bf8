"""The paths of the package and its data files."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]


def get_schemas_directory() -> Path:
    """Return the schemas directory: inside the package in a wheel, beside it in a checkout."""
    installed = PACKAGE_DIRECTORY / "schemas"
    return installed if installed.is_dir() else PACKAGE_DIRECTORY.parent / "schemas"
