import shutil
import subprocess
import sys

import pytest

from tests.values.looking import KERNELS


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """The folder of each build, with the Python beside it."""
    pytest.importorskip("triton")
    folder = tmp_path_factory.mktemp("values")
    subprocess.run([sys.executable, KERNELS, folder], check=True)
    for build in folder.iterdir():
        shutil.copy(KERNELS, build)
    return {each.name: each for each in folder.iterdir()}
