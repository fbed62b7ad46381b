import pytest

from parsers.amdgcn import parse_amdgcn
from parsers.escapes import unescape_assembly, unescape_ir
from parsers.llvm import parse_llvm
from parsers.mlir import parse_mlir
from parsers.ptx import parse_ptx
from parsers.quick.locations import definitions, positions
from tests.support import FIXTURES

# A folder's name, and how Triton 3.9 spells it in IR and in assembly
FOLDER = '/tmp/é "q" b\\41\tt'
IN_IR = r"/tmp/\C3\A9 \22q\22 b\\41\09t"
IN_ASSEMBLY = r"/tmp/\303\251 \"q\" b\\41\tt"


@pytest.mark.parametrize(
    ("case", "stage", "parse", "spelling"),
    [
        ("3.9-sm_80-add", "ttgir", parse_mlir, IN_IR),
        ("3.9-sm_80-add", "llir", parse_llvm, IN_IR),
        ("3.9-sm_80-add", "ptx", parse_ptx, IN_ASSEMBLY),
        ("3.9-gfx942-add", "amdgcn", parse_amdgcn, IN_ASSEMBLY),
    ],
    ids=["ttgir", "llir", "ptx", "amdgcn"],
)
def test_parsers_and_ingest_read_the_same_path(case, stage, parse, spelling):
    text = (FIXTURES / "dumps" / case / f"vector_add.{stage}").read_text()
    text = text.replace("/home/user/project/kernels", spelling)
    wanted = [f"{FOLDER}/vector_add.py"]
    assert list(parse(text).files) == wanted
    assert list(positions(stage, text)) == wanted
    assert [each.file for each in definitions(stage, text, "vector_add")] == wanted


def test_digits_are_hex_in_ir_and_octal_in_assembly():
    assert unescape_ir(r"\101") == "\x101"
    assert unescape_assembly(r"\101") == b"A"
    assert unescape_assembly(r"\b\f\377\000") == b"\b\f\xff\0"


def test_mlir_written_by_hand_has_three_more_escapes():
    assert unescape_ir(r"\"a\"\n\t") == '"a"\n\t'
