"""Reads an encoding as people type or paste it: bare fields, alias lines, or a whole tensor type."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from app.core.errors import BadInputError
from app.layouts.algebra import Point
from app.layouts.encoding import MAX_INDEX_BITS, Encoding, parse_encoding, require_short
from app.layouts.engine import Layout, derive
from app.layouts.slips import placed
from app.layouts.tiling import per_cta
from app.layouts.values import buffer_shape, filled_shape, has_layout, written_types
from parsers.dtypes import bits_named
from parsers.mlir import parse_type
from parsers.mlir.aliases import Aliases
from parsers.mlir.syntax import outline, without_comment
from parsers.release import stated_release

# #blocked = #ttg.blocked<___>    (in an outline)
_DEFINITION = re.compile(r"(#[A-Za-z_][\w$]*+)\s*+=\s*+(#?[\w.]++\s*+(?:<_*+>|\(_*+\))?)")
_SHAPE = re.compile(r"[\[(]?\s*(\d{1,9}(?:(?:\s*[x\u00d7,]\s*|\s+)\d{1,9})*)[\s,]*[\])]?")
# The field that tells which encoding some bare fields belong to, in order of precedence.
_TELLING_FIELDS = {
    "opIdx": "ttg.dot_op",
    "dim": "ttg.slice",
    "sizePerThread": "ttg.blocked",
    "lane": "ttg.linear",
    "swizzlingByteWidth": "ttg.nvmma_shared",
    "hasLeadingOffset": "triton_gpu.shared",
    "maxPhase": "ttg.swizzled_shared",
    "offset": "ttg.shared_linear",
    "blockM": "ttng.tensor_memory_encoding",
    "isTranspose": "ttg.amd_wmma",
    "isTransposed": "ttg.amd_mfma",
    "versionMajor": "ttg.nvidia_mma",
}


def typed_layout(text: str, shape: Sequence[int] | None, dtype: str | None, version: str | None) -> Layout:
    """A pasted type supplies the shape and dtype that are not given. Failing that, one tile is shown."""
    release = stated_release(version)
    if version and release is None:
        raise BadInputError(f"'{version[:40]}' is not a Triton version. One looks like 3.4 or 3.4.0.")
    bits = bits_of(dtype) if dtype else None
    try:
        encoding, own_shape, own_bits = _read_text(text)
        bits = bits or own_bits
        layout = derive(encoding, shape or own_shape or natural_shape(encoding, bits), bits, release)
    except BadInputError as error:
        raise BadInputError(placed(text, str(error))) from None
    overridden = []
    if shape and own_shape and tuple(shape) != own_shape[-len(shape) :]:
        overridden.append(f"The type's own shape is {'x'.join(map(str, own_shape))}; the given one is drawn.")
    if own_bits and bits != own_bits:
        overridden.append(f"The type's own elements have {own_bits} bits; the given {dtype} is used.")
    return replace(layout, notes=(*overridden, *layout.notes))


def parse_shape(text: str | None) -> Point | None:
    if not text or not text.strip():
        return None
    if not (found := _SHAPE.fullmatch(text.strip())):
        raise BadInputError(f"'{text[:40]}' is not a shape. One looks like 64x8.")
    return tuple(map(int, re.findall(r"\d+", found[1])))


def bits_of(dtype: str) -> int:
    bits = bits_named(dtype) or parse_type(dtype).bits
    if bits not in (1, 4, 8, 16, 32, 64, 128):
        raise BadInputError(
            f"'{dtype[:40]}' is not an element type. Some are f16, bf16, f32, i8 and !tt.ptr<f32>."
        )
    return bits


def _read_text(text: str) -> tuple[str, Point | None, int | None]:
    require_short(text)
    text = " ".join(without_comment(line) for line in text.splitlines()).strip(" `")
    definitions, rest, position = {}, [], 0
    for found in _DEFINITION.finditer(outline(text)):
        definitions[found[1]] = text[slice(*found.span(2))]
        rest.append(text[position : found.start()])
        position = found.end()
    subject = " ".join([*rest, text[position:]]).strip()
    if not subject:  # only definitions: the last layout among them is meant, since it may use the others
        layouts = [meaning for meaning in definitions.values() if meaning.endswith(">")]
        subject = next(reversed(layouts or list(definitions.values())), "")
    if not subject:
        raise BadInputError("The encoding is empty. One looks like #ttg.blocked<{sizePerThread = ...}>.")
    aliases = Aliases(definitions)
    if types := [type_ for _, _, type_ in written_types(subject) if has_layout(type_)]:
        type_ = types[-1]
        encoding = aliases.expand(type_.encoding or "")
        return encoding, filled_shape(type_, encoding) or buffer_shape(type_), type_.bits
    return aliases.expand(_with_name(subject)), None, None


def _with_name(text: str) -> str:
    """Complete `{sizePerThread = ...}` or `blocked<{...}>` to a whole attribute."""
    if text.startswith("#") and ("." in text.partition("<")[0] or "<" not in text):
        return text
    if named := re.match(r"#?([\w.]+)\s*<", text):
        dialect = "" if "." in named[1] else "ttng." if named[1].startswith("tensor_memory") else "ttg."
        return f"#{dialect}{text.removeprefix('#')}"
    fields = text.removeprefix("<").removesuffix(">").strip() if text.startswith("<") else text
    fields = fields[1:-1] if fields.startswith("{") and fields.endswith("}") else fields
    names = re.findall(r"(\w+)\s*=", outline(fields))
    name = next((name for field, name in _TELLING_FIELDS.items() if field in names), None)
    # The telling field may be the one that is misspelled.
    near = (name for field, name in _TELLING_FIELDS.items() if get_close_matches(field, names, 1, 0.8))
    name = name or next(near, None)
    return f"#{name}<{{{fields}}}>" if name else text


def natural_shape(text: str, bits: int | None) -> Point:
    """The shape in which an encoding's pattern appears once."""
    encoding = parse_encoding(text)
    rank = encoding.rank or 2
    if encoding.has("shape"):
        return encoding.integers("shape")
    if written := _written_extents(encoding, rank):
        return written
    if encoding.family.startswith("tensor_memory"):
        part: Point = (128, encoding.integer("blockN", 4))
    elif encoding.family.endswith("shared"):
        wide = 128 if encoding.family == "nvmma_shared" else 64
        fastest = (
            encoding.integers("order")[:1]
            if encoding.has("order")
            else (0 if encoding.flag("transposed", False) else rank - 1,)
        )
        part = tuple(wide if dim in fastest else 16 if dim >= rank - 2 else 1 for dim in range(rank))
    else:
        roomy = (1 << MAX_INDEX_BITS // rank,) * rank
        layout = derive(text, roomy, bits)
        part = layout.tile
        if encoding.family == "dot_op" and encoding.parent.family == "blocked":  # any K fits one tile
            part = tuple(16 if extent == roomy[0] else extent for extent in part)
    roomy = (1 << MAX_INDEX_BITS,) * rank
    splits = (
        whole // share for whole, share in zip(roomy, per_cta(roomy, encoding.cluster(rank)), strict=True)
    )
    return tuple(extent * split for extent, split in zip(part, splits, strict=True))


def _written_extents(encoding: Encoding, rank: int) -> Point | None:
    steps = [
        basis
        for name in ("register", "lane", "warp", "offset", "block")
        for basis in encoding.points(name, rank)
    ]
    return (
        tuple(1 << max(basis[dim] for basis in steps).bit_length() for dim in range(rank)) if steps else None
    )
