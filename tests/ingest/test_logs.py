import lzma
import re

import pytest
from playwright.sync_api import expect

from app.core.blobs import Spool
from app.ingest.passlog import split_pass_log
from tests.ingest.inputs import LOSSLESS, interleaved, prefixed, read, stage_text, texts, warnings_of
from tests.support import FIXTURES

LOGS = FIXTURES / "logs"
PASS_LOG = lzma.decompress((LOGS / "two-builds-passes.log.xz").read_bytes()).decode()
SNAPSHOTS = re.split(r"(?m)^(?=// -----// IR Dump)", PASS_LOG)[1:]
SHORT_LOG = "".join(SNAPSHOTS[:20])
TTGIR = stage_text("3.9-sm_80-add", "ttgir")


def test_a_pass_log_gives_each_compilation_with_the_ttgir_that_triton_wrote():
    ingested = read(PASS_LOG)
    assert [(kernel.name, kernel.num_warps) for kernel in ingested.kernels] == [
        ("vector_add", 2),
        ("vector_add", 4),
    ]
    assert sum(len(kernel.passes) for kernel in ingested.kernels) == PASS_LOG.count("IR Dump Before")
    assert texts(ingested)[1]["ttgir"] == (LOGS / "two-builds-last.ttgir").read_text()
    assert warnings_of(ingested) == []
    assert split_pass_log(PASS_LOG, Spool().put) == [kernel.passes for kernel in ingested.kernels]


def test_a_change_is_credited_to_the_pass_in_the_previous_header():
    ingested = read(PASS_LOG)
    passes = ingested.kernels[0].passes

    def first_with(text):
        return next(snapshot for snapshot in passes if text in ingested.read_blob(snapshot.digest).decode())

    assert (passes[0].name, passes[0].changed) == ("input", False)
    assert (first_with("#ttg.blocked").name, first_with("#ttg.blocked").changed) == (
        "ConvertTritonToTritonGPU",
        True,
    )
    assert "num-warps=2" in first_with("#ttg.blocked").options
    assert first_with("llvm.func").name == "ConvertTritonGPUToLLVM"
    assert (passes[2].name, passes[2].within) == ("CanonicalizerPass", "InlinerPass")
    assert not next(snapshot for snapshot in passes if snapshot.name == "TritonGPUAccelerateMatmul").changed


@pytest.mark.parametrize("form", ["rank", "timestamp", "colours", "two ranks", "fence", "json", "utf-16"])
def test_a_wrapped_pass_log_gives_the_same_passes(form):
    expected = read(SHORT_LOG).kernels[0].passes
    assert {kernel.passes for kernel in read(LOSSLESS[form](SHORT_LOG)).kernels} == {expected}


def test_ranks_that_compile_at_once_keep_their_own_passes():
    logs = (SHORT_LOG, SHORT_LOG.replace("@vector_add", "@zero"))
    ingested = read(interleaved(*(prefixed(f"[rank{n}]: ")(log) for n, log in enumerate(logs))))
    assert [kernel.passes for kernel in ingested.kernels] == [read(log).kernels[0].passes for log in logs]


def test_a_passs_own_dumps_are_not_passes():
    internal = f"// -----// SoftwarePipeliner internal IR Dump After: LowerLoops\n{TTGIR}\n"
    assert read("".join([*SNAPSHOTS[:18], internal, *SNAPSHOTS[18:20]])).kernels == read(SHORT_LOG).kernels


def test_a_compilation_that_stopped_early_is_not_joined_to_the_next():
    assert [len(kernel.passes) for kernel in read("".join(SNAPSHOTS[:4]) + SHORT_LOG).kernels] == [4, 20]


def test_after_headers_credit_their_own_pass():
    changed = TTGIR.replace("arith.addf", "arith.mulf")
    steps = {"CSE": TTGIR, "Rewrite": changed, "SymbolDCE": changed}
    log = "".join(f"// -----// IR Dump After {name} (x) //----- //\n{text}\n" for name, text in steps.items())
    passes = read(log).kernels[0].passes
    assert [(step.name, step.changed) for step in passes] == [
        ("CSE", False),
        ("Rewrite", True),
        ("SymbolDCE", False),
    ]


def test_a_folder_with_a_file_per_pass_is_read_in_numeric_order():
    ingested = read({f"passes/{n}.txt": text for n, text in sorted(enumerate(SNAPSHOTS[:20]), key=str)})
    assert [kernel.passes for kernel in ingested.kernels] == [read(SHORT_LOG).kernels[0].passes]
    assert warnings_of(ingested) == []


def test_file_names_can_name_the_passes_and_a_gap_is_reported():
    (kernel,) = read({"9_cse.mlir": TTGIR, "12_rewrite.mlir": TTGIR.replace("addf", "mulf")}).kernels
    assert [(step.name, step.changed) for step in kernel.passes] == [("cse", False), ("rewrite", True)]
    assert "passes whose files are missing" in kernel.warnings[0]


