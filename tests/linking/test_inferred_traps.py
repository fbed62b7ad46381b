"""Kernels on which order alone misleads. Each is linked with its IR's locations taken away."""

import re
from itertools import groupby

import pytest

from app.linking.inference import align
from parsers.amdgcn import parse_amdgcn
from parsers.mlir import parse_mlir
from parsers.ptx import parse_ptx
from tests.linking.test_inferred import without_locations
from tests.support import FIXTURES


class Inferred:
    def __init__(self, stem, listing="ptx", edit=str):
        ir = (FIXTURES / f"{stem}.ttgir").read_text()
        parse = parse_ptx if listing == "ptx" else parse_amdgcn
        self.listing = parse(edit((FIXTURES / f"{stem}.{listing}").read_text()))
        self.located = parse_mlir(ir)
        self.relation = align(self.listing, parse_mlir(without_locations(ir))).relation

    def lines(self, pattern):
        return [
            line for line, _ in self.listing.coded_lines() if re.search(pattern, self.listing.lines[line - 1])
        ]

    def offers(self, pattern):
        return [self.relation.lines_from(line) for line in self.lines(pattern)]

    def ops(self, kind):
        return [op.line for op in self.located.walk() if op.kind == kind]

    def op_at_the_position_of(self, line, kinds):
        position = self.listing.stack_at(line)[0][1:]
        (found,) = (op.line for op in self.located.walk() if op.kind in kinds and op.stack[0][1:] == position)
        return found


def without_loc(ptx):
    return re.sub(r"(?m)^\t\.loc\s.*", "", ptx.partition("\t.section\t.debug")[0])


def test_the_turns_of_a_sort_are_counted_off():
    kernel = Inferred("inference/3.9-sm_80-sort")
    for pattern, kind in ((r"selp\.b32", "arith.select"), ("shfl", "tt.reduce")):
        pairs = list(zip(kernel.ops(kind), kernel.offers(pattern), strict=True))
        assert len(pairs) == 15
        assert [op for op, offered in pairs if op not in offered] == []


def test_turns_that_cannot_be_counted_get_no_wrong_op():
    kernel = Inferred("inference/3.2-sm_80-sort")
    pairs = list(zip(kernel.ops("tt.reduce"), kernel.offers("shfl"), strict=True))
    assert len(pairs) == 30
    assert [op for op, offered in pairs if offered and op not in offered] == []
    assert kernel.offers(r"st\.global") == [kernel.ops("tt.store")]


def test_two_dots_on_volta_each_get_their_half():
    kernel = Inferred("inference/2.0-sm_70-two_dots")
    first, second = kernel.ops("tt.dot")
    assert kernel.offers(r"mma\.sync") == [[first]] * 4 + [[second]] * 4


def test_failed_assertions_find_their_ops_from_the_end_of_the_function():
    kernel = Inferred("inference/3.6-sm_80-checks")
    calls = kernel.lines(r"call\.uni")
    assert len(calls) == 3
    for line in calls:
        wanted = kernel.op_at_the_position_of(line, ("tt.assert", "tt.print"))
        assert wanted in kernel.relation.lines_from(line)


def test_loads_that_the_amd_scheduler_swapped_keep_their_ops():
    kernel = Inferred("inference/3.9-gfx942-rotate", "amdgcn")
    loads = kernel.lines("(buffer|global)_load")
    wanted = [[kernel.op_at_the_position_of(line, ("tt.load", "amdg.buffer_load"))] for line in loads]
    assert wanted != sorted(wanted)
    assert kernel.offers("(buffer|global)_load") == wanted


def test_the_header_that_preloads_amd_arguments_is_no_loop():
    kernel = Inferred("dumps/3.9-gfx942-layer_norm/layer_norm", "amdgcn")
    assert kernel.offers("s_load_dword")[0] == kernel.ops("tt.func")


@pytest.fixture(scope="module")
def bare_layer_norm():
    """As Triton 2.x writes it when it compiles from IR: no location on either side."""
    return Inferred("dumps/2.2-sm_90-layer_norm/layer_norm", edit=without_loc)


def test_the_moves_around_a_load_are_its_own(bare_layer_norm):
    kernel = bare_layer_norm
    for load in kernel.lines(r"ld\.global"):
        assert kernel.listing.op_at(load - 1).startswith("mov")
        assert kernel.relation.lines_from(load - 1) == kernel.relation.lines_from(load)
    assert {tuple(each) for each in kernel.offers(r"ld\.param.*layer_norm")} == {tuple(kernel.ops("tt.func"))}


def test_two_reductions_stay_apart_without_loc(bare_layer_norm):
    offers = bare_layer_norm.offers("shfl")
    first, second = bare_layer_norm.ops("tt.reduce")
    half = len(offers) // 2
    assert half
    assert all(first in each for each in offers[:half])
    assert all(second in each for each in offers[half:])


def test_asynchronous_copies_are_plain_loads_on_volta():
    kernel = Inferred("inference/2.0-sm_70-dot_loop")
    copies = kernel.ops("ttg.insert_slice_async")
    assert [offer for offer, _ in groupby(kernel.offers(r"ld\.global"))] == [[line] for line in copies]
    assert copies[0] in kernel.offers(r"st\.shared")[0]


def test_the_tables_and_integer_code_of_a_sine_and_a_cosine_are_their_own():
    kernel = Inferred("inference/3.9-sm_80-sine_cosine")
    (sine,), (cosine,) = kernel.ops("math.sin"), kernel.ops("math.cos")
    for own, offered in zip([sine] * 4 + [cosine] * 4, kernel.offers(r"ld\.global\.nc"), strict=True):
        assert {own} <= set(offered) <= {sine, cosine}
    assert [cosine in offered for offered in kernel.offers(r"shf\.l\.wrap")[12:]] == [True] * 12
    assert kernel.offers(r"ld\.global\.v4") == [[load] for load in kernel.ops("tt.load")]


def test_an_exponential_of_64_bits_is_library_code():
    kernel = Inferred("inference/3.9-sm_90-wide_exp")
    (exp,) = kernel.ops("math.exp")
    assert [exp in offered for offered in kernel.offers(r"fma\.rn\.f64")[:112]] == [True] * 112
