"""The table of instructions, and the registers that each reads and writes."""

import pytest

from parsers.amdgcn import parse_amdgcn
from parsers.llvm import parse_llvm
from parsers.opcodes import Opcode, Role, explain_opcode, look_up
from parsers.ptx import parse_ptx
from parsers.sass import parse_sass
from tests.support import FIXTURES

PARSERS = {"ptx": parse_ptx, "sass": parse_sass, "amdgcn": parse_amdgcn, "llir": parse_llvm}


def listing_of(language, text):
    return PARSERS[language](text + (";" if language in ("ptx", "sass") else ""))


@pytest.mark.parametrize(
    ("language", "text", "role", "category", "bits"),
    [
        ("ptx", "clusterlaunchcontrol.try_cancel.async.shared::cta.b128", "SYNC", "synchronization", None),
        ("ptx", "match.any.sync.b32", "VOTE", "synchronization", None),
        ("ptx", "movmatrix.sync.aligned.m8n8.trans.b16", "LANE_MOVE", "other", None),
        ("ptx", "redux.sync.add.s32", "REDUCE", "arithmetic", None),
        ("ptx", "st.local.v2.b32", "LOCAL_STORE", "memory", 64),
        ("ptx", "ld.global.L1::evict_last.L2::cache_hint.v2.b64", "LOAD", "memory", 128),
        ("ptx", "ld.volatile.global.b8", "LOAD", "memory", 8),
        ("ptx", "atom.global.gpu.acq_rel.add.noftz.f16x2", "ATOMIC", "memory", 32),
        ("ptx", "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", "SHARED_LOAD", "memory", 128),
        ("ptx", "cp.async.ca.shared.global [ %r1 + 0 ], [ %rd1 + 0 ], 0x8, %r2", "COPY", "memory", 64),
        ("ptx", "cp.async.bulk.prefetch.tensor.2d.L2.global", "MEMORY", "memory", None),
        ("ptx", "add.s32", "ADD", "arithmetic", None),
        ("ptx", "add.rn.bf16x2", "FADD", "arithmetic", None),
        ("sass", "REDAS.ADD [R2.64], R6", "SHARED_ATOMIC", "memory", 32),
        ("sass", "ACQBULK", "SYNC", "synchronization", None),
        ("sass", "PREEXIT", "SYNC", "synchronization", None),
        ("sass", "MATCH.ALL P1, R8, R8", "VOTE", "synchronization", None),
        ("sass", "MOVM.16.MT88 R9, R9", "LANE_MOVE", "other", None),
        ("sass", "REDUX.SUM UR4, R0", "REDUCE", "arithmetic", None),
        ("sass", "STL.64 [R1], R2", "LOCAL_STORE", "memory", 64),
        ("sass", "LDGSTS.E.BYPASS.LTC128B.64 [R1], [R2.64]", "COPY", "memory", 64),
        ("sass", "@!PT LDS RZ, [RZ]", "OTHER", "other", None),
        ("amdgcn", "s_buffer_load_dwordx4 s[0:3], s[4:7], 0x0", "MEMORY", "memory", 128),
        ("amdgcn", "global_load_tr16_b128 v[0:3], v4, s[0:1]", "LOAD", "memory", 128),
        ("amdgcn", "buffer_load_dwordx4 v1, s[0:3], 0 offen lds", "COPY", "memory", 128),
        ("amdgcn", "buffer_load_ushort v1, v1, s[0:3], 0 offen ; lds", "LOAD", "memory", 16),
        ("amdgcn", "global_load_lds_dwordx4 v[2:3], off", "COPY", "memory", 128),
        ("amdgcn", "global_load_async_to_lds_b64 v1, v[2:3], off", "COPY", "memory", 64),
        ("amdgcn", "global_store_d16_hi_b16 v[0:1], v2, off", "STORE", "memory", 16),
        ("amdgcn", "buffer_atomic_add_f32 v0, v1, s[0:3], 0 offen", "ATOMIC", "memory", 32),
        ("amdgcn", "global_atomic_cmpswap_x2 v0, v[2:5], s[0:1]", "ATOMIC", "memory", 64),
        ("amdgcn", "ds_read2st64_b64 v[0:3], v4", "SHARED_LOAD", "memory", 128),
        ("amdgcn", "v_dual_max_num_f32 v0, v1, v2 :: v_dual_mov_b32 v3, 0", "FMAX", "arithmetic", None),
        ("llir", '%1 = call i32 asm "mov.u32 $0, 0; ld.global.b32 $0, [$1];", "=r"()', "LOAD", "memory", 32),
        ("llir", "%1 = load i32, ptr addrspace(3) %0", "SHARED_LOAD", "memory", None),
        ("llir", "call void @llvm.nvvm.cp.async.commit.group()", "COMMIT", "synchronization", None),
    ],
)
def test_what_an_instruction_is(language, text, role, category, bits):
    opcode = listing_of(language, text).opcode_at(1)
    assert (opcode.role, opcode.category, opcode.bits) == (role, category, bits)


