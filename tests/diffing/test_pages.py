import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support import FIXTURES

GATE = FIXTURES / "gate"


@pytest.fixture
def uploads(upload, tmp_path):
    """Without the kernel that spills, which is slow to disassemble."""
    left_out = shutil.ignore_patterns("project")
    sides = [shutil.copytree(GATE / side, tmp_path / side, ignore=left_out) for side in ("before", "after")]
    return [upload(side, project="ops", ref="main", commit=side.name, label=side.name) for side in sides]


def diff_url(uploads, name):
    left, right = (next(each["id"] for each in side["kernels"] if each["name"] == name) for side in uploads)
    return f"/diff?left={left}&right={right}"


def test_stepping_through_a_diff_to_its_source(page, uploads):
    page.goto(diff_url(uploads, "copy_tile"))
    expect(page.get_by_role("tab", name="TTGIR")).to_have_attribute("aria-selected", "true")
    expect(page.get_by_role("region", name="Resources")).to_contain_text("20 → 29")
    current, position = page.locator(".diff-row.current"), page.locator("#position")
    page.get_by_role("button", name="Next").click()
    expect(current).to_contain_text("#blocked1 = #ttg.blocked")
    page.keyboard.press("n")
    expect(position).to_contain_text("2 of")
    expect(current).to_contain_text("tt.make_range")
    # Quick steps reach the address a moment later.
    expect(page).to_have_url(re.compile(rf"row={current.get_attribute('data-row')}\b"))
    page.reload()
    expect(current).to_contain_text("tt.make_range")
    page.keyboard.press("p")
    expect(position).to_contain_text("1 of")

    page.locator(".diff-row.added .right", has_text="ttg.convert_layout").click()
    expect(page.locator("#details")).to_contain_text("tl.store(dst_ptr")
    page.locator("#details").get_by_role("link", name="ops.py:50").click()
    expect(page.locator(".pane[data-pane=python] .line.linked")).to_contain_text("tl.store(dst_ptr")


def test_a_changed_layout_opens_both_maps(page, uploads):
    page.goto(diff_url(uploads, "copy_tile"))
    page.locator(".diff-row", has_text="tt.store").locator(".right mark.t-alias").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("adjacent elements of a row")
    expect(dialog).to_contain_text("adjacent elements of a column")


def test_toggles_folds_and_back(page, uploads):
    page.goto(diff_url(uploads, "row_sum") + "&stage=ptx")
    expect(page.get_by_text("No differences in this stage")).to_be_visible()
    page.get_by_role("button", name="unchanged lines").click()
    expect(page.locator(".diff-row.same", has_text="ret;")).to_have_count(1)
    page.get_by_label("Locations").uncheck()
    expect(page.locator(".diff-row.changed").first).to_contain_text(".loc")
    page.go_back()
    expect(page.get_by_text("No differences in this stage")).to_be_visible()
    expect(page.get_by_label("Locations")).to_be_checked()


def test_from_an_upload_through_the_comparison_to_the_broken_line(page, uploads):
    page.goto(uploads[1]["url"])
    page.get_by_role("button", name="Compare…").click()
    page.get_by_role("dialog").get_by_role("link", name="before").click()
    expect(page.get_by_role("status")).to_contain_text("Failed")
    page.get_by_role("link", name="layout-conversions").click()
    expect(page.locator(".diff-row.current")).to_contain_text("ttg.convert_layout")


def test_the_kernel_pages_action_offers_the_other_uploads_build(page, uploads):
    page.goto(next(each["url"] for each in uploads[1]["kernels"] if each["name"] == "scale"))
    page.get_by_role("button", name="Diff", exact=True).click()
    page.get_by_role("dialog").get_by_role("link", name="before").click()
    expect(page).to_have_url(re.compile(re.escape(diff_url(uploads, "scale"))))


def test_two_ticked_rows(page, upload):
    page.goto(upload(GATE / "dots")["url"])
    for index in (0, 1):
        page.get_by_role("table").get_by_role("checkbox").nth(index).check()
    page.get_by_role("button", name="Diff", exact=True).click()
    expect(page.locator("#verdict")).to_contain_text("The first stage that differs is TTGIR")


@pytest.mark.triton
def test_a_recompiled_kernel_opens_against_its_parent(page, client, upload, finish):
    parent = upload(GATE / "before/scale")["kernels"][0]["id"]
    text = (GATE / "before/scale/scale.ttgir").read_text().replace("arith.mulf", "arith.addf")
    job = finish(client.post(f"/api/v1/kernels/{parent}/compile", json={"stage": "ttgir", "text": text}))
    page.goto(f"/kernels/{job['result']['kernel_id']}")
    page.get_by_role("button", name="Diff with parent").click()
    expect(page.locator(".diff-row.changed mark")).to_have_text(["arith.mulf", "arith.addf"])


