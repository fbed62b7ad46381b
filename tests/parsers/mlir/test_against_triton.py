"""Whatever Triton's parser accepts is read, however it is spaced, and what it rejects gets a warning."""

import pytest

from parsers.mlir import parse_mlir
from parsers.mlir.scan import scan
from tests.parsers.mlir.rewriting import SPACINGS, try_mutations, try_spacings, with_generic_forms
from tests.support import FIXTURES

DUMPS = FIXTURES / "dumps"


@pytest.fixture(scope="module")
def originals():
    paths = ("3.9-sm_80-control/locked_popcount.ttgir", "3.9-sm_80-add/vector_add.ttir")
    return with_generic_forms([(DUMPS / path).read_text() for path in paths])


@pytest.mark.triton
def test_spacing_changes_nothing(originals):
    valid, misread = try_spacings(originals, seed=1)
    assert valid == len(originals) * len(SPACINGS) >= 4 * len(SPACINGS)
    assert [name for name, _, _ in misread] == []


@pytest.mark.triton
def test_a_mutant_gets_a_warning_only_if_it_is_rejected_and_then_nearly_always(originals):
    mutants = try_mutations(originals, seed=1, count=20)
    assert [text for _, text, is_accepted, is_warned, _ in mutants if is_accepted and is_warned] == []
    warned = [is_warned for _, _, is_accepted, is_warned, _ in mutants if not is_accepted]
    assert sum(warned) >= 0.9 * len(warned) > 50


def test_what_the_compiler_prints_needs_no_scan_by_tokens():
    paths = [*DUMPS.glob("3.*/*.ttir"), *DUMPS.glob("3.*/*.ttgir")]
    assert len(paths) > 20
    assert [path for path in paths if not scan(path.read_text().split("\n")).is_as_printed] == []


def test_ops_keep_the_lines_that_they_are_written_on():
    module = parse_mlir(
        'tt.func @k(%c: i1) { %0 =\n"make"() : () -> i32 scf.if\n%c {"keep"(%0)\n: (i32) -> ()\n} tt.return }'
    )
    assert [(op.name, op.line, op.end_line) for op in module.walk()] == [
        ("tt.func", 1, 5), ("make", 1, 2), ("scf.if", 2, 5), ("keep", 3, 4), ("tt.return", 5, 5),
    ]  # fmt: skip
    assert [(op.position, op.end_position) for op in module.walk()] == [
        (1, 5),
        (2, 2),
        (3, 4),
        (4, 4),
        (5, 5),
    ]
    assert module.warnings == []


@pytest.mark.parametrize(
    ("op", "warning"),
    [
        ("%1 = arith.addi %n %n : i32", "arith.addi is malformed"),
        ("%1 = arith.addi %n, %n", "arith.addi is malformed"),
        ("%1 = tt.load %p {cache = 1 : i32 evict = 3 : i32} : f32", "malformed at {cache = 1 : i32 evict"),
        ("%n = arith.constant 1 : i32", "%n is already defined, on line 1."),
        ("%1 = arith.addi %1, %n : i32", "%1 is not defined at this place."),
        ("%1 = arith.addi %n, %n : i64", "%n is used as i64, but line 1 defines it as i32."),
    ],
)
def test_a_fault_is_named_at_its_line(op, warning):
    (found,) = parse_mlir(f"tt.func @k(%n: i32, %p: !tt.ptr<f32>) {{\n  {op}\n  tt.return\n}}").warnings
    assert (found.line, warning in found.message) == (2, True), found


def test_a_line_whose_ops_come_from_different_places_claims_none_of_them():
    module = parse_mlir('a.b loc("k.py":1:1) a.c loc("k.py":2:1)\na.d loc("k.py":3:1) a.e loc("k.py":3:1)')
    assert [op.stack[0].line for op in module.walk()] == [1, 2, 3, 3]
    assert (module.stack_at(1), module.stack_at(2)[0].line) == ((), 3)


def test_blocks_may_be_written_in_any_order_and_branch_in_generic_form():
    text = """tt.func @k() -> i32 {
      "cf.br"()[^bb2] : () -> ()
    ^bb1:
      tt.return %0 : i32
    ^bb2:
      %0 = arith.constant 1 : i32
      cf.br ^bb1
    }"""
    assert parse_mlir(text).warnings == []
    assert "does not end" in parse_mlir(text.replace("tt.return %0 : i32", "gpu.barrier")).warnings[0].message
