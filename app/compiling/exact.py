"""Exact links: recompile the TTGIR with one location per op, and compare the instructions with the dump's."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from app.compiling import texts
from app.compiling.building import Built, built_of, run_job
from app.compiling.diagnostics import CompileError
from app.compiling.recipe import Recipe, default_target, inherited_options, prepare
from app.compiling.recorded import vetted_environment
from app.compiling.toolchains import Toolchain, command_to_get, list_toolchains, matching
from app.core.errors import BadInputError, UnavailableError
from app.core.exact_links import EXACT_LINKS, ExactLinks
from app.core.kernel import Kernel, parse_stage
from app.core.manifest import Stage
from app.core.progress import Progress
from app.core.settings import Settings
from parsers.documents import Document
from parsers.quick.facts import whole_number
from parsers.release import Quirk

_NUMBER = re.compile(r"(?<![\w%.$])(?:0x[0-9a-f]+|\d+)\b")
# What differs with locations alone: comments, and in LLVM IR the numbers of metadata and attributes.
_DECORATION = {
    "ptx": re.compile(r"//.*"),
    "amdgcn": re.compile(r";.*"),
    "llir": re.compile(r",? ![\w.]+ !\d+|, !\d+| #\d+|;.*"),
}


def final_stage(kernel: Kernel) -> Stage | None:
    return "ptx" if kernel.has("ptx") else "amdgcn" if kernel.has("amdgcn") else None


def exact_toolchains(kernel: Kernel, every: list[Toolchain]) -> list[Toolchain]:
    """The toolchains to try. Raises an error that says why there can be no exact links, if so."""
    if not kernel.has("ttgir") or final_stage(kernel) is None:
        raise BadInputError("Exact links need a kernel that has both TTGIR and PTX or AMDGCN.")
    if Quirk.DROPS_LOCATIONS.holds(kernel.release.newest):
        raise BadInputError(
            "Triton 2.x discards locations when it reads IR, so exact links need 3.0 or later. "
            "Recompile the kernel with a later toolchain: its upgraded child gets them."
        )
    release = kernel.release._replace(oldest=max(kernel.release.oldest, Quirk.DROPS_LOCATIONS.gone_in))
    toolchains = matching(release, kernel.manifest.triton_version, every)
    if not toolchains:
        command = command_to_get(release, kernel.manifest.triton_version)
        raise UnavailableError(f"Exact links need Triton {release}, which made this kernel. Run: {command}")
    origin = kernel.manifest.origin
    return sorted(toolchains, key=lambda each: not origin or each.name != origin.toolchain)


def known_exact_links(kernel: Kernel, toolchains: list[Toolchain]) -> ExactLinks | None:
    """The stored outcome, unless it is a mismatch and there are other toolchains to try by now."""
    known = EXACT_LINKS.load(kernel.cache, kernel.key)
    return known if known and (known.problem is None or known.toolchain == _names(toolchains)) else None


def exact_links(kernel: Kernel, settings: Settings, progress: Progress) -> ExactLinks:
    """The outcome is also cached, where linking finds it. A mismatch is an outcome, with a `problem`."""
    known = EXACT_LINKS.load(kernel.cache, kernel.key)
    if known and known.problem is None:
        return known
    toolchains = exact_toolchains(kernel, list_toolchains(settings))
    if known := known_exact_links(kernel, toolchains):
        return known
    problems = []
    for toolchain, recipe in _attempts(kernel, toolchains):
        outcome = _attempt(kernel, recipe, toolchain, settings, progress)
        if outcome.problem is None:
            break
        problems.append(outcome.problem)
    else:
        outcome = ExactLinks(toolchain=_names(toolchains), problem=problems[0] + _advice(kernel))
    EXACT_LINKS.save(kernel.cache, kernel.key, outcome)
    return outcome


def _names(toolchains: list[Toolchain]) -> str:
    return ", ".join(each.name for each in toolchains)


def _advice(kernel: Kernel) -> str:
    origin = kernel.manifest.origin
    if origin and origin.stage in ("llir", "ptx", "amdgcn"):
        return f" This kernel was compiled from {origin.stage}, not from its TTGIR."
    if kernel.release.oldest != kernel.release.newest:
        return f" The dump may be from Triton {kernel.release}: `tritonscope toolchain add` gets others."
    return ""


def _attempts(kernel: Kernel, toolchains: list[Toolchain]) -> Iterator[tuple[Toolchain, Recipe]]:
    target = default_target(kernel)
    options = inherited_options(kernel, target)
    if kernel.has("ptx") and (version := texts.ptx_version(kernel.text("ptx"))):
        options["ptx_version"] = version  # the dump's assembler may not have been the wheel's
    text = texts.without_locations(kernel.text("ttgir"))
    environment = vetted_environment(kernel.manifest.metadata)
    recipe = Recipe(
        "ttgir", text, False, "exact_links", target, options, environment=environment, made_for=target
    )
    yield from ((toolchain, recipe) for toolchain in toolchains)
    # Some releases, 3.2 among them, lower a layout conversion differently in a process's first compile.
    for rehearsals in (1, 2):
        yield from ((toolchain, replace(recipe, rehearsals=rehearsals)) for toolchain in toolchains)
    if "enable_fp_fusion" not in options:  # a dump folder does not say
        unfused = replace(recipe, options=options | {"enable_fp_fusion": False})
        yield from ((toolchain, unfused) for toolchain in toolchains)


def _attempt(
    kernel: Kernel, recipe: Recipe, toolchain: Toolchain, settings: Settings, progress: Progress
) -> ExactLinks:
    final = final_stage(kernel) or "ptx"
    try:
        job = recipe.job(prepare(recipe, toolchain).compiled, until=final) | {"background": True}
        built = built_of(run_job(toolchain, job, settings, progress), recipe)
    except BadInputError as error:
        if isinstance(error, CompileError) and error.over_limit:
            raise  # says nothing about the kernel, so it is not kept
        problem = f"Triton {toolchain.version} could not recompile the TTGIR. {str(error).rstrip('.')}."
        return ExactLinks(toolchain=toolchain.name, problem=problem)
    links = _links(kernel, final, built, recipe.file_name)
    if isinstance(links, str):
        problem = f"Recompiling the TTGIR with Triton {toolchain.version} gives other instructions: {links}."
        return ExactLinks(toolchain=toolchain.name, problem=problem)
    llir = _links(kernel, "llir", built, recipe.file_name) if kernel.has("llir") else {}
    return ExactLinks(
        toolchain=toolchain.name,
        ptx_to_ttgir=links if final == "ptx" else {},
        amdgcn_to_ttgir=links if final == "amdgcn" else {},
        llir_to_ttgir={} if isinstance(llir, str) else llir,
        shared_bytes=whole_number(built.metadata.get("shared")),
    )


def _links(kernel: Kernel, stage: Stage, built: Built, file_name: str) -> dict[int, int] | str:
    """Each instruction's TTGIR line, or where the two builds part."""
    dumped, rebuilt = kernel.document(stage), parse_stage(stage, built.stages[stage])
    ttgir = kernel.document("ttgir")
    asserts = {line for line, name in enumerate(ttgir.op_names) if name == "tt.assert"}
    links = {}
    for ours, theirs in zip_longest(statements(dumped, stage), statements(rebuilt, stage)):
        if ours is None or theirs is None:
            return f"the dump has {'fewer' if ours is None else 'more'} of them"
        if ours[1] != theirs[1] and not _differs_in_reported_line(ours[1], theirs[1], asserts):
            return f"line {ours[0]} has `{ours[1][:100]}`, and the recompile `{theirs[1][:100]}`"
        frames = rebuilt.stack_at(theirs[0])
        line = next((frame.line for frame in frames if frame.file.endswith(file_name)), 0)
        if line and dumped.op_at(ours[0]):
            links[ours[0]] = line
    return links


def statements(document: Document, stage: Stage) -> Iterator[tuple[int, str]]:
    """Each line of code, with those on which a call goes on."""
    decoration, names = _DECORATION[stage], document.op_names
    is_open = False
    for number, line in enumerate(document.lines, 1):
        if (names[number] or is_open) and "llvm.dbg." not in line:
            code = " ".join(decoration.sub("", line).split())
            if code and not code.startswith(".loc"):
                is_open = stage == "ptx" and ";" not in code
                yield number, code


def _differs_in_reported_line(ours: str, theirs: str, asserts: set[int]) -> bool:
    """A device assert passes on its own file and line, which are now those of the TTGIR."""
    ours, theirs = (re.sub(r"(assert(?:File|Func))_\d+", r"\1", each) for each in (ours, theirs))
    if not asserts or _NUMBER.sub("", ours) != _NUMBER.sub("", theirs):
        return False
    pairs = zip(_NUMBER.findall(ours), _NUMBER.findall(theirs), strict=True)
    return all(a == b or int(b, 16 if b.startswith("0x") else 10) in asserts for a, b in pairs)
