"""Finds the errors in what the compiler printed, and places them in the text that the user sees."""

import re
from collections.abc import Iterator
from typing import Any

from app.compiling.process import Transcript
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Diagnostic
from app.ingest.diagnostics import Complaints

_MAX_DIAGNOSTICS = 20
_LOG_CHARACTERS = 16_000
# failed to parse IR: expected type, lineno: 60      failed to parse LLVM IR: expected type at line 38
_LLVM_PARSER = re.compile(
    r"(?m)failed to parse (?:LLVM )?IR: (?P<message>.+?)(?:[ ,]*(?:at )?line(?:no)?:? (?P<line>\d{1,9})|$)"
)
_ABORT = re.compile(r"LLVM ERROR: .+|Assertion .+ failed|UNREACHABLE executed.*|std::bad_alloc")
_OUT_OF_MEMORY = re.compile(r"bad_alloc|out of memory|MemoryError|Allocation failed|Cannot allocate memory")
# add.py:7:23: error: ...   Below such a line MLIR quotes that file, whichever file a location names.
_QUOTING = re.compile(r"(?!loc\().*:\d+:\d+: (?:error|warning|note|remark): ")
# The parser's errors can go on: loc("add.ttgir":7:23): error: ...\nLayout has 16 threads per warp
_CONTINUED = re.compile(r"(?m)^(loc\(.*: error: .*)\n(?!loc\(|LLVM ERROR|\w+Error: )([A-Z].*)")
# When ptxas fails, Triton prints the whole PTX from this line on. Its exception has the errors too.
_REPRODUCER = "=" * 64


class CompileError(BadInputError):
    """The compiler rejected the text, crashed, or went over a limit."""

    def __init__(
        self, message: str, diagnostics: tuple[Diagnostic, ...] = (), log: str = "", over_limit: bool = False
    ) -> None:
        super().__init__(message)
        self.diagnostics = diagnostics
        self.log = log
        self.over_limit = over_limit
        self.failed_stage: str | None = None  # the one that was being made
        self.failing_pass = next((each.failing_pass for each in diagnostics if each.failing_pass), None)
        self.partial: Kernel | None = None  # with the stages that were made before that

    def explain(self, *sentences: str) -> None:
        said = str(self).rstrip()
        self.args = (" ".join([said if said.endswith(".") or not sentences else said + ".", *sentences]),)


def readable_log(log: str) -> str:
    log = "\n".join(_unquoted(log[: 64 * _LOG_CHARACTERS].partition(_REPRODUCER)[0])).strip()
    half = _LOG_CHARACTERS // 2
    return log if len(log) <= _LOG_CHARACTERS else f"{log[:half]}\n[...]\n{log[-half:]}"


def _unquoted(log: str) -> Iterator[str]:
    """The log's lines, but for those that may come from a file of this machine."""
    is_quoting = False
    for line in log.split("\n"):
        is_message = _QUOTING.match(line[:5000]) is not None
        if is_message or not is_quoting or _ABORT.search(line[:5000]):
            yield line
        is_quoting |= is_message


def placed(event: dict[str, Any], file: str, severity: str) -> Diagnostic:
    """A Python failure at its innermost place in `file`. One in another file is named in the message."""
    places = event.get("places") or []
    own = [place for place in places if place["file"] == file]
    message = str(event["message"])[:2000]
    if places and places[-1]["file"] != file:
        message += f" (in {places[-1]['file']}, line {places[-1]['line']})"
    where = {"line": own[-1]["line"], "column": own[-1].get("column")} if own else {}
    return Diagnostic.model_validate({"message": message, "severity": severity, "stage": "python", **where})


def failure_of(transcript: Transcript, stage: str, file: str) -> CompileError:
    """`file` is the name under which the compiler read the text of `stage`."""
    errors = transcript.all("error")
    log = readable_log(transcript.log)
    said = "\n".join([log, *(str(error["message"]) for error in errors)])
    steps = transcript.all("step")
    making = steps[-1]["stage"] if steps else stage
    found = list(dict.fromkeys(_diagnostics(said, stage, file, making)))[:_MAX_DIAGNOSTICS]
    if errors and (not found or making == "python"):
        first = placed(errors[0], file, "error")
        found.insert(0, first if stage == "python" else Diagnostic(message=first.message))
    if _OUT_OF_MEMORY.search(said):
        message = "The compiler ran out of memory. TRITONSCOPE_COMPILE_MEMORY_BYTES sets the limit."
    elif transcript.stopped and not (transcript.crashed and any(each.line for each in found)):
        reason = _ABORT.search(log) if transcript.crashed else None
        message = transcript.stopped + (f" It said: {reason[0][:500]}" if reason else "")
    else:
        first = next((each for each in found if each.line), found[0])
        message = f"Line {first.line}: {first.message}" if first.line else first.message
    over_limit = transcript.stopped is not None and not transcript.crashed
    return CompileError(message, tuple(found) or (Diagnostic(message=message),), log, over_limit)


def _diagnostics(said: str, stage: str, file: str, making: str) -> Iterator[Diagnostic]:
    complaints = Complaints()
    for line in _CONTINUED.sub(r"\1 \2", said).split("\n"):
        if not _LLVM_PARSER.search(line):
            complaints.read(line)
    for each in complaints.fresh:
        if each.severity == "error" and "Failures have been detected" not in each.message:
            is_assembly = stage == "ptx" if each.language == "ptx" else (stage, making) == ("amdgcn", "hsaco")
            in_text = each.line is not None and (each.file == file or is_assembly)
            place = {"stage": stage, "line": each.line, "column": each.column} if in_text else {}
            yield Diagnostic.model_validate(
                {"message": each.message, "failing_pass": each.failing_pass, **place}
            )
    for match in _LLVM_PARSER.finditer(said):
        place = {"stage": stage, "line": match["line"]} if stage == "llir" else {}
        yield Diagnostic.model_validate({"message": match["message"][:2000], **place})
