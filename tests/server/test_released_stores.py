"""A store of every format version opens whole. Each has, beside it, what the server answered at the time."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from fastapi.testclient import TestClient

from app.services.workspace import Workspace
from app.storage import migrations, transfer
from app.storage.database import Database
from app.storage.store import STORE_FILE
from app.storage.tables import FORMAT_VERSION
from app.web.application import create_app
from tests.server.services import unpack_store
from tests.server.setups import on_postgres
from tests.support import FIXTURES

STORES = FIXTURES / "stores"


def as_far_as(earlier, now):
    """`now` without the fields that were added since."""
    if isinstance(earlier, dict) and isinstance(now, dict):
        return {name: as_far_as(earlier[name], value) for name, value in now.items() if name in earlier}
    if isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now):
        return list(map(as_far_as, earlier, now))
    return now


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_store_opens_whole(version, settings):
    with closing(sqlite3.connect(unpack_store(version, settings.data) / STORE_FILE)) as raw:
        manifests = {
            key: json.loads(body) for key, body in raw.execute("SELECT kernel_id, body FROM manifests")
        }
    assert len(manifests) >= 4
    assert_whole(version, settings, manifests)


@on_postgres
def test_a_version_1_export_opens_whole(settings):
    """The release of that version wrote the file, from the store beside it."""
    with Workspace(settings) as workspace:
        assert transfer.import_store(workspace.store.database, STORES / "v1.export") == 4
    assert_whole(1, settings, {})


@on_postgres
def test_a_version_1_database_opens_whole(settings):
    database, export = Database.on_server(settings.database_url), STORES / "v1.export"
    with database.write() as connection, export.open("rb") as source:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "1")
        old = sa.MetaData()
        old.reflect(connection)
        for table, row in transfer._read(source, export):
            connection.execute(old.tables[table].insert(), row)
    database.close()
    assert_whole(1, settings, {})


def assert_whole(version, settings, manifests):
    recorded = json.loads((STORES / f"v{version}.json").read_text())
    with Workspace(settings) as workspace:
        client = TestClient(create_app(workspace), "http://localhost/api/v1")
        assert client.get("/uploads").status_code == 401
        client.headers["Authorization"] = f"Bearer {recorded['reader']}"
        for route, reply in recorded["replies"].items():
            assert as_far_as(reply, client.get(route).json()) == reply
        for route, digest in recorded["sha256"].items():
            assert hashlib.sha256(client.get(route).content).hexdigest() == digest, route
        for kernel_id, stored in manifests.items():
            assert as_far_as(stored, workspace.kernel(kernel_id).manifest.model_dump(mode="json")) == stored
            assert client.get(f"/kernels/{kernel_id}").status_code == 200
        for upload in recorded["replies"]["/uploads"]["items"]:
            assert client.get(f"/uploads/{upload['id']}/download").status_code == 200
        assert client.get("/projects/ops/history").json()["uploads"][0]["commit"] == "c0ffee"
        assert workspace.store.runs.input(recorded["input"]).startswith(b"\x93NUMPY")
