import pytest
from pygments.token import Comment, Keyword, Name

from app.core.kernel import parse_stage
from parsers.lexers import lexer_for
from tests.support import FIXTURES

LINES = [
    (
        "ttgir",
        '%a = tt.load %9#2, %c-1 : tensor<8xf16, #blocked1> loc(callsite("a(b"(#l) at #m))',
        {
            Name.Variable: ["%a", "%9#2", "%c-1"],
            Keyword: ["tt.load"],
            Keyword.Type: ["tensor", "f16"],
            Name.Constant: ["#blocked1"],
            Comment.Special: [' loc(callsite("a(b"(#l) at #m))'],
        },
    ),
    ("ttir", "%m = memref.alloc() {tt.rank = 1}", {Keyword: ["memref.alloc"], Comment.Special: []}),
    (
        "ptx",
        "@%p1 ld.global.L1::evict_last.b32 { %r1 }, [ %rd2 + 0 ]; bra $L__BB0_1;",
        {
            Name.Variable: ["%p1", "%r1", "%rd2"],
            Keyword: ["ld.global.L1::evict_last.b32", "bra"],
            Name.Label: ["$L__BB0_1"],
        },
    ),
    (
        "llir",
        "  %5 = tail call float @llvm.exp2(float %4), !dbg !12",
        {Name.Variable: ["%5", "%4"], Keyword: ["call"], Comment.Special: [", !dbg !12"]},
    ),
    (
        "sass",
        "  /*0070*/ @!P0 LDG.E.128 R4, desc[UR6][R2.64] ;",
        {Name.Variable: ["P0", "R4", "UR6", "R2"], Keyword: ["LDG.E.128"]},
    ),
    (
        "amdgcn",
        "\tglobal_load_dword v1, v[2:3], s5",
        {Name.Variable: ["v1", "v[2:3]", "s5"], Keyword: ["global_load_dword"]},
    ),
]


@pytest.mark.parametrize(("stage", "line", "expected"), LINES, ids=[row[0] for row in LINES])
def test_each_name_is_one_token_of_its_type(stage, line, expected):
    tokens = list(lexer_for(stage).get_tokens(line))
    assert {kind: [text for each, text in tokens if each is kind] for kind in expected} == expected


@pytest.mark.parametrize(
    "path",
    [*FIXTURES.glob("dumps/3.9-sm_90-dump-add/*.[tlps]*"), *FIXTURES.glob("dumps/3.9-gfx942-add/*.amdgcn")],
    ids=lambda path: path.suffix,
)
def test_a_line_by_itself_keeps_its_text_and_shows_the_parsers_op(path):
    stage = path.suffix[1:]
    document = parse_stage(stage, path.read_text())
    for number, line in enumerate(document.lines, 1):
        tokens = list(lexer_for(stage).get_tokens(line))
        assert "".join(text for _, text in tokens) == line
        assert document.op_at(number) is None or (Keyword, document.op_at(number)) in tokens
