import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.services.workspace import Workspace
from app.storage.uploads import Uploads
from tests.server.setups import on_both_databases
from tests.support import FIXTURES, packed

ADD = FIXTURES / "dumps/3.9-sm_80-add"
NORM = FIXTURES / "dumps/3.9-sm_80-layer_norm"
TTIR = (ADD / "vector_add.ttir").read_bytes()


def listed(client, **query):
    return [item["id"] for item in client.get("/api/v1/uploads", params=query).json()["items"]]


@on_both_databases
def test_an_upload_survives_a_restart(upload, settings):
    (kernel,) = upload(ADD)["kernels"]
    with Workspace(settings) as restarted:
        assert restarted.kernel(kernel["id"]).text("ptx") == (ADD / "vector_add.ptx").read_text()


@on_both_databases
def test_reading_an_upload_gives_what_posting_it_gave(client, upload):
    posted = upload(ADD, label="nightly", project="ops", ref="main", commit="abc")
    assert client.get(f"/api/v1/uploads/{posted['id']}").json() == posted
    assert (posted["label"], posted["project"], posted["ref"], posted["commit"]) == (
        "nightly",
        "ops",
        "main",
        "abc",
    )


@on_both_databases
def test_lists_go_newest_first_by_pages_and_filters(client, upload):
    ids = [upload(TTIR, project="ops", ref=ref)["id"] for ref in ("main", "topic", "main")]
    first = client.get("/api/v1/uploads?limit=2").json()
    second = client.get("/api/v1/uploads", params={"limit": 2, "cursor": first["next"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    assert listed(client, project="ops", ref="main") == [ids[2], ids[0]]
    assert listed(client, project="other") == []
    assert "cursor" in client.get("/api/v1/uploads?cursor=x").json()["detail"]


@on_both_databases
def test_search_takes_the_query_as_text(client, upload):
    upload(ADD), upload(NORM)

    def found(query):
        return [
            item["name"] for item in client.get("/api/v1/kernels", params={"query": query}).json()["items"]
        ]

    assert found("R_AD") == ["vector_add"]
    assert found("") == ["layer_norm", "vector_add"]
    assert found("%") == found("vect_r") == found("'; --\0") == []


@on_both_databases
def test_rename_keeps_any_text(client, upload):
    route = f"/api/v1/uploads/{upload(TTIR)['id']}"
    label = '<b>"naïve"</b>; DROP TABLE uploads\r\nX-Injected: 1'
    client.patch(route, json={"label": label})
    assert client.get(route).json()["label"] == label
    assert client.patch(route, json={"label": " "}).status_code == 422
    assert "x-injected" not in client.get(f"{route}/download").headers


@on_both_databases
def test_download_gives_the_files_as_they_came(client):
    sent = {
        "dump/a/k.ttir": b"\xef\xbb\xbf" + TTIR.replace(b"\n", b"\r\n"),
        "dump/notes.bin": bytes(range(256)),
    }
    posted = client.post("/api/v1/uploads", files=[("files", item) for item in sent.items()]).json()
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"/api/v1/uploads/{posted['id']}/download").content))
    assert {name: archive.read(name) for name in archive.namelist()} == sent
    assert posted["label"] == "dump"


def test_a_download_cannot_unpack_outside_its_folder(client):
    files = [("files", ("../../up.ttir", TTIR)), ("files", ("/etc/absolute.txt", b"x"))]
    posted = client.post("/api/v1/uploads", files=files).json()
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"/api/v1/uploads/{posted['id']}/download").content))
    assert sorted(archive.namelist()) == ["etc/absolute.txt", "up.ttir"]


@on_both_databases
def test_delete_frees_only_what_no_other_upload_holds(client, upload, workspace):
    first, second = upload(ADD), upload(ADD)
    assert client.delete(f"/api/v1/uploads/{first['id']}").status_code == 204
    assert client.get(f"/api/v1/kernels/{first['kernels'][0]['id']}").status_code == 404
    assert client.get(f"/api/v1/kernels/{second['kernels'][0]['id']}/stages/ttir/text").content == TTIR
    client.delete(f"/api/v1/uploads/{second['id']}")
    assert workspace.store.blobs.stored_bytes() == 0
    assert client.delete(f"/api/v1/uploads/{second['id']}").status_code == 404


@on_both_databases
def test_a_retried_post_does_not_duplicate(client, upload):
    def post(content):
        return client.post("/api/v1/uploads", content=content, headers={"Idempotency-Key": "job-7"})

    with ThreadPoolExecutor(4) as pool:
        assert len({reply.json()["id"] for reply in pool.map(post, [TTIR] * 4)}) == 1
    assert "other files" in post(packed(NORM)).json()["detail"]
    tags = {"project": "ops", "ref": "main"}
    assert upload(ADD, commit="a", **tags)["id"] == upload(ADD, commit="a", **tags)["id"]
    upload(ADD, commit="b", **tags)
    assert len(listed(client)) == 3


