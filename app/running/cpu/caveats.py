"""Which values that nobody gave have a part in a problem. With real ones, the kernel may be right."""

from collections.abc import Iterator

from app.evaluation.addresses.flow import Flow
from app.evaluation.addresses.operations import axis_of
from app.interpreter.checks import Problem, Site
from app.launches import LaunchPlan
from app.launches.plan import Reason
from parsers.mlir import Module, Op, Value
from parsers.mlir.regions import control_values, reachable


def _is_proposed(reason: Reason) -> bool:
    return reason.basis in ("proposed", "derived")


def proposed_arguments(plan: LaunchPlan) -> list[int]:
    """The positions of the scalars whose values nobody gave, and of the buffers whose contents nobody did."""
    origins = {name: plan.origins[name] for name in plan.scalars}
    origins |= {name: buffer.fill_origin for name, buffer in plan.buffers.items()}
    named = {name for name, origin in origins.items() if _is_proposed(origin)}
    return [at for at, argument in enumerate(plan.arguments) if argument.name in named]


class Caveats:
    def __init__(self, module: Module, plan: LaunchPlan) -> None:
        assert module.entry  # it has run
        self._module, self._plan, self._flow = module, plan, Flow(module.entry)
        parameters = module.entry.arguments
        self._proposed = {parameters[at]: plan.arguments[at].name for at in proposed_arguments(plan)}

    def __call__(self, found: Site) -> str | None:
        if not (causes := list(dict.fromkeys(self._causes(found)))):
            return None
        named = ", ".join(causes)
        return f"This may come from the proposed launch and not from the kernel: nobody gave {named}."

    def _causes(self, found: Site) -> Iterator[str]:
        plan, problem = self._plan, found if isinstance(found, Problem) else None
        sites = [found, *([problem.other] if problem and problem.other else [])]
        ops = [op for each in sites if (op := self._module.op_on(each.place.line))]
        made_from = set(reachable([value for op in ops for value in self._deciding(op)], self._inputs))
        for value, name in self._proposed.items():
            if value in made_from and name in plan.scalars:
                yield f"{name} = {plan.scalars[name]}"
        loads = [site for op, site in self._flow.sites.items() if made_from.intersection(op.results)]
        read = self._flow.ancestry(site.pointer for site in loads)
        for value, name in self._proposed.items():
            if value in read and name in plan.buffers:
                yield f"the contents of {name}"
        if not problem:
            return
        origin = plan.origins.get(problem.buffer or "")
        if (
            problem.kind == "out-of-bounds"
            and (problem.byte_offset or 0) >= 0
            and origin
            and _is_proposed(origin)
        ):
            yield f"the size of {problem.buffer}"
        ids = [op for value in made_from if (op := value.producer) and op.kind == "tt.get_program_id"]
        moves = any((plan.grid or ())[axis_of(op) :][:1] not in ((), (1,)) for op in ids)
        # Accesses that no program id decides race in any grid but one of a single program.
        # And a program whose tile starts inside the buffer is in any grid that covers the sizes.
        is_due = (
            plan.grid_origin.basis == "derived"
            and problem.kind == "out-of-bounds"
            and any(problem.element or ())
        )
        if moves and not is_due and _is_proposed(plan.grid_origin):
            yield "the grid"

    def _deciding(self, op: Op) -> list[Value]:
        """Of an access, where it goes and not what it stores."""
        site = self._flow.sites.get(op)
        around = [value for each in op.ancestors() for value in control_values(each)]
        return [*(site.inputs if site else op.operands), *around]

    def _inputs(self, value: Value) -> list[Value]:
        site = self._flow.sites.get(value.owner) if value.owner else None
        return [*self._flow.inputs.get(value, ()), *(site.inputs if site else ())]
