import re

import pytest
from playwright.sync_api import expect

from tests.support import packed
from tests.web.views import EXAMPLES, PATIENCE, drop

TTGIR = (EXAMPLES / "vector_add/vector_add.ttgir").read_text()


@pytest.fixture
def home(bare_page):
    bare_page.goto("/")
    expect(bare_page.locator("#list")).not_to_be_empty()
    return bare_page


def test_a_dropped_folder_arrives_whole(home, client, folder):
    root = folder(EXAMPLES / "vector_add", EXAMPLES / "transpose", EXAMPLES / "kernels")
    (root / "locks").mkdir()
    # More than a directory reader gives in one call, and more than a form parser takes by default.
    for number in range(1100):
        (root / f"locks/{number}.lock").write_text("held")

    drop(home, [root])

    expect(home.locator(".kernel-link")).to_have_text(["transpose", "vector_add"], **PATIENCE)
    stored = client.get(f"/api/v1/uploads/{home.url.rpartition('/')[2]}").json()
    assert sorted(kernel["path"] for kernel in stored["kernels"]) == [
        "gathered/transpose",
        "gathered/vector_add",
    ]
    assert sum("/locks/" in file["path"] for file in stored["skipped"]) == 1100


def test_a_chosen_folder_with_one_kernel_opens_at_its_code(home, folder):
    root = folder(EXAMPLES / "vector_add", EXAMPLES / "kernels/vector_add.py")

    with home.expect_file_chooser() as chooser:
        home.get_by_role("button", name="Choose a folder").click()
    chooser.value.set_files(root)

    expect(home.locator(".pane[data-pane=python]")).to_contain_text("def vector_add(", **PATIENCE)


def test_a_dropped_archive_and_a_loose_file_make_one_upload(home, folder, tmp_path):
    archive = tmp_path / "cache.tar.gz"
    archive.write_bytes(packed(folder(EXAMPLES / "transpose")))

    drop(home, [archive, EXAMPLES / "vector_add/vector_add.ptx"])

    expect(home.locator(".kernel-link")).to_have_text(["transpose", "vector_add"], **PATIENCE)


def test_pasted_prose_is_refused_and_kept_and_pasted_ir_opens(home):
    box = home.get_by_label("Paste IR")
    box.fill("my kernel is slow")
    home.get_by_role("button", name="Open the text").click()
    expect(home.get_by_role("alert")).to_contain_text("TRITON_", **PATIENCE)
    expect(box).to_have_value("my kernel is slow")

    box.fill(TTGIR)
    box.press("Control+Enter")
    expect(home.locator(".pane[data-pane=ttgir]")).to_contain_text("@vector_add", **PATIENCE)


@pytest.mark.settings(max_files=3)
def test_too_many_files_are_refused_before_they_are_sent(home):
    sent = []
    home.on("request", lambda request: request.method == "POST" and sent.append(request))

    drop(home, [EXAMPLES / "vector_add"])

    expect(home.get_by_role("alert")).to_contain_text(re.compile("That is 7 files.*at most 3 files"))
    assert sent == []


def test_an_upload_shows_progress_and_can_be_cancelled(home, client):
    home.route("**/api/v1/uploads", lambda route: None)
    drop(home, [EXAMPLES / "vector_add"])

    expect(home.locator("#progress")).to_contain_text("7 files")
    home.get_by_role("button", name="Cancel").click()

    expect(home.get_by_role("button", name="Choose a folder")).to_be_visible()
    expect(home.get_by_role("alert")).to_have_count(0)
    assert client.get("/api/v1/uploads").json()["items"] == []


def test_the_examples_are_one_click_away_and_then_searchable(home):
    expect(home.locator("#list")).to_contain_text("Nothing has been uploaded yet")
    home.get_by_role("button", name="Open the examples").click()
    expect(home.locator(".kernel-link", has_text="matmul")).to_be_visible(**PATIENCE)

    home.go_back()
    expect(home.locator("#list").get_by_role("link")).to_have_text(["Examples"])
    home.get_by_role("searchbox").fill("SOFT")
    expect(home.locator("#list").get_by_role("link")).to_have_text(["row_softmax"])


def test_a_refusal_sets_its_command_as_code(page):
    page.goto("/")
    page.get_by_label("Paste IR").fill("hello there")
    page.get_by_role("button", name="Open the text").click()

    expect(page.get_by_role("alert").locator("code")).to_contain_text("tritonscope capture --")


def test_each_unreadable_file_has_its_reason_and_a_stray_paste_replaces_nothing(home, tmp_path):
    (tmp_path / "notes.txt").write_text("Remember the milk.")
    (tmp_path / "empty.ptx").touch()
    (tmp_path / "photo.ttgir").write_bytes(bytes(range(256)))
    drop(home, [tmp_path / name for name in ("notes.txt", "empty.ptx", "photo.ttgir")])
    expect(home.get_by_role("alert")).to_contain_text("any of the 3 files")
    for reason in ("empty.ptx: It is empty", "notes.txt: It holds no MLIR", "photo.ttgir: It is a binary"):
        expect(home.get_by_role("alert")).to_contain_text(reason)

    box = home.get_by_label("Paste IR")
    box.fill("first half")
    box.blur()
    home.evaluate("navigator.clipboard.writeText('second half')")
    home.keyboard.press("Control+V")
    expect(box).to_have_value("first half\nsecond half")
