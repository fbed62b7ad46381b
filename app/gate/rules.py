"""The rules of the gate. Each yields what got worse, or raises UnevaluatedError to say why it cannot tell."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TypeVar

from app.analysis.accesses import Access, accesses
from app.analysis.conversions import Conversion, conversions
from app.analysis.dots import Dot, dots
from app.analysis.findings import findings
from app.analysis.pressure import spill_places
from app.analysis.resources import resources
from app.analysis.rules.capacity import launch_findings, shared_memory_findings
from app.analysis.rules.finding import Finding
from app.analysis.unchecked import fit_gaps, unchecked
from app.core.kernel import Kernel
from app.diffing.figures import FigureName, shown
from app.diffing.summary import gained_findings
from app.gate.builds import Breach, Build
from app.gate.policy import Limits, RuleName
from app.linking.places import Place, place_at
from parsers.opcodes import Role

T = TypeVar("T")
_Groups = dict[tuple[str, object], list[Access]]  # by direction and buffer

_VGPR_BYTES = 4
_NOUNS: dict[FigureName, str] = {
    "registers": "registers",
    "spill_bytes": "bytes of spills",
    "shared_bytes": "bytes of shared memory",
    "occupancy_percent": "% occupancy",
    "instructions": "instructions",
}


Rule = Callable[[Build, Build, Limits], Iterator[Breach]]


def _amount(value: float, name: FigureName) -> str:
    return f"{shown(value)}{'' if name == 'occupancy_percent' else ' '}{_NOUNS[name]}"


def _worst_spill(head: Build) -> Place | None:
    return next((place for place in spill_places(head.kernel) if place.source), None)


def new_spills(head: Build, limits: Limits) -> Iterator[Breach]:
    """For a kernel that has no base. A budget for spills takes this rule's place."""
    if (
        limits.budgets.max_spill_bytes is None
        and (spilled := head.figure("spill_bytes")) > limits.thresholds.spill_bytes
    ):
        yield Breach(f"This new kernel spills {shown(spilled)} bytes per thread.", _worst_spill(head))


def _spills(base: Build, head: Build, limits: Limits) -> Iterator[Breach]:
    if None in (base.figures.spill_bytes, head.figures.spill_bytes):  # AMD's metadata may still count them
        old, new = (resources(build.kernel).vgpr_spills for build in (base, head))
        if old is not None and new is not None and (new - old) * _VGPR_BYTES > limits.thresholds.spill_bytes:
            yield Breach(f"Spilled VGPRs rose from {old:,} to {new:,}.", _worst_spill(head))
            return
    if not head.figure("spill_bytes"):
        return
    for what, before, after in (
        ("Register spills", base.figure("spill_bytes"), head.figure("spill_bytes")),
        (
            "Reloads of spilled registers",
            base.figures.spill_load_bytes or 0,
            head.figures.spill_load_bytes or 0,
        ),
    ):
        if after - before > limits.thresholds.spill_bytes:
            message = f"{what} rose from {shown(before)} to {shown(after)} bytes per thread."
            yield Breach(message, _worst_spill(head))
            return


def _vector_width(base: Build, head: Build, limits: Limits) -> Iterator[Breach]:
    before, after = (
        [access for access in build.known(accesses(build.kernel)) if access.basis != "descriptor"]
        for build in (base, head)
    )
    earlier, later = _by_buffer(before, after)
    for key, group in later.items():
        yield from _narrowed(earlier.get(key) or _untraced(key, earlier, later), group)
    for build, group in ((head, after), (base, before)):
        if unread := next((access for access in group if access.width_bits is None), None):
            raise build.unknown(f"The access at {unread.place} has no known width. {unread.unknown or ''}")


def _untraced(key: tuple[str, object], earlier: _Groups, later: _Groups) -> list[Access]:
    """An access whose buffer is known on one side only may be any of the base's that have no partner."""
    direction, buffer = key
    gone = (each for each in earlier if each not in later and each[0] == direction)
    return [access for each in gone if None in (buffer, each[1]) for access in earlier[each]]


def _by_buffer(before: Sequence[Access], after: Sequence[Access]) -> list[_Groups]:
    """By the buffer's name where the two builds name theirs alike, or else by its position, if known."""
    names = [{access.buffer for access in side} for side in (before, after)]
    by_name = names[0] <= names[1] or names[1] <= names[0]
    is_traced = all(any(access.buffer_index is not None for access in side) for side in (before, after))
    grouped = []
    for side in (before, after):
        groups = defaultdict(list)
        for access in side:
            buffer = (access.buffer if by_name else access.buffer_index) if is_traced else None
            if access.width_bits:
                groups[access.direction, buffer].append(access)
        grouped.append(_Groups(groups.items()))
    return grouped


