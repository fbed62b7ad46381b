"""The Run tab in Chromium. The result that it shows was recorded on an H200."""

import json
import re

import numpy as np
import pytest

from app.cli.run_flags import parse_grid
from app.core.errors import BadInputError
from parsers.dtypes import DTYPES
from tests.support import FIXTURES

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


@pytest.fixture
def recorded_run(api, workspace):
    kernel = api.kernel("3.9-sm_80-add")
    result = json.loads((FIXTURES / "running/wrong-edit-on-h200.json").read_text())
    result["comparison"]["kernel_id"] = kernel
    return workspace.store.runs.add(kernel, result["gpu"], result, {})


def open_for_gpu(page, kernel):
    page.goto(f"/kernels/{kernel}?tab=run")
    expect(page.get_by_label("Grid", exact=True)).to_be_visible()
    page.get_by_label("Device").select_option("gpu")
    expect(page.get_by_role("button", name="Profile", exact=True)).to_be_visible()


def test_a_stored_runs_inputs_are_made_again(api, recorded_run):
    """They give the very products that the GPU computed."""
    x, y = api.inputs({"id": recorded_run.id}, "x_ptr", "y_ptr")
    assert np.array_equal((x * y)[:16], np.float32(recorded_run.result["outputs"]["out_ptr"]["preview"]))


def test_a_comparison_is_shown(page, recorded_run):
    page.goto(f"/kernels/{recorded_run.kernel_id}?tab=run")
    result = page.get_by_role("region", name="Result")
    expect(result).to_contain_text(f"{recorded_run.result['median_us']:.2f} µs median on NVIDIA H200")
    expect(result.locator("[data-verdict=different]")).to_contain_text("Same speed within noise")
    expect(result.locator("[data-output=out_ptr]")).to_contain_text("18.7 at [3498545]")
    expect(result.locator(".run-dots")).to_have_count(2)


def test_ascending_contents_are_shown_and_can_be_changed(page, api):
    kernel = api.kernel("""module {
tt.func public @scatter(%slots: !tt.ptr<i32>, %out: !tt.ptr<i32>) {
  %id = tt.get_program_id x : i32
  %from = tt.addptr %slots, %id : !tt.ptr<i32>, i32
  %slot = tt.load %from : !tt.ptr<i32>
  %to = tt.addptr %out, %slot : !tt.ptr<i32>, i32
  tt.store %to, %id : !tt.ptr<i32>
  tt.return
}
}""")
    open_for_gpu(page, kernel)
    expect(page.get_by_label("slots contents")).to_have_value("ascending")
    expect(page.get_by_label("slots high")).to_have_value("8191")
    page.get_by_label("slots step").fill("3")
    page.get_by_label("slots step").press("Enter")
    expect(page.get_by_label("slots high")).to_have_value(str(3 * 8191))
    expect(page.get_by_label("out bytes")).to_have_value(str(4 * (3 * 8191 + 1)))


def test_the_form_follows_an_edit_and_takes_it_back(page, api, tmp_path):
    open_for_gpu(page, api.kernel("3.9-gfx942-add"))
    expect(page.locator(".run-panel")).to_contain_text("runs need an NVIDIA GPU")
    size, grid = page.get_by_label("n", exact=True), page.get_by_label("Grid", exact=True)
    size.fill("4,096")
    size.press("Tab")
    expect(grid).to_have_value("4")
    expect(page.get_by_label("x_ptr bytes")).to_have_value("16384")
    expect(page.get_by_label("x_ptr bytes")).to_be_focused()

    size.fill("5")
    size.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("multiple of 16")
    size.fill("")
    size.press("Enter")
    expect(grid).to_have_value("8192")

    np.save(tmp_path / "x.npy", np.ones(100))
    page.get_by_label("x_ptr file").set_input_files(tmp_path / "x.npy")
    expect(page.get_by_label("x_ptr bytes")).to_have_value("400")
    page.get_by_role("button", name="Reset").click()
    expect(page.get_by_label("x_ptr contents")).to_have_value("normal")


def test_pressing_run_sends_the_edited_plan_and_shows_the_outcome(page, api, recorded_run):
    """Only the page is under test here: the job's replies are played back to it."""
    kernel = api.kernel("3.9-sm_80-layer_norm")
    place = {"stage": "ttir", "line": 20, "source": None}
    fault = {"places": [place], "in_other_kernel": False, "printed": "<b>x</b>"}
    stored = api.client.get(f"/api/v1/runs/{recorded_run.id}").json()
    jobs = [
        {"state": "failed", "error": "It faulted.", "result": {"fault": fault}},
        {"state": "done", "result": stored},
    ]
    sent = []

    def start(route):
        if route.request.method != "POST":
            return route.fallback()
        sent.append(route.request.post_data_json)
        return route.fulfill(status=202, json=jobs.pop(0))

    page.route(
        "**/launch-plan", lambda route: route.fulfill(json=route.fetch().json() | {"cannot_run": None})
    )
    page.route("**/runs", start)
    page.route("**/gpus", lambda route: route.fulfill(json=[{"name": "NVIDIA H200"}]))
    page.goto(f"/kernels/{kernel}")
    page.get_by_role("button", name="Run", exact=True).first.click()
    panel = page.locator(".run-panel")
    expect(panel).to_contain_text("It faulted.")
    expect(panel).to_contain_text("TTIR 20")
    expect(panel.locator(".run-printed")).to_have_text("<b>x</b>")

    page.get_by_label("width", exact=True).fill("64")
    panel.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("region", name="Result")).to_contain_text("NVIDIA H200")
    assert [request["scalars"] for request in sent] == [{}, {"width": 64}]


