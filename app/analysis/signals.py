"""Who is at the other end of an mbarrier: the ops that signal what a wait awaits, and the other way round."""

from collections import defaultdict

from app.analysis.ir import ops_of
from app.analysis.rings import Rings
from app.core.kernel import Kernel
from parsers.mlir import Op, Value
from parsers.mlir.regions import enclosing_loop


def is_signal(op: Op) -> bool:
    return op.kind.endswith(("arrive_barrier", "gen5_commit"))


def other_ends(kernel: Kernel, op: Op) -> list[Op]:
    """Those in loops. What comes before a loop only lets its first passes through."""

    def index() -> dict[Value, list[Op]]:
        users = defaultdict(list)
        for each in ops_of(kernel, "mbarrier", "tcgen05", "tile_copy"):
            if each.has("waits", "dot", "tile_copy") or is_signal(each):
                for ring in _barriers(each):
                    users[ring].append(each)
        return users

    by_ring = kernel.memo("mbarrier users", index)
    sharing = (each for ring in _barriers(op) for each in by_ring.get(ring, ()))
    return [each for each in sharing if each.has("waits") != op.has("waits")]


def _barriers(op: Op) -> list[Value]:
    loop = enclosing_loop(op)
    held = (each for each in op.operands if each.type.kind == "memdesc" and each.type.scalar.text == "i64")
    return [Rings(loop).slot(each, 0).ring for each in held] if loop else []
