"""What the integers in a buffer stand for, read from how the loaded values are used.

Each loop, comparison and window says how far some work goes: an upper end, less a position. A value that is
added in such an extent is a length. One that is subtracted is where the work starts.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from app.evaluation.addresses import Site
from app.evaluation.addresses.operations import axis_of
from app.evaluation.addresses.windows import window_parts
from app.launches.roles import Roles
from parsers.mlir import Op, Value
from parsers.mlir.regions import control_values, reachable

Meaning: TypeAlias = Literal["count", "lengths", "offsets", "starts", "ends", "pages", "targets", "indices"]


@dataclass(frozen=True)
class Structure:
    meaning: Meaning
    lanes: int = 0  # the widest tile or loop step that it bounds
    tile: int = 0  # a tile that has to hold the whole length
    axis: int | None = None  # the grid axis that walks along the length
    includes_another: bool = False  # as a sequence's length includes its query's


class _Term(NamedTuple):
    value: Value
    sign: int
    is_scaled: bool = False  # it went through a division


class _Extent(NamedTuple):
    added: set[Value]  # results of loads
    subtracted: set[Value]
    lanes: int
    axes: set[int]
    looped: bool
    is_split: bool  # the position is a quotient or a remainder


def structures(roles: Roles) -> dict[int, Structure]:
    """For each buffer of integers that steers the kernel, and that the kernel does not change."""
    return _Reader(roles).read()


class _Reader:
    def __init__(self, roles: Roles) -> None:
        self._roles, self._flow, self._sites = roles, roles.evaluator.flow, roles.evaluator.sites
        written = {at for site in self._sites if site.kind != "load" for at in roles.buffers_of(site)}
        self._buffer: dict[Value, int] = {}
        for site in self._sites:
            loaded, buffers = site.op.result, roles.buffers_of(site)
            steers = loaded in roles.evaluator.needed and len(buffers) == 1 and not buffers & written
            if steers and loaded and not loaded.type.is_float and (loaded.type.bits or 0) > 8:
                [self._buffer[loaded]] = buffers

    def read(self) -> dict[int, Structure]:
        if not self._buffer:
            return {}
        extents = [each for each in self._extents() if each.added]
        placing = {site: self._roles.of([site.pointer, *site.indices]).loaded_from for site in self._sites}
        asserted = self._roles.of(op.operands[0] for op in self._roles.evaluator.asserts).loaded_from
        found = self._bounds(extents, {at for each in placing.values() for at in each})
        lengths = {at for at, each in found.items() if each.meaning == "lengths"}
        for site, buffers in placing.items():
            for at in sorted(buffers & set(self._buffer.values())):
                if at not in found or found[at].meaning == "indices":
                    found[at] = Structure(
                        "indices" if at in asserted else self._index_meaning(at, site, lengths)
                    )
        return found

    def _index_meaning(self, position: int, site: Site, lengths: set[int]) -> Meaning:
        if site.kind == "store":
            return "indices" if self._keeps_its_row(position, site) else "targets"
        # A table has a row for each sequence, and is read as far as that sequence's length.
        reads = [each for each in self._sites if position in self._roles.buffers_of(each)]
        walked = any(self._walks(each, lengths) for each in reads)
        return "pages" if walked else "indices"

    def _keeps_its_row(self, position: int, store: Site) -> bool:
        """As in `out[row, labels[row]]`, where equal indices do no harm."""
        placed_by = self._flow.ancestry([store.pointer, *store.indices])
        made_by = (value.producer for value in self._flow.ancestry(self._reads(position)))
        offsets = [op.operands[-1] for op in made_by if op and op.kind == "tt.addptr"]
        return bool(offsets) and placed_by.issuperset(
            each for each in offsets if self._roles.of([each]).varies
        )

    def _walks(self, site: Site, lengths: set[int]) -> bool:
        address = self._roles.of([site.pointer])
        return bool(self._roles.around(site).loaded_from & lengths and (address.looped or address.lanes))

    def _bounds(self, extents: list[_Extent], placing: set[int]) -> dict[int, Structure]:
        def buffers(values: Iterable[Value]) -> set[int]:
            return {self._buffer[value] for value in values}

        offsets = {at for each in extents for at in buffers(each.added) & buffers(each.subtracted)}
        extents = [each for each in extents if each.lanes or each.axes or each.looped]
        bounding = {at for each in extents for at in buffers(each.added)}
        found = {}
        for at in sorted(offsets | bounding):
            own = [each for each in extents if at in buffers(each.added)]
            others = {other for each in own for other in buffers(each.subtracted)} - {at}
            tiles = [each.lanes for each in own if not each.axes and not each.looped]
            axes = [each.axes for each in own if len(each.axes) == 1 and each.lanes and not each.is_split]
            found[at] = Structure(
                "offsets" if at in offsets else "lengths",
                lanes=max((each.lanes for each in own), default=0),
                tile=min(tiles) if tiles and len(tiles) == len(own) else 0,
                axis=min(axes[0]) if axes else None,
                includes_another=at not in offsets and bool(others & (bounding | offsets)),
            )
            if at in offsets:
                continue
            if starts := [each for each in others & placing - bounding - offsets if self._in_step(at, each)]:
                found[at] = replace(found[at], meaning="ends")
                found |= dict.fromkeys(starts, replace(found[at], meaning="starts"))
            elif any(each.axes for each in own) and self._is_single(at):
                found[at] = replace(found[at], meaning="count")
        return found

    def _reads(self, position: int) -> list[Value]:
        return [site.pointer for site in self._sites if position in self._roles.buffers_of(site)]

    def _is_single(self, position: int) -> bool:
        read_at = self._roles.of(self._reads(position))
        return not read_at.varies and not read_at.loaded_from

    def _in_step(self, first: int, second: int) -> bool:
        """Whether two buffers are read at the same places, as far as their traits tell."""
        a, b = (replace(self._roles.of(self._reads(at)), arguments=frozenset()) for at in (first, second))
        return a == b and not self._is_single(first)

    def _extents(self) -> Iterator[_Extent]:
        deciding = [value for op in self._flow.ops for value in control_values(op)]
        deciding += [site.mask for site in self._sites if site.mask]
        for value in sorted(self._flow.ancestry(deciding), key=lambda each: each.line):
            if (op := value.producer) and op.has("compare") and len(op.operands) == 2:
                yield from self._compared(op)
        for op in self._flow.ops:
            if op.kind == "scf.for" and len(op.operands) >= 3:
                lower, upper, step = op.operands[:3]
                extent = self._extent([upper], [lower])
                yield extent._replace(looped=True, lanes=max(extent.lanes, int(step.constant or 1)))
        for site in self._sites:
            made_from = self._flow.ancestry([site.pointer]) if site.form != "pointers" else ()
            for parts in filter(None, map(window_parts, made_from)):
                for axis, (size, lanes) in enumerate(zip(parts.shape, site.shape, strict=False)):
                    extent = self._extent([size], (site.indices or parts.start)[axis : axis + 1])
                    moves = self._roles.of([site.pointer]).looped
                    yield extent._replace(lanes=lanes, looped=extent.looped or moves)

    def _compared(self, op: Op) -> Iterator[_Extent]:
        relation = (op.keyword("predicate") or "")[-2:]
        lesser, greater = op.operands if relation in ("lt", "le") else op.operands[::-1]
        if relation in ("eq", "ne"):
            return
        yield self._extent([greater], [lesser])
        if not op.results[0].type.shape:  # `if position >= end: return` says the same the other way round
            yield self._extent([lesser], [greater])

    def _extent(self, ends: Iterable[Value], positions: Iterable[Value]) -> _Extent:
        """Only what moves the position counts as its lanes, axes and loops."""
        start = [*(_Term(value, 1) for value in ends), *(_Term(value, -1) for value in positions)]
        terms = set(reachable(start, self._terms_of))
        # A value on both sides cancels, unless one side has just a share of it, as a split of a length does.
        net = [
            term
            for term in terms
            if term._replace(sign=-term.sign) not in terms
            and not (term.is_scaled and _Term(term.value, -term.sign) in terms)
        ]
        added, subtracted = ({term.value for term in net if term.sign == side} for side in (1, -1))
        made_by = [op for value in subtracted if (op := value.producer)]
        carried_by = [term.value.owner for term in terms if term.sign < 0 and term.value.is_argument]
        return _Extent(
            added=added & self._buffer.keys(),
            subtracted=subtracted & self._buffer.keys(),
            lanes=max((op.results[0].type.size for op in made_by if op.kind == "tt.make_range"), default=0),
            axes={axis_of(op) for op in made_by if op.kind == "tt.get_program_id"},
            looped=any(op and op.has("loop") for op in carried_by),
            is_split=any(op.has("divide") for op in made_by),
        )

    def _terms_of(self, term: _Term) -> list[_Term]:
        op, inputs = term.value.producer, self._flow.inputs.get(term.value, [])
        if op and not term.value.sources:
            if op in self._flow.sites or op.has("compare"):
                return []
            if op.kind == "arith.subi" and len(inputs) == 2:
                return [term._replace(value=inputs[0]), term._replace(value=inputs[1], sign=-term.sign)]
            if op.has("divide", "shr"):
                term, inputs = term._replace(is_scaled=True), inputs[:1]
        return [term._replace(value=each) for each in inputs]
