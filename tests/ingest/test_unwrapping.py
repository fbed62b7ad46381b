import difflib
import json
import textwrap

import pytest

from app.core.errors import BadInputError
from parsers.mlir import parse_mlir
from tests.ingest.inputs import (
    DUMPS,
    LOSSLESS,
    hard_wrapped,
    interleaved,
    prefixed,
    read,
    stage_text,
    texts,
    warnings_of,
)
from tests.parsers.mlir.rewriting import structure

TTGIR = stage_text("3.9-sm_80-add", "ttgir")
PTX = stage_text("3.9-sm_80-add", "ptx")
SAMPLES = {
    "ttgir": TTGIR,
    "ttir": stage_text("2.2-sm_90-layer_norm", "ttir"),
    "llir": stage_text("3.9-sm_80-add", "llir"),
    "ptx": PTX,
    "amdgcn": stage_text("3.9-gfx942-add", "amdgcn"),
    "sass": stage_text("3.9-sm_90-dump-add", "sass"),
}


@pytest.mark.parametrize("form", LOSSLESS)
@pytest.mark.parametrize("stage", SAMPLES)
def test_a_lossless_wrapper_gives_the_clean_file(stage, form):
    ingested = read(LOSSLESS[form](SAMPLES[stage]))
    assert texts(ingested) == [{stage: SAMPLES[stage]}]
    assert warnings_of(ingested) == []


@pytest.mark.parametrize("case", sorted(path.name for path in DUMPS.iterdir()))
def test_every_stage_of_every_release_comes_whole_out_of_a_log(case):
    for path in (DUMPS / case).iterdir():
        if path.suffix not in (".json", ".cubin", ".hsaco"):
            text = stage_text(case, path.suffix[1:])
            ingested = read(LOSSLESS["rank"](text))
            assert [list(stages.values()) for stages in texts(ingested)] == [[text]], path.name
            assert warnings_of(ingested) == []


def test_interleaved_ranks_with_different_kernels_are_untangled():
    other = stage_text("3.9-sm_80-layer_norm", "ttgir")
    log = interleaved(prefixed("[rank0]: ")(TTGIR), prefixed("[rank1]: ")(other))
    assert texts(read(log)) == [{"ttgir": other}, {"ttgir": TTGIR}]


@pytest.mark.parametrize("width", [60, 80, 100, 132])
@pytest.mark.parametrize("stage", ["ttgir", "ttir", "llir"])
def test_hard_wraps_are_joined_with_a_warning(stage, width):
    ingested = read(hard_wrapped(SAMPLES[stage], width))
    assert texts(ingested) == [{stage: SAMPLES[stage]}]
    assert ["guesswork" in warning for warning in warnings_of(ingested)] == [True]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: hard_wrapped(prefixed("[rank0]: ")(text), 80),
        lambda text: prefixed("> ")(hard_wrapped(text, 80)),
        lambda text: "\n".join(line.rstrip() for line in hard_wrapped(text, 80).split("\n")),
    ],
    ids=["after the prefix", "before the prefix", "ends trimmed"],
)
def test_hard_wraps_combine_with_other_damage(wrap):
    (stages,) = texts(read(wrap(TTGIR)))
    assert stages["ttgir"].split() == TTGIR.split()


def test_wrapped_ptx_is_joined():
    ingested = read(hard_wrapped(PTX, 60))
    assert texts(ingested) == [{"ptx": PTX}]
    assert len(warnings_of(ingested)) == 1


@pytest.mark.parametrize("width", [72, 100])
def test_lines_wrapped_between_words_are_valid_as_they_are(width):
    options = {"break_long_words": False, "break_on_hyphens": False}
    wrapped = "\n".join(textwrap.fill(line, width, **options) for line in TTGIR.split("\n"))
    for text in (wrapped, LOSSLESS["fence"](wrapped), LOSSLESS["rank"](wrapped)):
        assert (texts(read(text)), warnings_of(read(text))) == ([{"ttgir": wrapped}], [])
    assert structure(parse_mlir(wrapped)) == structure(parse_mlir(TTGIR))


