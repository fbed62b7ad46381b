import pytest

from parsers.mlir import Attribute, MlirSyntaxError, parse_attribute, parse_type


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("16 : i32", 16),
        ("-1.5e-03 : f32", -0.0015),
        ("0xFF800000 : f32", 0xFF800000),
        ('"cuda:90"', "cuda:90"),
        ("array<i32: 1, 0>", [1, 0]),
        ("array<i32>", []),
        ("dense<[1, 2]> : tensor<2xi32>", [1, 2]),
        ('{"a = b" = false, flag}', {"a = b": False, "flag": True}),
        ("#blocked1", Attribute("blocked1")),
        (
            "#ttg.slice<{dim = 1, parent = #ttg.linear<{lane = [[0, 1]], block = []}>}>",
            Attribute(
                "ttg.slice", {"dim": 1, "parent": Attribute("ttg.linear", {"lane": [[0, 1]], "block": []})}
            ),
        ),
        (
            "#ttg.padded_shared<[32:+4] {order = [1, 0]}>",
            Attribute("ttg.padded_shared", {"order": [1, 0]}, (["32:+4"],)),
        ),
        (
            "#ttng.tensor_memory_encoding<blockM = 64>",
            Attribute("ttng.tensor_memory_encoding", {"blockM": 64}),
        ),
    ],
)
def test_attributes_become_values(text, value):
    assert parse_attribute(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [("#ttg.blocked<{order = [0}>", "']' is missing"), ("[" * 5000 + "]" * 5000, "nested")],
    ids=["unclosed", "deep"],
)
def test_a_broken_attribute_names_its_fault(text, cause):
    with pytest.raises(MlirSyntaxError, match=cause):
        parse_attribute(text)


@pytest.mark.parametrize(
    ("text", "kind", "shape", "bits", "encoding"),
    [
        ("f8E4M3FNUZ", "scalar", (), 8, None),
        ("tensor<4x?xindex>", "tensor", (4, -1), 64, None),
        ("tensor<8x!tt.ptr<bf16, 1>, #x.y<{a = 1, b = 2}>>", "tensor", (8,), 64, "#x.y<{a = 1, b = 2}>"),
        ("<2x64xf16, #shared, #smem, mutable>", "memdesc", (2, 64), 16, "#shared"),
        ("!tt.tensordesc<tensor<8x4xf32, #shared>>", "tensordesc", (8, 4), 32, "#shared"),
        ("!tt.tensordesc<8x4xf32, #shared>", "tensordesc", (8, 4), 32, "#shared"),
        ("!ttg.async.token", "other", (), None, None),
    ],
)
def test_types_are_taken_apart(text, kind, shape, bits, encoding):
    parsed = parse_type(text)
    assert (parsed.kind, parsed.shape, parsed.bits, parsed.encoding) == (kind, shape, bits, encoding)
