import pytest

from parsers.documents import Frame
from parsers.mlir import parse_mlir
from tests.support import FIXTURES

REAL_FILES = sorted(
    path for suffix in ("ttir", "ttgir", "source") for path in FIXTURES.glob(f"dumps/*/*.{suffix}")
)


def real(case, suffix="ttgir"):
    return parse_mlir(next((FIXTURES / "dumps" / case).glob(f"*.{suffix}")).read_text())


def in_function(body, parameters=""):
    return parse_mlir(f"tt.func public @k({parameters}) {{\n{body}\n}}\n")


def only(module, kind):
    (op,) = (each for each in module.walk() if each.kind == kind)
    return op


@pytest.mark.parametrize("path", REAL_FILES, ids=lambda path: f"{path.parent.name}{path.suffix}")
def test_real_ir_is_read_whole_with_every_value_typed(path):
    module = parse_mlir(path.read_text())
    ops = list(module.walk())
    assert module.warnings == []
    assert module.entry.symbol.startswith(path.stem)
    assert [op.line for op in ops] == [line for line, name in enumerate(module.op_names) if name]
    for op in ops:
        assert all(value.type.kind != "unknown" for value in (*op.results, *op.arguments)), op
        assert all(0 < value.line <= op.line and op in value.uses for value in op.operands), op


@pytest.mark.parametrize("case", ["2.0-sm_80-add", "2.2-sm_90-add", "3.9-sm_80-add"])
def test_a_load_gives_values_whichever_type_its_release_prints(case):
    module = real(case)
    load = next(op for op in module.walk() if op.kind == "tt.load")
    pointers, mask = (value.type for value in load.operands[:2])
    assert (load.result.type.shape, load.result.type.element.text) == ((1024,), "f32")
    assert (pointers.pointee.text, pointers.bits, mask.element.text) == ("f32", 64, "i1")
    assert mask.encoding == pointers.encoding == load.result.type.encoding
    assert "sizePerThread = [4]" in module.resolve(mask.encoding)
    assert module.entry.arguments[0].attributes["tt.divisibility"] == "16 : i32"


@pytest.mark.parametrize("case", ["2.2-sm_90-matmul", "3.9-sm_80-matmul"])
def test_a_loops_variables_have_the_types_of_what_it_carries(case):
    loop = only(real(case), "scf.for")
    counter, *carried = loop.arguments
    assert (counter.type.text, counter.is_argument, counter.owner) == ("i32", True, loop)
    assert len(carried) > 3
    for values in (loop.operands[3:], loop.results, loop.body[-1].operands):
        assert [value.type.shape for value in values] == [value.type.shape for value in carried]


@pytest.mark.parametrize(
    ("op", "types"),
    [
        ("%r = arith.constant true", ["i1"]),
        ("%r = arith.cmpf olt, %x, %x : tensor<8xf32, #b>", ["tensor<8xi1, #b>"]),
        ("%r = select %c, %x, %x : tensor<8xi1>, tensor<8xf32>", ["tensor<8xf32>"]),
        ("%r = tt.addptr %p, %i : !tt.ptr<f32>, i32", ["!tt.ptr<f32>"]),
        ("%r = tt.load %p : !tt.ptr<tensor<8x4xf16>>", ["tensor<8x4xf16>"]),
        ("%r = tt.load %table {cache = 1 : i32} : !tt.ptr<f32, 1>", ["!tt.ptr<f32, 1>"]),
        ("%r = tt.load %table : !tt.ptr<!tt.ptr<f32, 1>, 1>", ["!tt.ptr<f32, 1>"]),
        ("%r = tt.advance %p, [%i, %i] : <tensor<8x4xf16>>", ["!tt.ptr<tensor<8x4xf16>>"]),
        (
            "%r = tt.make_tensor_descriptor %p, [%i], [%i] : <f16>, <tensor<8xf16>>",
            ["!tt.tensordesc<tensor<8xf16>>"],
        ),
        (
            "%r = ttg.async_copy_global_to_local %p, %m : tensor<8x!tt.ptr<f16>> -> <8xf16, #s>",
            ["!ttg.async.token"],
        ),
        (
            "%r, %t = ttng.tmem_load %m[%i] : !ttg.memdesc<8xf32> -> tensor<8xf32>",
            ["tensor<8xf32>", "!ttg.async.token"],
        ),
        ("%l, %r = tt.split %x : tensor<8x2xf32> -> tensor<8xf32>", ["tensor<8xf32>"] * 2),
        ("%r:2 = ttng.warp_group_dot_wait %a, %b {pendings = 0 : i32} : f32, i32", ["f32", "i32"]),
        (
            "%r = tensor.insert_slice %x into %m[0] [8] [1] : tensor<8xf16> into tensor<16xf16>",
            ["tensor<16xf16>"],
        ),
        ('%r = future.op %x, %i {mode = "a -> b : c"} : f32, i32', [""]),
    ],
)
def test_result_types_are_worked_out_or_left_unknown(op, types):
    module = in_function(op, "%table: !tt.ptr<!tt.ptr<f32, 1>, 1>")
    assert [value.type.text for value in module.entry.body[0].results] == types


def test_a_name_means_the_definition_in_scope():
    module = in_function(
        """%c-1_i32 = arith.constant -1 : i32
        %0:2 = scf.if %c -> (i32, f32) {
          %1 = arith.addi %c-1_i32, %c-1_i32 : i32
          scf.yield %1, %f : i32, f32
        } else {
          %1 = arith.muli %c-1_i32, %c-1_i32 : i32
          scf.yield %1, %f : i32, f32
        }
        tt.print "%1 {" : %0#1 : f32
        tt.return""",
        "%c: i1, %f: f32",
    )
    yields = [region.ops[-1] for region in only(module, "scf.if").regions]
    assert [op.operands[0].producer.kind for op in yields] == ["arith.addi", "arith.muli"]
    assert [(value.index, value.type.text) for value in only(module, "tt.print").operands] == [(1, "f32")]
    assert module.warnings == []


