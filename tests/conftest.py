import os

import pytest
from hypothesis import settings

from fineweb_lab.store import Store
from tests.support import InlineExecutor

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test may send anything to W&B under the developer's own key.
os.environ["WANDB_MODE"] = "offline"


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path / "store")


@pytest.fixture
def executor(store):
    return InlineExecutor(store)


@pytest.fixture(scope="session")
def shared_executor(tmp_path_factory):
    """For tests that need the blocklist or the sample, which take seconds to prepare."""
    return InlineExecutor(Store.open(tmp_path_factory.mktemp("shared")))
