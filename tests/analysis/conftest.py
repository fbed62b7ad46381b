import shutil

import pytest
from fastapi.testclient import TestClient

from app.core.settings import Settings
from app.services.workspace import Workspace
from app.web.application import create_app
from tests.support import FIXTURES


# These tests mostly read, and building a server costs more than any of them, so a module shares one.
@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with Workspace(Settings(data=tmp_path_factory.mktemp("store"))) as opened:
        yield opened


@pytest.fixture(scope="module")
def client(workspace):
    with TestClient(create_app(workspace), base_url="http://localhost") as opened:
        yield opened


@pytest.fixture
def kernel_at(upload, tmp_path):
    """Upload a fixture folder, and give its kernel's route. `keep` and `edit` choose and change its files."""

    def post(name, keep=None, edit=None):
        source = next(
            each
            for kind in ("findings", "dumps", "loops", "sass")
            if (each := FIXTURES / kind / name).exists()
        )
        folder = tmp_path / "kernel"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for file in source.iterdir():
            if keep is None or file.suffix[1:] in keep.split():
                shutil.copyfile(file, folder / file.name)
        for suffix, (old, new) in (edit or {}).items():
            (file,) = (each for each in folder.glob(f"*.{suffix}") if not each.name.startswith("__grp__"))
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        (kernel,) = upload(folder)["kernels"]
        return f"/api/v1/kernels/{kernel['id']}"

    return post


@pytest.fixture
def folder(tmp_path):
    """A healthy kernel, one with a warning, and one with an error."""
    for name in ("aligned", "odd-length", "too-big"):
        shutil.copytree(FIXTURES / "findings" / name, tmp_path / "kernels" / name)
    return tmp_path / "kernels"


@pytest.fixture
def analysis(client, kernel_at):
    def read(name, **changes):
        reply = client.get(f"{kernel_at(name, **changes)}/analysis")
        assert reply.status_code == 200, reply.text
        return reply.json()

    return read


@pytest.fixture
def warnings(analysis):
    """A kernel's errors and warnings."""
    return lambda name, **changes: [
        f for f in analysis(name, **changes)["findings"] if f["severity"] != "info"
    ]
