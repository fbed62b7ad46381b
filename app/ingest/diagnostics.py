"""A compiler's complaints in the text around its output, placed at the lines that they are about."""

import re
from dataclasses import dataclass, field
from typing import Literal

from app.core.manifest import STAGES, Diagnostic, Stage
from app.ingest import names

_LONGEST = 2000
# add.py:7:23: error: message      loc("add.py":7:23): error: message
_SEVERITY = re.compile(r"(?:^|: )(error|warning|remark|note): (.+)")
_PLACE = re.compile(r'"([^"]+)":(\d{1,9}):(\d{1,9})|([^\s"]+):(\d{1,9}):(\d{1,9})$')
# ptxas /tmp/k.ptx, line 28; error   : message      ptxas fatal   : message
_PTXAS = re.compile(r"ptxas(?:-\w+)?(?: [^;]{1,500}, line (\d{1,9});)? (error|fatal|warning) *: (.+)")
_PTXAS_COMMAND = re.compile(r"Repro command: \S*ptxas\S* (.+)")
_PIPELINE = re.compile(r'pipeline: "(.+)"')
_FAILED_PASS = re.compile(r"Pipeline failed while executing \[?.*`([^`]+)` on ")
_ASSERTION = re.compile(r"Assertion [`'].+' failed\.|LLVM ERROR: .+")
_QUOTED_OP = re.compile(r"see current operation: (?:(%[\w#:]+) = )?\"?([\w.]+)")
_NAMED_OP = re.compile(r"'(\w+\.[\w.]+)'")
_OUT_OF_RESOURCES = re.compile(r"out of resource: ([\w ]+), Required: (\d{1,12}), Hardware limit: (\d{1,12})")
_TRIGGER = re.compile(r"error|warning|remark|note|ptxas|pipeline: |Assertion|LLVM ERROR|out of resource")
_MOST = 200


@dataclass
class Complaint:
    language: Literal["mlir", "ptx"]
    message: str
    severity: Literal["error", "warning", "note"] = "error"
    file: str | None = None
    line: int | None = None
    column: int | None = None
    op: str | None = None
    result: str | None = None
    failing_pass: str | None = None
    options: str | None = None


@dataclass
class Complaints:
    """Reads the other text line by line. `fresh` holds what no document has taken yet."""

    fresh: list[Complaint] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    pipeline: str | None = None
    headline: str | None = None  # the first failure, for a refusal to mention

    def read(self, line: str) -> None:
        if len(self.fresh) >= _MOST or not _TRIGGER.search(line):
            return
        if pipeline := _PIPELINE.search(line[:20_000]):
            self.pipeline = pipeline[1]
            return
        line = line.strip()[:_LONGEST]
        if resource := _OUT_OF_RESOURCES.search(line):
            unit = " bytes" if "memory" in resource[1] else ""
            need = f"The kernel needs {resource[2]}{unit} of {resource[1]}"
            self._add(Complaint("mlir", f"{need}, and the GPU's limit is {resource[3]}."))
        elif command := _PTXAS_COMMAND.search(line):
            for complaint in (complaint for complaint in self.fresh if complaint.language == "ptx"):
                complaint.options = command[1]
        elif ptxas := _PTXAS.search(line):
            # The traceback below the PTX says it all again, and would be taken for the next kernel's.
            if "aborted due to errors" not in line and ptxas[0] not in self.seen:
                self.seen.add(ptxas[0])
                severity: Literal["error", "warning"] = "warning" if ptxas[2] == "warning" else "error"
                self._add(
                    Complaint(
                        "ptx", ptxas[3], severity, line=int(ptxas[1] or 0) or None, failing_pass="ptxas"
                    )
                )
        elif assertion := _ASSERTION.search(line):
            self._add(Complaint("mlir", assertion[0]))
        elif diagnostic := _SEVERITY.search(line):
            self._read_mlir(line[: diagnostic.start()], diagnostic[1], diagnostic[2])

    def _add(self, complaint: Complaint) -> None:
        self.fresh.append(complaint)
        if complaint.severity == "error":
            self.headline = self.headline or complaint.message

    def _read_mlir(self, where: str, severity: str, message: str) -> None:
        if failed := _FAILED_PASS.search(message):
            self._blame(failed[1])
            return
        if quoted := _QUOTED_OP.match(message):
            if self.fresh:
                self.fresh[-1].result, self.fresh[-1].op = quoted[1], quoted[2]
            return
        place = _PLACE.search(where[-500:])
        named = _NAMED_OP.search(message)
        if place is None and named is None and "loc(" not in where:
            return
        file, line, column = (group for group in place.groups() if group) if place else (None, None, None)
        if file and re.search(r"\.(?:c|cc|cpp|cu|h|hpp)$", file):
            return
        level: Literal["error", "warning", "note"]
        level = "error" if severity == "error" else "warning" if severity == "warning" else "note"
        row, offset = (int(line), int(column)) if line and column else (None, None)
        self._add(Complaint("mlir", message, level, file, row, offset, named and named[1]))

    def _blame(self, name: str) -> None:
        errors = [
            c for c in self.fresh if c.language == "mlir" and c.severity == "error" and not c.failing_pass
        ]
        if not errors:
            self._add(complaint := Complaint("mlir", f"The pass {name} failed."))
            errors = [complaint]
        for complaint in errors:
            complaint.failing_pass = name

    def finish_failure(self) -> None:
        """Give a reproducer's pipeline to the errors that came with it."""
        if self.pipeline is None:
            return
        errors = [c for c in self.fresh if c.language == "mlir" and c.severity == "error"]
        if not errors:
            self._add(
                complaint := Complaint(
                    "mlir", "A pass pipeline failed on this IR; the log does not say in which pass."
                )
            )
            errors = [complaint]
        for complaint in errors:
            complaint.options = complaint.options or self.pipeline
        self.pipeline = None


