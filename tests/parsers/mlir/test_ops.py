"""The op table, the roles of operands, and typed attributes."""

import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from parsers.mlir import parse_mlir
from parsers.mlir.ops import ROWS, SPELLINGS, Trait, Work, row_of


def only_op(text):
    [op] = parse_mlir(text).ops
    return op


@pytest.mark.triton
def test_every_op_that_triton_registers_has_a_row():
    listing = [sys.executable, Path(__file__).with_name("registered_ops.py")]
    registered = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
    assert {"tt.load", "ttng.warp_group_dot", "amdg.buffer_load"} <= set(registered)
    assert [name for name in registered if not row_of(name).explanation] == []


def test_rows_use_known_words():
    for row in ROWS.values():
        assert row.work in get_args(Work), row.kind
        assert row.traits - {row.work} <= set(get_args(Trait)), row.kind
        assert set(row.origins) <= set(ROWS), row.kind
        assert bool({"pointer", "descriptor"} & set(row.operands)) == bool({"reads", "writes"} & row.traits)
    assert not SPELLINGS.keys() & ROWS.keys()


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("tt.store %p, %v, %m : T", {"pointer": "%p", "value": "%v", "mask": "%m"}),
        ('"tt.atomic_rmw"(%p, %v) <{sem = 4 : i32}> : (A, B) -> B', {"value": "%v", "mask": ""}),
        ("tt.dot_scaled %a scale %s, %b scale %t, %c lhs = e2m1 : T", {"b": "%b", "scale": "%s %t"}),
        ("tt.dot_scaled %a, %b scale %t, %c lhs = bf16 rhs = e2m1 : T", {"b": "%b", "c": "%c"}),
        ("tt.dot_scaled %a, %s, %b, %c lhs = e2m1 rhs = e5m2 : T", {"b": "%b", "c": "%c", "scale": "%s"}),
        ("ttng.tc_gen5_mma_scaled %a, %b, %d[%k], %s, %t, %use, %on : T", {"c": "%d", "scale": "%s %t"}),
        ("triton_gpu.async_copy_global_to_local %p, %b other %o : T", {"mask": "", "other": "%o"}),
        ("amdgpu.buffer_store %v, %p[%o] stride = %s : T", {"pointer": "%p", "offsets": "%o", "mask": ""}),
        ("amdg.buffer_load_to_local %p[%o] mask = %m into %b : T", {"buffer": "%b", "mask": "%m"}),
        ("tt.make_tensor_ptr %p, [%m, %n], [%s, %t], [%x, %y] : T", {"strides": "%s %t", "start": "%x %y"}),
        (
            "ttng.async_tma_copy_global_to_local %d[%x, %y] offsets = [%w] %b, %bar, %on : T",
            {"indices": "%x %y", "offsets": "%w", "buffer": "%b", "mask": "%on"},
        ),
        (
            "scf.for %i = %a to %b step %c iter_args(%x = %y) -> (i32) : i32 {\n}",
            {"upper": "%b", "step": "%c"},
        ),
    ],
)
def test_operands_are_found_by_role(text, roles):
    op = only_op(text)
    assert {role: " ".join(value.name for value in op.operands_as(role)) for role in roles} == roles


@pytest.mark.parametrize(
    ("text", "attribute", "keyword"),
    [
        ("arith.cmpi ult, %slt, %b : i32", "predicate", "ult"),
        ('"triton_gpu.cmpi"(%a, %b) {predicate = 6 : i64} : (i32, i32) -> i1', "predicate", "ult"),
        ('"triton_gpu.cmpf"(%a, %b) {predicate = 4 : i64} : (f32, f32) -> i1', "predicate", "olt"),
        ("tt.get_program_id y : i32", "axis", "y"),
        ("tt.get_program_id {axis = 2 : i32} : i32", "axis", "z"),
        ("tt.dot %a, %b, %c, inputPrecision = tf32x3 : T", "inputPrecision", "tf32x3"),
        ("tt.dot %a, %b, %c : T", "inputPrecision", None),
        ("tt.atomic_rmw fadd, acq_rel, gpu, %p, %v : T", "sem", "acq_rel"),
        ("tt.load %p {cache = 7 : i32} : f32", "cache", "cv"),
    ],
)
def test_a_keyword_is_the_same_in_every_spelling(text, attribute, keyword):
    assert only_op(text).keyword(attribute) == keyword


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("arith.constant dense<-3> : tensor<8xi32>", -3),
        ("arith.constant 2.500000e-01 : f32", 0.25),
        ("arith.constant true", 1),
        ('"arith.constant"() <{value = 7 : i64}> : () -> i64', 7),
        ("arith.constant 0xFF800000 : f32", None),
        ("arith.constant dense<[1, 2]> : tensor<2xi32>", None),
    ],
)
def test_constants(text, number):
    assert only_op(f"%c = {text}").result.constant == number
