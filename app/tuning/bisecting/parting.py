"""The pass at which two compiles of one text part ways for good.

Releases rename, add and reorder passes, so the two lists are not matched by name. Each snapshot is boiled
down to what it does, and the pass to blame is the one after the last state that both compiles reach.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from app.analysis.ir import describe, encoding_name
from app.compiling.passes import Start, passes_between
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.core.progress import Progress
from app.core.settings import Settings
from app.ingest.passlog import is_lowered
from app.layouts.values import layout_of
from app.tuning.bisecting.results import Sides
from parsers.mlir import Op, Value
from parsers.mlir.ops import Trait, Work

_Traits = tuple[Work | Trait, ...]
_COSTLY: _Traits = (
    *("reads", "writes", "dot", "allocates", "borrows", "convert_layout"),
    *("local_load", "local_store", "tensor_memory", "loop", "partition"),
)
# The ops in which a rule's breach shows. They are looked at first, since other changes may come earlier.
_BY_RULE: dict[str, _Traits] = {
    "shared-memory": ("allocates",),
    "vector-width": ("reads", "writes"),
    "async-copies": ("asynchronous",),
    "layout-conversions": ("convert_layout",),
    "tensor-cores": ("dot",),
    "matrix-instruction": ("dot",),
}
_MOST_LISTED = 6
_DECORATION = re.compile(r"^(?:\w+::)*(?:Triton)?(?:Nvidia|AMD)?(?:GPU)?|Pass$")


@dataclass(frozen=True)
class _Fact:
    """One op, apart from its names, its place and how a release spells it."""

    meaning: Hashable
    words: str = field(compare=False)


@dataclass(frozen=True)
class Snapshot:
    name: str  # of the pass that left it
    kernel: Kernel  # with that IR as its one stage
    stage: Stage

    @cached_property
    def ops(self) -> Sequence[Op]:
        return self.kernel.mlir(self.stage).kernel_ops


class Parting(NamedTuple):
    name: str
    message: str
    differences: tuple[str, ...]
    stage: Stage
    sides: Sides


def snapshots_of(
    build: Kernel, start: Start, until: Stage, settings: Settings, progress: Progress
) -> list[Snapshot]:
    passes, texts = passes_between(build, start, until, settings, progress)
    stage: Stage = "ttir" if until == "ttir" else "ttgir"
    origin = build.manifest.origin
    assert origin

    def kernel(name: str, digest: str) -> Kernel:
        made = origin.model_copy(update={"changes": (f"Triton {origin.toolchain}, after {name}",)})
        alone = {"stages": {stage: digest}, "binary": None, "origin": made, "notices": ()}
        manifest = build.manifest.model_copy(update=alone)
        return Kernel(manifest, lambda each: texts.get(each) or build.read_blob(each), build.cache)

    return [Snapshot(each.name, kernel(each.name, each.digest), stage) for each in passes]


def parting_of(
    good: Sequence[Snapshot], bad: Sequence[Snapshot], rule: str, *, is_proven: bool
) -> Parting | None:
    """None where the two end with the same ops, but for one that moved.

    Arithmetic and order differ between most releases, so they count only if these passes are proven to blame.
    """
    if not (good and bad):
        return None
    tests: list[tuple[_View, _Same]] = [
        (_placed(each), _same_ops) for each in (_BY_RULE.get(rule), _COSTLY) if each
    ]
    tests += [(_arithmetic, _same_ops), (_placed(_COSTLY), _same_order)] * is_proven
    for view, same in tests:
        if not same(view(good[-1]), view(bad[-1])):
            return _after_the_last_agreement(good, bad, view, same)
    return None


_View = Callable[[Snapshot], list[_Fact]]
_Same = Callable[[list[_Fact], list[_Fact]], bool]


def _after_the_last_agreement(
    good: Sequence[Snapshot], bad: Sequence[Snapshot], view: _View, same: _Same
) -> Parting | None:
    old, new = _each_once(good, view), _each_once(bad, view)
    pairs = ((i, j) for j in reversed(range(len(new))) for i in reversed(range(len(old))))
    agreed = next(((i, j) for i, j in pairs if same(old[i], new[j])), None)
    if agreed is None:
        return None  # they came in different
    # The next pass of each side is the one that left that state, where one did.
    i, j = agreed[0] + 1, agreed[1] + 1
    names = [[_plain(each.name) for each in side] for side in (good, bad)]
    matched = {
        block.a + at: block.b + at
        for block in LCSseq.editops(*names).as_matching_blocks()
        for at in range(block.size)
    }
    # Where the good compile stands when the bad one's next pass has run, and the reverse.
    left = max((ours for ours, theirs in matched.items() if theirs <= j), default=0)
    right = max((theirs for ours, theirs in matched.items() if ours <= i), default=0)
    is_renamed = i not in matched and j not in matched.values() and left < i and right < j < len(bad)
    if is_renamed and i < len(good):
        blamed, (left, right), how = bad[j], (i, j), f"which runs in place of {good[i].name}"
    elif j == len(bad) or (i < len(good) and right < j and (left >= i or j == len(bad))):
        blamed, left, how = good[i], i, "" if i in matched else "which the bad release does not run there"
    else:
        blamed, right, how = (
            bad[j],
            j,
            "" if j in matched.values() else "which the good release does not run there",
        )
    differences = tuple(_differences(old[left], new[right])) or ("The same ops come in another order.",)
    message = (
        f"The first pass whose output differs in a way that matters is {blamed.name}{how and ', '}{how}."
    )
    return Parting(
        blamed.name, message, differences, blamed.stage, Sides(good[left].kernel, bad[right].kernel)
    )


def parting_in_lowering(
    good: Sequence[Snapshot], bad: Sequence[Snapshot], builds: Sides, rule: str, *, is_proven: bool
) -> Parting | None:
    """Past the lowering, no two releases write the same ops. So only two passes can be told apart."""

    def first(side: Sequence[Snapshot], has: Callable[[Snapshot], object]) -> Snapshot | None:
        return next(filter(has, side), None)

    def shared(snapshot: Snapshot) -> str | None:
        return snapshot.kernel.mlir("ttgir").attribute("shared")

    ours, theirs = first(good, shared), first(bad, shared)
    if rule == "shared-memory" and ours and theirs and shared(ours) != shared(theirs):
        message = f"The first pass whose output differs in a way that matters is {theirs.name}."
        sizes = (f"It lays out {shared(theirs)} bytes of shared memory, in place of {shared(ours)}.",)
        return Parting(theirs.name, message, sizes, "ttgir", Sides(ours.kernel, theirs.kernel))
    lowered = first(bad, lambda each: is_lowered(each.kernel.text("ttgir")))
    if not (is_proven and good and lowered) or _same_ops(_arithmetic(good[-1]), _arithmetic(bad[-1])):
        return None
    message = (
        f"The first pass whose output differs is {lowered.name}. LLVM's optimizer works on that output "
        "in the same step, and may have a part in the change."
    )
    return Parting(lowered.name, message, (), "llir", builds)


def _each_once(side: Sequence[Snapshot], view: _View) -> list[list[_Fact]]:
    """Most passes change nothing, and their snapshots need not be parsed."""
    distinct = {each.kernel.manifest.stages[each.stage]: each for each in side}
    seen = {digest: view(each) for digest, each in distinct.items()}
    return [seen[each.kernel.manifest.stages[each.stage]] for each in side]


def _plain(name: str) -> str:
    return _DECORATION.sub("", name).lower()


def _same_ops(ours: list[_Fact], theirs: list[_Fact]) -> bool:
    return len(ours) == len(theirs) and Counter(ours) == Counter(theirs)


def _same_order(ours: list[_Fact], theirs: list[_Fact]) -> bool:
    return len(ours) == len(theirs) and LCSseq.distance(ours, theirs) <= 1


def _placed(traits: _Traits) -> _View:
    """The ops with these traits, and where each keeps its elements."""

    def view(snapshot: Snapshot) -> list[_Fact]:
        return [_laid_out(snapshot, op) for op in snapshot.ops if op.has(*traits)]

    return view


def _laid_out(snapshot: Snapshot, op: Op) -> _Fact:
    values = (
        []
        if op.has("loop", "partition")
        else [each for each in (*op.results, *op.operands) if each.type.shape]
    )
    meaning = (op.kind, frozenset((each.type.shape, _layout(snapshot, each)) for each in values))
    module = snapshot.kernel.mlir(snapshot.stage)
    layouts = ", ".join(dict.fromkeys(filter(None, (encoding_name(module, each.type) for each in values))))
    words = f"{op.kind} of {describe(values[0].type)}" if values else op.kind
    return _Fact(meaning, f"{words} ({layouts})" if layouts else words)


def _layout(snapshot: Snapshot, value: Value) -> Hashable:
    """Who holds which element. Releases differ in how they order and count a thread's registers."""
    try:
        bases = layout_of(snapshot.kernel, value, snapshot.stage).linear.bases
    except UserError:
        return encoding_name(snapshot.kernel.mlir(snapshot.stage), value.type)
    held = frozenset(filter(any, bases.get("register", ())))
    return held, frozenset((name, each) for name, each in bases.items() if each and name != "register")


def _arithmetic(snapshot: Snapshot) -> list[_Fact]:
    working = (op for op in snapshot.ops if not op.has("none", "slice", "function", "return", "yields"))
    return [_Fact((op.kind, *(each.type.shape for each in op.results[:1])), op.kind) for op in working]


def _differences(old: list[_Fact], new: list[_Fact]) -> Iterator[str]:
    lost, gained = (
        Counter(each.words for each in (Counter(one) - Counter(other)).elements())
        for one, other in ((old, new), (new, old))
    )
    changed = lost & gained
    lines = [
        f"{count} {what}: {words}"
        for what, counts in (
            ("with another layout", changed),
            ("more", gained - changed),
            ("fewer", lost - changed),
        )
        for words, count in counts.items()
    ]
    yield from lines[:_MOST_LISTED]
    if len(lines) > _MOST_LISTED:
        yield f"and {len(lines) - _MOST_LISTED} other differences"