def _line_in_ir(complaint: Complaint, text: str) -> int | None:
    """The op that a complaint about a Python position means, where exactly one op fits."""
    lines = text.split("\n")
    position = f'"{complaint.file}":{complaint.line}:{complaint.column}'
    aliases: set[str] = set()
    for line in (line for line in lines if line.startswith("#loc")):  # an alias is defined before its uses
        alias, _, value = line.partition(" = ")
        inner = re.search(r"#loc\d*", value)
        if f"{position})" in value or (inner and inner[0] in aliases):
            aliases.add(alias)
    has_locations = " loc(" in text
    op = complaint.op and re.compile(
        rf'\s*(?:(%[\w#:]+)[^=]{{0,200}} = )?"?{re.escape(complaint.op)}(?![\w.])'
    )
    fitting = []
    for number, line in enumerate(lines, 1):
        location = line.rpartition(" loc(")[2].removesuffix(")")
        is_there = location in aliases or location == position
        written = op.match(line) if op else None
        if (
            not line.startswith("#")
            and (is_there or not has_locations)
            and (written or (not op and is_there))
        ):
            fitting.append((number, written and written[1]))
    if len(fitting) > 1 and complaint.result:
        fitting = [found for found in fitting if found[1] == complaint.result]
    return fitting[0][0] if len(fitting) == 1 else None


def place(complaint: Complaint, stage: Stage, text: str, is_whole: bool) -> Diagnostic:
    """Line numbers of an IR file only hold where the text is that whole file."""
    where: tuple[str | None, int | None, int | None] = (None, None, None)
    message = complaint.message
    names_ir = complaint.file is not None and (
        names.extension(complaint.file) in STAGES or complaint.file.endswith((".mlir", "<stdin>"))
    )
    if (complaint.language == "ptx") != (stage == "ptx"):
        pass
    elif names_ir or complaint.language == "ptx":
        if is_whole and complaint.line and complaint.line <= text.count("\n"):
            where = (stage, complaint.line, complaint.column)
    elif (complaint.file or complaint.op) and (line := _line_in_ir(complaint, text)):
        where = (stage, line, None)
    elif complaint.file and complaint.file.endswith(".py"):
        where = ("python", complaint.line, complaint.column)
    if where[0] is None and complaint.line:
        message += f" ({complaint.file or 'PTX'}, line {complaint.line})"
    return Diagnostic(
        message=message,
        severity=complaint.severity,
        stage=where[0],
        line=where[1],
        column=where[2],
        file=complaint.file if where[0] == "python" else None,
        failing_pass=complaint.failing_pass,
        options=complaint.options,
    )
