"""A sweep on a team server."""

import pytest

from tests.server.setups import on_cluster
from tests.support import FIXTURES

pytestmark = pytest.mark.triton


@on_cluster
def test_a_sweep_hands_its_compiles_to_the_workers(background, client, upload, finish):
    background("worker").line_with("is ready")
    kernel = upload(FIXTURES / "dumps/3.9-sm_90-dump-add")["kernels"][0]["id"]
    job = finish(client.post(f"/api/v1/kernels/{kernel}/tune", json={"vary": {"num_warps": [2, 8]}}))
    assert job["state"] == "done", job["error"]
    rows = {each["values"]["num_warps"]: each["kernel_id"] for each in job["result"]["candidates"]}
    assert all(
        client.get(f"/api/v1/kernels/{row}").json()["num_warps"] == warps for warps, row in rows.items()
    )
    compiled = [
        each["result"] for each in client.get("/api/v1/jobs").json()["items"] if each["lane"] == "compile"
    ]
    assert len(rows) == 2
    assert set(rows.values()) <= {each["kernel_id"] for each in compiled}
