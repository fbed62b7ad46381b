"""An encoding's fields, checked as they are read, so that each error names the encoding and the field."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property

from app.core.errors import BadInputError, OverLimitError
from app.layouts.algebra import LinearLayout, Point, is_power_of_two, log2
from parsers.mlir import Attribute, AttributeValue, MlirSyntaxError, parse_attribute

MAX_TEXT = 20_000
MAX_NESTING = 12
MAX_RANK = 16
MAX_INDEX_BITS = 24  # of a tensor's elements, and of any one input

_DIALECTS = ("ttg", "ttng", "triton_gpu", "triton_nvidia_gpu")
_CLUSTER = "CGALayout CTAsPerCGA CTASplitNum CTAOrder"
_SWIZZLE = f"vec perPhase maxPhase order hasLeadingOffset {_CLUSTER}"
_MMA = f"version versionMajor versionMinor warpsPerCTA instrShape {_CLUSTER}"
_MFMA = f"{_MMA} isTransposed tilesPerWarp elementBitWidth elementType nonKDim"
_WMMA = "version isTranspose isTransposed warpsPerCTA tilesPerWarp ctaLayout instrShape"
_TENSOR_MEMORY = "CGALayout CTASplitM CTASplitN"
# Every field that some release writes. Any other might change the meaning, so it is refused.
FIELDS = {
    mnemonic: names.split()
    for mnemonic, names in {
        "blocked": f"sizePerThread threadsPerWarp warpsPerCTA order {_CLUSTER}",
        "slice": "dim parent",
        "dot_op": "opIdx parent kWidth isMMAv1Row",
        "linear": "register lane warp block",
        "generic_linear": "register lane warp block",
        "nvidia_mma": _MMA,
        "mma": _MMA,
        "amd_mfma": _MFMA,
        "mfma": _MFMA,
        "amd_wmma": f"{_WMMA} {_CLUSTER}",
        "swizzled_shared": _SWIZZLE,
        "shared": _SWIZZLE,
        "amd_rotating_shared": _SWIZZLE,
        "nvmma_shared": f"swizzlingByteWidth transposed elementBitWidth fp4Padded rank {_CLUSTER}",
        "shared_linear": "offset block alignment",
        "padded_shared": f"offset block order shape {_CLUSTER}",
        "tensor_memory_encoding": f"blockM blockN colStride unpacked twoCTAs fp4Padded {_TENSOR_MEMORY}",
        "tensor_memory_scales_encoding": f"blockRepOrder {_TENSOR_MEMORY}",
    }.items()
}
# 32:+4
_PADDING = re.compile(r"(\d{1,8})\s*:\s*\+\s*(\d{1,8})")


class Encoding:
    def __init__(self, attribute: Attribute) -> None:
        self.name = f"#{attribute.name}"
        self.dialect, _, self.mnemonic = attribute.name.rpartition(".")
        self.text = attribute.text
        self._fields: Mapping[str, AttributeValue] = attribute.parameters
        self._positional = attribute.positional

    def invalid(self, cause: str) -> BadInputError:
        return BadInputError(f"{self.name} is invalid: {cause}.")

    def unsupported(self, cause: str) -> BadInputError:
        return BadInputError(f"{self.name} cannot be drawn: {cause}.")

    @cached_property
    def family(self) -> str:
        """The rule that this encoding follows, under one name for all its spellings."""
        if self.mnemonic in ("mma", "nvidia_mma"):
            version = self.integer("version" if self.has("version") else "versionMajor")
            if version not in (1, 2, 3):
                raise self.unsupported(
                    f"its version is {version}, and MMA results in registers have 1, 2 or 3"
                )
            return f"nvidia_mma_v{version}"
        if self.mnemonic in ("shared", "swizzled_shared"):
            return "nvmma_shared" if self.flag("hasLeadingOffset", False) else "swizzled_shared"
        return "amd_mfma" if self.mnemonic == "mfma" else self.mnemonic.removesuffix("_encoding")

    @cached_property
    def parent(self) -> "Encoding":
        parent = self._value("parent")
        if not isinstance(parent, Attribute):
            raise self.invalid("its parent must be an encoding, such as #ttg.blocked<{...}>")
        return _known(parent)

    def lineage(self) -> Iterator["Encoding"]:
        """This encoding, its parent, and so on."""
        part = self
        for _ in range(MAX_NESTING):
            yield part
            if "parent" not in FIELDS[part.mnemonic]:
                return
            part = part.parent
        raise OverLimitError(f"{self.name} nests more than {MAX_NESTING} encodings, which is the limit.")

    @property
    def operand(self) -> int:
        index = self.integer("opIdx")
        if index not in (0, 1):
            raise self.invalid(f"opIdx is {index}, and must be 0 or 1")
        return index

    @property
    def rank(self) -> int | None:
        """The rank that the fields imply, if they imply one."""
        if self.family in ("slice", "dot_op"):
            inherited = self.parent.rank
            return inherited and inherited - (self.family == "slice")
        if self.family.startswith("tensor_memory"):
            return 2
        if self.has("rank"):
            return self.integer("rank")
        holder = self.group("ctaLayout") if self.has("ctaLayout") else self
        for name in ("warpsPerCTA", "order", "CTAsPerCGA", "register", "lane", "warp", "offset", "block"):
            if isinstance(listed := holder._fields.get(name), list) and listed:
                return len(listed[0]) if isinstance(listed[0], list) else len(listed)
        cluster = self._fields.get("CGALayout")
        return (
            len(cluster[0])
            if isinstance(cluster, list) and cluster and isinstance(cluster[0], list)
            else None
        )

    def require_rank(self, rank: int, allowed: Sequence[int]) -> None:
        if rank not in allowed:
            raise self.invalid(f"it is for tensors of rank {' or '.join(map(str, allowed))}, not {rank}")

    def require_cover(self, written: LinearLayout) -> None:
        if not written.covers_tensor:
            raise self.invalid(
                f"its bases reach only {1 << written.span.rank} of {written.elements} elements"
            )

    def has(self, name: str) -> bool:
        return name in self._fields

    def _value(self, name: str, default: "AttributeValue | None" = None) -> AttributeValue:
        value = self._fields.get(name, default)
        if value is None:
            raise self.invalid(f"it has no {name}")
        return value

    def flag(self, name: str, default: bool | None = None) -> bool:
        value = self._value(name, default)
        if not isinstance(value, int) or value not in (0, 1):
            raise self.invalid(f"{name} must be true or false")
        return bool(value)

    def word(self, name: str) -> str | None:
        value = self._fields.get(name)
        return value if isinstance(value, str) else None

    def integer(self, name: str, default: int | None = None) -> int:
        return self._number(name, self._value(name, default))

    def _number(self, name: str, value: AttributeValue) -> int:
        if not isinstance(value, int) or isinstance(value, bool) or value < 0:
            raise self.invalid(f"{name} takes whole numbers from 0 up")
        if value > 1 << MAX_INDEX_BITS:
            raise OverLimitError(
                f"In {self.name}, {name} has {value:,}; the limit is {1 << MAX_INDEX_BITS:,}."
            )
        return value

    def _numbers(self, name: str, value: AttributeValue, rank: int | None) -> Point:
        if not isinstance(value, list):
            raise self.invalid(f"{name} must be a list in square brackets")
        if rank is not None and len(value) != rank:
            raise self.invalid(f"{name} has {len(value)} numbers where {rank} are needed")
        return tuple(self._number(name, item) for item in value)

    def integers(self, name: str, rank: int | None = None) -> Point:
        return self._numbers(name, self._value(name), rank)

    def power(self, name: str, default: int | None = None) -> int:
        value = self.integer(name, default)
        if not is_power_of_two(value):
            raise self.invalid(f"{name} is {value}, which is not a power of two")
        return value

    def powers(self, name: str, rank: int, default: Point | None = None) -> Point:
        values = default if default and not self.has(name) else self.integers(name, rank)
        if not all(map(is_power_of_two, values)):
            raise self.invalid(f"{name} is {list(values)}, and each must be a power of two")
        return values

    def order(self, name: str, rank: int) -> Point:
        order = self.integers(name, rank)
        if sorted(order) != list(range(rank)):
            raise self.invalid(
                f"{name} is {list(order)}, and must name each dimension from 0 to {rank - 1} once"
            )
        return order

    def points(self, name: str, rank: int) -> list[Point]:
        """A list of bases. One that is left out is empty."""
        listed = self._value(name, [])
        if not isinstance(listed, list) or not all(isinstance(basis, list) for basis in listed):
            raise self.invalid(f"{name} must be a list of bases, such as [[0, 1], [1, 0]]")
        if len(listed) > MAX_INDEX_BITS:
            raise OverLimitError(
                f"In {self.name}, {name} has {len(listed)} bases; the limit is {MAX_INDEX_BITS}."
            )
        return [self._numbers(f"a basis of {name}", basis, rank) for basis in listed]

    def group(self, name: str) -> "Encoding":
        """A field that holds fields of its own."""
        fields = self._value(name)
        if not isinstance(fields, dict):
            raise self.invalid(f"{name} must be a group of fields in braces")
        self.require_known(fields, FIELDS["linear"])
        return Encoding(Attribute(self.name[1:], fields))

    def require_known(self, names: Iterable[str], known: Sequence[str]) -> None:
        for name in names:
            if name not in known:
                raise self.unsupported(
                    f"the meaning of its field {name[:60]} is not known{_suggestion(name, known)}"
                )

    def cluster(self, rank: int, skip: int | None = None) -> list[Point]:
        """The bases of `block`, in units of one CTA's part. Along `skip`, all CTAs hold the same."""
        if self.has("CGALayout"):
            bases = self.points("CGALayout", rank)
            extents = tuple(
                1 << max((basis[dim].bit_length() for basis in bases), default=0) for dim in range(rank)
            )
            self.require_cover(LinearLayout(extents, {"block": tuple(bases)}))
        else:
            bases = self._older_cluster(rank)
        return [tuple(0 if dim == skip else step for dim, step in enumerate(basis)) for basis in bases]

    def _older_cluster(self, rank: int) -> list[Point]:
        if self.has("CTAsPerCGA"):
            counts, order = self.powers("CTAsPerCGA", rank), self.order("CTAOrder", rank)
            splits = self.powers("CTASplitNum", rank)
        elif self.has("CTASplitM") or self.has("CTASplitN"):
            counts = splits = (self.power("CTASplitM", 1), self.power("CTASplitN", 1))
            order = (0, 1)
        else:
            return []
        if any(split > count for split, count in zip(splits, counts, strict=True)):
            raise self.invalid("CTASplitNum must divide CTAsPerCGA")
        return [
            tuple((1 << bit) % splits[dim] if axis == dim else 0 for axis in range(rank))
            for dim in order
            for bit in range(log2(counts[dim]))
        ]

    @property
    def padding(self) -> tuple[tuple[int, int], ...]:
        """Pairs of (interval, pad), in elements."""
        if self.family != "padded_shared":
            return ()
        listed = self._positional[0] if self._positional else None
        pairs = [_PADDING.fullmatch(str(item)) for item in listed] if isinstance(listed, list) else []
        padding = tuple((int(pair[1]), int(pair[2])) for pair in pairs if pair)
        if not padding or len(padding) < len(pairs) or len(padding) > MAX_INDEX_BITS:
            raise self.invalid("it must start with its intervals and pads, as in [32:+4]")
        if not all(is_power_of_two(number) for pair in padding for number in pair):
            raise self.invalid("each interval and each pad must be a power of two")
        return padding