def _diff(old, new, context):
    return "".join(
        difflib.unified_diff(old.splitlines(True), new.splitlines(True), "a/k.mlir", "b/k.mlir", n=context)
    )


@pytest.mark.parametrize("wrap", [str, LOSSLESS["fence"], LOSSLESS["quoted"], LOSSLESS["pytest"]])
@pytest.mark.parametrize(
    ("stage", "before", "after"), [("ttgir", "arith.addf", "arith.mulf"), ("ptx", "add.f32", "mul.f32")]
)
def test_a_diff_is_two_kernels(wrap, stage, before, after):
    old, new = SAMPLES[stage], SAMPLES[stage].replace(before, after)
    ingested = read(wrap(_diff(old, new, context=9999)))
    assert texts(ingested) == [{stage: old}, {stage: new}]
    assert warnings_of(ingested) == []


def test_a_diff_with_little_context_says_that_parts_are_missing():
    ingested = read(_diff(TTGIR, TTGIR.replace("arith.addf", "arith.mulf"), context=3))
    assert ["arith.mulf" in stages["ttgir"] for stages in texts(ingested)] == [False, True]
    assert all(any("leaves out" in warning for warning in kernel.warnings) for kernel in ingested.kernels)


def test_the_stages_of_one_build_in_one_text_are_one_kernel():
    stages = {stage: stage_text("3.9-sm_80-add", stage) for stage in ("ttir", "ttgir", "llir", "ptx")}
    for separator in ("", "\n=== next ===\n"):
        assert texts(read(separator.join(stages.values()))) == [stages]


def test_two_builds_in_one_text_are_paired_only_where_the_order_shows_how():
    edited = {"ttgir": TTGIR.replace("arith.addf", "arith.mulf"), "ptx": PTX.replace("add.f32", "mul.f32")}
    assert texts(read(TTGIR + PTX + edited["ttgir"] + edited["ptx"])) == [
        {"ttgir": TTGIR, "ptx": PTX},
        edited,
    ]
    assert [len(stages) for stages in texts(read(TTGIR + edited["ttgir"] + PTX + edited["ptx"]))] == [1] * 4


@pytest.mark.parametrize("stage", ["ttgir", "llir", "ptx", "amdgcn", "sass"])
def test_a_fragment_is_read_with_a_warning(stage):
    lines = SAMPLES[stage].splitlines(keepends=True)
    start = next(
        n
        for n, line in enumerate(lines)
        if any(op in line for op in ("tt.load", "ld.global", "global_load", "LDG"))
    )
    fragment = textwrap.dedent("".join(lines[start : start + 5]))
    ingested = read(f"Only this part:\n\n{fragment}\nWhy?\n")
    ((found_stage, text),) = texts(ingested)[0].items()
    assert (found_stage, text.split("\n")[0].strip()) == (stage, lines[start].strip())
    assert "Why?" not in text
    assert "fragment" in warnings_of(ingested)[0]


@pytest.mark.parametrize("stage", ["ttgir", "llir", "ptx"])
def test_a_cut_off_text_keeps_what_there_is(stage):
    text = SAMPLES[stage]
    cut = text[: text.index("load" if stage == "ttgir" else "ld.global") + 12]
    ingested = read(cut)
    assert texts(ingested) == [{stage: cut + "\n"}]
    assert "cut off" in warnings_of(ingested)[0]


@pytest.mark.parametrize("mark", ["...", "    // ...", "[... 3 lines omitted ...]", "<snip>", "…"])
def test_an_elision_is_reported(mark):
    lines = TTGIR.split("\n")
    ingested = read("\n".join([*lines[:12], mark, *lines[15:]]))
    assert [kernel.name for kernel in ingested.kernels] == ["vector_add"]
    assert "left out" in warnings_of(ingested)[0]


def test_aliases_in_a_block_of_their_own_rejoin_their_module():
    aliases, module = TTGIR.split("module ")
    assert texts(read(f"Layouts:\n```\n{aliases}```\nCode:\n```\nmodule {module}```")) == [{"ttgir": TTGIR}]


