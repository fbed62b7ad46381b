import re
import shutil

import playwright.sync_api

from tests.web.views import held_back

expect = playwright.sync_api.Expect()
expect.set_options(timeout=60_000)


def test_a_finding_leads_to_its_lines_and_its_traffic(page, kernel_at):
    page.goto(kernel_at("odd-length").removeprefix("/api/v1") + "?tab=findings")
    card = page.locator('.finding[data-rule="vector-width"]')
    expect(card).to_contain_text("The mask depends on n")
    expect(page.get_by_text("100% occupancy")).to_be_visible()
    expect(page.locator('.pane[data-pane=ttgir] .cost-cell [title^="PTX: 4 memory"]')).to_have_count(2)

    card.get_by_role("link", name=re.compile("^TTGIR")).click()
    expect(page.locator(".pane[data-pane=ptx] .line.linked", has_text="ld.global.b32")).to_have_count(4)

    page.locator("summary", has_text="Coalescing").click()
    page.get_by_label("n", exact=True).fill("21")
    page.get_by_role("button", name="Predict").click()
    expect(page.locator(".lanes").first).to_contain_text("6 lanes × 4 B touch 3 sectors")  # noqa: RUF001
    expect(page.locator(".lanes").first.locator(".lane.idle")).to_have_count(26)

    page.get_by_label("n", exact=True).fill("many")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text('"many" cannot be n. Give a number')

    page.locator("summary", has_text="Instructions").click()
    page.get_by_label("Show in the gutter").uncheck()
    expect(page.locator(".cost-cell")).to_have_count(0)


def test_a_findings_links_land_on_the_load(page, kernel_at):
    page.goto(kernel_at("odd-length").removeprefix("/api/v1"))
    links = page.locator('.finding[data-rule="vector-width"]').get_by_role("link")
    expect(links).to_have_text([re.compile(each) for each in ("costly.py:8", "^TTGIR", "^PTX", "^SASS")])
    for stage, instruction in (("ptx", "ld.global.b32"), ("sass", "LDG.E")):
        page.get_by_role("tab", name="Overview").click()
        links.filter(has_text=stage).click()
        line = page.locator(f".pane[data-pane={stage}] .line.selected")
        expect(line).to_contain_text(instruction)
        expect(line).to_be_in_viewport()


def test_the_worst_kernel_is_one_sort_away(page, upload, folder):
    with held_back(page, "**/analysis"):
        page.goto(f"/uploads/{upload(folder)['id']}")
        expect(page.get_by_title("Not examined yet").first).to_be_visible()
    expect(page.get_by_title("Not examined yet")).to_have_count(0)
    page.get_by_role("button", name="Findings").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("shared-memory")


def test_the_inspector_reads_well_on_a_laptop(page, kernel_at):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(kernel_at("odd-length").removeprefix("/api/v1"))
    expect(page.get_by_role("tab", name="Overview")).to_contain_text("1")
    expect(page.get_by_role("tab")).to_have_count(5)
    assert len({tab.bounding_box()["y"] for tab in page.get_by_role("tab").all()}) == 1

    inspector = page.locator("#inspector")
    page.locator(".pane[data-pane=ttgir]").get_by_text("tt.load", exact=True).first.click()
    expect(inspector.locator("code", has_text="other")).to_be_visible()
    expect(inspector.locator(".callout code:visible", has_text="src").first).to_be_visible()
    expect(inspector).not_to_contain_text("`")

    line = page.locator(".pane[data-pane=python] .line.linked").first
    number = line.get_attribute("data-line")
    line.locator(".line-number").click()
    expect(inspector.get_by_role("heading", name=f"Instructions of all of line {number}")).to_be_visible()


def test_no_warnings_is_not_said_beside_a_warning_about_the_files(page, upload, folder):
    shutil.copytree(folder / "aligned", folder / "cut")
    (metadata,) = (each for each in (folder / "cut").glob("*.json") if not each.name.startswith("__grp__"))
    metadata.write_text(metadata.read_text()[:100])
    uploaded = upload(folder)
    ids = {each["path"].rpartition("/")[2]: each["id"] for each in uploaded["kernels"]}

    page.goto(f"/uploads/{uploaded['id']}")
    expect(page.get_by_title("There are warnings about its files")).to_have_text("not fully checked")
    expect(page.get_by_text("no launch")).to_have_count(1)
    page.goto(f"/kernels/{ids['cut']}?tab=findings")
    expect(page.locator(".finding-cards")).to_contain_text("the findings may be incomplete")
    expect(page.locator(".finding-cards")).not_to_contain_text("No warnings")
    page.goto(f"/kernels/{ids['aligned']}?tab=findings")
    expect(page.locator(".finding-cards")).to_contain_text("No warnings")
