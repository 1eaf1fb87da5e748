import pytest

from tests.services.tripwire import Tripwire


@pytest.fixture
def tripwire(tmp_path_factory):
    return Tripwire(tmp_path_factory.mktemp("tripwire"))
