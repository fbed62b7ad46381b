"""Layout maps in a real browser."""

from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.layouts.examples import LANE_FOR_EACH_ROW, ROWS, blocked, swizzled
from tests.support import FIXTURES


def hover(viewer, cell, grid):
    """Move the mouse to a cell of a map that shows all its rows and columns."""
    canvas = viewer.locator(".layout-grid[data-zoom] .layout-cells")
    box = canvas.bounding_box()
    canvas.hover(
        position={
            "x": (cell[1] + 0.5) / grid[1] * box["width"],
            "y": (cell[0] + 0.5) / grid[0] * box["height"],
        }
    )


def readout(viewer):
    return viewer.get_by_role("status")


def typed(page, **query):
    page.goto(f"/layout?{urlencode(query)}")
    page.wait_for_selector(".layout-grid[data-zoom]")
    return page.locator(".layout-viewer")


def test_a_click_on_a_value_shows_its_map_and_a_hover_names_the_owners(page, upload):
    sliced = "#ttg.slice<{dim = 1, parent = #blocked}>"
    kernel = upload(f"""#blocked = {ROWS}
#odd = #acme.tiled<{{side = 4}}>
module attributes {{"ttg.num-warps" = 4 : i32}} {{
  tt.func public @k(%x: f32) {{
    %tile = tt.splat %x : f32 -> tensor<64x8xf32, #blocked>
    %rows = tt.splat %x : f32 -> tensor<32xf32, {sliced}>
    %odd = tt.splat %x : f32 -> tensor<32xf32, #odd>
    tt.return
  }}
}}""")["kernels"][0]
    page.goto(kernel["url"])
    viewer = page.locator(".layout-viewer:visible")
    page.locator('.line[data-line="7"] .t-value').first.click()
    expect(page.get_by_role("alert")).to_contain_text("#acme.tiled cannot be drawn")
    page.locator('.line[data-line="5"] .t-value').first.click()
    hover(viewer, (18, 6), (64, 8))
    expect(readout(viewer)).to_have_text("[18, 6] is held by T37:r2 (warp 1, lane 5)")
    page.locator('.line[data-line="6"] .t-value').first.click()
    expect(viewer).to_contain_text("Each element is held by 4 threads.")
    hover(viewer, (0, 17), (1, 32))
    expect(readout(viewer)).to_have_text("[17] has 4 owners: T34:r0, T35:r0, T98:r0, T99:r0")


def test_the_list_leads_to_a_layout_and_a_conversions_maps_are_linked(page, upload):
    folder = FIXTURES / "dumps" / "3.9-sm_80-matmul"
    lines = next(folder.glob("*.ttgir")).read_text().split("\n")
    line = next(number for number, text in enumerate(lines, 1) if "convert_layout" in text)
    page.goto(f"{upload(folder)['kernels'][0]['url']}?tab=layout&at=ttgir:{line}")
    panel = page.get_by_role("tabpanel", name="Selection")
    expect(panel).to_contain_text("Through shared memory")
    before, after = panel.locator(".layout-viewer").all()
    hover(before, (9, 11), (64, 64))
    expect(readout(before)).to_have_text("[9, 11] is held by T37:r3 (warp 1, lane 5)")
    expect(readout(after)).to_have_text("[9, 11] is held by T73:r3 (warp 2, lane 9)")
    panel.get_by_role("button", name="#shared", exact=True).click()
    expect(panel).to_contain_text("2 such buffers take 8,192 bytes.")
    panel.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Shape", exact=True)).to_have_value("64x32")


