import pytest

from app.core import nvidia_tools
from app.core.blobs import Spool
from app.core.cache import MemoryCache
from app.core.errors import NotFoundError, UnavailableError
from app.core.kernel import Kernel
from app.core.manifest import Manifest
from parsers.elf import read_cubin
from parsers.release import stated_release
from tests.support import FIXTURES

DUMP = FIXTURES / "dumps" / "3.9-sm_90-dump-add"
CUBIN = (DUMP / "vector_add.cubin").read_bytes()
PTX, OWN_SASS = ((DUMP / f"vector_add.{stage}").read_text() for stage in ("ptx", "sass"))


def kernel_of(cubin, cache=None, **texts):
    spool = Spool()
    stages = {stage: spool.put(text.encode()) for stage, text in texts.items()}
    return Kernel(
        Manifest(name="vector_add", path="", stages=stages, binary=spool.put(cubin)), spool.read, cache
    )


@pytest.fixture
def no_tools(monkeypatch):
    monkeypatch.setattr(nvidia_tools, "find_tools", lambda name: ())


@pytest.mark.triton
def test_sass_comes_from_the_cubin_with_ptx_lines():
    kernel = kernel_of(CUBIN, ptx=PTX, sass=OWN_SASS)
    sass = kernel.sass()
    loads = [line for line, name in sass.coded_lines() if name.startswith("LDG")]
    assert [kernel.ptx().op_at(sass.ptx_lines[line]) for line in loads] == ["ld.global.v4.b32"] * 4
    assert not any(sass.ptx_lines[line] for line, name in sass.coded_lines() if name == "NOP")
    assert (sass.entry_name, sass.target, sass.warnings) == ("vector_add", "sm_90a", [])


@pytest.mark.triton
def test_the_disassembly_is_kept_in_the_cache(monkeypatch):
    cache = MemoryCache()
    text = kernel_of(CUBIN, cache).text("sass")
    monkeypatch.setattr(nvidia_tools, "run_tool", None)
    assert kernel_of(CUBIN, cache).text("sass") == text


@pytest.mark.triton
def test_a_damaged_cubin_costs_only_its_stage():
    kernel = kernel_of(CUBIN[:900], ptx=PTX)
    assert kernel.problem("sass").startswith("The cubin could not be disassembled: nvdisasm")
    assert (kernel.problem("ptx"), kernel.ptx().entry_name) == (None, "vector_add")
    assert kernel_of(CUBIN[:900], sass=OWN_SASS).text("sass") == OWN_SASS


@pytest.mark.usefixtures("no_tools")
def test_without_nvdisasm_there_is_only_a_dumps_own_sass():
    assert kernel_of(CUBIN, sass=OWN_SASS).text("sass") == OWN_SASS
    kernel = kernel_of(CUBIN, ptx=PTX)
    assert kernel.stages == ("ptx",)
    assert "needs nvdisasm" in kernel.problem("sass")
    with pytest.raises(NotFoundError, match="no ttgir stage"):
        kernel.text("ttgir")


def test_a_tool_that_hangs_is_stopped(tmp_path, monkeypatch):
    tool = tmp_path / "nvdisasm"
    tool.write_text("#!/bin/sh\nexec sleep 30\n")
    tool.chmod(0o755)
    monkeypatch.setattr(nvidia_tools, "find_tools", lambda name: (tool,))
    with pytest.raises(UnavailableError, match=r"did not finish within 0\.1 seconds"):
        nvidia_tools.disassemble(CUBIN, seconds=0.1)


def test_ptx_that_was_edited_after_assembly_is_noticed():
    assert kernel_of(CUBIN, ptx=PTX).cubin_fits_ptx
    assert not kernel_of(CUBIN, ptx="// my note\n" + PTX).cubin_fits_ptx


@pytest.mark.triton
def test_assembling():
    assembled = nvidia_tools.assemble(PTX, "sm_90a", release=stated_release("3.9.0"))
    assert (list(read_cubin(assembled.cubin).kernels), assembled.spill_store_bytes) == (["vector_add"], 0)
    with pytest.raises(UnavailableError, match="could not be assembled: ptxas"):
        nvidia_tools.assemble(PTX.replace("add.f32", "add.f33"), "sm_90a")
