"""What the kernel page says when something is missing, wrong or derived, in Chromium."""

import re

from playwright.sync_api import expect

from app.core.kernel import Kernel
from app.core.manifest import Origin
from tests.support import FIXTURES
from tests.web.views import EXAMPLES, HOSTILE, PATIENCE, KernelView, drop

TTGIR = (EXAMPLES / "vector_add/vector_add.ttgir").read_text()


def test_a_missing_python_file_is_linked_by_number_and_takes_a_drop(view, store_kernel):
    page = view.open(store_kernel(TTGIR)).page
    python = view.pane("python")

    expect(python.locator(".line-number")).to_have_text(["6", "7", "8", "9", "10", "11"])
    view.line("python", 10).click()
    expect(view.numbers("ttgir", "linked")).to_have_text(["20", "21", "22"])

    drop(page, [EXAMPLES / "kernels/matmul.py"], x=200, y=500)
    expect(python.get_by_role("alert")).to_contain_text("not the file that was compiled")
    drop(page, [EXAMPLES / "kernels/vector_add.py"], x=200, y=500)
    expect(view.line("python", 10)).to_contain_text("y = tl.load(y_ptr + idx, mask=live)")
    expect(view.numbers("ttgir", "linked")).to_have_text(["20", "21", "22"])


def test_an_unreadable_line_is_marked_and_announced(view, store_kernel):
    page = view.open(store_kernel(TTGIR.replace("tt.return", "= ?? ="))).page

    expect(view.line("ttgir", 27).locator(".line-sign.warning")).to_be_visible()
    page.locator("#notices").get_by_role("link", name="TTGIR 27").click()
    expect(view.numbers("ttgir", "selected")).to_have_text(["27"])


def test_a_compiler_error_stands_at_its_line_with_its_pass(view, client, store_kernel):
    kernel = store_kernel((FIXTURES / "logs/pass-failure.txt").read_text())
    diagnostics = client.get(f"/api/v1/kernels/{kernel}/summary").json()["diagnostics"]
    error = next(
        each for each in diagnostics if each["severity"] == "error" and each["stage"] and each["line"]
    )
    failed = next(each for each in diagnostics if each["failing_pass"] and each["options"])
    page = view.open(kernel).page

    line = view.line(error["stage"], error["line"])
    expect(line).to_be_in_viewport()
    expect(line.locator("+ .line-note")).to_have_text(error["message"])
    page.locator("#notices").get_by_role("button").first.click()
    expect(view.inspector).to_contain_text(failed["failing_pass"])
    expect(view.inspector.locator("details code").first).to_have_text(failed["options"])


def test_a_recompiled_kernel_and_its_parent_lead_to_each_other(view, workspace, vector_add):
    parent = workspace.kernel(vector_add)
    origin = Origin(stage="ttgir", toolchain="3.9.0", changes=("target sm_90a to sm_80",))
    manifest = parent.manifest.model_copy(update={"origin": origin, "target": "sm_80"})
    child = workspace.store.kernels.add(Kernel(manifest, parent.read_blob), vector_add)
    page = view.open(child.id, "tab=info").page

    expect(page.locator("#notices")).to_contain_text("with Triton 3.9.0: target sm_90a to sm_80")
    page.locator("#notices").get_by_role("link", name="its parent").click()
    expect(page.locator("[data-fact=target]")).to_have_text("sm_90a")
    view.inspector.get_by_role("link", name="target sm_90a to sm_80").click()
    expect(page.locator("[data-fact=target]")).to_have_text("sm_80")


def test_a_pane_that_fails_says_why_and_can_try_again(view, vector_add):
    refusal = {"status": 409, "json": {"detail": "The disk is asleep."}}
    view.page.route("**/ptx/outline", lambda route: route.fulfill(**refusal), times=1)
    view.page.goto(f"/kernels/{vector_add}")

    expect(view.pane("ptx").get_by_role("alert")).to_contain_text("The disk is asleep.")
    expect(view.line("ttgir", 19)).to_be_visible()
    view.pane("ptx").get_by_role("button", name="Try again").click()
    expect(view.pane("ptx")).to_contain_text("ld.param")


def test_hostile_names_stay_text_on_every_page(page, upload):
    text = TTGIR.replace("@vector_add", f'@"{HOSTILE}"').replace("vector_add.py", f"{HOSTILE}.py")
    stored = upload(text, label=HOSTILE, project=HOSTILE, ref=HOSTILE)
    injected = page.locator("img[src=x]")

    page.goto("/")
    expect(page.locator("#list").get_by_role("link")).to_have_text(HOSTILE)
    expect(injected).to_have_count(0)
    page.goto(stored["url"])
    expect(page.locator(".kernel-link")).to_have_text(HOSTILE)
    expect(injected).to_have_count(0)

    view = KernelView(page).open(stored["kernels"][0]["id"])
    view.click_line("ttgir", 19)
    expect(view.inspector.locator(".call-stack")).to_contain_text(f"{HOSTILE}.py:9:9", **PATIENCE)
    page.get_by_role("tab", name="Info").click()
    page.locator("#kernel-name").click()
    expect(page.locator(".switcher a")).to_contain_text(HOSTILE, **PATIENCE)
    expect(page).to_have_title(f"{HOSTILE} · tritonscope")
    expect(injected).to_have_count(0)


def test_a_lone_pane_takes_all_the_room(view, vector_add):
    view.open(vector_add, "panes=ptx")

    pane, inspector = view.pane("ptx").bounding_box(), view.inspector.bounding_box()
    assert abs(pane["x"] + pane["width"] - inspector["x"]) <= 1


def test_the_missing_file_is_found_among_several_and_in_a_folder(view, store_kernel, tmp_path):
    page = view.open(store_kernel(TTGIR)).page
    alert = view.pane("python").get_by_role("alert")
    wrong = [EXAMPLES / "kernels/matmul.py", EXAMPLES / "kernels/softmax.py"]
    (renamed := tmp_path / "renamed.py").write_text((EXAMPLES / "kernels/vector_add.py").read_text())

    drop(page, wrong[:1], x=200, y=500)
    expect(alert).to_contain_text(re.compile("^matmul.py is not the file that was compiled"))
    drop(page, [EXAMPLES / "matmul"], x=200, y=500)
    expect(alert).to_have_text("Found 7 files there, and none is a .py file.")
    drop(page, wrong, x=200, y=500)
    expect(alert).to_contain_text("None of the 2 Python files fits")
    drop(page, [wrong[0], renamed, wrong[1]], x=200, y=500)
    expect(page.locator(".toast")).to_have_text("Attached renamed.py.")

    view.open(store_kernel(TTGIR + "// another kernel"))
    drop(page, [EXAMPLES / "kernels"], x=200, y=500)
    expect(page.locator(".toast")).to_have_text("Attached kernels/vector_add.py.")
    expect(view.line("python", 10)).to_contain_text("y = tl.load(y_ptr + idx, mask=live)")