def test_a_dot_on_the_project_page_opens_its_diff(page, uploads):
    page.goto("/projects/ops")
    plot = page.get_by_role("group", name="Registers of scale")
    expect(plot.locator("title")).to_have_text("after: 16 → 24")
    plot.locator("circle").click()
    expect(page).to_have_url(re.compile(re.escape(diff_url(uploads, "scale"))))


def test_a_gained_finding_can_be_read_to_its_end(page, uploads):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(diff_url(uploads, "scale"))
    sentence = page.get_by_role("region", name="Findings").locator("td").last
    expect(sentence.locator("code").first).to_have_text("x_ptr", timeout=30_000)
    assert sentence.evaluate("cell => cell.scrollWidth <= cell.clientWidth")


def test_rows_of_ptx_are_as_dense_as_rows_of_ir(page, uploads):
    page.goto(diff_url(uploads, "scale") + "&stage=ptx")
    assert page.locator(".diff-row.same").first.bounding_box()["height"] == 18


def test_the_picker_tells_typed_builds_apart(page, upload):
    page.goto(upload(GATE / "dots")["kernels"][0]["url"])
    page.get_by_role("button", name="Diff", exact=True).click()
    with page.expect_response("**/counterparts?query=tile_p"):
        page.get_by_role("dialog").get_by_role("searchbox").fill("tile_p")
    about = page.get_by_role("dialog").locator(".menu-item > .muted")
    expect(about).to_have_text([re.compile("^unpipelined · 1 stage"), re.compile("^pipelined · 3 stages")])


def test_the_place_outlasts_a_reload_a_swap_and_a_toggle(page, uploads):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(diff_url(uploads, "copy_tile") + "&stage=ptx")
    far = page.locator(".diff-row:not(.same) .right[data-line]").nth(40)
    expect(far).not_to_be_in_viewport()
    far.evaluate("cell => cell.scrollIntoView()")
    line, height = far.get_attribute("data-line"), far.bounding_box()["y"]
    cell = page.locator(f".right[data-line='{line}']")
    expect(page).to_have_url(re.compile("top="))

    page.reload()
    expect(cell).to_be_in_viewport()
    assert cell.bounding_box()["y"] == pytest.approx(height, abs=2)
    with page.expect_response("**/row-of-line?*"):
        page.get_by_label("Locations").uncheck()
    expect(cell).to_be_in_viewport()
    page.get_by_role("button", name="Swap").click()
    expect(page).to_have_url(re.compile(re.escape(diff_url(uploads[::-1], "copy_tile"))))
    expect(page.locator(f".left[data-line='{line}']")).to_be_in_viewport()


def test_the_python_tab_has_only_the_kernels_own_changes(page, uploads):
    page.goto(diff_url(uploads, "row_sum") + "&stage=python")
    expect(page.get_by_text("No differences in this stage")).to_be_visible()
    page.goto(diff_url(uploads, "scale") + "&stage=python")
    changed = page.locator(".diff-row:not(.same) .right")
    expect(changed).to_have_text([re.compile(r"tl\.load.*n - 1"), re.compile(r"tl\.store.*n - 1")])


# Texts that print over each other, or past the window's edge.
COLLISIONS = """
() => {
  const boxes = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const range = new Range(), node = walker.currentNode;
    range.selectNode(node);
    if (node.data.trim() && !node.parentElement.closest("[aria-label=Uploads]"))
      for (const box of range.getClientRects()) boxes.push([node.data.trim(), box]);
  }
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  const collides = (box) => box.right > innerWidth || boxes.some(([, b]) => b !== box && overlap(box, b));
  return boxes.filter(([, box]) => collides(box)).map(([text]) => text);
}
"""


def test_a_comparison_can_be_read_on_a_phone_and_its_places_are_links(page, uploads):
    for path in ("/projects/ops", f"/compare?base={uploads[0]['id']}&head={uploads[1]['id']}"):
        page.goto(path)
        for width in (1100, 760, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(COLLISIONS) == [], (path, width)

    page.set_viewport_size({"width": 1366, "height": 768})
    page.get_by_role("link", name="ops.py:50").first.click()
    expect(page.locator(".pane[data-pane=python] .line.linked")).to_contain_text("tl.store(dst_ptr")
