"""libdevice and inline PTX."""

import math
import re

import ml_dtypes
import numpy as np
import pytest

from app.interpreter import RefusedError
from tests.interpreter.gpu.harness import HERE, elementwise


def call(symbol, dtype, *operands):
    return elementwise(f'tt.extern_elementwise {{}} {{pure = true, symbol = "{symbol}"}}', dtype, *operands)


def assembly(text, dtype, *operands, pack=1, constraints=None):
    constraints = constraints or "=r" + ",r" * len(operands)
    attributes = f'{{constraints = "{constraints}", packed_element = {pack} : i32, pure = true}}'
    escaped = text.replace("\n", "\\0A")
    return elementwise(f'tt.elementwise_inline_asm "{escaped}" {attributes} {{}}', dtype, *operands)


_SOURCES = {"f": "singles", "d": "doubles", "x": "words", "l": "longs", "n": "small"}
_REFUSED = re.compile(r"__nv_(?:(?:d\w{3,4}|fma|u?ll2double)_r[zdu]|[jy]nf?|rcp64h)")


def _tolerance(text, dtype):
    """What names its rounding is exact. The others may be some last places off, or more if approximate."""
    if re.search("fast_|approx|full", text):
        return 1e-4
    if re.fullmatch("__nv_[jy][01]", text):  # libdevice itself is off by up to 5e-12
        return 2e-11
    is_exact = dtype.kind == "i" or re.search("_r[nzdu]$| ", text)
    return 0 if is_exact else {4: 2e-6, 8: 1e-13}[dtype.itemsize]


def test_against_an_h100():
    recorded, wrong = dict(np.load(HERE / "library-h100.npz")), []
    for (text, letters), bits in zip(recorded["cases"].astype(str), recorded["out"], strict=True):
        if _REFUSED.fullmatch(text):
            continue
        dtype = recorded[_SOURCES.get(letters[0], "words")].dtype
        operands = [recorded[_SOURCES[letter]][at % 3] for at, letter in enumerate(letters[1:])]
        got = (call if text.startswith("__") else assembly)(text, dtype, *operands)
        wanted, tolerance = bits.astype(f"i{dtype.itemsize}").view(dtype), _tolerance(text, dtype)
        agree = (
            got == wanted if dtype.kind == "i" else np.isclose(got, wanted, tolerance, tolerance / 4, True)
        )
        if re.search("fast_(sin|cos|tan)", text):  # the hardware promises nothing for large angles
            agree |= np.abs(operands[0]) > 100
        wrong += [] if agree.all() else [text]
    assert len(recorded["out"]) > 400
    assert wrong == []


WORDS = np.array([0, 1, -2, 0x12345678], np.int32)


@pytest.mark.parametrize(
    ("symbol", "function"),
    [("__ocml_erfc_f64", math.erfc), ("__triton_hip_fast_expf", math.exp), ("__ocml_atan_f64", math.atan)],
)
def test_amds_spellings(symbol, function):
    x = np.array([-2.5, 0, 0.3, 7])
    np.testing.assert_allclose(call(symbol, np.float64, x), [function(each) for each in x], 1e-15)


@pytest.mark.parametrize("symbol", ["nvshmem_my_pe", "__nv_dadd_ru", "__nv_rcp64h"])
def test_an_unknown_function_is_refused_by_name_and_line(symbol):
    with pytest.raises(RefusedError, match=f"extern_elementwise` on line 12: what `{symbol}`"):
        call(symbol, np.float64, np.ones(4), np.ones(4))


def test_scopes_comments_and_predicates():
    text = """{ .reg .b32 t; .reg .pred p<2>;
        and.b32 t, $1, 0xffff;  // the low half; no more
        { .reg .b32 t; mov.b32 t, 0; setp.lt.s32 p1, $1, t; }
        @p1 mov.b32 $0, -1;
        @!p1 popc.b32 $0, t; }"""
    assert assembly(text, np.int32, WORDS).tolist() == [0, 1, -1, 8]


def test_an_input_can_start_in_the_register_of_the_result():
    assert assembly("add.s32 $0, $0, $2;", np.int32, WORDS, WORDS, constraints="=r,0,r")[2] == -4


def test_narrow_elements_are_packed_into_registers():
    text = """{ .reg .b16 a, b; mov.b32 {a, b}, $2;
        cvt.rn.f16x2.e5m2x2 $0, a; cvt.rn.f16x2.e5m2x2 $1, b; }"""
    codes = np.arange(-128, 128).astype(np.int8)
    halves = assembly(text, np.float16, codes, pack=4, constraints="=r,=r,r")
    np.testing.assert_array_equal(halves, codes.view(ml_dtypes.float8_e5m2).astype(np.float16))


def test_floats_are_rounded_to_four_bits():
    text = "{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, $1, $2; cvt.u32.u8 $0, t; }"
    upper, lower = np.array([[0.25, 0.75, 2.5, 100], [-0.0, 1.25, -5, np.nan]], np.float32)
    assert assembly(text, np.int32, upper, lower).tolist() == [0x08, 0x22, 0x4E, 0x77]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("shfl.sync.bfly.b32 $0, $1, 1, 31, -1;", "`shfl.sync.bfly.b32 "),
        ("ld.global.b32 $0, [$1];", "`ld.global.b32 "),
        ("v_mov_b32 $0, $1", "`v_mov_b32 "),
        ("mov.u32 $0, %smid;", "`%smid`"),
        ("add.cc.u32 $0, $1, $1;", "`add.cc.u32 "),
        ("cvt.rs.f16x2.f32 $0, $1, $1, $1;", "`cvt.rs"),
        ("div.s32 $0, 7, $1;", "`div.s32 .* exactly"),
        ("{ .reg .b32 t; add.s32 $0, $1, t; }", "`t`"),
        ("{ .reg .pred p; setp.eq.s32 p, $1, 0; @p mov.b32 $0, 1; }", "not always written"),
        ("again: add.s32 $0, $1, 1; bra again;", "`again: "),
    ],
)
def test_assembly_that_is_not_known_is_refused_by_name_and_line(text, named):
    with pytest.raises(RefusedError, match=f"inline_asm` on line 9: .*{named}"):
        assembly(text, np.int32, WORDS)


def test_assembly_that_mixes_packed_elements_is_refused():
    with pytest.raises(RefusedError, match="packed together"):
        assembly("prmt.b32 $0, $1, 0, 0x0123;", np.int8, np.arange(8, dtype=np.int8), pack=4)
