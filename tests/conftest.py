"""Settings and fixtures shared by all tests."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.fixtures", "tests.support.spies", "tests.support.browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Dummy credentials keep boto3 from reading real ones or querying the EC2 metadata service.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    NO_PROXY="127.0.0.1,localhost",
)


@pytest.fixture(scope="session")
def shared():
    """The directory of real data and references beside the repository."""
    shared_directory = Path(__file__).parents[2] / "shared"
    if not shared_directory.is_dir():
        pytest.skip("needs the real data in ../shared")
    return shared_directory
