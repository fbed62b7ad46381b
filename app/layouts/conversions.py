"""What a `convert_layout` must move, and how Triton moves it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from app.core.errors import BadInputError
from app.layouts.algebra import LinearLayout, Span, is_power_of_two
from app.layouts.engine import Layout
from app.layouts.scratch import swizzled_scratch
from parsers.release import Quirk, Version, dotted
from parsers.targets import parse_target

Kind: TypeAlias = Literal["registers", "shuffle", "shared"]
Reach: TypeAlias = Literal["thread", "warp", "cta", "cluster"]

_LEVELS = ("register", "lane", "warp", "block")
_REACHES: tuple[Reach, ...] = ("thread", "warp", "cta", "cluster")


@dataclass(frozen=True)
class Conversion:
    """The `leaves_` figures are shares, from 0 to 1, of the values that threads hold afterwards."""

    kind: Kind  # what Triton emits
    basis: Literal["exact", "inferred"]  # of `kind`; all else follows from the bases
    reach: Reach  # the smallest unit inside which all the data could stay
    leaves_thread: float
    leaves_warp: float
    leaves_cta: float
    tensor_bytes: int | None
    moved_bytes: int | None  # that share of the tensor which changes thread
    shared_bytes: int | None  # the scratch buffer in each CTA; 0 if none is needed
    notes: tuple[str, ...]


def convert(src: Layout, dst: Layout, target: str | None = None) -> Conversion:
    """`target`, as in "sm_80", decides which instructions shape the scratch buffer. The default is sm_90."""
    _require_compatible(src, dst)
    before, after = src.linear.without_register_copies(), dst.linear.without_register_copies()
    thread, warp, cta = (_share_leaving(before, after, level) for level in (1, 2, 3))
    reach = _REACHES[bool(thread) + bool(warp) + bool(cta)]
    version = min(src.version, dst.version)
    obstacle = _obstacle(src, dst, version) if not warp else None
    kind: Kind = "shared" if warp or obstacle else "registers" if _same_threads(before, after) else "shuffle"
    size = None if src.element_bytes is None else before.elements * src.element_bytes
    # The rule is checked against NVIDIA's backend, from 3.5, for bases that are single bits.
    gpu = parse_target(target or "sm_90")
    checked = (
        not Quirk.UNSWIZZLED_SCRATCH.holds(version) and _has_plain_bases(before, after) and not gpu.is_amd
    )
    scratch = None if kind == "shared" else 0
    if kind == "shared" and checked and src.element_bytes:
        swizzled = swizzled_scratch(before, after, 8 * src.element_bytes, gpu, version)
        scratch = swizzled.elements * src.element_bytes if swizzled else None
    return Conversion(
        kind=kind,
        basis="exact" if warp or checked else "inferred",
        reach=reach,
        leaves_thread=thread,
        leaves_warp=warp,
        leaves_cta=cta,
        tensor_bytes=size,
        moved_bytes=None if size is None else round(size * thread),
        shared_bytes=scratch,
        notes=(f"No value has to leave its {reach}, but {obstacle}.",) if obstacle else (),
    )


def _require_compatible(src: Layout, dst: Layout) -> None:
    for layout in (src, dst):
        if layout.space != "registers":
            raise BadInputError(
                f"A conversion is between layouts of registers, and {layout.family} is not one."
            )
    if src.linear.shape != dst.linear.shape:
        raise BadInputError("A conversion keeps the tensor's shape, and these two shapes differ.")
    for name, noun in (("lane", "lanes in a warp"), ("warp", "warps"), ("block", "CTAs")):
        counts = src.linear.size(name), dst.linear.size(name)
        if counts[0] != counts[1]:
            raise BadInputError(
                f"The two layouts cannot be in one kernel: their numbers of {noun} "
                f"are {counts[0]} and {counts[1]}."
            )


def _shifts(src: LinearLayout, dst: LinearLayout, *names: str) -> list[int]:
    """For each bit of these inputs, the difference between the elements that it reaches."""
    return [old ^ new for old, new in zip(src.flat(*names), dst.flat(*names), strict=True)]


def _same_threads(src: LinearLayout, dst: LinearLayout) -> bool:
    return not any(_shifts(src, dst, *_LEVELS[1:]))


def _has_plain_bases(src: LinearLayout, dst: LinearLayout) -> bool:
    return src.size("lane") == 32 and all(
        map(is_power_of_two, filter(None, src.flat(*_LEVELS) + dst.flat(*_LEVELS)))
    )


def _share_leaving(src: LinearLayout, dst: LinearLayout, level: int) -> float:
    """The share of `dst`'s values that their thread (level 1), warp (2) or CTA (3) did not hold in `src`.

    A value stays if it differs from the unit's first value in `src` by something that the unit spans.
    That is a linear condition, so each independent way to break it halves the share that stays.
    """
    inside, outside = _LEVELS[:level], _LEVELS[level:]
    held = src.flat(*inside)
    return 1 - 0.5 ** (Span(held + dst.flat(*inside) + _shifts(src, dst, *outside)).rank - Span(held).rank)


def _obstacle(src: Layout, dst: Layout, version: Version) -> str | None:
    """Why Triton takes a conversion through shared memory although each warp has all that it needs."""
    before, after = src.linear.without_register_copies(), dst.linear.without_register_copies()
    release = f"Triton {dotted(version)}"
    if Quirk.NO_SHUFFLES.holds(version):
        return (
            None if _has_old_shortcut(src, dst, version) else f"{release} has no shortcut for this conversion"
        )
    # A shuffle may pick its source lane by the warp's number, but never its source register.
    pickable = Span([] if Quirk.NO_SHUFFLES_BY_WARP.holds(version) else before.flat("lane"))
    if any(shift not in pickable for shift in _shifts(before, after, "warp", "block")):
        return f"{release} uses shared memory when what a warp keeps depends on its number"
    if _same_threads(before, after):
        return None
    into_lanes = set(before.flat("register")) & set(after.flat("lane"))
    into_registers = set(before.flat("lane")) & set(after.flat("register"))
    if max(len(into_lanes), len(into_registers)) > 1:
        return f"{release} uses shared memory to swap two or more register and lane bits"
    if Quirk.NO_SHUFFLES_OF_COPIES.holds(version) and 0 in before.flat("lane") + after.flat("lane"):
        return f"{release} does not shuffle a layout with copies inside a warp"
    return None


def _has_old_shortcut(src: Layout, dst: Layout, version: Version) -> bool:
    """Before general shuffles, only one dot's result on its way into the next stays out of shared memory."""
    if src.family == "nvidia_mma_v3" and dst.family == "dot_op" and src.bits == 8:
        return True
    if not _same_threads(src.linear, dst.linear):
        return False
    if src.family.startswith(("nvidia_mma", "amd_")) and dst.family == "dot_op":
        return True
    return not Quirk.NO_REGISTER_MOVES.holds(version) and dst.family != "dot_op"
