"""Bisections over real releases: the installed 3.9, and two that the tests download."""

import json
import os
import re

import pytest
from playwright.sync_api import expect

from app.compiling.installing import add_toolchain
from app.compiling.toolchains import Toolchain
from app.core.blobs import digest_of
from app.core.errors import BadInputError, UnavailableError
from app.core.kernel import Kernel
from app.core.manifest import Manifest
from app.core.progress import Silent
from app.core.settings import Settings
from app.tuning.bisecting.parting import Snapshot, parting_of
from app.tuning.bisecting.releases import candidates, download_notice
from tests.compiling.support import DUMPS, needs_triton_3_9, replaced
from tests.support import FIXTURES

pytestmark = [pytest.mark.triton, needs_triton_3_9]

AMD_MATMUL = FIXTURES / "bisecting/3.6-gfx950-matmul"
BLOCK_POINTER = """\
import triton
import triton.language as tl


@triton.jit
def fill(out_ptr):
    tile = tl.make_block_ptr(out_ptr, (64,), (1,), (0,), (64,), (0,))
    tl.store(tile, tl.zeros((64,), out_ptr.dtype.element_ty))
"""


@pytest.fixture(scope="session")
def toolchains(tmp_path_factory):
    """With 3.8.0, in one folder for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "bisected-toolchains"
    try:
        add_toolchain("3.8.0", Settings(toolchains=folder), Silent())
    except UnavailableError as error:
        pytest.skip(str(error))
    return folder


@pytest.fixture
def settings(tmp_path, toolchains):
    return Settings(data=tmp_path / "store", toolchains=toolchains)


@pytest.fixture
def bisect(tritonscope, toolchains):
    def run(path, good, bad, *flags):
        env = {"TRITONSCOPE_TOOLCHAINS": str(toolchains)}
        return tritonscope("bisect", path, "--good", good, "--bad", bad, *flags, env=env, input="")

    return run


@pytest.mark.timeout(600)
def test_a_real_regression_is_traced_to_its_release_and_its_pass(page, api, bisect):
    """The corpus has this matmul with 16,384 bytes of shared memory from 3.6, and 25,456 from 3.9."""
    done = bisect(AMD_MATMUL, "3.7.1", "3.9.0")

    assert done.returncode == 1, done.stderr
    assert "This downloads Triton 3.7.1 (198 MB): an estimated 198 MB." in done.stderr
    assert done.stdout.startswith("3.8.0 is the first bad release, after 3.7.1. Occupancy fell")
    assert "from 16,384 to 25,456 bytes of shared memory" in done.stdout
    assert "in a way that matters is TritonAMDGPUPipeline." in done.stdout
    assert re.search(r"^\+#shared = #ttg.padded_shared", done.stdout, re.MULTILINE)

    # The page, over what the command has installed. Here the registers rise, from 80 to 96.
    page.goto(f"/kernels/{api.kernel('3.9-sm_80-matmul')}?tab=run")
    section = page.locator("[data-section=bisect]")
    section.get_by_text("Bisect", exact=True).click()
    expect(section.get_by_label("Good release")).to_have_value(re.compile(r"3\.8"))
    section.get_by_label("Good release").select_option(index=0)
    section.get_by_role("button", name="Bisect").click()
    expect(section).to_contain_text("3.8.0 is the first bad release, after 3.7.1.", timeout=200_000)
    expect(section).to_contain_text("in a way that matters is TritonGPUPrefetch.")
    section.get_by_role("link", name="Open the diff").click()
    expect(page.locator("main")).to_contain_text("Triton 3.8.0, after TritonGPUPrefetch")
    expect(page.locator("main")).to_contain_text("Triton 3.7.1, after TritonGPUPrefetch")


def test_a_release_that_fails_to_compile_is_bad(bisect, tmp_path):
    (tmp_path / "fill.py").write_text(BLOCK_POINTER)

    done = bisect(tmp_path / "fill.py", "3.8", "3.9", "--json")

    found = json.loads(done.stdout)
    assert (done.returncode, found["start"], found["first_bad"]) == (1, "python", "3.9.0")
    assert found["releases"][-1]["symptoms"][0]["rule"] == "compile"
    assert (found["cause"]["parts"], found["cause"]["pass_name"]) == (["frontend"], None)


def test_ends_that_are_not_what_they_are_said_to_be(api):
    add = api.kernel("3.6-sm_90-layer_norm")

    fine = api.run(add, "bisect", good="3.8.0", bad="3.9.0", use_gpu=False)
    over = api.run(add, "bisect", good="3.8.0", bad="3.9.0", rules="[budgets]\nmax_registers = 8")

    assert (fine["outcome"], fine["first_bad"], fine["cause"]) == ("bad-is-not-bad", None, None)
    assert fine["message"].endswith("Nothing was timed.")
    assert over["outcome"] == "good-is-not-good"
    assert over["message"].endswith("It has 31 registers; the budget is at most 8.")


def test_a_change_after_ttgir_is_not_blamed_on_the_passes_that_make_it(api):
    """The corpus has 31 registers for it from 3.8, and 32 from 3.9."""
    kernel = api.kernel("3.6-sm_90-layer_norm")

    job = api.job(kernel, "bisect", good="3.8", bad="3.9", rules={"thresholds": {"registers": 0}})

    found = api.client.get(f"/api/v1/bisections/{job['id']}").json()
    cause = found["cause"]
    assert (found["first_bad"], cause["parts"], cause["stage"]) == ("3.9.0", ["lowering"], "llir")
    sides = {"left": cause["left_id"], "right": cause["right_id"], "stage": cause["stage"]}
    assert not api.client.get("/api/v1/diffs", params=sides).json()["identical"]


def test_a_release_that_cannot_read_the_ir_is_named_as_skipped(api):
    ttir = (DUMPS / "3.9-sm_80-add/vector_add.ttir").read_text()
    policy = "{cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_first>}"
    kernel = api.kernel(re.sub(r"(tt\.load [^:]*):", rf"\1{policy} :", ttir))

    found = api.run(kernel, "bisect", good="3.8.0", bad="3.9.0")

    assert found["outcome"] == "undecided"
    [skipped] = found["releases"]
    assert (skipped["release"], skipped["state"]) == ("3.8.0", "skipped")
    assert skipped["reason"].startswith("It cannot read this ttir.")


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"good": "3.9.0", "bad": "3.8.0"}, "must be older"),
        ({"good": "3.9", "bad": "v3.9.0"}, "both 3.9.0"),
        ({"good": "3.4.7", "bad": "3.9.0"}, "neither a toolchain here nor a release"),
        ({"good": "3.4.0", "bad": "3.9.0"}, "tritonscope toolchain add 3.4.0"),
        ({"good": "3.8.0", "bad": "3.9.0", "rules": "[budget]"}, "Did you mean 'budgets'?"),
        ({"good": "3.8.0", "bad": "3.9.0", "start": "python"}, "Python file is missing"),
    ],
)
def test_what_cannot_work_is_refused_at_once(api, asked, said):
    reply = api.post(api.kernel("3.9-sm_80-add"), "bisect", **asked)

    assert reply.is_client_error
    assert said in reply.json()["detail"]


def test_the_notice_counts_only_what_is_missing():
    here = [
        Toolchain(name=each, version=each, kind="added", python="", package="") for each in ("3.6.0", "3.9.0")
    ]

    releases = candidates("3.4", "3.9.0", here)

    assert " ".join(each.name for each in releases) == "3.4.0 3.5.0 3.5.1 3.6.0 3.7.0 3.7.1 3.8.0 3.9.0"
    assert download_notice(releases).startswith("This downloads Triton 3.4.0 (156 MB) and up to 3 of 3.5.0")
    assert "an estimated 746 MB, or 1,140 MB if" in download_notice(releases)
    with pytest.raises(BadInputError):
        candidates("3", "3.9.0", here)


def _passes(**texts):
    def kernel(text):
        manifest = Manifest(name="k", path="", stages={"ttgir": digest_of(text.encode())})
        return Kernel(manifest, lambda _: text.encode())

    return [Snapshot(name, kernel(text), "ttgir") for name, text in texts.items()]


def test_a_moved_op_a_renamed_pass_and_a_new_spelling_are_no_difference():
    first = (DUMPS / "3.9-sm_80-add/vector_add.ttgir").read_text()
    lines = first.split("\n")
    load = next(at for at, line in enumerate(lines) if "tt.load" in line)
    lines.insert(load + 3, lines.pop(load))
    moved = "\n".join(lines)
    respelled = first.replace("ttg.", "triton_gpu.")
    narrow = replaced(moved, "sizePerThread = [4]", "sizePerThread = [1]")
    good = _passes(input=respelled, CSE=respelled, TritonGPUCoalesce=respelled, Canonicalizer=respelled)

    assert (
        parting_of(
            good, _passes(input=first, CSEPass=moved, CanonicalizerPass=moved), "vector-width", is_proven=True
        )
        is None
    )
    bad = _passes(input=first, CSEPass=moved, TritonGPUCoalesce=narrow, CanonicalizerPass=narrow)
    parting = parting_of(good, bad, "vector-width", is_proven=True)
    assert parting.name == "TritonGPUCoalesce"
    assert "2 with another layout: tt.load of 1024 f32 (blocked)" in parting.differences
