"""What differs from one GPU to the next. The kernels are those of fixtures/findings/assorted.py."""

import re

import pytest

from app.analysis.occupancy import occupancy
from parsers.targets import parse_target
from tests.support import FIXTURES


def stated(name, pattern):
    return int(re.search(pattern, next((FIXTURES / "findings" / name).glob("*.amdgcn")).read_text())[1])


@pytest.mark.parametrize("name", ["rdna-spills", "mi200-spills"])
def test_amd_spills_add_up_to_llvms_count_and_are_no_global_accesses(analysis, name):
    """On RDNA most of them stand in clauses, where LLVM does not mark them."""
    report = analysis(name)
    assert report["resources"]["spill_store_bytes"] == 4 * stated(name, r"vgpr_spill_count: (\d+)")
    assert {each["width_bits"] for each in report["accesses"]["items"]} == {128}
    assert "waves_per_eu" in report["findings"][0]["advice"]


@pytest.mark.parametrize(
    ("edit", "percent", "blocks"),
    [
        (None, 100, 64),
        ({"amdgcn": (".workgroup_processor_mode: 1", ".workgroup_processor_mode: 0")}, 100, 32),
        ({"json": ('"shared": 0', '"shared": 65537')}, 0, 0),
    ],
)
def test_rdna_occupancy(analysis, edit, percent, blocks):
    used = analysis("rdna-spills", edit=edit)["resources"]
    assert (used["occupancy_percent"], used["occupancy"]["blocks"]) == (percent, blocks)
    assert all(each["architecture"].startswith("gfx1") for each in used["architectures"])


def test_rdna_occupancy_is_unknown_for_waves_of_64(analysis):
    used = analysis("rdna-spills", edit={"amdgcn": (".wavefront_size: 32", ".wavefront_size: 64")})[
        "resources"
    ]
    assert used["occupancy_percent"] is None
    assert "waves of 64" in used["unknown"]["occupancy_percent"]


@pytest.mark.parametrize(
    ("target", "vgprs", "waves"),
    [
        ("gfx1100", 122, 10),
        ("gfx1100", 120, 12),
        ("gfx1102", 224, 4),
        ("gfx1151", 216, 7),
        ("gfx1201", 256, 5),
    ],
)
def test_waves_per_simd_are_those_that_llvm_printed(target, vgprs, waves):
    assert occupancy(parse_target(target).architecture, 1, vgprs, 0).warps == 4 * waves


def test_cdna_is_limited_by_its_lds_unit_and_by_sgprs():
    assert occupancy(parse_target("gfx950").architecture, 4, 32, 32768).blocks == 4  # 26 units of 1,280 each
    assert occupancy(parse_target("gfx942").architecture, 4, 32, 0, sgprs=102).limited_by == ("SGPRs",)


def test_buffer_loads_to_lds_are_asynchronous_copies(analysis, client, kernel_at):
    (loop,) = analysis("copies-to-lds")["loops"]["items"]
    assert loop["method"] == "async copies"
    text = (FIXTURES / "findings/copies-to-lds/product.amdgcn").read_text()
    costs = client.get(f"{kernel_at('copies-to-lds')}/costs", params={"stage": "amdgcn"}).json()
    assert costs["total"]["async_copies"] == text.count(" offen lds") > 0


@pytest.mark.parametrize("keep", [None, "ttgir"])
@pytest.mark.parametrize("name", ["xf32", "blackwell-tf32"])
def test_tf32_is_told_on_mi300_and_blackwell(analysis, name, keep):
    assert {dot["tf32"] for dot in analysis(name, keep=keep)["dots"]["items"]} == {True}


def test_tf32x3_is_not_said_to_keep_only_ten_bits(analysis):
    (note,) = (each for each in analysis("tf32x3")["findings"] if each["subject"] == "tf32")
    assert "three tf32 products" in note["message"]


def test_an_f64_dot_is_not_said_to_miss_a_newer_instruction(analysis):
    assert {(dot["tensor_cores"], dot["reason"]) for dot in analysis("f64")["dots"]["items"]} == {
        (True, None)
    }


def test_a_copy_that_transposes_is_blamed_for_its_width(warnings):
    (finding,) = warnings("blackwell-tf32")
    assert finding["message"].startswith(
        "The load from `b`: 32 bits per instruction, where 128 are possible."
    )
    assert "another dimension" in finding["message"]


def test_reversed_clamped_and_loaded_addresses_get_their_own_causes(analysis):
    items = analysis("indices")["accesses"]["items"]
    causes = {
        each["place"]["source"]["line"]: each["limits"][0]["message"] for each in items if each["limits"]
    }
    expected = {27: "count downward", 28: "`tl.minimum`", 29: "`tl.where`", 30: "pointer is a loaded value"}
    assert causes.keys() == expected.keys()
    assert all(expected[line] in message for line, message in causes.items())


def test_a_column_is_uncoalesced_even_with_one_element_per_thread(warnings):
    (finding,) = warnings("column")
    assert (finding["rule"], "`stride`" in finding["message"]) == ("uncoalesced", True)


def test_a_loop_that_walks_along_rows_uses_its_sectors(warnings):
    assert [each["rule"] for each in warnings("walk")] == []
    skipping = {"ttgir": ("arith.constant 1 : i32", "arith.constant 64 : i32")}
    assert [each["rule"] for each in warnings("walk", edit=skipping)] == ["uncoalesced"]


def test_a_conversion_that_a_narrow_access_causes_points_at_it(warnings):
    by_rule = {each["rule"]: each for each in warnings("odd-stride")}
    assert f"line {by_rule['vector-width']['line']} " in by_rule["layout-conversions"]["advice"]


@pytest.mark.triton
def test_spills_far_below_the_register_limit_are_ptxas_choice(analysis):
    report = analysis("thrifty")
    assert report["resources"]["registers"] == 72
    assert "maxnreg=255" in next(each["advice"] for each in report["findings"] if each["rule"] == "spills")
