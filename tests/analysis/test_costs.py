import pytest

from parsers.opcodes import look_up

CLASSES = ("memory", "tensor_core", "arithmetic", "synchronization", "other")


def total(mix):
    return sum(mix[name] for name in CLASSES)


@pytest.mark.parametrize(
    ("stage", "expected", "opcodes"),
    [
        (
            "ptx",
            "memory",
            "ld.global.v4.b32 st.shared.b16 cp.async.cg.shared.global tcgen05.ld.sync shfl.sync.bfly.b32",
        ),
        ("ptx", "tensor_core", "mma.sync.aligned.m16n8k16 wgmma.mma_async.sync tcgen05.mma.cta_group::1"),
        (
            "ptx",
            "synchronization",
            "bar.sync cp.async.wait_group wgmma.fence.sync mbarrier.init.b64 cp.async.bulk.commit_group",
        ),
        ("ptx", "arithmetic", "fma.rn.f32 setp.lt.s32 redux.sync.add.s32 cvt.f32.f16"),
        ("ptx", "other", "ld.param.u64 mov.b32 bra.uni ret"),
        ("sass", "memory", "LDG.E.128 STS.64 LDSM.16.M88.4 LDGSTS.E STL UTMALDG.2D REDG.E.ADD"),
        ("sass", "tensor_core", "HMMA.16816.F32 HGMMA.64x64x16.F32 QGMMA.64x64x32 UTCHMMA"),
        ("sass", "synchronization", "BAR.SYNC.DEFER_BLOCKING LDGDEPBAR WARPGROUP.ARRIVE SYNCS.EXCH.64"),
        ("sass", "arithmetic", "FFMA IMAD.WIDE REDUX.SUM MUFU.EX2"),
        ("sass", "other", "LDC.64 ULDC IMAD.MOV.U32 EXIT"),
        ("amdgcn", "memory", "buffer_load_dwordx4 ds_read_b64"),
        ("amdgcn", "tensor_core", "v_mfma_f32_32x32x8_f16"),
        ("amdgcn", "synchronization", "s_waitcnt s_barrier"),
    ],
)
def test_opcodes_fall_into_their_class(stage, expected, opcodes):
    assert {look_up(stage, opcode).category for opcode in opcodes.split()} == {expected}


@pytest.mark.parametrize(
    ("opcode", "direction", "bits"),
    [
        ("ld.global.L1::evict_last.L2::cache_hint.v2.b64", "load", 128),
        ("ld.volatile.global.b8", "load", 8),
        ("atom.global.gpu.acq_rel.add.noftz.f16x2", "atomic", 32),
        ("global_store_d16_hi_b16", "store", 16),
        ("buffer_atomic_add_f32", "atomic", 32),
        ("global_atomic_cmpswap_x2", "atomic", 64),
        ("buffer_load_ushort", "load", 16),
        ("global_load_lds_dwordx4", "load", 128),
    ],
)
def test_an_instruction_tells_its_width(opcode, direction, bits):
    found = look_up("ptx" if "." in opcode else "amdgcn", opcode)
    assert (found.direction, found.bits) == (direction, bits)


@pytest.mark.parametrize("stage", ["ptx", pytest.param("sass", marks=pytest.mark.triton)])
def test_each_line_has_its_own_memory_instructions(client, kernel_at, stage):
    route = kernel_at("odd-length")
    costs = client.get(f"{route}/costs", params={"stage": stage}).json()
    assert {each["line"]: each["mix"]["memory"] for each in costs["python"] if each["mix"]["memory"]} == {
        8: 4,
        9: 4,
    }
    ttgir = client.get(f"{route}/stages/ttgir/text").text.split("\n")
    touching = [ttgir[each["line"] - 1] for each in costs["ttgir"] if each["mix"]["memory"]]
    assert ["tt.load" in line for line in touching] == [True, False]
    assert "tt.store" in touching[1]
    assert sum(total(each["mix"]) for each in costs["ttgir"]) <= total(costs["total"])
    assert total(costs["total"]) == sum(client.get(route).json()["stages"][stage]["counts"].values())


@pytest.mark.triton
def test_loads_that_never_run_are_no_memory_cost(client):
    (matmul,) = (k for k in client.post("/api/v1/examples").json()["kernels"] if k["name"] == "matmul")
    route = f"/api/v1/kernels/{matmul['id']}"
    assert "@!PT LDS RZ" in client.get(f"{route}/stages/sass/text").text
    costs = client.get(f"{route}/costs", params={"stage": "sass"}).json()
    (dot,) = (each["mix"] for each in costs["python"] if each["mix"]["tensor_core"])
    assert dot["memory"] == 0


def test_costs_of_a_missing_stage_are_refused(client, kernel_at):
    reply = client.get(f"{kernel_at('aligned', keep='ttgir')}/costs")
    assert reply.status_code == 404
    assert "has no ptx stage" in reply.json()["detail"]
