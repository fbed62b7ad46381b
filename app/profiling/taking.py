"""Takes a profile: one launch of a run's plan, under the user's ncu."""

import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from app.core.blobs import Digest, Spool
from app.core.errors import UnavailableError
from app.core.kernel import Kernel
from app.core.manifest import Origin
from app.core.measurement import Measurement
from app.ingest.profiles.exports import completed, read_export
from app.ingest.profiles.intake import entry_of
from app.ingest.profiles.matching import Code
from app.ingest.profiles.reports import read_report
from app.profiling import ncu
from app.running import devices
from app.running.binaries import MachineCode
from app.running.results import Fault, RunFailedError, RunOptions
from app.running.runner import Built, Runner, Subject

_PLAN_FIELDS = {"fill", "low", "high", "step"}


class Taken(NamedTuple):
    kernel: Kernel  # the build that ran, with the new profile first
    is_rebuilt: bool  # the kernel had no machine code for this GPU, so this is another
    description: str


def why_no_ncu() -> str | None:
    return None if ncu.find_ncu() else ncu.NO_NCU


def take_profiles(
    runner: Runner, subject: Subject, other: Subject | None, options: RunOptions
) -> list[Taken]:
    """Of the kernel, and of the other on the same inputs. Raises RunFailedError for a fault on the GPU."""
    if (tool := ncu.find_ncu()) is None:
        no_gpu = "" if devices.list_gpus() else f"{devices.no_gpu_message()} "
        raise UnavailableError(no_gpu + ncu.NO_NCU)
    with tempfile.TemporaryDirectory(prefix="tritonscope-") as folder:
        report, log = Path(folder, "profile.ncu-rep"), Path(folder, "ncu.log")
        prepared = runner.prepare(subject, other, options, Path(folder, "0"))
        with devices.reserved(devices.candidates(options.gpu), runner.progress) as gpu:
            for metrics in (ncu.FULL, ncu.UNPATCHED):
                wrapper = ncu.wrapper(tool, metrics, report, log)
                [(_, finished)] = runner.launch([prepared], gpu, "profile", wrapper)
                said = log.read_text(errors="replace") if log.exists() else ""
                runner.progress.log(said)
                if ncu.PATCH_FAILED not in said:
                    break
        complaint = ncu.complaint(said)
        # Where ncu fails, so does the launch, for no fault of the kernel's.
        if isinstance(finished, Fault) and not (complaint and finished.kind == "driver"):
            raise RunFailedError(finished)
        if complaint or not report.exists():
            raise UnavailableError(complaint or "Nsight Compute wrote no report. Its log may say why.")
        runner.progress.step("Reading the profile")
        content = report.read_bytes()
        if metrics is ncu.FULL:
            launches = completed(*(read_export(ncu.export(tool, report, page)) for page in ("source", "raw")))
        else:  # the source page has the stalls only with the section that patches
            launches = {at: each.measured for at, each in enumerate(read_report(content))}
    if len(launches) != len(prepared.built):
        raise UnavailableError(
            f"Nsight Compute measured {len(launches)} launches, not {len(prepared.built)}."
        )
    return [_taken(built, launches[index], content, options) for index, built in enumerate(prepared.built)]


def _taken(built: Built, measured: Measurement, report: bytes, options: RunOptions) -> Taken:
    code, plan = built.code, built.planned.plan
    build = code.build if code.cubin == code.build.binary() else _assembled(code, measured.target)
    if not Code(measured).is_of(build):
        why = build.problem("sass") or "Its instructions differ from those that nvdisasm shows."
        raise UnavailableError(f"The profile cannot be laid on the kernel. {why}")
    given = {name: each for name, each in options.buffers.items() if name in plan.buffers and not each.input}
    buffers = {name: each.model_dump(include=_PLAN_FIELDS) for name, each in given.items()}
    overrides = plan.model_dump(include={"grid", "scalars"}) | {"buffers": buffers}
    is_rebuilt = code.source != "cubin"
    kernel = with_profile(build, measured, report, overrides, for_parent=is_rebuilt)
    return Taken(kernel, is_rebuilt, code.description)


def _assembled(code: MachineCode, target: str | None) -> Kernel:
    """The build with the cubin that was made of its PTX here."""
    spool, stages = Spool(), code.build.manifest.stages
    changes = {
        "binary": spool.put(code.cubin),
        "stages": {stage: digest for stage, digest in stages.items() if stage != "sass"},
        "origin": Origin(stage="ptx", toolchain="ptxas", changes=(f"assembled for {target}",)),
        "profiles": (),
    }
    return _changed(code.build, changes, spool)


def with_profile(
    build: Kernel, measured: Measurement, report: bytes, plan: dict[str, Any], *, for_parent: bool
) -> Kernel:
    spool = Spool()
    taken = {
        "taken_at": datetime.now(UTC),
        "plan": plan,
        "for_parent": for_parent,
        "report": spool.put(report),
    }
    entry = entry_of(measured, spool.put).model_copy(update=taken)
    return _changed(build, {"profiles": (entry, *build.manifest.profiles)}, spool)


def _changed(kernel: Kernel, changes: Mapping[str, object], spool: Spool) -> Kernel:
    def read(digest: Digest) -> bytes:
        return spool.read(digest) if digest in spool else kernel.read_blob(digest)

    return Kernel(kernel.manifest.model_copy(update=changes), read, kernel.cache)
