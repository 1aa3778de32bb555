import pytest

from tests.report.outputs import Outputs


@pytest.fixture
def outputs(tmp_path):
    return Outputs(tmp_path)
