"""A recompile gives what Triton builds from the Python, or says how it differs."""

import json
import re
from functools import cache

import pytest

from app.cli.choosing import kernels_at
from app.compiling import CompileError, CompileRequest, compile_kernel
from app.compiling.recipe import recipe_for
from app.compiling.recorded import left_out, vetted_environment, vetted_options
from app.compiling.sandbox import sandbox_command
from app.core.agreement import disagreements
from app.core.kernel import Kernel
from app.core.manifest import Manifest
from app.core.progress import Silent
from app.core.settings import Settings
from tests.compiling.support import DUMPS, INSTALLED, line_of, replaced

pytestmark = pytest.mark.triton

HEAD = "import triton\nimport triton.language as tl\nfrom triton.language.extra import libdevice\n\n"
TILE = "t = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]"
DOT = f"{TILE}\ntl.store(y + t, tl.dot(tl.load(x + t), tl.load(x + 4096 + t)))"
DESCRIBED = """d = tl.make_tensor_descriptor(x, [n, 64], [64, 1], [16, 64])
d.store([16, 0], d.load([0, 0]))"""
BY_TARGET = """if tl.target_info.cuda_capability_geq(9, 0):
    tl.store(y, 90.0)
elif tl.target_info.is_hip():
    tl.store(y, 942.0)
else:
    tl.store(y, 80.0)"""
LOOPS = """i = tl.arange(0, 128)
total = tl.zeros((128,), tl.float32)
for step in range(n):
    total += tl.load(x + i + step * 128)
for step in range(n):
    tl.store(y + i + step * 128, total)
while n > 3:
    n -= tl.load(x + n).to(tl.int32)
tl.store(y + n, 1.0)"""


def recompile(kernel, **request):
    return compile_kernel(kernel, CompileRequest(**request), Settings(), Silent())


@cache
def from_python(body, target, element="fp32"):
    text = HEAD + "\n@triton.jit\ndef k(x, y, n):\n    " + body.replace("\n", "\n    ") + "\n"
    signature = {"x": f"*{element}:16", "y": "*fp32:16", "n": "i32"}
    blank = Kernel(Manifest(name="k", path=""), bytes)
    return recompile(blank, stage="python", text=text, signature=signature, target=target)


def as_dump(kernel, *, without=(), python=False, edits=None, **metadata):
    """The kernel as an upload would give it: nothing says how it was made."""
    manifest, edits = kernel.manifest, edits or {}
    stages = {stage: stage if stage in edits else digest for stage, digest in manifest.stages.items()}
    dumped = {
        "origin": None,
        "stages": {stage: digest for stage, digest in stages.items() if stage not in without},
        "sources": manifest.sources if python else (),
        "metadata": manifest.metadata | metadata,
    }
    return Kernel(
        manifest.model_copy(update=dumped),
        lambda digest: edits[digest].encode() if digest in edits else kernel.read_blob(digest),
    )


def instructions(kernel):
    return dict(kernel.document("amdgcn" if kernel.has("amdgcn") else "ptx").counts)


def said(kernel):
    return " ".join(kernel.manifest.notices)


@pytest.mark.parametrize(("target", "stored"), [("sm_90", 90), ("sm_80", 80), ("gfx942", 942)])
def test_python_is_told_the_chosen_target(target, stored):
    constants = [op.result.constant for op in from_python(BY_TARGET, target).mlir("ttir").walk() if op.result]

    assert constants == [stored]


def test_a_branch_on_the_target_is_taken_anew_or_named():
    dump = as_dump(from_python(BY_TARGET, "sm_80"), python=True)

    assert re.search(
        r"asks for its target \(\w+ on line 8 ", said(recompile(dump, stage="ttir", target="sm_90"))
    )
    if not sandbox_command(INSTALLED, Settings()):
        assert recompile(dump, target="sm_90").manifest.origin.stage == "ttir"
    else:
        assert recompile(dump, target="sm_90").text("ttir") == from_python(BY_TARGET, "sm_90").text("ttir")


@pytest.mark.parametrize(
    ("body", "element", "own", "target", "without"),
    [
        pytest.param(DOT, "fp8e4nv", "sm_89", "sm_90", (), id="fp8 accumulation"),
        pytest.param(DOT, "fp32", "sm_90", "gfx90a", (), id="tf32"),
        pytest.param(DESCRIBED, "fp16", "sm_80", "sm_90", (), id="to TMA"),
        pytest.param(DESCRIBED, "fp16", "sm_90", "sm_80", ("source",), id="from TMA"),
        pytest.param("tl.store(y, libdevice.tanh(tl.load(x)))", "fp32", "gfx942", "sm_90", (), id="library"),
    ],
)
def test_ir_for_another_gpu_gives_what_the_python_gives(body, element, own, target, without):
    child = recompile(as_dump(from_python(body, own, element), without=without), target=target)

    assert instructions(child) == instructions(from_python(body, target, element))
    assert "disagree" not in said(child)


def test_ttir_that_lost_its_descriptors_says_so():
    child = recompile(as_dump(from_python(DESCRIBED, "sm_80", "fp16")), stage="ttir", target="sm_90")

    assert "has no TMA. To get it, compile from source" in said(child)


def test_a_function_that_the_other_vendor_lacks_is_refused_at_its_line():
    dump = as_dump(from_python("tl.store(y, libdevice.brev(n).to(tl.float32))", "sm_90"), without=("source",))

    with pytest.raises(CompileError, match=r"other vendor's library.*compiled from Python") as refusal:
        recompile(dump, target="gfx942")
    assert refusal.value.diagnostics[0].line == line_of(dump.text("ttir"), "__nv_brev")


