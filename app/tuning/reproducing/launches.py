"""The script that compiles, launches and times a kernel, from whichever of its texts was chosen."""

from dataclasses import dataclass, field
from typing import Any

from app.compiling.recipe import default_target, inherited_options
from app.compiling.recorded import vetted_environment
from app.compiling.texts import quoted, without_locations
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.launches.plan import full_grid
from app.running.runner import Planned
from app.running.tensor_maps import compiled_descriptors
from app.tuning.bundle import Files
from app.tuning.reproducing.arguments import Arguments
from app.tuning.reproducing.python_file import PythonFile
from app.tuning.reproducing.scripts import Reproducer, chosen_options, script
from parsers.dtypes import DTYPES, is_float
from parsers.release import Quirk, Release

_STUB = """// Gives Triton's launcher the parameters. The code is that of kernel.ptx.
module {{
  tt.func public @{name}({parameters}) {{
    tt.return
  }}
}}
"""
_KNOWN_FROM_IR = ("i1", "i8", "i16", "i32", "i64", "fp32")  # the scalars that every launcher can read there


@dataclass(frozen=True)
class Start:
    """What the script compiles."""

    stage: str
    triton: str
    files: dict[str, str]
    values: dict[str, Any] = field(default_factory=dict)  # for the template


def from_python(python: PythonFile, version: str, arguments: Arguments) -> Start:
    passed = [kind for kind in python.signature.values() if kind != "constexpr"]
    if [kind.startswith("tensordesc") for kind in passed] != [
        a.kind == "descriptor" for a in arguments.taken
    ]:
        raise BadInputError("The compiled kernel takes its descriptors or tuples in parts.")
    return Start("python", version, {"kernel.py": python.text}, {"python": python})


def from_ir(build: Kernel, stage: Stage, late: Stage | None, arguments: Arguments) -> Start:
    """`late` is an edited stage after it, which takes the place of what it compiles to."""
    text, release = build.text(stage), build.release
    if Quirk.SOURCE_WITHOUT_PATHS.holds(release.oldest):
        text = without_locations(text)  # these read the signature with a pattern that stumbles on them
    values: dict[str, Any] = {"file": f"kernel.{stage}", "late_file": late and f"kernel.{late}"}
    if "tt.nv_tma_desc" in text and "!tt.tensordesc" not in text:
        raise BadInputError(f"It takes a TMA descriptor in the experimental form of Triton {release}.")
    if any(each.kind == "descriptor" for each in arguments.taken):
        if Quirk.NO_HOST_DESCRIPTORS.holds(release.newest):
            raise BadInputError(
                f"It takes a descriptor, and Triton {release} {Quirk.NO_HOST_DESCRIPTORS.older}."
            )
        if stage == "ttgir":
            values["descriptor_layouts"] = [
                each.model_dump(mode="json") for each in compiled_descriptors(build)
            ]
    if any(kind[0] != "*" and kind not in _KNOWN_FROM_IR for kind in arguments.signature):
        values["signature"] = arguments.signature
    files = {f"kernel.{stage}": text} | ({f"kernel.{late}": build.text(late)} if late else {})
    return Start(late or stage, build.manifest.triton_version or str(release), files, values)


def from_ptx(build: Kernel, shared_bytes: int, arguments: Arguments) -> Start:
    """Triton compiles no PTX file. So an empty kernel of the same signature is overridden with it."""
    ptx = build.text("ptx")
    for sign, what in (("tensormap", "makes"), ("cp.async.bulk.tensor", "takes")):
        if sign in ptx:
            raise BadInputError(f"This PTX {what} tensor descriptors, for which a script needs its TTGIR.")
    if "%clusterid" in ptx:
        raise BadInputError("This PTX runs in clusters, for which a script needs its TTGIR.")
    types = [
        DTYPES[each.dtype or "int64"].mlir.removeprefix("u") if each.kind == "scalar" else "!tt.ptr<i8>"
        for each in arguments.taken
    ]
    parameters = ", ".join(f"%arg{position}: {kind}" for position, kind in enumerate(types))
    stub = _STUB.format(name=quoted(build.ptx().entry_name or ""), parameters=parameters)
    values: dict[str, Any] = {"file": "stub.ttir", "late_file": "kernel.ptx", "shared_bytes": shared_bytes}
    if any(kind[0] != "*" and kind not in _KNOWN_FROM_IR for kind in arguments.signature):
        values["signature"] = arguments.signature
    triton = str(Release(Quirk.NO_IR_OVERRIDE.gone_in))
    return Start("ptx", triton, {"stub.ttir": stub, "kernel.ptx": ptx}, values)


def launch_reproducer(
    build: Kernel, start: Start, planned: Planned, arguments: Arguments, notes: list[str]
) -> tuple[Reproducer, Files]:
    plan, target = planned.plan, default_target(build)
    python: PythonFile | None = start.values.get("python")
    own = [each.name for each in arguments.taken]
    passed = [name for name, kind in python.signature.items() if kind != "constexpr"] if python else own
    names = dict(zip(own, passed, strict=True))
    options = chosen_options(inherited_options(build, target))
    if start.stage not in ("python", "ttir"):
        options.pop("num_stages", None)  # it has had its effect
    scratch = build.manifest.metadata.get("global_scratch_size")
    defaults = dict.fromkeys(("python", "late_file", "signature", "descriptor_layouts", "shared_bytes"))
    text = script(
        "launch",
        **defaults | start.values,
        target=target,
        options=options,
        environment=vetted_environment(build.manifest.metadata),
        seed=plan.seed,
        grid=full_grid(plan.grid or (1,)),
        arguments=dict(zip(passed, arguments.expressions, strict=True)),
        written=[names[name] for name, buffer in plan.buffers.items() if buffer.is_written],
        # A counter or an index that moved on with each launch would soon lead out of its buffer.
        restored=[
            names[name]
            for name, buffer in plan.buffers.items()
            if buffer.role == "in-place" and not is_float(buffer.element)
        ],
        has_files=bool(arguments.files),
        has_room=any(buffer.bytes_before for buffer in plan.buffers.values()),
        has_descriptors=any(each.kind == "descriptor" for each in arguments.taken),
        has_scratch=bool(scratch)
        or any(
            sign in each for each in start.files.values() for sign in ("scratch_alloc", "make_tensor_desc")
        ),
    )
    guessed = [name for name in plan.scalars if plan.origins[name].basis == "proposed"]
    guessed += ["the grid"] * (plan.grid_origin.basis == "proposed")
    if guessed:
        notes = [*notes, f"Proposed, and perhaps not as in your program: {', '.join(guessed)}."]
    reproducer = Reproducer(
        name=build.manifest.name,
        kind="launch",
        summary=f"The script compiles kernel.{'py' if python else start.stage}, launches it, and times it.",
        stage=start.stage,
        triton=start.triton,
        notes=notes,
        script=text,
    )
    return reproducer.with_files(
        {name: each.encode() for name, each in start.files.items()} | arguments.files
    )
