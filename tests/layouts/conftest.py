import pytest
from fastapi.testclient import TestClient

from app.core.settings import Settings
from app.services.workspace import Workspace
from app.web.application import create_app


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """The routes for typed encodings store nothing, so one server does for a module's tests."""
    with (
        Workspace(Settings(data=tmp_path_factory.mktemp("store"))) as workspace,
        TestClient(create_app(workspace), base_url="http://localhost") as client,
    ):
        yield client


@pytest.fixture
def ask(api):
    """Post to /layouts, or to a route under it, and give the JSON of a successful reply."""

    def post(route="", **body):
        reply = api.post(f"/api/v1/layouts{route}", json=body)
        assert reply.status_code == 200, (body, reply.text)
        return reply.json()

    return post