def _known(attribute: Attribute) -> Encoding:
    encoding = Encoding(attribute)
    if attribute.is_alias:
        raise BadInputError(
            f"The alias {encoding.name} is not defined. Add its line, `{encoding.name} = ...`."
        )
    if encoding.dialect == "gluon":
        raise encoding.unsupported("it stands for a layout that the compiler chooses later; see the TTGIR")
    if encoding.dialect not in _DIALECTS or encoding.mnemonic not in FIELDS:
        like = _suggestion(encoding.mnemonic, FIELDS) if encoding.dialect in _DIALECTS else ""
        raise encoding.unsupported(f"it is not one of the encodings whose rule is known{like}")
    encoding.require_known(attribute.parameters, FIELDS[encoding.mnemonic])
    return encoding


def _suggestion(name: str, known: Iterable[str]) -> str:
    return "".join(f"; the nearest is {each}" for each in get_close_matches(name[:60], known, 1))


def parse_encoding(text: str) -> Encoding:
    """`text` is one attribute, with its aliases expanded."""
    require_short(text)
    try:
        attribute = parse_attribute(text)
    except MlirSyntaxError as error:
        raise BadInputError(f"The encoding cannot be read. {error}") from error
    if not isinstance(attribute, Attribute):
        raise BadInputError(
            f"'{text[:60]}' is not an encoding. One looks like #ttg.blocked<{{sizePerThread = ...}}>."
        )
    encoding = _known(attribute)
    for part in encoding.lineage():
        if (part.rank or 1) > MAX_RANK + MAX_NESTING:
            raise OverLimitError(f"{part.name} has rank {part.rank}; the limit is {MAX_RANK}.")
    return encoding


def require_short(text: str) -> None:
    if len(text) > MAX_TEXT:
        raise OverLimitError(f"The encoding has {len(text):,} characters; the limit is {MAX_TEXT:,}.")
