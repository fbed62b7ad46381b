"""Blocks, loops, running order and reaching definitions."""

import re

import pytest

from parsers.amdgcn import parse_amdgcn
from parsers.llvm import parse_llvm
from parsers.ptx import parse_ptx
from parsers.sass import parse_sass
from tests.support import FIXTURES


def sass(*lines):
    """Line `n` has the address `0x10 * n`."""
    numbered = (each if each[-1] == ":" else f"/*{16 * n:04x}*/ {each} ;" for n, each in enumerate(lines, 1))
    return parse_sass("\n".join(numbered))


def depths(listing):
    return [listing.flow.loop_depth(line) for line, _ in listing.coded_lines()]


def test_a_branch_to_an_address_makes_a_loop():
    assert depths(sass("NOP", "NOP", "@P0 BRA 0x20", "@P0 BRA 0x10", "EXIT")) == [1, 2, 2, 1, 0]


def test_a_cold_block_that_jumps_back_is_no_loop():
    assert depths(sass("BRA.U UP0, 0x40", "NOP", "EXIT", "NOP", "BRA 0x20")) == [0] * 5


def test_what_leads_to_a_loops_second_entry_is_outside_it():
    assert depths(sass("NOP", "@P0 BRA 0x40", "NOP", "@P1 BRA 0x30", "EXIT")) == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(("suffix", "parse"), [("ptx", parse_ptx), ("amdgcn", parse_amdgcn)])
def test_loop_depths_are_those_that_llvm_notes(suffix, parse):
    noted, found = [], []
    for path in FIXTURES.rglob(f"*.{suffix}"):
        listing = parse(path.read_text(errors="replace"))
        for line, text in enumerate(listing.lines, 1):
            if note := re.search(r"(?:in Loop: Header=\w+|Loop Header:) Depth=(\d)", text):
                noted.append((path, line, int(note[1])))
                found.append((path, line, listing.flow.loop_depth(line)))
    assert noted
    assert found == noted


def test_a_jump_table_leads_to_each_of_its_labels():
    ptx = parse_ptx(
        "JTI0_0:\n.branchtargets\n$L__BB0_2,\n$L__BB0_3,\n$L__BB0_4;\n$L__BB0_1:\nbrx.idx %r1, JTI0_0;\n"
        "$L__BB0_2:\nbra.uni $L__BB0_1;\n$L__BB0_3:\nbra.uni $L__BB0_1;\n$L__BB0_4:\nret;\n"
    )
    assert depths(ptx) == [1, 1, 1, 0]


def test_each_llvm_function_has_its_own_labels():
    def function(name, last):
        return f"define void @{name}() {{\n  br label %1\n1:\n  {last}\n}}\n"

    assert depths(parse_llvm(function("a", "ret void") + function("b", "br label %1"))) == [0, 0, 0, 1]


def test_a_block_runs_after_those_that_lead_to_it():
    ptx = parse_ptx("bra.uni $L__BB0_1;\n$L__BB0_2:\nret;\n$L__BB0_1:\nbra.uni $L__BB0_2;\n")
    assert [each.line for each in ptx.flow.running_order] == [1, 5, 3]


def test_writes_reach_along_every_path_until_they_are_replaced():
    flow = sass(
        *("MOV R6, 0x0", "LDG.E.128 R4, [R2.64]", "@P0 BRA 0x50", "@P1 MOV R6, 0x1"),
        *("STS [RZ], R6", "MOV R6, 0x2", "@P2 BRA 0x50", "MOV R6, 0x3", "STS [RZ], R6"),
    ).flow
    assert (flow.writes_reaching(5, "R6"), flow.writes_reaching(9, "R6")) == ({2, 4, 6}, {8})
    assert (flow.reads_reached([1], "R6"), flow.reads_reached([6], "R6")) == (set(), {5})


def test_values_pass_through_a_subroutine():
    flow = sass(
        *("MOV R4, 0x1", "CALL.REL.NOINC 0x50", "STS [RZ], R5", "EXIT"),
        *("IADD3 R5, R4, 0x1, RZ", "RET.REL.NODEC R2 0x0"),
    ).flow
    assert (flow.writes_reaching(5, "R4"), flow.writes_reaching(3, "R5")) == ({1}, {5})


def test_a_lane_that_is_switched_off_keeps_its_value():
    flow = parse_amdgcn(
        "v_mov_b32 v2, 0\ns_mov_b32 s4, 0\ns_and_saveexec_b64 s[0:1], vcc\nv_mov_b32 v2, 1\ns_mov_b32 s4, 1\n"
        "s_or_b64 exec, exec, s[0:1]\nv_add_u32 v2, s4, v2\ns_and_saveexec_b64 s[0:1], vcc\nv_not_b32 v3, v2"
    ).flow
    assert (flow.writes_reaching(7, "v2"), flow.writes_reaching(7, "s4")) == ({1, 4}, {5})
    assert flow.writes_reaching(9, "v2") == {7}
