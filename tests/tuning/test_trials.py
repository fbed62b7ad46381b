"""Trying what a finding advises."""

import pytest
from playwright.sync_api import expect

from app.analysis.advice import warps_times
from app.analysis.ir import ops_of
from app.analysis.stalls import more_stages
from app.core.settings import Settings
from app.ingest.local import load_kernels
from tests.compiling.support import needs_triton_3_9
from tests.support import FIXTURES

pytestmark = [pytest.mark.triton, needs_triton_3_9]


def _advised(api, kernel):
    return {
        each["rule"]: each["trials"] for each in api.client.get(f"/api/v1/kernels/{kernel}/findings").json()
    }


def test_the_button_says_what_changed_and_is_still_there_after_the_diff(page, api):
    page.goto(f"/kernels/{api.kernel(FIXTURES / 'findings/spills')}")
    card = page.locator(".finding[data-rule=spills]")

    card.get_by_role("button", name="Try maxnreg=255").click()

    said = "maxnreg=255: spills 484 to 0 bytes, registers 24 to 71, occupancy 50% to 43.75%."
    expect(card).to_contain_text(said, timeout=120_000)
    card.get_by_role("link", name="Diff").click()
    expect(page.locator("main")).to_contain_text("maxnreg 24 to 255")
    page.go_back()
    expect(card).to_contain_text(said)
    expect(card.get_by_role("button")).to_have_count(0)


def test_worse_and_unchanged_are_said_too(api):
    kernel = api.kernel("3.9-sm_80-matmul")

    worse = api.run(kernel, "trials", options={"num_stages": 30})
    same = api.run(api.kernel("3.9-sm_80-add"), "trials", options={"num_stages": 4})

    assert worse["status"] == "cannot-launch"
    assert "shared memory 16,384 to 237,568 bytes" in worse["message"]
    assert worse["findings_gained"] == ["shared-memory"]
    assert same["message"] == "`num_stages=4`: the code is the same."
    # 21 stages keep 20 buffers of 8,192 bytes, the most that fit.
    assert _advised(api, worse["kernel_id"])["shared-memory"] == [{"num_stages": 21}]


def test_no_trial_asks_for_more_than_a_block_can_get():
    [crowded] = load_kernels([FIXTURES / "findings/unmarked-spills"], Settings())
    [matmul] = load_kernels([FIXTURES / "dumps/3.9-sm_80-matmul"], Settings())
    [loop] = ops_of(matmul, "loop")

    assert warps_times(crowded, 0.5, 2) == ({"num_warps": 8},)  # its 16 warps have 128 registers each
    assert warps_times(matmul, 2) == ({"num_warps": 8},)
    assert [more_stages(matmul, loop, least) for least in (21, 22)] == [({"num_stages": 21},), ()]


@pytest.mark.parametrize(
    ("fixture", "options", "said"),
    [
        ("thrifty", {"maxnreg": 255}, "can only be compiled from ptx"),
        ("too-big", {"num_stages": 4}, "needs the TTIR"),
    ],
)
def test_advice_that_cannot_be_built_is_not_offered(api, fixture, options, said):
    kernel = api.kernel(FIXTURES / "findings" / fixture)

    assert [options] in _advised(api, kernel).values()
    assert said in api.post(kernel, "trials/offer", options=options).json()["problem"]
    assert api.post(kernel, "trials", options=options).is_client_error


@pytest.mark.parametrize(
    ("options", "said"),
    [({"num_warps": 4}, "already"), ({"num_warps": 3}, "power of two"), ({"BLOCK": 8}, "none of Triton's")],
)
def test_bad_options_are_refused(api, options, said):
    reply = api.post(api.kernel("3.9-sm_80-add"), "trials", options=options)

    assert reply.is_client_error
    assert said in reply.json()["detail"]