def test_the_form_asks_for_a_type_that_the_ptx_does_not_show(page, api):
    page.goto(f"/kernels/{api.kernel(FIXTURES / 'dumps/3.9-sm_80-transpose/transpose.ptx')}?tab=run")
    expect(page.locator(".run-panel")).to_contain_text("Give the element type of arg0, arg1")
    expect(page.get_by_label("arg0 type").get_by_role("option")).to_contain_text(list(DTYPES))
    page.get_by_label("arg0 type").select_option("float32")
    expect(page.get_by_label("arg1 type")).to_have_value("float32")
    expect(page.locator(".run-panel")).not_to_contain_text("Give the element type")
    page.get_by_label("arg0 type").select_option(label="As planned")
    expect(page.get_by_label("arg1 type")).to_have_value("")


def test_odd_values_are_explained_and_edits_outlive_a_reload(page, api):
    def enter(label, text):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")

    page.route("**/gpus", lambda route: route.fulfill(json=[{"name": "NVIDIA H200"}]))
    page.goto(f"/kernels/{api.kernel('3.9-sm_80-add')}?tab=run")
    grid = page.get_by_label("Grid", exact=True)
    for text, said in (("0", "Give a whole number from 1 to"), ("8,192", "Write 8192, or 8 x 192.")):
        enter("Grid", text)
        expect(page.get_by_role("alert")).to_contain_text(said)
    enter("Grid", "1,024")
    expect(grid).to_have_value("1024")
    enter("n", "-16")
    note = page.get_by_text("n is -16, and these buffers are empty: x_ptr, y_ptr, out_ptr.")
    expect(note).to_be_visible()

    page.reload()
    expect(note).to_be_visible()
    expect(grid).to_have_value("1024")
    page.get_by_role("button", name="Reset").click()
    expect(grid).to_have_value("8192")
    page.reload()
    expect(grid).to_have_value("8192")


def test_the_command_reads_a_grid_with_grouped_digits():
    assert [parse_grid("--grid", text) for text in ("1,024", "1,024x2", "128,128")] == [
        [1024],
        [1024, 2],
        [128, 128],
    ]
    with pytest.raises(BadInputError, match="whole numbers from 1 up"):
        parse_grid("--grid", "0")


def test_with_no_gpu_run_finds_a_planted_bug_and_leads_to_its_line(page, api, unmasked):
    page.route("**/gpus", lambda route: route.fulfill(json=[]))
    page.goto(f"/kernels/{api.kernel(unmasked)}?tab=run")
    expect(page.get_by_label("Device")).to_have_value("cpu")
    for label, text in (("n", "2000"), ("out_ptr bytes", "8000")):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
    page.locator(".run-panel").get_by_role("button", name="Run", exact=True).click()
    problem = page.locator("[data-problem=out-of-bounds]")
    expect(problem).to_contain_text("program (1, 0, 0), element [976], thread 116")
    problem.get_by_text("vector_add.py:11").click()
    expect(page).to_have_url(re.compile(r"at=python[^&]*11"))


def test_one_click_takes_a_gpus_fault_to_the_cpu_with_the_same_plan(page, api, unmasked):
    """The GPU's reply is played back. The run on the CPU is real."""
    fault = {"kind": "illegal-address", "places": [], "in_other_kernel": False, "printed": ""}

    def start(route):
        if route.request.method == "POST" and route.request.post_data_json["device"] == "gpu":
            return route.fulfill(
                status=202, json={"state": "failed", "error": "It faulted.", "result": {"fault": fault}}
            )
        return route.fallback()

    page.route("**/gpus", lambda route: route.fulfill(json=[{"name": "NVIDIA H200"}]))
    page.route(
        "**/launch-plan", lambda route: route.fulfill(json=route.fetch().json() | {"cannot_run": None})
    )
    page.route("**/runs", start)
    page.goto(f"/kernels/{api.kernel(unmasked)}?tab=run")
    page.get_by_label("out_ptr bytes").fill("8000")
    page.locator(".run-panel").get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("button", name="Find the line on the CPU").click()
    expect(page.locator("[data-problem=out-of-bounds]")).to_contain_text("vector_add.py:11")
    expect(page.get_by_role("region", name="Result")).to_contain_text("grid 8192")


def test_typing_replaces_a_selected_value_though_a_new_plan_came_first(page, api):
    page.goto(f"/kernels/{api.kernel('3.9-sm_80-add')}?tab=run")
    size, held = page.get_by_label("out_ptr bytes", exact=True), []
    page.get_by_label("n", exact=True).fill("2000")
    page.route("**/launch-plan", lambda route: held.append(route), times=1)
    with page.expect_request("**/launch-plan"):
        page.keyboard.press("Enter")
    size.select_text()

    held[0].continue_()
    expect(size).to_have_value("8000")
    page.keyboard.type("4000")

    expect(size).to_have_value("4000")
