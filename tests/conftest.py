import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the public `data` and `arff` folders."""
    if not os.environ.get("STREAMSEL_DATA"):
        pytest.skip("set STREAMSEL_DATA to the folder that holds the public data and arff folders")
    return Path(os.environ["STREAMSEL_DATA"]).resolve()