@pytest.mark.parametrize("template", ['auto ir = R"({})";', '<failure message="{}"/>'])
def test_a_module_can_start_right_at_its_quote(template):
    assert texts(read(template.format(TTGIR))) == [{"ttgir": TTGIR}]


def test_a_progress_bar_inside_the_text_is_left_out():
    bar = " 45%|████▌     | 9/20 [00:01<00:01,  8.1it/s]\n"
    assert texts(read(TTGIR.replace("    tt.return", f"{bar}    tt.return"))) == [{"ttgir": TTGIR}]


@pytest.mark.parametrize("wrap", [str, LOSSLESS["fence"], LOSSLESS["first line labelled"]])
def test_a_module_on_one_line_is_valid_as_it_is(wrap):
    line = " ".join(SAMPLES["ttir"].split()) + "\n"
    ingested = read(wrap(line))
    assert (texts(ingested), warnings_of(ingested)) == ([{"ttir": line}], [])
    assert structure(parse_mlir(line)) == structure(parse_mlir(SAMPLES["ttir"]))


def test_a_module_on_one_line_that_is_cut_off_keeps_its_ops():
    line = " ".join(SAMPLES["ttir"].split()).partition("tt.store")[0] + "\n"
    assert texts(read(line)) == [{"ttir": line}]
    assert parse_mlir(line).counts["tt.load"] == SAMPLES["ttir"].partition("tt.store")[0].count("tt.load")
    assert "cut off" in parse_mlir(line).warnings[0].message


SIGNATURE = "module {\ntt.func public @k(\n  %p: !tt.ptr<f32>,\n  %n: i32\n) {\n  // ...\n  tt.return\n}\n}\n"


@pytest.mark.parametrize("wrap", [str, *map(LOSSLESS.get, ("fence", "prose only", "rank", "triple quotes"))])
def test_a_broken_signature_and_dots_in_a_comment_are_no_damage(wrap):
    ingested = read(wrap(SIGNATURE))
    assert (texts(ingested), warnings_of(ingested)) == ([{"ttir": SIGNATURE}], [])


def test_a_fault_elsewhere_leaves_a_broken_signature_its_lines():
    text = SIGNATURE.replace("// ...", "%0 = arith.addi %n %n : i32")
    assert (texts(read(text)), warnings_of(read(text))) == ([{"ttir": text}], [])
    assert [warning.line for warning in parse_mlir(text).warnings] == [6]


@pytest.mark.parametrize("gap", ["\n", " "])
def test_functions_without_visibility_are_kernels_on_their_own_lines_unless_called(gap):
    bodies = {"helper": "", "idle": "", "busy": "tt.call @helper() : () -> ()"}
    functions = [f"tt.func @{name}() {{{gap}{body}{gap}tt.return{gap}}}" for name, body in bodies.items()]
    text = gap.join(["// tt.func public @gone() {\nmodule {", *functions, "}\n"])
    ingested = read(text)
    assert [kernel.name for kernel in ingested.kernels] == ["busy", "idle"]
    busy, idle = (parse_mlir(stages["ttir"]) for stages in texts(ingested))
    assert (busy.entry_name, idle.entry_name, busy.warnings, idle.warnings) == ("busy", "idle", [], [])
    assert [op.symbol for op in idle.kernel_ops if op.regions] == ["idle"]
    assert [op.symbol for op in busy.kernel_ops if op.regions] == ["helper", "busy"]
    assert busy.entry.line == text.count("\n", 0, text.index("@busy")) + 1


def _mlir_string(text):
    return '"' + text.replace("\\", "\\\\").replace('"', "\\22").replace("\n", "\\0A") + '"'


def _stablehlo(*configs):
    call = "%{} = stablehlo.custom_call @__gpu$xla.gpu.triton() {{backend_config = {}}} : () -> tensor<f32>"
    calls = "".join(f"    {call.format(n, config)}\n" for n, config in enumerate(configs))
    return f"module @jit_f {{\n  func.func public @main() {{\n{calls}    return\n  }}\n}}\n"


