"""Sweeps that are timed."""

import pytest

from tests.tuning.sweeps import SCALE, built, request_for, swept

pytestmark = [pytest.mark.gpu, pytest.mark.triton]


def test_a_wrong_or_faulting_candidate_never_wins_and_the_sweep_goes_on():
    vary = {"TRAP": [True, False], "FACTOR": [0, 3], "BLOCK": [1024]}
    kernel = built("scale", "n", **SCALE | {"BLOCK": 16})
    tuning = swept(kernel, has_gpu=True, scalars={"n": 1 << 22}, vary=vary)
    rows = {(each.values["TRAP"], each.values["FACTOR"]): each for each in tuning.candidates}
    statuses = {key: each.status for key, each in rows.items()}
    assert statuses == {(True, 0): "fault", (True, 3): "fault", (False, 0): "differs", (False, 3): "timed"}
    assert "elements of out differ" in rows[False, 0].error
    assert [each.median_us is None for each in tuning.candidates] == [False, True, True, True]
    assert tuning.winner.values == {"TRAP": False, "FACTOR": 3, "BLOCK": 1024}
    assert tuning.winner.grid == (4096,)
    assert 2 < tuning.winner.speedup_low <= tuning.winner.speedup


def test_the_same_code_is_no_speed_up():
    tuning = swept(
        built("scale", "n", **SCALE), has_gpu=True, scalars={"n": 1 << 22}, vary={"num_stages": [1, 2]}
    )
    assert [(each.status, each.outputs) for each in tuning.candidates] == [("timed", "identical")] * 2
    assert tuning.winner is None


def test_a_job_finds_tiles_that_fill_the_gpu(api, client, finish):
    request = request_for("row_sums", "cols", ROWS=32, STEP=32).model_dump(exclude_unset=True)
    kernel = finish(client.post("/api/v1/compile", json=request))["result"]["kernel_id"]
    tuning = api.run(kernel, "tune", grid=[8], scalars={"cols": 16384}, budget_seconds=10)
    winner = tuning["winner"]
    assert winner["speedup"] > 3
    assert winner["grid"] == [256 // winner["values"]["ROWS"]]
    assert {each["outputs"] for each in tuning["candidates"] if not each["error"]} == {"identical", "close"}
    assert client.get(f"/api/v1/kernels/{winner['kernel_id']}").json()["constants"]["ROWS"] < 32