@pytest.mark.parametrize("language", ["ptx", "sass", "amdgcn"])
def test_every_opcode_of_the_fixtures_has_a_row(language):
    texts = (path.read_text(errors="replace") for path in FIXTURES.rglob(f"*.{language}"))
    names = {name for text in texts for name in PARSERS[language](text).counts}
    assert names
    assert [name for name in names if look_up(language, name) == Opcode(name)] == []


def test_an_unknown_opcode_is_not_taken_for_a_lookalike_or_for_arithmetic():
    assert (look_up("sass", "LDGX.E").role, look_up("ptx", "address.b32").category) == (Role.OTHER, "other")
    assert explain_opcode("sass", "LDGX.E") is explain_opcode("python", "add") is None
    assert explain_opcode("ptx", "ld.relaxed.gpu.global.b32").startswith("Reads global memory")


@pytest.mark.parametrize(
    ("language", "text", "written", "read"),
    [
        ("sass", "@!P0 LDG.E.128 R4, desc[UR6][R2.64]", "R4 R5 R6 R7", "P0 UR6 UR7 R2 R3"),
        ("sass", "LDG.E.ENL2.256 R4, R12, [R2.64]", "R4 R5 R6 R7 R12 R13 R14 R15", "R2 R3"),
        ("sass", "STS.64 [R12+UR4], R8", "", "R12 UR4 R8 R9"),
        ("sass", "ATOMG.E.ADD.F64.RN PT, R6, [R2.64], R8", "R6 R7", "R2 R3 R8 R9"),
        ("sass", "IMAD.WIDE R4, R7, 0x4, R8", "R4 R5", "R7 R8 R9"),
        ("sass", "IADD3 R2, P0, P1, R3, R4, RZ", "R2 P0 P1", "R3 R4"),
        ("sass", "LOP3.LUT P0, R2, R3, 0x1, RZ, 0xc0, !PT", "P0 R2", "R3"),
        ("sass", "ISETP.GE.AND P0, PT, R7, UR4, P1", "P0", "R7 UR4 P1"),
        ("sass", "VOTE.ANY R10, PT, P1", "R10", "P1"),
        ("sass", "HMMA.1688.F32 R4, R8, R10, RZ", "R4 R5 R6 R7", "R8 R9 R10"),
        ("sass", "HGMMA.64x8x16.F32 R24, gdesc[UR4], RZ, !UPT", "R24 R25 R26 R27", "UR4"),
        ("sass", "HFMA2.MMA R8, -RZ, RZ, 0, 0", "R8", ""),
        ("sass", "FMUL2 R6, R8.reuse.F32x2.HI_LO, UR5.F32", "R6 R7", "R8 R9 UR5"),
        ("sass", "LDTM.x2 R4, tmem[UR14]", "R4 R5", "UR14"),
        ("amdgcn", "v_add_co_u32_e64 v0, s[2:3], v1, v2", "v0 s2 s3", "v1 v2"),
        ("amdgcn", "v_dual_mov_b32 v9, v1 :: v_dual_and_b32 v3, 8, v2", "v9 v3", "v1 v2"),
        ("amdgcn", "v_fmac_f32_e32 v0, v1, v2", "v0", "v0 v1 v2"),
        ("amdgcn", "v_accvgpr_write_b32 a1, v2", "a1", "v2"),
        ("amdgcn", "buffer_load_dword v1, s[0:1], 0 offen lds", "", "v1 s0 s1"),
        ("amdgcn", "ds_add_u32 v0, v1", "", "v0 v1"),
        ("amdgcn", "global_atomic_add v1, v2, s[0:1]", "", "v1 v2 s0 s1"),
        ("amdgcn", "global_atomic_add v0, v1, v2, s[0:1] sc0", "v0", "v1 v2 s0 s1"),
        ("ptx", "bar.red.popc.u32 %r1, 0, %p1", "%r1", "%p1"),
    ],
)
def test_the_registers_of_an_instruction(language, text, written, read):
    (instruction,) = listing_of(language, text).instructions
    assert (" ".join(instruction.results), " ".join(instruction.reads)) == (written, read)


def test_a_write_that_keeps_a_part_of_its_register_says_so():
    texts = ("v_cvt_pk_fp8_f32 v1, v2, v3", "v_mov_b16_e32 v1.h, v2.l", "v_cvt_pk_f16_f32 v1, v2, v3")
    assert [parse_amdgcn(text).operands_at(1)[0].is_partial for text in texts] == [True, True, False]


def test_a_width_that_is_only_a_bound_says_so():
    result = listing_of("sass", "TLD R8, R14").operands_at(1)[0]
    assert (result.registers, result.is_written, result.is_exact) == (("R8", "R9", "R10", "R11"), True, False)


def test_a_conversion_has_the_widths_of_its_types():
    result, operand = listing_of("sass", "F2F.F32.F64 R11, R14").operands_at(1)
    assert (result.registers, operand.registers, result.is_exact) == (("R11",), ("R14", "R15"), True)