@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
def test_no_line_of_the_ir_passes_for_a_line_of_python(stage):
    parent = from_python(LOOPS, "sm_80")
    unlocated = re.sub(r"(arith\.addf .*) loc\(.*", r"\1", parent.text(stage))

    child = recompile(parent, stage=stage, text=unlocated)

    def lines(kernel):
        return set(map(int, re.findall(r"DILocation\(line: (\d+)", kernel.text("llir"))))

    assert lines(child) <= lines(parent) | {0}
    assert len(lines(child)) > 5
    assert f'"k.{stage}"' not in child.text("ttgir")
    assert instructions(child) == instructions(parent)


def test_recorded_settings_are_carried_and_the_rest_named():
    parent = from_python(DOT, "sm_90", "fp16")
    recorded = {
        "DISABLE_MMA_V3": "true",
        "ptx_options": "--maxrregcount=32",
        "LLVM_PASS_PLUGIN_PATH": "/a.so",
    }

    child = recompile(as_dump(parent, without=("ttgir", "llir", "ptx"), **recorded))

    assert "wgmma" in parent.text("ptx")
    assert "wgmma" not in child.text("ptx")
    assert child.manifest.notices == (
        'The dump was built with settings that this compile leaves out: LLVM_PASS_PLUGIN_PATH = "/a.so".',
    )
    assert {name: child.manifest.metadata.get(name) for name in recorded} == recorded | {
        "LLVM_PASS_PLUGIN_PATH": None
    }


@pytest.mark.parametrize(
    "metadata",
    [
        {"ptx_options": "--opt-level 1 --options-file /etc/passwd"},
        {"ptx_options": "-O1\n-o x"},
        {"llvm_fn_attrs": [["noinline", ""]]},
        {"DISABLE_LLVM_OPT": "print-after-all"},
        {"extern_libs": [["mine", "/a/mine.bc"]]},
        {"instrumentation_mode": "consan"},
    ],
)
def test_a_setting_that_is_not_vetted_is_only_named(metadata):
    assert vetted_options(metadata) == vetted_environment(metadata) == {}
    assert [each.partition(" ")[0] for each in left_out(metadata, ())] == list(metadata)


def test_cluster_dims_follow_num_ctas():
    dump = as_dump(from_python(BY_TARGET, "sm_90"), without=("ttgir",), num_ctas=2, cluster_dims=[2, 1, 1])

    def options(**request):
        return recipe_for(dump, CompileRequest(**request), "ttir", dump.text("ttir"), False).options

    assert options()["cluster_dims"] == [2, 1, 1]
    assert "cluster_dims" not in options(options={"num_ctas": 1})


@pytest.mark.parametrize(
    ("stage", "old", "new", "request_"),
    [("ttgir", "arith.addf", "arith.mulf", {"options": {"num_warps": 8}}), ("ptx", "add.f32", "mul.f32", {})],
)
def test_an_edit_to_a_later_stage_is_not_dropped_in_silence(stage, old, new, request_):
    parent = from_python(LOOPS, "sm_80")
    edited = replaced(parent.text(stage), old, new)

    notice = said(recompile(as_dump(parent, edits={stage: edited}), **request_))

    assert f"the dump's {stage} is not what its ttir gives" in notice
    assert f"first on line {line_of(parent.text(stage), old)})" in notice


def test_some_edits_show_without_a_compile():
    (kernel,) = kernels_at(DUMPS / "3.9-sm_80-add", None, Settings())
    edited = re.sub(r"(tt\.load [^:]*):", r"\1{isVolatile = true} :", kernel.text("ttgir"), count=1)

    assert disagreements(kernel) == []
    (warning,) = disagreements(as_dump(kernel, edits={"ttgir": edited}))
    assert f"the ttgir has a volatile load on line {line_of(edited, 'isVolatile')}" in warning


def test_a_failed_compile_names_its_stage_and_pass_and_keeps_what_it_made(client, kernel_of, compile_job):
    ttir = from_python(DOT, "sm_89", "fp8e4nv").text("ttir").replace("f8E4M3FN", "f8E4M3FNUZ")

    job = compile_job(kernel_of(ttir), target="sm_80")

    result = job["result"]
    assert (job["state"], result["failed_stage"]) == ("failed", "llir")
    assert "ToLLVM" in result["failing_pass"]
    assert f"while making LLVM IR, in the pass {result['failing_pass']}" in job["error"]
    partial = client.get(f"/api/v1/kernels/{result['partial_kernel_id']}").json()
    assert list(partial["stages"]) == ["ttir", "ttgir"]
    assert partial["diagnostics"][0]["message"] == job["error"]


def test_the_command_writes_the_stages_before_a_failure(tmp_path, tritonscope):
    call = 'tl.inline_asm_elementwise("nonsense $0;", "=r", [], tl.float32, False, 1)'
    (tmp_path / "k.py").write_text(f"{HEAD}@triton.jit\ndef k(y):\n    tl.store(y, {call})\n")
    (out := tmp_path / "out").mkdir()
    (out / "k.cubin").write_text("of an earlier compile")

    result = tritonscope("compile", tmp_path / "k.py", "--signature", "y=*fp32", "--out", out, "--json")

    assert (result.returncode, json.loads(result.stdout)[0]["failed_stage"]) == (2, "cubin")
    assert {path.suffix for path in out.iterdir()} == {".json", ".source", ".ttir", ".ttgir", ".llir", ".ptx"}
