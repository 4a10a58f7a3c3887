import os
import uuid
from pathlib import Path

import pytest
from broker import NoBroker, install, temporary_broker
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the public `data` and `arff` folders."""
    if not os.environ.get("STREAMSEL_DATA"):
        pytest.skip("set STREAMSEL_DATA to the folder that holds the public data and arff folders")
    return Path(os.environ["STREAMSEL_DATA"]).resolve()


@pytest.fixture(scope="session")
def kafka_installed():
    try:
        install()
    except NoBroker as error:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(str(error), pytrace=False)
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def broker(kafka_installed):
    """The broker that tests share, with its `tls` and `sasl` listeners."""
    with temporary_broker() as running:
        yield running


@pytest.fixture
def own_broker(kafka_installed):
    """A broker that one test may kill and restart."""
    with temporary_broker() as running:
        yield running


@pytest.fixture(scope="session")
def kafka(request):
    """The HOST:PORT of a plaintext listener."""
    return os.environ.get("STREAMSEL_TEST_KAFKA") or request.getfixturevalue("broker").address


@pytest.fixture
def prefix():
    """A topic prefix that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"
