"""What the text alone says of a kernel's accesses: which can race at all, and which order others."""

from collections.abc import Iterable
from functools import cached_property

from app.evaluation.addresses.flow import Flow
from app.interpreter.checks.threads import is_used
from app.interpreter.table import decoded
from parsers.mlir import Op, Value
from parsers.mlir.regions import reachable


class Accesses:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow

    @cached_property
    def atomics(self) -> set[Op]:
        """With the volatile loads of a kernel that has flags to poll, which are taken to acquire."""
        sites = self._flow.sites
        atomics = {op for op, site in sites.items() if site.kind == "atomic" or op.has("atomic")}
        fresh = {op for op in sites if op.attribute("isVolatile") or op.keyword("cache") == "cv"}
        spins = any(each.kind == "scf.while" for op in fresh for each in op.ancestors())
        return atomics | fresh if atomics or spins else atomics

    @cached_property
    def on_written_buffers(self) -> set[Op]:
        return self._sharing_buffers(op for op in self._flow.sites if op.has("writes"))

    @cached_property
    def on_flags(self) -> set[Op]:
        """An atomic orders nothing unless a program can tell, from what one gave it, who came before."""
        return self._sharing_buffers(filter(is_used, self.atomics)) & self.atomics

    def _sharing_buffers(self, ops: Iterable[Op]) -> set[Op]:
        """The accesses that may go to a buffer to which one of these goes."""
        flow = self._flow
        pointers = filter(_is_address, flow.ancestry(flow.sites[op].pointer for op in ops))
        roots = [value for value in pointers if not any(map(_is_address, flow.inputs.get(value, ())))]
        if not all(value.is_argument for value in roots):  # it was loaded, or made from an integer
            return set(flow.sites)
        users: dict[Value, list[Value]] = {}
        for value, inputs in flow.inputs.items():
            for each in inputs:
                users.setdefault(each, []).append(value)
        reached = set(reachable(roots, lambda value: users.get(value, ())))
        return {op for op, site in flow.sites.items() if site.pointer in reached}


def _is_address(value: Value) -> bool:
    return value.type.kind == "tensordesc" or value.type.scalar.kind == "pointer"


@decoded
def semantics(op: Op) -> tuple[bool, bool]:
    """Whether an atomic acquires, and whether it releases, as other programs see it."""
    if op.keyword("scope") == "cta" or op.has("tile_copy"):
        return False, False
    sem = op.keyword("sem") or "acq_rel"
    acquires, releases = sem in ("acquire", "acq_rel"), sem in ("release", "acq_rel")
    return acquires and op.has("reads"), releases and op.has("writes")
