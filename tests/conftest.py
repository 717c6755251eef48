import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech and other toolkits' files; tests that need it skip without it."""
    folder = Path(os.environ.get("SENONE_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "corpora").is_dir():
        pytest.skip("no test data; set SENONE_TEST_DATA")
    return folder