@on_both_databases
def test_a_failure_while_publishing_leaves_nothing(client, workspace, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("app.storage.uploads.insert_kernels", fail)
    reply = client.post("/api/v1/uploads", content=TTIR)
    assert (reply.status_code, "disk is full" in reply.json()["detail"]) == (507, True)
    assert (listed(client), workspace.store.blobs.stored_bytes()) == ([], 0)


@on_both_databases
def test_an_upload_outlives_a_deletion_of_the_blobs_that_it_shares(client, upload, workspace, monkeypatch):
    store, earlier = workspace.store, upload(TTIR)["id"]
    sizes = store.blobs.sizes

    def delete_after_the_look(digests):
        present = sizes(digests)
        monkeypatch.undo()
        Uploads.delete(store.uploads, earlier)
        return present

    monkeypatch.setattr(store.blobs, "sizes", delete_after_the_look)
    (kernel,) = upload(TTIR)["kernels"]
    assert client.get(f"/api/v1/kernels/{kernel['id']}/stages/ttir/text").content == TTIR


def test_more_than_a_thousand_files_in_one_form(client):
    files = [("files", (f"cache/{n}/k.ttir", TTIR)) for n in range(1100)]
    assert len(client.post("/api/v1/uploads", files=files).json()["kernels"]) == 1100


def test_a_form_that_is_cut_off_is_refused(client):
    request = client.build_request("POST", "/api/v1/uploads", files=[("files", (n, TTIR)) for n in "ab"])
    headers = {"Content-Type": request.headers["Content-Type"]}
    reply = client.post("/api/v1/uploads", content=request.read()[:-200], headers=headers)
    assert (reply.status_code, "closing boundary" in reply.json()["detail"]) == (422, True)
    assert listed(client) == []


def test_a_tag_sent_as_a_form_field_is_not_dropped_in_silence(client):
    reply = client.post("/api/v1/uploads", data={"project": "ops"}, files=[("files", ("k.ttir", TTIR))])
    assert (reply.status_code, "in the query" in reply.json()["detail"]) == (422, True)


@pytest.mark.settings(max_upload_bytes=10_000, max_files=2)
def test_limits_are_named(client):
    declared = client.post("/api/v1/uploads", content=bytes(10_001))
    chunked = client.post("/api/v1/uploads", content=iter([bytes(6000)] * 2))
    many = client.post("/api/v1/uploads", files=[("files", (name, b"x")) for name in "abc"])
    assert [reply.status_code for reply in (declared, chunked, many)] == [413] * 3
    assert "TRITONSCOPE_MAX_UPLOAD_BYTES" in chunked.json()["detail"]
    assert "TRITONSCOPE_MAX_FILES" in many.json()["detail"]


def test_the_examples_load_once_with_their_source(client):
    first, again = (client.post("/api/v1/examples").json() for _ in range(2))
    assert (first["id"], first["warnings"], len(first["kernels"])) == (again["id"], [], 7)
    for kernel in first["kernels"]:
        assert client.get(f"/api/v1/kernels/{kernel['id']}").json()["sources"][0]["available"]


def test_the_examples_show_a_measured_profile_and_a_bug(client):
    def result_of(route, **request):
        job = client.post(f"/api/v1{route}", json=request or None).json()
        while job["state"] in ("queued", "running"):
            job = client.get(f"/api/v1/jobs/{job['id']}?wait=10").json()
        return job["result"]

    upload = client.post("/api/v1/examples").json()
    ids = {kernel["name"]: kernel["id"] for kernel in upload["kernels"]}
    verdict = client.get(f"/api/v1/kernels/{ids['slow_column_mean']}/profile").json()["verdict"]
    assert (verdict["basis"], verdict["cause"]) == ("measured", "uncoalesced")

    result_of(f"/uploads/{upload['id']}/analysis")
    rows = client.get(f"/api/v1/uploads/{upload['id']}/analysis").json()["kernels"]
    assert rows[ids["buggy_row_mean"]]["rules"] == ["out-of-bounds"]  # the table once said "none"

    run = result_of(f"/kernels/{ids['buggy_row_mean']}/runs", device="cpu")
    assert (run["gpu"], run["median_us"]) == (None, None)
    [problem] = run["problems"]
    assert (problem["kind"], problem["frames"][0]["line"]) == ("out-of-bounds", 22)
