"""The Tune section of the Run tab."""

import re

import pytest
from playwright.sync_api import expect

from app.running.devices import list_gpus
from tests.compiling.support import needs_triton_3_9

pytestmark = [pytest.mark.triton, needs_triton_3_9]


def _open(page, kernel):
    page.goto(f"/kernels/{kernel}?tab=run")
    section = page.locator("[data-section=tune]")
    section.locator("> summary").click()
    return section


@pytest.mark.skipif(bool(list_gpus()), reason="it is about a machine with no GPU")
def test_a_sweep_with_no_gpu_ranks_resources_and_claims_no_time(page, api):
    kernel = api.kernel("3.9-sm_80-matmul")
    section = _open(page, kernel)
    section.get_by_text("Space and budget").click()

    section.get_by_label("What to vary").fill("num_stages 2")
    section.get_by_role("button", name="Tune").click()
    expect(section.get_by_role("alert")).to_contain_text("Each line takes one NAME=A,B")
    section.get_by_label("What to vary").fill(" num_stages = 2, 30\n")
    section.get_by_role("button", name="Tune").click()

    expect(section).to_contain_text("With no GPU nothing was timed.", timeout=200_000)
    expect(section).not_to_contain_text(re.compile("µs|Time"))
    expect(section.locator("circle")).to_have_count(3)
    section = _open(page, kernel)  # it is kept
    rows = section.locator("tbody")
    for first in ("num_stages=2", "original"):
        section.get_by_role("button", name="Shared").click()
        expect(rows.first).to_contain_text(first)
        expect(rows.last).to_contain_text("dropped: cannot launch")
    rows.nth(1).get_by_role("link", name="Diff").click()
    expect(page.locator("main")).to_contain_text("num_stages 3 to 2")
