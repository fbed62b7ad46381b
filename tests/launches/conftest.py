import subprocess
import sys

import pytest

from tests.support import FIXTURES


@pytest.fixture(scope="session")
def structured(tmp_path_factory):
    """The TTIR of each kernel in fixtures/running/structured.py, by the installed Triton."""
    folder = tmp_path_factory.mktemp("structured")
    subprocess.run([sys.executable, FIXTURES / "running/structured.py", folder], check=True)
    return {each.stem: each for each in folder.iterdir()}