def test_while_loops_blocks_and_partitions_have_their_arguments():
    module = in_function(
        """%0 = scf.while (%a = %n) : (i32) -> i64 {
          scf.condition(%c) %w : i64
        } do {
        ^bb0(%b: i64):
          scf.yield %n : i32
        }
        ttg.warp_specialize(%n) attributes {requestedRegisters = array<i32: 24>}
        default {
          ttg.warp_yield
        }
        partition0(%h: f16) num_warps(4) {
          ttg.warp_return
        } : (i32) -> () loc("k.py":7:1)
        cf.br ^bb1(%n : i32)
        ^bb1(%m: i32):  // pred: ^bb0
        tt.return""",
        "%c: i1, %n: i32, %w: i64",
    )

    def argument_types(kind):
        return [[value.type.text for value in region.arguments] for region in only(module, kind).regions]

    assert argument_types("scf.while") == [["i32"], ["i64"]]
    assert argument_types("ttg.warp_specialize") == [[], ["f16"]]
    assert module.stack_at(8) == (Frame("k.py", 7, 1),)
    assert only(module, "cf.br").successors == [("^bb1", [module.entry.arguments[1]])]
    assert [block.label for block in module.entry.regions[0].blocks] == [None, "^bb1"]
    assert module.warnings == []


def test_the_generic_form_reads_like_the_custom_one():
    module = parse_mlir(
        """"builtin.module"() ({
          "tt.func"() <{arg_attrs = [{tt.divisibility = 16 : i32}], sym_name = "mark"}> ({
          ^bb0(%arg0: !tt.ptr<i32>):
            %0 = "tt.get_program_id"() <{axis = 1 : i32}> : () -> i32
            "tt.store"(%arg0, %0) : (!tt.ptr<i32>, i32) -> ()
            "tt.return"() : () -> ()
          }) {noinline = false} : () -> ()
        }) {"ttg.num-warps" = 8 : i32} : () -> ()"""
    )
    program, store, _ = module.entry.body
    assert (module.entry_name, module.attribute("num-warps"), module.warnings) == ("mark", "8 : i32", [])
    assert module.counts == {"tt.get_program_id": 1, "tt.store": 1, "tt.return": 1}
    assert store.operands == [module.entry.arguments[0], program.result]
    assert (program.integer("axis"), store.operands[0].attributes) == (1, {"tt.divisibility": "16 : i32"})


def test_text_laid_out_by_hand_is_no_reason_to_warn():
    module = parse_mlir(
        """#b = #ttg.blocked<{
             order = [0]}>
        module attributes {
          "ttg.num-warps" = 2 : i32
        } {
          tt.func @"a(1,)b"(
            %p : !tt.ptr<f32>,   // a comment with a {
            %i: i32
          ) {
            %q = tt.addptr %p, %i
                : !tt.ptr<f32>, i32
            // %r = tt.load %q
            tt.return
          }
        }"""
    )
    assert (module.warnings, module.entry_name) == ([], "a(1,)b")
    assert module.counts == {"tt.addptr": 1, "tt.return": 1}
    assert module.op_on(11).result.type.text == "!tt.ptr<f32>"
    assert module.attribute("num-warps") == "2 : i32"


@pytest.mark.parametrize(
    ("location", "lines"),
    [
        ("unknown", []),
        ('"k.py":1:2', [1]),
        ('"acc"(#a)', [1]),
        ("callsite(callsite(#a at #b) at #c)", [1, 2, 3]),
        ("callsite(#a at callsite(#b at #c))", [1, 2, 3]),
        ("callsite(unknown at #b)", [2]),
        ('fused["name", #b, #c]', [2]),
        ("callsite(fused<#c>[#a, #b] at #c)", [1, 3]),
        ('"loc(x) \\"y\\""("k.py":4:5 to :9)', [4]),
    ],
)
def test_every_form_of_location_gives_its_frames_innermost_first(location, lines):
    aliases = "".join(f'#{name} = loc("k.py":{line}:0)\n' for line, name in enumerate("abc", 1))
    module = parse_mlir(f"gpu.barrier loc({location})\n{aliases}")
    assert [frame.line for frame in module.stack_at(1)] == lines
    assert module.noise_lines == {2, 3, 4}


def test_a_path_outside_ascii_is_decoded():
    assert parse_mlir('gpu.barrier loc("/\\C3\\A9t\\C3\\A9/k.py":1:2)').files == ["/été/k.py"]


def test_a_region_ops_location_belongs_to_its_first_line():
    module = real("3.9-sm_80-matmul")
    loop = only(module, "scf.for")
    assert "loc(" not in module.lines[loop.line - 1]
    assert [frame.line for frame in module.stack_at(loop.line)] == [14]
    assert module.op_on(loop.end_line) is loop
    assert module.entry.arguments[0].source_name == "a_ptr"


def test_an_argument_located_in_a_file_is_not_named_after_it():
    module = parse_mlir(
        'tt.func @k(%arg0: i32 loc("/src/k.py":3:0), %arg1: i32 loc("n"("/src/k.py":3:0))) {\n}'
    )
    assert [each.source_name for each in module.entry.arguments] == [None, "n"]