def _hlo(config):
    call = f'custom-call(), custom_call_target="__gpu$xla.gpu.triton", backend_config={config}'
    return f"HloModule jit_f\n\nENTRY main {{\n  ROOT r = f32[] {call}\n}}\n"


@pytest.mark.parametrize("program", [_stablehlo, _hlo])
@pytest.mark.parametrize("quote", [str, _mlir_string, json.dumps])
def test_a_module_comes_out_of_xlas_custom_call(program, quote):
    ttir = stage_text("3.9-sm_80-add", "ttir")
    ingested = read(program(quote(f'{{grid_x = 1 : i32, ir = {_mlir_string(ttir)}, name = "add"}}')))
    assert (texts(ingested), warnings_of(ingested)) == ([{"ttir": ttir}], [])


def test_xlas_program_is_not_passed_off_as_the_kernel_that_it_holds_as_bytecode():
    ingested = read(_stablehlo('{ir = "ML\\EFR\\0Dtt.func\\0A"}'))
    assert "not the Triton kernel" in warnings_of(ingested)[0]


@pytest.mark.parametrize(
    ("stage", "start", "end"), [("ttgir", "  tt.func", "} loc(#loc)\n#"), ("ptx", ".visible", "\t.file")]
)
def test_each_kernel_of_one_module_can_be_opened(stage, start, end):
    text = SAMPLES[stage]
    second = (
        text[text.index(start) : text.index(end)]
        .replace("@vector_add", "@zero")
        .replace(" vector_add(", " zero(")
    )
    both = text.replace(end, second + end, 1)
    ingested = read(both)
    assert [kernel.name for kernel in ingested.kernels] == ["vector_add", "zero"]
    assert texts(ingested)[0] == {stage: both}
    assert "vector_add(" not in texts(ingested)[1][stage]


def test_dumps_between_llvms_passes_give_the_last():
    steps = [SAMPLES["llir"].replace("fadd", op) for op in ("fadd", "fsub", "fmul")]
    log = "".join(f"; *** IR Dump After SROAPass on vector_add ***\n{step}" for step in steps)
    assert texts(read(log)) == [{"llir": steps[-1]}]


def test_many_unreadable_lines_do_not_split_a_file():
    lines = TTGIR.split("\n")
    damaged = "\n".join([*lines[:12], *["what is this doing here"] * 20, *lines[12:]])
    assert texts(read(damaged)) == [{"ttgir": damaged}]


def test_a_call_over_several_lines_stays_in_its_ptx():
    call = "\tcall.uni \n\t__assertfail, \n\t(\n\tparam0, \n\tparam1\n\t);\n"
    text = PTX.replace("\tret;\n", call + "\tret;\n")
    assert texts(read(f"kernel.ptx\n{text}")) == [{"ptx": text}]


@pytest.mark.parametrize(
    "text",
    [
        "Is tt.dot to blame? I have not looked at the .ttgir yet.",
        "import triton\n\n@triton.jit\ndef f(x):\n    tl.store(x, 1)\n",
        '{"loss": 0.25}',
        "int main() {\n  return 0;\n}\n",
        b"\x00\x01\x02\x03" * 100,
        "",
    ],
)
def test_text_with_no_ir_is_refused_with_the_way_to_a_dump(text):
    with pytest.raises(BadInputError, match=r"No compiler output.*tritonscope capture.*TRITON_KERNEL_DUMP=1"):
        read(text)


def test_a_refusal_repeats_the_failure_that_the_text_reports():
    error = "OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 101376."
    with pytest.raises(BadInputError, match=r"needs 131072 bytes of shared memory.*101376"):
        read(error)


@pytest.mark.parametrize("stage", ["ttir", "ptx"])
@pytest.mark.parametrize("after", ["", "\nWhy is this slow?\n"], ids=["end", "prose"])
def test_comments_after_the_last_line_stay(stage, after):
    commented = SAMPLES[stage] + "// CHECK: tt.store\n\n// CHECK-NOT: tt.load\n"
    assert texts(read(commented + after)) == [{stage: commented}]
