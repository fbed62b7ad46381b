"""Which values a place in the IR, or an expression in the Python, stands for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from app import linking
from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import STAGES, Stage
from app.launches import kernel_arguments
from app.linking import AnyStage
from app.linking.places import place_at, user_frame
from app.running.cpu.launch import cpu_stages
from app.running.values.records import ValueChoice, ValueChoices
from parsers.mlir import Op, Type, Value
from parsers.mlir.syntax import VALUE_PATTERN

_IR_NAME = re.compile(rf"{VALUE_PATTERN}(?:#\d+)?")
_PYTHON_NAME = re.compile(r"\w+")
_TESTS = re.compile(r"\s*(?:if|elif|while)\b")
_MOST_CHOICES = 100  # for each stage: an unrolled loop gives one expression thousands of ops
_IN_COMBINER = (
    "This line combines single elements, in an order that the compiler chooses, so its values form no "
    "tensor. These are the values of the {} around it."
)
_COPIES = (
    "The compiler made several copies of this, as for an unrolled loop or a function that is used twice. "
    "The menu has each, from the last one back."
)
_ACCUMULATED = "A dot's result includes its accumulator, also where the Python says `acc + tl.dot(a, b)`."
_DROPPED = (
    "The compiler folded this into other code or dropped it, so the run never computed it. "
    "This is its value in the source IR, from before that."
)
_NO_CODE = (
    "No op comes from here, so nothing was computed. The compiler folds constants, computes a repeated "
    "expression once, and drops what no result needs."
)


class Subject(NamedTuple):
    """An operand is seen as the op takes it: in that op's loop pass, and under its mask."""

    op: Op
    value: Value

    @property
    def is_operand(self) -> bool:
        return self.value.owner is not self.op


def choice_of(kernel: Kernel, stage: Stage, subject: Subject) -> ValueChoice:
    op, value = subject
    return ValueChoice(
        place=place_at(kernel, stage, op.line),
        name=value.name,
        op=op.name,
        role="operand" if subject.is_operand else "argument" if value.is_argument else "result",
        type=_short_type(value.type),
    )


def _short_type(type_: Type) -> str:
    pointee = type_.pointee
    element = f"*{_short_type(pointee)}" if pointee else type_.scalar.text
    return f"{'x'.join(map(str, type_.shape))} {element}".strip()


def subject_named(kernel: Kernel, stage: Stage, line: int, name: str | None) -> Subject:
    offered = _subjects_on(kernel, stage, line)
    if not offered:
        raise NotFoundError(f"Line {line} of the {stage} stage has no value.")
    wanted = name and "%" + name.removeprefix("%")
    if found := next((each for each in offered if wanted in (None, each.value.name)), None):
        return found
    names = ", ".join(each.value.name for each in offered[:20])
    raise NotFoundError(f"Line {line} of the {stage} stage has no value {name!r}. It has: {names}.")


def choices_at(kernel: Kernel, stage: AnyStage, line: int, file: int, column: int | None) -> ValueChoices:
    runnable = cpu_stages(kernel)
    if stage == "python":
        # The TTIR first: pipelining moves a TTGIR's loads to earlier passes, and into shared memory.
        optimized = [each for each in STAGES if each in runnable and each != "source"]
        offered = _python_choices(kernel, optimized, file, line, column)
        if offered.choices or "source" not in runnable:
            return offered
        written = _python_choices(kernel, ["source"], file, line, column)
        return written.model_copy(update={"note": _DROPPED}) if written.choices and optimized else written
    offered = _ir_choices(kernel, stage, line, column)
    if stage in runnable or not offered.choices:
        return offered
    names = " or the ".join(each.upper() for each in runnable)
    return ValueChoices(note=f"The CPU does not run this stage. Select it in the {names}." if names else None)


def _ir_choices(kernel: Kernel, stage: Stage, line: int, column: int | None) -> ValueChoices:
    """The value at the column comes first, and otherwise what the op gives."""
    subjects, module = _subjects_on(kernel, stage, line), kernel.mlir(stage)
    name = _word_at(_IR_NAME, module.lines[line - 1], column)
    subjects.sort(key=lambda each: name not in (each.value.name, each.value.name.partition("#")[0]))
    combiner = (op := module.op_on(line)) and _combiner_around(op)
    return ValueChoices(
        choices=tuple(choice_of(kernel, stage, each) for each in subjects),
        note=_IN_COMBINER.format(combiner.name) if combiner else None,
    )


