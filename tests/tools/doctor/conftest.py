from tests.helpers.mock_machine import bundles, good_rows, old_rows, site  # noqa: F401
