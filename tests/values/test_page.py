"""The value viewer in a real browser."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.layouts.test_pages import hover
from tests.values.looking import Looker, place_of


def test_a_planted_nan_is_found_and_values_are_read_from_the_map(page, api, compiled):
    x = np.arange(24 * 40, dtype=np.float32).reshape(24, 40) ** 2
    x[13, 21] = -4  # program 1, pass 1, element [5, 5]
    looker = Looker(api, compiled["root_sums"], [3], x_ptr=x, cols=40)
    api.run(looker.kernel, device="cpu", grid=[1], scalars={"cols": 16})  # a second run, for the list
    page.goto(f"/kernels/{looker.kernel}?tab=run&run={looker.run['id']}")
    expect(page.locator(".run-result .callout.warning[role=status]")).to_contain_text("A NaN was made at")
    expect(page.locator('[data-tab="run"]')).to_contain_text("Made a NaN")
    page.locator('[data-tab="run"]').get_by_role("link", name="Values").click()

    section = page.locator(".value-section")
    readout = section.get_by_role("status")
    expect(readout).to_contain_text("[5, 5] = nan")
    expect(section.get_by_role("button", name="1 NaN")).to_be_visible()
    expect(section.get_by_label("Program")).to_have_value("1")
    expect(section.get_by_label("Pass")).to_have_value("1")
    hover(section, (2, 3), (8, 16))
    expect(readout).to_have_text(f"[2, 3] = {10 * 40 + 19}.0. It is held by T35:r0 (warp 1, lane 3)")

    page.mouse.move(0, 0)
    page.keyboard.press("]")
    expect(readout).to_contain_text(f"[2, 3] = {10 * 40 + 35}.0")
    page.keyboard.press("}")
    expect(readout).to_contain_text(f"[2, 3] = {18 * 40 + 35}.0")
    for key in ("v", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(readout).to_contain_text(f"[3, 4] = {19 * 40 + 36}.0")

    expect(page).to_have_url(re.compile("program=2&pass=2"))
    page.reload()
    expect(section.get_by_label("Pass")).to_have_value("2")
    section.get_by_label("Pass").fill("3")
    expect(section).to_contain_text("There is no pass 3")


def test_one_click_makes_the_run_for_an_expression(page, api, compiled):
    line, column = place_of("tl.program_id(0) * ROWS |+ tl")
    page.goto(f"/kernels/{api.kernel(compiled['root_sums'])}?at=python:{line}:{column}")
    section = page.locator(".value-section")
    section.get_by_role("button", name="Run on the CPU").click()
    section.get_by_label("Program").fill("1")
    expect(section.locator(".value-range")).to_have_text("815")
    hover(section, (1, 2), (2, 4))
    expect(section.get_by_role("status")).to_have_text("[6] = 14")
    menu = section.get_by_label("Value")
    menu.select_option(menu.locator("option", has_text="operand of tt.splat").first.get_attribute("value"))
    expect(section.get_by_role("status")).to_have_text("= 8")


def test_a_field_keeps_the_focus_when_exact_links_arrive(page, api, compiled):
    kernel, held = api.kernel(compiled["root_sums"]), []
    api.run(kernel, device="cpu", grid=[3], scalars={"cols": 16})
    page.route("**/exact-links", lambda route: held.append(route), times=1)
    line, column = place_of("tl.program_id(0) * ROWS |+ tl")
    page.goto(f"/kernels/{kernel}?at=python:{line}:{column}")
    section = page.locator(".value-section")
    expect(section.locator(".value-range")).to_have_text("07")
    section.get_by_label("Program").select_text()

    with page.expect_response(re.compile(rf"/lines/{line}/values"), timeout=120_000):
        held[0].continue_()
    expect(page.get_by_text("exact links", exact=True)).to_be_visible(timeout=120_000)
    page.wait_for_load_state("networkidle")
    page.keyboard.type("2")

    expect(section.locator(".value-range")).to_have_text("1623")