def _narrowed(before: Sequence[Access], after: Sequence[Access]) -> Iterator[Breach]:
    """Pipelining and unrolling copy an access, so their counts may differ with no loss."""
    if not before:
        return
    if len(before) != len(after):
        before, after = (
            _once_each(side, lambda each: (each.place, each.width_bits)) for side in (before, after)
        )
    old = sorted(access.width_bits or 0 for access in before)
    new = sorted(after, key=lambda access: access.width_bits or 0)
    pairs = zip(old, new, strict=True) if len(old) == len(new) else ((old[0], new[0]), (old[-1], new[-1]))
    for width, access in pairs:
        # A narrower type moves fewer bits with the same instructions, and a scalar is as wide as it can be.
        element = max(each.element_bits or 0 for each in before)
        is_retyped = bool(access.element_bits) and (access.width_bits or 0) * element >= width * (
            access.element_bits or 0
        )
        if (
            (access.width_bits or 0) < width
            and not (element and is_retyped)
            and not _is_new_scalar(access, before, after)
        ):
            what = f"The {access.direction}" + (f" of {access.buffer}" if access.buffer else "")
            cause = f" {access.limits[0].message}" if access.limits else ""
            yield Breach(
                f"{what} narrowed from {width} to {access.width_bits} bits per thread.{cause}", access.place
            )
            return


def _once_each(facts: Sequence[T], key: Callable[[T], tuple[Place, object]]) -> list[T]:
    """Without the copies that the compiler made of one source expression."""
    keys = ((place.source or place.line, detail) for place, detail in map(key, facts))
    return list(dict(zip(keys, facts, strict=True)).values())


def _is_new_scalar(access: Access, before: Sequence[Access], after: Sequence[Access]) -> bool:
    return access.shape == () and len(after) > len(before)


def _layout_conversions(base: Build, head: Build, limits: Limits) -> Iterator[Breach]:
    after = head.known(conversions(head.kernel))
    if all(each.kind in ("registers", "shuffle") for each in after):
        return
    before = base.known(conversions(base.kernel))
    old, new = ([each for each in side if each.kind == "shared"] for side in (before, after))
    unclear = [each for each in (*after, *before) if each.kind is None]
    old_unclear, new_unclear = (sum(each.kind is None for each in side) for side in (before, after))
    allowed = len(old) + limits.thresholds.layout_conversions
    if len(new) > allowed + old_unclear:
        gained = _gained(old, new)
        yield Breach(
            f"Layout conversions through shared memory rose from {len(old)} to {len(new)}. "
            f"The new one converts a {gained.tensor} tensor.",
            gained.place,
        )
    elif len(new) + new_unclear > allowed:
        build = head if new_unclear else base
        raise build.unknown(
            f"The conversion at {unclear[0].place} is of an unknown kind. {unclear[0].unknown}"
        )


def _gained(old: Sequence[Conversion], new: Sequence[Conversion]) -> Conversion:
    def key(each: Conversion) -> tuple[object, ...]:
        return each.tensor, each.from_layout, each.to_layout, each.in_loop

    surplus = Counter(map(key, new)) - Counter(map(key, old))
    known_lines = {str(each.place) for each in old}
    return min(
        (each for each in new if key(each) in surplus), key=lambda each: str(each.place) in known_lines
    )


def _tensor_cores(base: Build, head: Build, limits: Limits) -> Iterator[Breach]:
    before, after = (build.known(dots(build.kernel)) for build in (base, head))
    if not any(dot.tensor_cores is not False for dot in before):
        return
    before, after = (_once_each(side, lambda dot: (dot.place, dot.tensor_cores)) for side in (before, after))
    old, new = ([dot for dot in side if dot.tensor_cores is False] for side in (before, after))
    if len(new) > len(old) and base.kernel.has("ttgir"):
        is_lost = len(after) - len(new) < len(before) - len(old)
        what = "A dot no longer runs" if is_lost else "A new dot does not run"
        yield Breach(f"{what} on tensor cores. {new[-1].reason or ''}".strip(), new[-1].place)
    elif unclear := next((dot for dot in after if dot.tensor_cores is None), None):
        raise head.unknown(f"The dot at {unclear.place} is of an unknown kind. {unclear.reason or ''}")
    elif (lost := [dot for dot in before if dot.tensor_cores]) and not any(dot.tensor_cores for dot in after):
        yield Breach(f"It no longer uses tensor cores, as it did at {lost[0].place} in the base.")


def _matrix_instruction(base: Build, head: Build, limits: Limits) -> Iterator[Breach]:
    def using(build: Build, family: str) -> list[Dot]:
        own = [dot for dot in build.known(dots(build.kernel)) if (dot.instruction or "").startswith(family)]
        return _once_each(own, lambda dot: (dot.place, None))

    for newer in ("wgmma", "tcgen05"):
        if len(using(head, newer)) >= len(using(base, newer)):
            continue
        if len(older := using(head, "mma")) > len(using(base, "mma")):
            message = f"A dot fell from {newer} to mma.sync. {older[-1].reason or ''}"
            yield Breach(message.strip(), older[-1].place)
        elif unclear := next((dot for dot in dots(head.kernel).items if dot.tensor_cores is None), None):
            raise head.unknown(f"The dot at {unclear.place} is of an unknown kind.")


