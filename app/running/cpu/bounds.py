"""What accesses were checked against. A buffer that is sized by the kernel's own reach cannot be overrun."""

from collections.abc import Iterator

from app.core.kernel import Kernel
from app.launches import LaunchPlan
from app.launches.from_ir import roles_of
from app.linking.places import place_at
from app.running.cpu.results import Bound

_KNOWN: dict[str, Bound] = {"user": "given", "recorded": "recorded"}
_MOST_SUSPECTS = 3


def bounds_of(plan: LaunchPlan) -> dict[str, Bound]:
    used = (name for name, buffer in plan.buffers.items() if buffer.role != "unused")
    return {name: _KNOWN.get(plan.origins[name].basis, "reach") for name in used}


def bounds_notes(kernel: Kernel, plan: LaunchPlan) -> Iterator[str]:
    bounds = bounds_of(plan)
    names = {kind: ", ".join(name for name in bounds if bounds[name] == kind) for kind in bounds.values()}
    if len(names) == 1 and "reach" not in names:
        yield f"Accesses were checked against each buffer's {next(iter(names))} size."
    elif known := [f"the {kind} size of {names[kind]}" for kind in _KNOWN.values() if kind in names]:
        yield f"Accesses were checked against {' and '.join(known)}."
    if "reach" in names:
        yield (
            f"Nobody gave the size of {names['reach']}, so each is as large as the kernel reaches, and an "
            "access past its real end cannot show. Give its size or its file to check that."
        )
        yield from list(dict.fromkeys(_unmasked(kernel, plan, bounds)))[:_MOST_SUSPECTS]


def _unmasked(kernel: Kernel, plan: LaunchPlan, bounds: dict[str, Bound]) -> Iterator[str]:
    """Accesses with no mask, at an index that another access holds below a size."""
    roles = roles_of(kernel, plan.stage)
    flow, sites = roles.evaluator.flow, roles.evaluator.sites
    limits = {}
    for op in (value.producer for value in flow.ancestry(site.mask for site in sites if site.mask)):
        if op and op.has("compare") and (op.keyword("predicate") or "").endswith("lt"):
            index, size = roles.of(op.operands[:1]), roles.of(op.operands[1:])
            if index.lanes and len(size.arguments) == 1 and not size.varies:
                limits[op.operands[0]] = plan.arguments[min(size.arguments)].name
    for site in (each for each in sites if limits and each.form == "pointers" and not each.mask):
        made_from = flow.ancestry([site.pointer])
        # These may keep the index inside.
        if any(
            (op := each.producer) and op.kind.startswith(("arith.rem", "arith.min", "arith.select"))
            for each in made_from
        ):
            continue
        for name in (plan.arguments[at].name for at in roles.buffers_of(site)):
            for limited in made_from & limits.keys() if bounds.get(name) == "reach" else ():
                yield (
                    f"The {site.kind} at {place_at(kernel, plan.stage, site.op.line)} has no mask, though "
                    f"another access masks its index by {limits[limited]}. "
                    f"Give the size of {name} to check it."
                )
