"""Machine code is compared by its values, across blocks too."""

import pytest

from app.diffing.stage_diff import diff_texts
from tests.support import FIXTURES


def sass(*lines):
    numbered = (line if line.endswith(":") else f"/*{16 * n:04x}*/ {line} ;" for n, line in enumerate(lines))
    return "\n".join(numbered)


def test_one_of_a_registers_values_moves_to_another_register():
    def two_loops(first, second):
        return sass(
            *(f"MOV {first}, 0x1", ".L_x_0:", f"IADD3 {first}, {first}, 0x2, RZ", "@P0 BRA `(.L_x_0)"),
            f"STS [RZ], {first}",
            *(f"MOV {second}, 0x3", ".L_x_1:", f"IADD3 {second}, {second}, 0x4, RZ", "@P1 BRA `(.L_x_1)"),
            f"STS [RZ+0x4], {second}",
        )

    assert diff_texts(two_loops("R2", "R2"), two_loops("R2", "R5"), "sass").identical


def test_padding_and_the_label_after_it_are_no_rows():
    bare, padded = ("Function : f\n" + sass("EXIT", *tail) for tail in ((), ("NOP", "NOP", ".L_x_1:")))
    assert diff_texts(bare, padded, "sass").identical


def test_real_code_with_a_late_value_in_a_used_or_a_fresh_register():
    text = (FIXTURES / "findings/loads-then-lds/product.amdgcn").read_text()
    before, _, _ = text.partition("s_endpgm")
    tail = "\n.LBB0_8:\n\tv_mov_b32_e32 {0}, 0\n.LBB0_9:\n\tds_write_b32 {0}, {0}\n\ts_endpgm\n"
    assert diff_texts(before + tail.format("v2"), before + tail.format("v99"), "amdgcn").identical


@pytest.mark.parametrize(
    "lines",
    [
        ("MOV R2, 0x1", ".L_x_0:", "STS [RZ], R2", "MOV {}, 0x2", "@P0 BRA `(.L_x_0)"),
        ("MOV {}, 0x1", "@P0 BRA `(.L_x_0)", "MOV R2, 0x2", ".L_x_0:", "STS [RZ], R2"),
        ("MOV {}, 0x1", "@P0 MOV R2, 0x2", "STS [RZ], R2"),
        ("MOV {}, 0x1", "BRX R9 -0x20", "MOV R2, 0x2", "EXIT", "STS [RZ], R2"),
        ("MOV {}, 0x1", "CALL.ABS.NOINC `(vprintf)"),
        ("MOV R1, 0x0", "MOV {}, 0x1", "LDG.E.SYS R0, [R1]"),
        ("MOV R1, 0x0", "MOV {}, 0x1", "IMAD.HI.U32 R0, R8, R9, R1"),
    ],
    ids=[
        "next pass",
        "skipped write",
        "predicate",
        "indirect jump",
        "argument",
        "address pair",
        "addend pair",
    ],
)
def test_a_value_that_no_longer_reaches_its_reader_shows(lines):
    left, right = (sass(*(line.format(register) for line in lines)) for register in ("R2", "R7"))
    assert not diff_texts(left, right, "sass").identical


def test_a_lane_that_is_switched_off_keeps_its_value():
    lines = (
        *("v_mov_b32_e32 {}, 0", "s_and_saveexec_b64 s[0:1], vcc", "v_mov_b32_e32 v2, 1"),
        *("s_or_b64 exec, exec, s[0:1]", "ds_write_b32 v0, v2"),
    )
    left, right = ("\n".join(lines).format(register) for register in ("v2", "v7"))
    assert not diff_texts(left, right, "amdgcn").identical


def test_another_input_shows_although_both_registers_are_used_again():
    lines = (
        "v_lshlrev_b32_e32 v2, 2, {}",
        "v_mov_b32_e32 v0, 1",
        "v_mov_b32_e32 v1, 2",
        "ds_write_b64 v2, v[0:1]",
    )
    left, right = ("\n".join(lines).format(register) for register in ("v0", "v1"))
    assert diff_texts(left, right, "amdgcn").added == 1
