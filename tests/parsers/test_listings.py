import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parsers.amdgcn import parse_amdgcn
from parsers.detect import detect_language
from parsers.elf import ElfError, binary_kind, read_cubin, read_hsaco
from parsers.llvm import parse_llvm
from parsers.ptx import parse_ptx
from parsers.release import stated_release, tell_release
from parsers.sass import parse_sass
from tests.support import FIXTURES

DUMPS = FIXTURES / "dumps"
FACTS = json.loads((FIXTURES / "facts.json").read_text())
PARSERS = {".ptx": parse_ptx, ".llir": parse_llvm, ".sass": parse_sass, ".amdgcn": parse_amdgcn}
MLIR = (".source", ".ttir", ".glir", ".ttgir")


def file_in(folder, suffix):
    return next((DUMPS / folder).glob(f"*{suffix}"))


def parsed(folder, suffix):
    return PARSERS[suffix](file_in(folder, suffix).read_text())


def use_all_of(listing):
    assert len(listing.op_names) == len(listing.stack_ids) == listing.line_count + 1
    assert len(listing.instructions) == sum(listing.counts.values())
    assert all(1 <= warning.line <= listing.line_count for warning in listing.warnings)
    return listing.functions, listing.files, listing.target, listing.noise_lines


@pytest.mark.parametrize("folder", FACTS)
def test_every_dump_is_read_without_a_warning(folder):
    facts = FACTS[folder]
    for path in (DUMPS / folder).iterdir():
        if path.suffix in PARSERS:
            listing = PARSERS[path.suffix](path.read_text())
            use_all_of(listing)
            assert (listing.entry_name, listing.warnings) == (facts["entry"], [])
            assert detect_language(listing.text) == listing.language
        elif path.suffix in MLIR:
            assert detect_language(path.read_text()) == "mlir"