def _python_choices(
    kernel: Kernel, stages: Sequence[Stage], file: int, line: int, column: int | None
) -> ValueChoices:
    """In each stage, the expression's own result comes first, then its parts, and then what goes into it."""
    linking.describe_line(kernel, "python", line, file=file)  # which refuses a line that is not there
    text = "".join((kernel.source_text(file) or "").split("\n")[line - 1 : line]) if stages else ""
    word = _word_at(_PYTHON_NAME, text, column)
    choices: list[ValueChoice] = []
    reason = remark = None
    for stage in stages:
        linked = linking.linked_lines(kernel, "python", line, stage, file=file, column=column)
        reason = reason or linked.reason
        ops = [op for each in linked.lines for op in _ops_by_line(kernel, stage).get(each, ())]
        ops = [op for op in ops if not _combiner_around(op) and not op.has("yields")]
        # An `if` or a `while` can have the location of its condition, and is not that expression's result.
        statements = [op for op in ops if op.has("branch", "loop")] if _TESTS.match(text) else []
        subjects = _of_expression(op for op in ops if op not in statements)
        subjects += [each for each in _of_expression(statements) if not subjects or not each.is_operand]
        if _is_in_signature(kernel, stage, file, line):
            subjects = _parameters(kernel, stage, word)
        if subjects and not choices:
            remark = _remark(subjects, text)
        choices += (choice_of(kernel, stage, each) for each in subjects[:_MOST_CHOICES])
    is_code = bool(text.partition("#")[0].strip())
    if choices or not is_code:
        return ValueChoices(choices=tuple(choices), note=remark)
    return ValueChoices(note=reason or _NO_CODE)


def _remark(subjects: Sequence[Subject], text: str) -> str | None:
    """Where the first value may not be what the expression seems to say."""
    op = subjects[0].op
    copies = {each.op for each in subjects if (each.op.kind, each.op.stack[:1]) == (op.kind, op.stack[:1])}
    written = sum(text.count(spelling) for spelling in op.row.python)  # `a + b + c` is one place
    if 0 < written < len(copies) and op.stack[:1] == (user_frame(op.stack),):
        return _COPIES
    accumulator = op.operand("c") if op.has("dot") else None
    return _ACCUMULATED if accumulator and accumulator.constant is None else None


def _of_expression(linked: Iterable[Op]) -> list[Subject]:
    ops = list(dict.fromkeys(linked))
    within = set(ops)

    def rank(op: Op) -> tuple[bool, bool, int]:
        is_part = any(user in within for value in op.results for user in value.uses)
        return op.row.gives == "constant", is_part, -op.position

    ops.sort(key=rank)
    subjects = [each for op in ops for each in _subjects_of(op, arguments_first=True)]
    # What the statement stores or asserts leads, though it is only an operand.
    lead = subjects[:1] if ops and not ops[0].results else []
    by_value: dict[Value, Subject] = {}
    for each in [*lead, *sorted(subjects, key=lambda each: each.is_operand)]:
        by_value.setdefault(each.value, each)
    return list(by_value.values())


def _is_in_signature(kernel: Kernel, stage: Stage, file: int, line: int) -> bool:
    """Whether the line is one of those of the kernel's `def`."""
    entry = kernel.mlir(stage).entry
    starts = linking.linked_lines(kernel, stage, entry.line, "python").positions if entry else ()
    if not starts or starts[0].file != file or starts[0].line > line:
        return False
    before = (kernel.source_text(file) or "").split("\n")[starts[0].line - 1 : line - 1]
    return not any(each.partition("#")[0].rstrip().endswith(":") for each in before)


def _parameters(kernel: Kernel, stage: Stage, word: str) -> list[Subject]:
    entry = kernel.mlir(stage).entry
    if entry is None:
        return []
    names = dict(zip(entry.arguments, (each.name for each in kernel_arguments(kernel)), strict=False))
    ordered = sorted(entry.arguments, key=lambda value: (value.source_name or names.get(value)) != word)
    return [Subject(entry, value) for value in ordered]


def _subjects_on(kernel: Kernel, stage: Stage, line: int) -> list[Subject]:
    module = kernel.mlir(stage)
    if not 1 <= line <= module.line_count:
        raise NotFoundError(f"There is no line {line}: the {stage} stage has {module.line_count} lines.")
    by_line = _ops_by_line(kernel, stage)
    ops = by_line.get(line) or by_line.get(module.first_lines.get(line, 0), [])
    outermost = dict.fromkeys(_combiner_around(op) or op for op in ops)
    return [each for op in outermost for each in _subjects_of(op)]


def _subjects_of(op: Op, *, arguments_first: bool = False) -> list[Subject]:
    blocks = [] if op.has("combines") else [block for region in op.regions for block in region.blocks]
    arguments = [value for block in blocks for value in block.arguments]
    results = sorted(op.results, key=lambda value: not value.uses)  # an argmax also gives the maximum
    own = [*arguments, *results] if arguments_first else [*results, *arguments]
    values = dict.fromkeys([*own, *op.operands_as("value"), *op.operands_as("buffer"), *op.operands])
    return [Subject(op, value) for value in values if value.type.kind != "other"]  # as tokens are


def _ops_by_line(kernel: Kernel, stage: Stage) -> dict[int, list[Op]]:
    """An op also stands on the lines of its blocks' labels."""

    def index() -> dict[int, list[Op]]:
        by_line = defaultdict(list)
        for op in kernel.mlir(stage).walk():
            labels = (block.line for region in op.regions for block in region.blocks if block.label)
            for line in {op.line, *labels}:
                by_line[line].append(op)
        return dict(by_line)

    return kernel.memo(("ops by line", stage), index)


def _combiner_around(op: Op) -> Op | None:
    return next((each for each in reversed(list(op.ancestors())) if each.has("combines")), None)


def _word_at(pattern: re.Pattern[str], text: str, column: int | None) -> str:
    at = (column or 0) - 1
    return next((found[0] for found in pattern.finditer(text) if found.start() <= at < found.end()), "")