def test_typing_redraws_and_the_address_brings_it_back(page):
    viewer = typed(page, encoding=ROWS, shape="64x8")
    encoding = page.get_by_label("Encoding", exact=True)
    encoding.fill("{sizePerThread = [1, 3]")
    expect(page.get_by_role("alert")).to_contain_text("brackets do not match")
    encoding.fill("{sizePerThread = [2, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 2], order = [0, 1]}")
    expect(viewer).to_contain_text("2 adjacent elements of a column")
    page.get_by_label("Colour by").select_option("register")
    page.reload()
    expect(viewer).to_contain_text("2 adjacent elements of a column")
    expect(page.get_by_label("Colour by")).to_have_value("register")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export SVG").click()
    assert "colour is the register" in download.value.path().read_text(encoding="utf-8")


def test_every_preset_draws(page):
    typed(page, encoding=ROWS)
    for name in page.locator("#preset optgroup option").all_text_contents():
        page.evaluate("document.querySelector('#layout-result').replaceChildren()")
        page.get_by_label("Preset").select_option(name)
        expect(page.locator(".layout-grid[data-zoom]").first, name).to_be_visible()
        page.locator(".layout-buttons button").nth(1).click()  # the threads, or the memory


def test_a_chosen_thread_is_lit_and_lists_its_registers(page):
    viewer = typed(page, encoding=ROWS, shape="16x8")

    def brightness(row):
        read = """(canvas, share) => canvas.getContext("2d")
            .getImageData(canvas.width - 3, 16 + (canvas.height - 16) * share, 1, 1).data[0]"""
        return viewer.locator("canvas").first.evaluate(read, (row + 0.7) / 16)

    before = [brightness(row) for row in (2, 3)]
    viewer.get_by_role("spinbutton", name="Thread").fill("37")
    expect(viewer.get_by_role("listitem")).to_have_text([f"r{n} [2, {4 + n}]" for n in range(4)])
    assert [brightness(row) == old for row, old in zip((2, 3), before, strict=True)] == [True, False]
    viewer.get_by_role("button", name="Threads").click()
    hover(viewer, (70, 1), (128, 4))
    expect(readout(viewer)).to_have_text("[3, 1] has 4 owners: T6:r1, T38:r1, T70:r1, T102:r1")


def test_many_owners_are_named_in_ranges(page):
    viewer = typed(page, encoding=ROWS, shape="1x8")
    hover(viewer, (0, 5), (1, 8))
    lanes = ", ".join(map(str, range(1, 32, 2)))
    expect(readout(viewer)).to_have_text(f"[0, 5] has 64 owners: r1 of lanes {lanes} in warps 0\u20133")


def test_the_slice_picker_and_the_keyboard_reach_other_elements(page):
    viewer = typed(page, encoding=blocked([1, 1, 1], [1, 4, 8], [4, 1, 1], [2, 1, 0]))
    viewer.get_by_label("Slice of dimension 0").fill("2")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        viewer.get_by_role("application").press(key)
    expect(readout(viewer)).to_have_text("[2, 1, 1] is held by T73:r0 (warp 2, lane 9)")


def test_zoom_reaches_single_elements_of_a_large_tensor(page):
    viewer = typed(page, encoding=ROWS, shape="1024x1024")
    viewer.get_by_role("button", name="Zoom to the labels").click()
    viewer.get_by_role("application").hover(position={"x": 5, "y": 22 * 3 + 5})
    expect(readout(viewer)).to_have_text("[3, 0] is held by T6:r0 (warp 0, lane 6)")


@pytest.mark.parametrize(
    ("encoding", "lines", "cell", "told"),
    [
        (swizzled(4, 1, 8), 8, (1, 0), "[1, 4] is at offset 32: byte 128, bank 0"),
        (
            "#ttg.padded_shared<[32:+4] {order = [1, 0]}>",
            9,
            (1, 4),
            "[1, 0] is at offset 36: byte 144, bank 4",
        ),
        ("#ttg.padded_shared<[32:+4] {order = [1, 0]}>", 9, (1, 3), "No element is stored here."),
    ],
)
def test_memory_shows_the_swizzle_and_the_padding(page, encoding, lines, cell, told):
    viewer = typed(page, encoding=encoding, shape="8x32", dtype="f32")
    viewer.get_by_role("button", name="Memory").click()
    hover(viewer, cell, (lines, 32))
    expect(readout(viewer)).to_have_text(told)