def launch_obstacles(kernel: Kernel) -> list[Finding]:
    found = (*launch_findings(kernel), *shared_memory_findings(kernel))
    return [each for each in found if each.severity == "error"]


def launches(base: Build | None, head: Build) -> Iterator[Breach]:
    """Where there is a base, `occupancy` is the rule that says which figure is missing."""
    if found := launch_obstacles(head.kernel):
        if not (base and launch_obstacles(base.kernel)):
            yield Breach(found[0].message, next(iter(found[0].places), None))
    elif base is None and (gap := " ".join(fit_gaps(head.kernel))):
        raise head.unknown(gap)


def enforced_findings(base: Build | None, head: Build, names: Collection[str]) -> Iterator[Breach]:
    """A finding that was only information in the base is new too."""

    def named(build: Build | None, is_info: bool) -> list[Finding]:
        found = findings(build.kernel) if build else ()
        return [each for each in found if each.rule in names and (is_info or each.severity != "info")]

    gained = (
        each for info in (False, True) for each in gained_findings(named(head, info), named(base, info))
    )
    for each in dict.fromkeys(gained):
        yield Breach(f"A new {each.rule} finding. {each.message}", next(iter(each.places), None))
    if gap := unchecked(head.kernel):
        raise head.unknown(gap)


def _async_copies(base: Build, head: Build, limits: Limits) -> Iterator[Breach]:
    if not (count := base.mix().async_copies):
        return
    copies = [
        [each for each in build.known(accesses(build.kernel)) if each.direction == "load"]
        for build in (base, head)
    ]
    was_async = {access.buffer_index for access in copies[0] if access.asynchronous} - {None}
    still_async = {access.buffer_index for access in copies[1] if access.asynchronous}
    lost = [
        access for access in copies[1] if access.buffer_index in was_async - still_async and access.in_loop
    ]
    if not head.mix().async_copies:
        listing = base.kernel.listing(base.assembly)
        first = place_at(base.kernel, base.assembly, listing.lines_with(Role.COPY, Role.BULK_COPY)[0])
        message = f"The base's {count} asynchronous copies, the first at {first}, are gone."
        yield Breach(message, lost[0].place if lost else None)
    elif lost:
        yield Breach(f"The load of {lost[0].buffer} is no longer an asynchronous copy.", lost[0].place)


def _occupancy(base: Build, head: Build, limits: Limits) -> Iterator[Breach]:
    after = head.figure("occupancy_percent")
    before = after if after == 100 else base.figure("occupancy_percent")
    if before - after > limits.thresholds.occupancy_percent + 1e-6:
        changes = [
            f"{shown(old)} to {_amount(new, name)}"
            for name in ("registers", "shared_bytes")
            if (old := base.figure(name)) < (new := head.figure(name))
        ]
        old_warps, new_warps = resources(base.kernel).warps, resources(head.kernel).warps
        changes += [f"{old_warps} to {new_warps} warps"] * (old_warps != new_warps)
        cause = f" It went from {', and from '.join(changes)}." if changes else ""
        yield Breach(f"Occupancy fell from {shown(before)}% to {shown(after)}%.{cause}")


def growth(base: Build, head: Build, name: FigureName, allowed: float) -> Iterator[Breach]:
    before, after = base.figure(name), head.figure(name)
    is_relative = name == "instructions"
    if after - before > (before * allowed / 100 if is_relative else allowed):
        limit = f"{shown(allowed)}{'%' * is_relative}"
        yield Breach(f"It went from {shown(before)} to {_amount(after, name)}; a rise of {limit} is allowed.")


def over_budget(head: Build, name: FigureName, budget: float) -> Iterator[Breach]:
    value = head.figure(name)
    is_floor = name == "occupancy_percent"
    if value < budget if is_floor else value > budget:
        limit = f"{'at least' if is_floor else 'at most'} {shown(budget)}"
        message = f"It has {_amount(value, name)}; the budget is {limit}."
        yield Breach(message, _worst_spill(head) if name == "spill_bytes" else None)


RULES: dict[RuleName, Rule] = {
    "tensor-cores": _tensor_cores,
    "spills": _spills,
    "async-copies": _async_copies,
    "vector-width": _vector_width,
    "layout-conversions": _layout_conversions,
    "occupancy": _occupancy,
    "matrix-instruction": _matrix_instruction,
}
THRESHOLDS: dict[str, tuple[RuleName, FigureName]] = {
    "registers": ("registers", "registers"),
    "shared_bytes": ("shared-memory", "shared_bytes"),
    "instructions_percent": ("instructions", "instructions"),
}
BUDGETS: dict[str, tuple[RuleName, FigureName]] = {
    "max_spill_bytes": ("spills", "spill_bytes"),
    "min_occupancy_percent": ("occupancy", "occupancy_percent"),
    "max_registers": ("registers", "registers"),
    "max_shared_bytes": ("shared-memory", "shared_bytes"),
    "max_instructions": ("instructions", "instructions"),
}
