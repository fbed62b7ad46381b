"""The roles that linking tells apart. It takes each finer one for the role that the same ops emit."""

from parsers.documents import Listing
from parsers.opcodes import Opcode, Role

_COARSER = {
    **dict.fromkeys((Role.REDUCE, Role.LANE_MOVE), Role.SHUFFLE),
    **dict.fromkeys((Role.TENSOR_ALLOC, Role.TENSOR_SYNC), Role.TENSOR_MEMORY),
    **dict.fromkeys((Role.MEMORY, Role.LOCAL_LOAD, Role.VOTE, Role.SYNC, Role.ARITHMETIC), Role.OTHER),
    Role.ARGUMENT: Role.CALL,
    Role.BULK_COPY: Role.COPY,
    Role.SHARED_ATOMIC: Role.ATOMIC,
    Role.DOT: Role.MATRIX,
    Role.ELECT: Role.MBARRIER,
    Role.REGISTER_ALLOC: Role.BARRIER,
    Role.PERMUTE: Role.MOVE,
    Role.ADDRESS: Role.CONVERT,
    Role.EXIT: Role.RETURN,
}


def linked_role(listing: Listing, opcode: Opcode) -> Role:
    if opcode.name.startswith("ld.global.nc") and "__cudart_" in listing.text:
        return Role.SPECIAL  # one of libdevice's tables, as for a sine: Triton's own loads are not `.nc`
    if opcode.role in (Role.LOCAL_STORE, Role.TRAP):
        # PTX has no spills: its stack holds the arguments of a print, and an assertion ends in a trap.
        return Role.CALL if listing.language == "ptx" else Role.OTHER
    return _COARSER.get(opcode.role, opcode.role)
