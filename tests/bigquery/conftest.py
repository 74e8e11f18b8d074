import pytest

from support import bigquery
from support.aws import cloud as cloud


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    with bigquery.running(tmp_path_factory.mktemp("emulator")) as running:
        yield running
