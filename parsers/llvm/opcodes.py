"""What an LLVM call, load or store is, which only the rest of its line tells."""

import re
from functools import lru_cache

from parsers.opcodes import Opcode, Role, look_up

_CALLEE = re.compile(r'@"?([\w.$]+)')
_ASSEMBLY_OPCODE = re.compile(r"(?:\\0[9A]|[\s\"{;])([a-z]\w*\.[\w.:]+)")
_ADDRESS_SPACE = re.compile(r"addrspace\((\d)\)(?!.*addrspace)")
_ACCESSES = {
    (name, space): Opcode(name, Role[prefix + name.upper()])
    for name in ("load", "store")
    for space, prefix in (("1", ""), ("3", "SHARED_"))
}
_SCAFFOLDING = (Role.MOVE, Role.PERMUTE, Role.CMP, Role.POLICY, Role.ARITHMETIC, Role.OTHER)


def opcode_of(name: str, line: str) -> Opcode:
    """Inline assembly is the PTX instruction that it holds."""
    if name in ("load", "store") and (space := _ADDRESS_SPACE.search(line[-2000:])):
        return _ACCESSES.get((name, space[1])) or look_up("llir", name)
    if name != "call":
        return look_up("llir", name)
    start = line.find(" asm ")
    if start >= 0 and (opening := line.find('"', start)) >= 0:
        return _main_opcode(line[opening : line.find('"', opening + 1)][:600])
    callee = _CALLEE.search(line)
    return _call_of(callee[1] if callee else "llvm.")


@lru_cache(maxsize=1024)
def _main_opcode(assembly: str) -> Opcode:
    """The one that a piece of inline PTX is there for, rather than the moves that prepare it."""
    opcodes = [look_up("ptx", name) for name in _ASSEMBLY_OPCODE.findall(assembly) or [""]]
    return next((each for each in opcodes if each.role not in _SCAFFOLDING), opcodes[0])


@lru_cache(maxsize=1024)
def _call_of(callee: str) -> Opcode:
    role = look_up("llir", f"@{callee}").role
    if role is Role.OTHER and callee.startswith("llvm.nvvm."):
        role = look_up("ptx", callee.removeprefix("llvm.nvvm.")).role
    return Opcode("call", role)