@pytest.mark.parametrize("wrap", [str, LOSSLESS["colours"]])
def test_a_ptxas_error_stands_at_its_instruction(wrap):
    ingested = read(wrap((LOGS / "ptxas-failure.txt").read_text()))
    (diagnostic,) = ingested.kernels[0].diagnostics
    assert diagnostic.message == "Not a name of any known instruction: 'frob'"
    assert (
        texts(ingested)[0][diagnostic.stage].split("\n")[diagnostic.line - 1].strip().startswith("frob.f32")
    )
    assert (diagnostic.failing_pass, "--gpu-name=sm_80" in diagnostic.options) == ("ptxas", True)


def test_each_failure_in_a_log_stays_with_its_own_kernel():
    first = (LOGS / "ptxas-failure.txt").read_text()
    second = first.replace("vector_add", "zero").replace("frob", "twiddle").replace("/tmp/tmp", "/tmp/other")
    messages = [
        [d.message.split()[-1] for d in kernel.diagnostics] for kernel in read(first + second).kernels
    ]
    assert messages == [["'frob'"], ["'twiddle'"]]


@pytest.mark.parametrize(("written", "target"), [("cuda:86", "sm_86"), ("hip:gfx942", "gfx942")])
def test_a_reproducer_of_ttir_keeps_the_target_and_warps_that_failed(written, target):
    ttir = (FIXTURES / "dumps/3.9-sm_80-add").glob("*.ttir")
    passes = f"builtin.module(convert-triton-to-tritongpu{{num-ctas=1 num-warps=8 target={written}}}, cse)"
    resources = f'external_resources: {{\n    mlir_reproducer: {{\n      pipeline: "{passes}"\n    }}\n  }}'
    trailer = f"{{-#\n  {resources}\n#-}}\n"
    (kernel,) = read({"ci.log": next(ttir).read_text() + trailer}).kernels
    assert (kernel.target, kernel.num_warps) == (target, 8)


def test_a_reproducer_gives_the_failing_pass_its_options_and_the_python_line():
    python = (FIXTURES / "kernels/vector_add.py").read_text()
    ingested = read({"ci.log": (LOGS / "pass-failure.txt").read_text(), "vector_add.py": python})
    (kernel,) = ingested.kernels
    cause = kernel.diagnostics[0]
    assert cause.message.startswith("'llvm.intr.tanh' op operand #0")
    assert (cause.stage, cause.line, cause.failing_pass) == ("python", 11, "ConvertTritonGPUToLLVM")
    assert "compute-capability=80" in cause.options
    assert ingested.read_blob(kernel.sources[0].digest).decode() == python
    assert texts(ingested)[0]["ttgir"].endswith("  }\n}\n")


@pytest.mark.parametrize(
    "place",
    [
        'loc("/home/user/project/kernels/vector_add.py":11:29)',
        "/home/user/project/kernels/vector_add.py:11:29",
        "k.ttgir:{}:5",
    ],
)
def test_an_mlir_error_stands_at_its_op(place):
    line = next(n for n, text in enumerate(TTGIR.split("\n"), 1) if "arith.addf" in text)
    (diagnostic,) = (
        read(f"{place.format(line)}: error: 'arith.addf' op is wrong\n{TTGIR}").kernels[0].diagnostics
    )
    assert (diagnostic.stage, diagnostic.line, diagnostic.message) == (
        "ttgir",
        line,
        "'arith.addf' op is wrong",
    )


def test_a_line_number_is_not_trusted_in_a_fragment():
    log = "ptxas k.ptx, line 2; error   : Bad\n\tadd.f32 %r1, %r2, %r3;\n\tmul.f32 %r4, %r1, %r1;\n"
    (diagnostic,) = read(log).kernels[0].diagnostics
    assert (diagnostic.line, diagnostic.message) == (None, "Bad (PTX, line 2)")


def test_a_crash_in_a_pass_log_is_blamed_on_the_pass_that_was_running():
    log = SHORT_LOG + "python: Utility.cpp:9: void f(): Assertion `rank == 2' failed.\n"
    (diagnostic,) = read(log).kernels[0].diagnostics
    assert diagnostic.failing_pass == re.search(r"Before (\w+)", SNAPSHOTS[19])[1]


def test_the_page_shows_a_ptxas_error_at_its_line(page, upload):
    page.goto(upload(LOGS / "ptxas-failure.txt")["kernels"][0]["url"])
    blamed = page.locator(".pane[data-pane=ptx] .line", has_text="frob.f32")
    expect(blamed).to_be_in_viewport()
    expect(blamed.locator("+ .line-note")).to_contain_text("Not a name of any known instruction")
