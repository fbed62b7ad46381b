"""The Tune section of the Run tab."""

import re

import pytest
from playwright.sync_api import expect

from app.running.devices import list_gpus
from tests.compiling.support import needs_triton_3_9
from tests.support import FIXTURES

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


@pytest.mark.skipif(bool(list_gpus()), reason="it is about a machine with no GPU")
def test_a_sweep_is_on_show_after_a_reload_and_says_once_that_it_was_cancelled(page, api):
    section = _open(page, api.kernel("3.9-sm_90-dump-add"))
    section.get_by_text("Space and budget").click()
    section.get_by_label("What to vary").fill(f"maxnreg={list(range(32, 250))}")
    section.get_by_role("button", name="Tune").click()
    expect(section.get_by_role("button", name="Cancel")).to_be_enabled()

    page.reload()
    expect(section.locator("tbody").nth(1)).to_contain_text(re.compile(r"grid \d"), timeout=60_000)
    section.get_by_role("button", name="Cancel").click()

    expect(section.locator(".callout")).to_have_text([re.compile("nothing was timed.*estimate.*cancelled")])


def test_a_timed_sweep_gives_its_winner_to_copy(page, api, workspace):
    kernel = api.kernel("3.9-sm_80-matmul")
    workspace.store.runs.add_report(kernel, "tuning", (FIXTURES / "tuning/h200-matmul.json").read_bytes())
    page.goto(f"/kernels/{kernel}")
    section = page.locator("[data-section=tune]")

    page.get_by_role("button", name="Tune").click()
    section.locator(".tune-config").get_by_role("button", name="Copy").click()
    section.locator("circle.tune-original").click()

    config = 'triton.Config({"BM": 128, "BN": 256, "BK": 64}, num_warps=8, num_stages=3)'
    assert page.evaluate("navigator.clipboard.readText()") == config
    expect(section).to_contain_text("5.32 times as fast")
    expect(section.locator("tbody").first).to_contain_text(re.compile("195.9 µs.*winner"))
    expect(section.locator("tbody[aria-current]")).to_contain_text("original")
    expect(section.locator("[data-status=cannot-compile]")).to_contain_text("dropped: does not compile")
