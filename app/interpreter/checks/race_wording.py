"""The sentences for races."""

from collections.abc import Collection

from app.interpreter.checks.accesses import semantics
from app.interpreter.checks.records import Site
from app.interpreter.gpu.shared import SharedAccess
from parsers.mlir import Op


def _verb(op: Op) -> str:
    if not op.has("writes"):
        return "reads"
    return "atomically updates" if op.has("reads", "atomic") else "writes"


def _did(op: Op, other_op: Op, other: Site) -> str:
    return "also writes here, with another value" if op is other_op else f"{_verb(other_op)} at {other.place}"


def between_programs(what: str, op: Op, other_op: Op, other: Site, flags: Collection[Op]) -> str:
    """`flags` are the kernel's atomics that may be meant to order the two."""
    if any(semantics(each) == (False, False) for each in flags):
        advice = 'An atomic with sem="relaxed" or scope="cta" does not order other accesses.'
    elif flags:
        advice = "No atomic orders the two. Make one before a release, and the other after acquiring that."
    else:
        advice = "Programs run in any order. Use an atomic, or give each program a place of its own."
    return f"This {_verb(op)} {what}, which program {other.program} {_did(op, other_op, other)}. {advice}"


def between_threads(what: str, op: Op, other_op: Op, site: Site, other: Site) -> str:
    rival = "another thread" if other.thread in (None, site.thread) else f"thread {other.thread}"
    doubt = " TTIR has no threads, but the two are different elements of their tiles."
    return (
        f"This {_verb(op)} {what}, which {rival} of the same program {_did(op, other_op, other)}, "
        "with no barrier between. Put tl.debug_barrier() between the two."
    ) + doubt * (site.place.stage == "ttir")


def within_store(what: str, site: Site, other: Site) -> str:
    first, second = (list(each.element or ()) for each in (site, other))
    return (
        f"Elements {first} and {second} of this store both go to {what}, with different values, and either "
        "may win. Use an atomic, or mask all but one."
    )


def with_asynchronous(access: SharedAccess, rival: Op, other: Site) -> str:
    verb = "reads" if access.kind == "load" else "overwrites"
    return (
        f"This {verb} {access.allocation.space} that the asynchronous {rival.name} at {other.place} "
        "may still be using. Wait for that op first."
    )
