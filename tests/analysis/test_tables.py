"""The upload's table and the command, which show many kernels at once."""

import json

from app.core.exact_links import EXACT_LINKS, ExactLinks
from tests.support import FIXTURES


def test_an_upload_is_examined_in_the_background(client, upload, finish, folder, workspace):
    next((folder / "aligned").glob("*.json")).unlink()
    uploaded = upload(folder)
    route, ids = (
        f"/api/v1/uploads/{uploaded['id']}/analysis",
        {k["path"]: k["id"] for k in uploaded["kernels"]},
    )
    assert client.get(route).json() == {"total": 3, "done": 0, "kernels": {}}
    assert finish(client.post(route))["state"] == "done"
    rows = client.get(route).json()["kernels"]
    assert {
        path: (rows[id]["errors"], rows[id]["rules"], rows[id]["shared_bytes"]) for path, id in ids.items()
    } == {
        "aligned": (0, [], None),
        "odd-length": (0, ["vector-width"], 0),
        "too-big": (1, ["shared-memory"], 131072),
    }

    dumped = workspace.kernel(ids["aligned"])
    EXACT_LINKS.save(dumped.cache, dumped.key, ExactLinks(toolchain="3.9.0", shared_bytes=0))
    assert client.get(route).json()["done"] == 2
    finish(client.post(route))
    assert client.get(route).json()["kernels"][ids["aligned"]]["occupancy_percent"] == 100


def test_an_unknown_upload_is_not_found(client):
    assert {
        client.request(method, "/api/v1/uploads/none/analysis").status_code for method in ("GET", "POST")
    } == {404}


def test_inspect_prints_resources_findings_and_advice(tritonscope, folder):
    done = tritonscope("inspect", folder, "--details")
    text = " ".join(done.stdout.split())
    assert done.returncode == 0, done.stderr
    assert text.count("occupancy 100%") == 2
    assert text.count("No warnings.") == 1
    assert "warning [vector-width] costly.py:8 costly.py:9 ttgir:" in text
    assert "Try: Lower num_stages" in text
    assert "65,536 B, ttg.local_alloc 4 x 64x64 f32" in text


def test_inspect_gives_the_same_json_as_the_server(tritonscope, analysis):
    (kernel,) = json.loads(tritonscope("inspect", FIXTURES / "findings/odd-length", "--json").stdout)[
        "kernels"
    ]
    served = analysis("odd-length")
    assert kernel["name"] == "shifted_copy"
    assert kernel["findings"][0]["saved_us"] > 0
    kernel["findings"][0]["saved_us"] = None  # the command judges a launch, and the route none
    assert {name: kernel[name] for name in served} == served


def test_inspect_refuses_a_missing_path(tritonscope, tmp_path):
    done = tritonscope("inspect", tmp_path / "absent")
    assert (done.returncode, done.stdout) == (2, "")
    assert "absent" in done.stderr
