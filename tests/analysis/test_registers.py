"""Live registers, the values that hold them, and what spills are blamed on."""

import json

import playwright.sync_api
import pytest

from benchmarks.registers import by_address, nvdisasm_counts
from tests.support import FIXTURES

CROWDED = FIXTURES / "findings/crowded"
expect = playwright.sync_api.Expect()
expect.set_options(timeout=60_000)


@pytest.fixture
def registers(client, kernel_at):
    return lambda name, **changes: client.get(f"{kernel_at(name, **changes)}/registers").json()


@pytest.fixture
def spill(analysis):
    return lambda name, **changes: next(
        each for each in analysis(name, **changes)["findings"] if each["rule"] == "spills"
    )


def held(peak):
    return {each["label"]: each["registers"] for each in peak["holders"]}


@pytest.mark.triton
@pytest.mark.parametrize("name", ["crowded", "odd-length", "thrifty"])
def test_each_instruction_has_nvdisasms_count(client, kernel_at, name):
    route = kernel_at(name)
    live = client.get(f"{route}/registers").json()["live"]
    found = by_address(client.get(f"{route}/stages/sass/text").text, live)
    expected = nvdisasm_counts(next((FIXTURES / "findings" / name).glob("*.cubin")).read_bytes())
    assert len(expected) > 20
    assert {address: found[address] for address in expected} == expected


@pytest.mark.triton
@pytest.mark.parametrize("keep", [None, "ttgir ptx cubin", "ttgir ptx py"])
def test_the_peak_is_held_by_values_with_their_python_names(registers, keep):
    peak = registers("crowded", keep=keep)["peak"]
    largest = peak["holders"][0]
    # 64 x 64 elements over 128 threads.
    assert (largest["name"], largest["shape"], largest["registers"]) == ("acc", "64x64 f32", 32)
    assert (largest["place"]["stage"], largest["place"]["source"]["line"]) == ("ttgir", 12)
    assert {"a temporary for `acc` (64x32 f16)", "`b_ptrs` (32x64 pointers)"} <= set(held(peak))
    assert sum(held(peak).values()) + peak["other"] == peak["registers"] > 58
    assert peak["in_loop"]


@pytest.mark.triton
def test_a_spill_is_blamed_on_the_largest_values(spill):
    found = spill("crowded")
    assert "32 in `acc` (64x64 f32)" in found["message"]
    assert (found["stage"], found["source"]["line"]) == ("ttgir", 12)
    assert found["advice"].startswith("Halve `acc`")


@pytest.mark.triton
def test_a_spill_in_a_partition_is_not_blamed_on_another_partitions_values(registers, spill):
    found = registers("partition-spills")
    assert found["most_live"] > 64
    assert found["peak"]["registers"] <= found["peak"]["limit"] == 24
    assert "warp_specialize" in spill("partition-spills")["advice"]


def test_amd_spill_slots_count_though_a_cache_hint_follows_them(registers):
    found = registers("rdna-spills")
    assert (found["stage"], found["allotted"]) == ("amdgcn", 96)
    assert found["most_live"] <= 96 < 96 + 40 < found["peak"]["registers"]
    assert found["peak"]["holders"] == []
    assert "TTGIR" in found["peak"]["unknown"]


def test_without_machine_code_there_is_no_count(registers):
    found = registers("crowded", keep="ttgir")
    assert (found["stage"], found["live"], found["peak"]["place"]) == (None, [], None)
    assert "SASS" in found["peak"]["unknown"]


@pytest.mark.triton
def test_inspect_lists_the_values_at_the_peak(tritonscope):
    assert "crowded.py:12: 32 in `acc` (64x64 f32)" in tritonscope("inspect", CROWDED).stdout
    (kernel,) = json.loads(tritonscope("inspect", CROWDED, "--json").stdout)["kernels"]
    assert held(kernel["register_peak"])["`acc` (64x64 f32)"] == 32


@pytest.mark.parametrize(
    ("name", "able"),
    [
        ("3.9-sm_80-add", ["sm_80", "sm_86", "sm_87", "sm_89"]),
        ("aligned", ["sm_90"]),
        ("3.9-gfx942-add", ["gfx942"]),
    ],
)
def test_occupancy_is_only_for_gpus_that_can_run_the_code(client, kernel_at, name, able):
    used = client.get(f"{kernel_at(name)}/resources").json()
    assert [each["architecture"] for each in used["architectures"]] == able


@pytest.mark.triton
def test_the_overview_leads_from_the_peak_to_the_strip_and_from_a_value_to_its_line(page, kernel_at):
    page.goto(kernel_at("crowded").removeprefix("/api/v1"))
    section = page.locator("[data-section=registers]")
    expect(section).to_contain_text("needs 65 registers, and has 58. It keeps 11 on the stack.")

    section.locator(".live-column.peak").click()
    cell = page.locator(".pane[data-pane=sass] .line.selected .live-cell")
    expect(cell).to_have_attribute("title", "54 live registers, and 11 more on the stack")

    page.get_by_role("tab", name="Overview").click()
    section.get_by_role("listitem").filter(has_text="b_ptrs").get_by_role("link", name="crowded.py").click()
    expect(page.locator(".pane[data-pane=python] .line.selected")).to_contain_text("b_ptrs = ")