@pytest.mark.parametrize("folder", FACTS)
def test_the_dialect_allows_the_true_release(folder):
    texts = {
        path.suffix[1:]: path.read_text()
        for path in (DUMPS / folder).iterdir()
        if path.suffix in (*MLIR, ".ptx")
    }
    told, version = tell_release(texts), stated_release(FACTS[folder]["version"]).oldest
    assert told.oldest <= version <= told.newest
    assert (told.oldest >= (3, 8)) == (version >= (3, 8))
    assert (told.newest <= (3, 2)) == (version <= (3, 2))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ((FIXTURES / "kernels" / "matmul.py").read_text(), None),
        ('import triton\nIR = """\n  %3 = arith.addi %1, %2 : i32\n"""', None),
        ((DUMPS / "3.9-sm_80-add" / "vector_add.json").read_text(), None),
        ("Hello. The kernel is slow; why?\n", None),
        ("  %3 = arith.addi %1, %2 : i32\n", "mlir"),
        ("  %3 = add nsw i32 %1, %2\n", "llir"),
        ("add.s32 %r3, %r1, %r2;", "ptx"),
        ("IADD3 R3, R1, R2, RZ ;", "sass"),
        ("v_add_u32_e32 v3, v1, v2", "amdgcn"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_content_tells_the_language(text, language):
    assert detect_language(text) == language


@pytest.mark.parametrize("folder", ["2.2-sm_90-layer_norm", "3.6-sm_90-layer_norm", "3.9-gfx942-layer_norm"])
def test_llvm_gives_each_frame_its_own_file(folder):
    deepest = max(parsed(folder, ".llir").stacks, key=len)
    assert [frame.file.rpartition("/")[2] for frame in deepest[-4:]] == [
        "standard.py",
        "stats.py",
        "stats.py",
        "layer_norm.py",
    ]
    assert deepest[-1][:2] == ("/home/user/project/kernels/layer_norm.py", 15)


@pytest.mark.parametrize("folder", ["2.2-sm_90-add", "3.9-sm_80-add"])
def test_llvm_entry_and_calls(folder):
    llvm = parsed(folder, ".llir")
    assert llvm.entry.threads == 128
    assert [parameter.is_pointer for parameter in llvm.entry.parameters[:4]] == [True, True, True, False]
    callees = [llvm.callee_at(line) for line, name in llvm.coded_lines() if name == "call"]
    assert "llvm.nvvm.read.ptx.sreg.tid.x" in callees
    assert sum("ld.global.v4.b32" in callee for callee in callees) == 4


def test_an_llvm_fragment_with_a_switch_and_a_bad_line():
    llvm = parse_llvm(
        "%pair = type { i32, i32 }\n  %3 = fsub float %1, %2, !dbg !7\n  ???\n"
        "  switch i32 %4, label %9 [\n    i32 0, label %5\n  ]\n5:\n  br label %9\n"
    )
    assert (llvm.counts, llvm.labels) == ({"fsub": 1, "switch": 1, "br": 1}, {"5": 7})
    assert [(each.results, each.reads, each.end_line) for each in llvm.instructions[:2]] == [
        (("%3",), ("%1", "%2"), 2),
        ((), ("%4",), 6),
    ]
    assert [warning.line for warning in llvm.warnings] == [2, 3]


def test_amdgcn():
    amdgcn = parsed("3.9-gfx942-layer_norm", ".amdgcn")
    assert (amdgcn.target, amdgcn.entry.threads, amdgcn.figures["vgpr_count"]) == ("gfx942", 256, 34)
    assert [parameter.size for parameter in amdgcn.entry.parameters] == [8, 8, 8, 8, 4, 4, 8, 8]
    load = next(each for each in amdgcn.instructions if each.opcode.startswith("buffer_load"))
    assert (load.results, load.reads) == (("v2", "v3"), ("v12", "s12", "s13", "s14", "s15"))
    assert amdgcn.stack_at(load.line) == (("/home/user/project/kernels/layer_norm.py", 12, 9),)
    assert set(amdgcn.stacks[2:]) <= set(parsed("3.9-gfx942-layer_norm", ".llir").stacks)


def test_amdgcn_without_comments_gets_the_same_stacks_from_dwarf():
    commented = parsed("3.9-gfx942-layer_norm", ".amdgcn")
    bare = parse_amdgcn("\n".join(line.partition(";")[0] for line in commented.lines))
    lines = [line for line, _ in commented.coded_lines()]
    assert max(len(bare.stack_at(line)) for line in lines) == 5
    assert [bare.stack_at(line) for line in lines] == [commented.stack_at(line) for line in lines]


def test_tritons_own_sass():
    sass = parsed("3.9-sm_90-dump-add", ".sass")
    assert (sass.counts["LDG.E.128"], sass.counts["STG.E.128"]) == (4, 2)
    assert not any(sass.ptx_lines)


def test_sass_from_cuobjdump():
    sass = parse_sass(
        "\tcode for sm_86\n\t\tFunction : count\n"
        "        /*0010*/                   IADD3 R2, P0, R2, 0x4, RZ ;    /* 0x0000000402027810 */\n"
        "                                                                  /* 0x000fc80007f1e0ff */\n"
        "        /*0020*/               @P1 STG.E [R2.64], R5 ;            /* 0x0000000502001986 */\n"
        "        /*0030*/              @!P0 BRA 0x10 ;\nwhat now\n"
    )
    assert (sass.entry_name, sass.target, sass.branch_target(6)) == ("count", "sm_86", 3)
    assert [(each.opcode, each.results, each.reads) for each in sass.instructions] == [
        ("IADD3", ("R2", "P0"), ("R2",)),
        ("STG.E", (), ("P1", "R2", "R3", "R5")),
        ("BRA", (), ("P0",)),
    ]
    assert [warning.line for warning in sass.warnings] == [7]


@pytest.mark.parametrize("folder", [folder for folder in FACTS if "gfx" not in folder])
def test_a_cubin_states_what_ptxas_reported(folder):
    facts, cubin = FACTS[folder], read_cubin(file_in(folder, ".cubin").read_bytes())
    kernel = cubin.kernels[facts["entry"]]
    assert (kernel.registers, kernel.stack_bytes) == (facts["registers"], facts["stack"])
    assert (cubin.arch, kernel.threads) == (parsed(folder, ".ptx").target, 32 * facts["num_warps"])


def test_an_hsaco_states_its_registers():
    content = file_in("3.9-gfx942-layer_norm", ".hsaco").read_bytes()
    hsaco = read_hsaco(content)
    assert (binary_kind(content), hsaco.arch, hsaco.kernels["layer_norm"]["vgpr_count"]) == (
        "hsaco",
        "gfx942",
        34,
    )
    with pytest.raises(ElfError, match="cut off"):
        read_hsaco(content[:500])


@pytest.mark.parametrize(
    ("folder", "suffix", "read"),
    [("3.9-sm_80-add", ".cubin", read_cubin), ("3.9-gfx942-add", ".hsaco", read_hsaco)],
)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_binary_is_read_or_refused(folder, suffix, read, random):
    content = bytearray(file_in(folder, suffix).read_bytes())
    for _ in range(60):
        content[random.randrange(20, len(content))] = random.randrange(256)
    try:
        kernels = read(bytes(content)).kernels
    except ElfError:
        return
    assert all(isinstance(name, str) for name in kernels)


@pytest.mark.parametrize(
    ("folder", "suffix"),
    [
        ("2.2-sm_90-layer_norm", ".ptx"),
        ("3.9-sm_80-layer_norm", ".ptx"),
        ("2.2-sm_90-layer_norm", ".llir"),
        ("3.9-gfx942-layer_norm", ".amdgcn"),
        ("3.9-sm_90-dump-add", ".sass"),
    ],
)
@given(random=st.randoms(use_true_random=True))
def test_damaged_text_never_raises(folder, suffix, random):
    lines = file_in(folder, suffix).read_text().split("\n")
    for _ in range(12):
        at, other = random.randrange(len(lines)), random.choice(lines)
        cut = random.randrange(len(lines[at]) + 1)
        lines[at] = random.choice(
            [other, lines[at][:cut], lines[at][:cut] + random.choice('{}";:(\\9²\r') + lines[at][cut:]]
        )
    use_all_of(PARSERS[suffix]("\n".join(lines)))


@pytest.mark.parametrize(
    "piece",
    [
        " ",
        "a",
        "{",
        '"',
        "/*",
        "a.b ",
        "a.b;",
        "a.b\n",
        ".entry ",
        ".entry a(\n",
        "@[ ",
        ".section .debug_x\n",
        "define @a(",
        "!1 = ",
        ".loc 1 1 1, inlined_at 1 1 1\n",
    ],
)
def test_repetitive_junk_finishes(piece):
    """At this size a quadratic scan would run for hours."""
    text = piece * (100_000 // len(piece))
    for parse in PARSERS.values():
        listing = parse(text)
        use_all_of(listing)
        assert len(listing.warnings) <= 200