def test_colliding_lanes_are_marked(page):
    typed(page, encoding=LANE_FOR_EACH_ROW, against=swizzled(4, 1, 2), shape="32x32", dtype="f32")
    expect(page.locator(".layout-conflicts .badge")).to_have_text("4-way bank conflict")
    page.get_by_role("button", name="Lane 1, bank 4, collides").hover()
    expect(page.get_by_text("collides with L3, L5, L7")).to_be_visible()


def test_a_slip_is_marked_in_its_own_box(page):
    typed(page, encoding=ROWS, against=ROWS, shape="64x8")
    for label, old, new, marked, said in (
        ("Encoding", "[16, 2]", "[16, 2", "[16, 2", "a ']' is missing"),
        ("Second encoding", "[1, 4],", "[1, 4]", "[1, 4]", "A ',' is missing before threadsPerWarp"),
        ("Second encoding", "warpsPerCTA", "warpsPerCta", "[16, 2], ", "the nearest is warpsPerCTA"),
    ):
        box, text = page.get_by_label(label, exact=True), "\n " + ROWS.replace(old, new)
        box.fill(text)
        expect(page.get_by_role("alert")).to_contain_text(said)
        expect(page.locator("[aria-invalid=true]")).to_have_attribute("aria-label", label)
        before = box.locator("xpath=..").locator("mark").evaluate("(mark) => mark.previousSibling.data")
        assert before == text[: text.index(marked) + len(marked)]
        box.fill(ROWS)
    page.get_by_label("Element type").fill("f17")
    expect(page.locator("[aria-invalid=true]")).to_have_attribute("name", "dtype")


def test_a_typed_type_outranks_the_fields_until_they_are_typed_again(page):
    viewer = typed(page, encoding=ROWS, shape="32x16", dtype="f32")
    page.get_by_label("Encoding", exact=True).fill(f"tensor<128x64xf16, {swizzled(8, 1, 8)}>")
    expect(viewer).to_contain_text("Bank:")
    hover(viewer, (127, 0), (128, 64))
    expect(readout(viewer)).to_have_text("[127, 0] is at offset 8184: byte 16368, bank 28")
    page.get_by_label("Shape", exact=True).fill("8x64")
    expect(viewer).to_contain_text("The type's own shape is 128x64")


def exported(page):
    """All the text of the image, and the labels of each map's cells."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Export SVG").click()
    image = ElementTree.parse(download.value.path()).getroot()
    maps = [[cell.text for cell in labels] for labels in image.findall(".//*[@class='labels']")]
    return " ".join(image.itertext()), maps


def test_the_link_and_the_export_have_the_view_on_show(page):
    viewers = typed(page, encoding=ROWS, against=blocked([1, 1], [4, 8], [4, 1], [1, 0]), shape="64x8")
    viewers.last.get_by_role("button", name="Threads").click()
    viewers.last.get_by_label("Colour by").select_option("movement")
    viewers.first.get_by_role("spinbutton", name="Thread").fill("37")
    page.get_by_role("button", name="Copy link").click()
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    expect(viewers.last.get_by_role("button", name="Threads")).to_have_attribute("aria-pressed", "true")
    text, (tensor, threads) = exported(page)
    assert (tensor[18 * 8 + 6], threads[37 * 4 + 1]) == ("T37:r2", "20,5")
    assert all(each in text for each in ("Through shared memory", "colour is the origin", "Thread 37 is lit"))

    viewers = typed(page, encoding=LANE_FOR_EACH_ROW, against=swizzled(4, 1, 2), shape="32x32", dtype="f32")
    viewers.last.get_by_role("button", name="Memory").click()
    text, (_, memory) = exported(page)
    assert ("4-way bank conflict" in text, memory[32]) == (True, "1,4")
