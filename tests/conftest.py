import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real faces and lists that DFACE_DATA names."""
    folder = os.environ.get("DFACE_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up("DFACE_DATA does not name the folder of real faces")
