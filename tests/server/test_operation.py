import os
import sqlite3
import tempfile
import time
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.services.upkeep import prune
from app.services.workspace import Workspace
from app.storage import tables
from app.storage.store import STORE_FILE
from tests.server.services import unpack_store, variables_for
from tests.server.setups import on_both_databases, on_postgres
from tests.support import FIXTURES

DUMPS = FIXTURES / "dumps"


def labels(client):
    return [item["label"] for item in client.get("/api/v1/uploads").json()["items"]]


@on_both_databases
def test_the_migrations_give_the_declared_tables(workspace):
    with workspace.store.database.engine.connect() as connection:
        options = {"include_name": lambda name, kind, _: name != "derived"}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.schema) == []


@on_postgres
def test_reads_and_writes_go_on_after_the_database_drops_its_connections(client, upload, workspace):
    text = DUMPS / "3.9-sm_80-add/vector_add.ttir"
    upload(text, label="before")
    others = "pid <> pg_backend_pid() AND datname = current_database()"
    with psycopg.connect(workspace.settings.database_url) as own:
        dropped = own.execute(f"SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE {others}")
        assert dropped.rowcount >= 2
    assert labels(client) == ["before"]
    upload(text, label="after")
    assert labels(client) == ["after", "before"]


@on_both_databases
@pytest.mark.settings(retention_days=30)
def test_retention_by_age_spares_pins_and_the_latest_of_each_ref(client, upload, workspace):
    text = DUMPS / "3.9-sm_80-add/vector_add.ttir"
    upload(DUMPS / "3.9-sm_80-matmul", label="old")
    client.patch(f"/api/v1/uploads/{upload(text, label='pinned')['id']}", json={"pinned": True})
    upload(text, label="earlier main", project="a", ref="main")
    upload(text, label="latest main", project="a", ref="main")
    upload(text, label="other project", project="b", ref="main")
    workspace.store.database.change(tables.uploads.update().values(created_at=time.time() - 31 * 86400))
    upload(text, label="new")
    assert [gone.label for gone in prune(workspace)] == ["old", "earlier main"]
    assert labels(client) == ["new", "other project", "latest main", "pinned"]
    assert workspace.store.blobs.stored_bytes() < text.stat().st_size


def test_the_body_that_a_killed_server_left_is_cleared_after_a_day(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    hours_ago = {"tritonscope-upload-left": 25, "tritonscope-upload-under-way": 1, "somebody-elses": 25}
    for name, hours in hours_ago.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "body").touch()
        os.utime(tmp_path / name / "body", (time.time() - hours * 3600,) * 2)
    prune(workspace)
    assert [(tmp_path / name).exists() for name in hours_ago] == [False, True, True]


@on_both_databases
def test_retention_by_size_deletes_the_oldest_until_the_rest_fit(
    client, upload, workspace, tritonscope, settings
):
    for name in ("matmul", "layer_norm", "add"):
        upload(DUMPS / f"3.9-sm_80-{name}", label=name)
    limit = workspace.store.blobs.stored_bytes() - 1
    finished = tritonscope("prune", "--size", f"{limit}B", env=variables_for(settings))
    assert "Deleted 1 upload;" in finished.stdout
    assert labels(client) == ["add", "layer_norm"]


def test_deleting_gives_the_space_back_to_the_disk(client, upload, workspace):
    def pages():
        return workspace.store.database.rows(sa.text("PRAGMA page_count"))[0][0]

    empty = pages()
    upload_id = upload(DUMPS)["id"]
    assert pages() > 2 * empty
    client.delete(f"/api/v1/uploads/{upload_id}")
    assert pages() <= empty + 2


def test_an_upload_leaves_the_room_that_a_deletion_needs(client, upload, monkeypatch):
    upload_id = upload(DUMPS / "3.9-sm_80-add")["id"]
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=1 << 40, free=10 << 20))
    refused = client.post("/api/v1/uploads", content=(DUMPS / "3.9-sm_80-matmul/matmul.ptx").read_bytes())
    assert refused.status_code == 507
    assert client.delete(f"/api/v1/uploads/{upload_id}").status_code == 204


def test_a_newer_store_is_refused_untouched(settings, tritonscope):
    Workspace(settings).close()
    with closing(sqlite3.connect(settings.data / STORE_FILE)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = ?", [tables.FORMAT_VERSION + 1])
    before = {file.name: file.read_bytes() for file in settings.data.iterdir()}
    finished = tritonscope("serve", "--no-browser", "--port", 0)
    assert (finished.returncode, "written by a newer tritonscope" in finished.stderr) == (3, True)
    assert {file.name: file.read_bytes() for file in settings.data.iterdir()} == before


def lasting_rows(workspace):
    return {
        table.name: [
            {name: value for name, value in row._mapping.items() if name != "seq"}
            for row in workspace.store.database.rows(table.select().order_by(*table.primary_key))
        ]
        for table in tables.LASTING
    }


@on_postgres
def test_a_store_moves_from_sqlite_to_postgres_and_back(workspace, settings, tritonscope, tmp_path, upload):
    on_sqlite = settings.model_copy(
        update={"database_url": None, "data": unpack_store(tables.FORMAT_VERSION, tmp_path / "first")}
    )
    back = on_sqlite.model_copy(update={"data": tmp_path / "second"})
    for source, destination in ((on_sqlite, settings), (settings, back)):
        assert tritonscope("export", tmp_path / "all", env=variables_for(source)).returncode == 0
        assert tritonscope("import", tmp_path / "all", env=variables_for(destination)).returncode == 0
    with Workspace(on_sqlite) as first, Workspace(back) as second:
        assert all(lasting_rows(first).values())
        assert lasting_rows(first) == lasting_rows(second)
        moved = workspace.store.uploads.page(limit=100).items
        assert moved == first.store.uploads.page(limit=100).items
    assert "already holds" in tritonscope("import", tmp_path / "all", env=variables_for(settings)).stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-40],
        lambda data: data[:-1],
        lambda data: data[:900] + b"xx" + data[902:],
        lambda _: b"text",
    ],
)
def test_a_damaged_export_changes_nothing(upload, tritonscope, tmp_path, settings, damage):
    upload(DUMPS / "3.9-sm_80-add")
    file = tmp_path / "all"
    tritonscope("export", file)
    file.write_bytes(damage(file.read_bytes()))
    finished = tritonscope("import", file, "--data", tmp_path / "other")
    assert (finished.returncode, "Nothing was imported" in finished.stderr) == (2, True)
    with Workspace(settings.model_copy(update={"data": tmp_path / "other"})) as other:
        assert not any(lasting_rows(other).values())
