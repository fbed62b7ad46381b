"""Which keys a `triton.Config` must and must not have, to stand among those of the kernel's own autotuner."""

from dataclasses import dataclass, field

from app.compiling.parameters import entry_function, entry_name, jitted_functions, own_tree
from app.compiling.stated import FileValues
from app.core.kernel import Kernel
from app.tuning.sweep.constexprs import plain, told_constexprs
from app.tuning.sweep.records import Values


@dataclass(frozen=True)
class Autotuned:
    """Empty for a kernel with no autotuner."""

    keys: tuple[str, ...] = ()  # that its configs set
    told: Values = field(default_factory=dict)  # the original's values of them, where the dump tells
    passed: frozenset[str] = frozenset()  # by the launch, which Triton then refuses in a config
    is_unread: bool = False  # only running the file would tell the keys


def autotuned(kernel: Kernel) -> Autotuned:
    file = FileValues(tree := own_tree(kernel))
    function = entry_function(jitted_functions(tree), entry_name(kernel))
    if function is None or not file.is_autotuned(function):
        return Autotuned()
    constexprs, names = told_constexprs(kernel), [each.arg for each in function.args.args]
    required = set(names[: len(names) - len(function.args.defaults)]) - file.heuristics(function).keys()
    keys, passed = file.config_keys(function), file.launch_keys(function)
    if not keys and passed is not None:  # what has no default comes from one of the two
        keys = [name for name in names if name in required - passed]
    elif not keys:
        return Autotuned(is_unread=True)
    told: Values = {name: plain(value) for name, value in constexprs.items() if value is not None}
    for launch in kernel.manifest.launches[:1]:  # a config may set an argument that is no constexpr
        told |= {
            each.name: each.value for each in launch.arguments if each.name and each.name not in constexprs
        }
    return Autotuned(
        tuple(keys),
        {name: told[name] for name in keys if name in told},
        frozenset({*(passed or ()), *required} - {*keys}),
    )
