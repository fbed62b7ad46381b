import re

import pytest
from playwright.sync_api import expect

from app.ingest.disk import ingest_paths
from tests.support import FIXTURES
from tests.web.views import EXAMPLES, PATIENCE

TTGIR = (EXAMPLES / "vector_add/vector_add.ttgir").read_text()


def write_build(root, number, name, warps=4, block=1024):
    text = TTGIR.replace("@vector_add", f"@{name}").replace("1024", str(block))
    text = text.replace('"ttg.num-warps" = 4', f'"ttg.num-warps" = {warps}')
    (root / f"{number:032x}").mkdir(parents=True)
    (root / f"{number:032x}/{name}.ttgir").write_text(
        text.replace("warpsPerCTA = [4]", f"warpsPerCTA = [{warps}]")
    )


@pytest.fixture
def cache(tmp_path):
    """Three builds of `scale` in hash folders, with other kernels between them."""
    root = tmp_path / "cache"
    builds = [("scale", 2, 256), ("add_10", 4), ("scale", 8, 2048), ("add_9", 16), ("scale", 2, 512)]
    for number, build in enumerate(builds):
        write_build(root, number, *build)
    return root


def column(page, name):
    return page.locator(f"[role=cell][data-column={name}]")


def test_builds_stay_together_and_are_labelled_by_what_differs(bare_page, upload, cache):
    page = bare_page
    page.goto(upload(cache)["url"])

    expect(column(page, "name")).to_have_text(["add_9", "add_10", "scale", "scale", "scale"])
    expect(column(page, "build")).to_have_text(
        ["", "", "2 warps · tile 256", "2 warps · tile 512", "8 warps · tile 2048"]
    )

    page.get_by_role("button", name="Warps").click()
    expect(column(page, "warps")).to_have_text(["16", "8", "2", "2", "4"])

    page.get_by_label("Filter kernels").fill("SCALE warps < 8")
    expect(page.locator("#count")).to_have_text("2 of 5 kernels")
    expect(page).to_have_url(re.compile("sort=-warps&filter="))
    page.reload()
    expect(column(page, "warps")).to_have_text(["2", "2"])
    page.get_by_label("Filter kernels").fill("nothing")
    expect(page.locator("#table-state")).to_contain_text("No kernel matches")


def test_inductors_winner_is_marked_and_skipped_files_have_reasons(bare_page, client, upload, folder):
    root = folder(FIXTURES / "inductor-cache.tar.xz")
    (root / "notes.txt").write_text("Remember the milk.")
    stored = upload(root)
    rows = client.get(f"/api/v1/uploads/{stored['id']}/table").json()["kernels"]
    winner = next(row for row in rows if row["autotune_winner"])
    loser = next(row for row in rows if row["name"] == winner["name"] and not row["autotune_winner"])
    bare_page.goto(stored["url"])

    expect(bare_page.locator(f"[data-kernel='{winner['id']}']")).to_contain_text("winner")
    expect(bare_page.locator(f"[data-kernel='{loser['id']}']")).not_to_contain_text("winner")
    bare_page.get_by_text(re.compile(r"files? skipped")).click()
    for part in stored["skipped"][0].values():
        expect(bare_page.locator("#skipped")).to_contain_text(part, use_inner_text=True)


def test_a_long_table_keeps_few_rows_in_the_dom_and_takes_the_keyboard(bare_page, upload, tmp_path):
    page = bare_page
    for number in range(300):
        write_build(tmp_path / "many", number, f"k{number}")
    page.goto(upload(tmp_path / "many")["url"])
    expect(page.locator("#count")).to_have_text("300 kernels")

    page.locator("#table").evaluate("table => table.scrollTo(0, table.scrollHeight)")
    expect(page.get_by_role("link", name="k299")).to_be_in_viewport()
    assert page.locator(".kernel-link").count() < 60

    page.keyboard.type("/k29")
    for key in ("ArrowDown", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_label("Tick k290")).to_be_checked()
    page.keyboard.press("Enter")
    expect(page).to_have_title("k290 · tritonscope")


def test_the_table_follows_a_watched_folder_and_keeps_its_ticks(bare_page, upload, cache, workspace):
    stored = upload(cache)
    bare_page.goto(stored["url"])
    bare_page.get_by_label("Tick add_9").check()

    write_build(cache, 99, "arrived")
    workspace.store.uploads.extend(stored["id"], ingest_paths([cache], workspace.settings))

    expect(bare_page.get_by_role("link", name="arrived")).to_be_visible(**PATIENCE)
    expect(bare_page.get_by_label("Tick add_9").first).to_be_checked()


def test_an_upload_is_renamed_pinned_and_deleted(bare_page, client, upload):
    page, stored = bare_page, upload(TTGIR)
    route = f"/api/v1/uploads/{stored['id']}"
    page.goto(stored["url"])

    page.get_by_role("button", name="Rename").click()
    page.keyboard.type("before the upgrade\n")
    expect(page.locator("#label")).to_have_text("before the upgrade")
    page.get_by_role("button", name="Pin").click()
    expect(page.get_by_role("button", name="Pin")).to_have_attribute("aria-pressed", "true")
    assert [client.get(route).json()[field] for field in ("label", "pinned")] == ["before the upgrade", True]

    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Cancel").click()
    assert client.get(route).status_code == 200
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator("#list")).to_contain_text("Nothing has been uploaded yet")

    page.goto(stored["url"])
    expect(page.get_by_role("alert")).to_contain_text("It may have been deleted")
