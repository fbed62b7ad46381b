"""The ops that TTGIR and Gluon add, for any GPU and for each vendor's."""

# One row to a line, however long.
# ruff: noqa: E501
# fmt: off

from parsers.mlir.ops.row import op

_LOADS = "tt.load tt.descriptor_load"
_STORES = "tt.store tt.descriptor_store"
_DOTS = "tt.dot tt.dot_scaled"
_STAGED = f"{_LOADS} {_DOTS} tt.trans"  # what goes through shared memory

ROWS = [
    # Layouts
    op("ttg.convert_layout", "convert_layout moves", "Deals the same tensor out to other threads: within registers, by shuffles, or through shared memory."),
    op("gluon.set_auto_layout", "none moves", "Gives a tensor whose layout was left open the layout that the program names."),
    op("ttg.fp4_to_fp", "fconvert unpacks", "Unpacks two 4-bit floats from each byte, into a wider float type.", of="tt.dot_scaled"),
    op("ttg.inline_asm", "assembly", "Runs the given assembly once in each thread, on the elements that the thread holds."),
    # Shared memory
    op("ttg.local_alloc", "local_store allocates moves fixes_layout", "Reserves a buffer in shared memory, and fills it if it is given a tensor.", "value", of=_STAGED),
    op("ttg.alloc_tensor", "none allocates", "Reserves a buffer in shared memory.", of=_STAGED),
    op("ttg.local_dealloc", "none", "Ends a shared-memory buffer's life, so that its space can be reused.", of=_STAGED),
    op("ttg.local_load", "local_load moves fixes_layout", "Reads a tensor from shared memory into registers.", "buffer token=", of=_STAGED, py="tl.load"),
    op("ttg.local_store", "local_store fixes_layout", "Writes a tensor from registers into shared memory.", "value buffer", of=_STAGED),
    op("tensor.insert_slice", "local_store fixes_layout", "Writes a tensor into one slot of a shared-memory buffer.", "value buffer", was="ttg.insert_slice"),
    op("ttg.local_gather", "local_load fixes_layout", "Reads chosen elements of a shared-memory buffer along one axis.", "buffer *indices token="),
    op("ttg.local_scatter", "local_store fixes_layout", "Writes chosen elements of a shared-memory buffer along one axis.", "buffer *indices value token="),
    op("ttg.local_atomic_scatter_rmw", "atomic fixes_layout", "Atomically updates chosen elements of a shared-memory buffer, and gives the old values.", "buffer *indices value mask"),
    op("ttg.memdesc_index", "slice", "One buffer out of a multi-buffered allocation. No data moves.", "buffer *indices", of=_STAGED),
    op("ttg.memdesc_subview", "slice", "A view of part of a buffer. No data moves.", "buffer *indices", of=_STAGED),
    op("ttg.memdesc_subslice", "slice", "A view of part of a buffer. No data moves.", "buffer", of=_STAGED),
    op("ttg.extract_slice", "slice", "A view of one slot of a shared-memory buffer.", "buffer", of=_STAGED, was="tensor.extract_slice"),
    op("ttg.memdesc_trans", "none", "A transposed view of a buffer. No data moves.", "buffer", of=_STAGED, py=".T"),
    op("ttg.memdesc_reshape", "none", "A view of a buffer in another shape. No data moves.", "buffer", of=_STAGED),
    op("ttg.memdesc_reinterpret", "none", "A view of a buffer's bytes as another type, shape and layout. No data moves.", "buffer", of=_STAGED),
    op("ttg.global_scratch_alloc", "global_scratch", "Reserves global memory for this program alone. The launcher provides it."),
    # Pipelining
    op("ttg.async_copy_global_to_local", "copy reads asynchronous fixes_layout", "Starts a copy from global to shared memory without going through registers.", "pointer buffer mask= other=", of=_LOADS, py="tl.load", gives="token"),
    op("ttg.insert_slice_async", "copy reads asynchronous fixes_layout", "Starts a copy from global memory into one slot of a shared-memory buffer.", "pointer buffer slot mask other", of=_LOADS),
    op("ttg.async_commit_group", "commit", "Closes the asynchronous copies started so far into a group that can be waited for.", of=_LOADS, py="tl.load", gives="token"),
    op("ttg.async_wait", "wait waits", "Waits until at most `num` groups of asynchronous copies are still under way.", of=_LOADS, py="tl.load", gives="token"),
    op("ttg.predicate_stage", "compare", "Whether a stage of a pipelined loop still has work in this iteration.", gives="i1"),
    op("ttg.mask", "branch", "Holds ops that a pipelined loop runs only where the condition is true.", "condition"),
    op("ttg.mask.return", "none yields", "Hands values out of a masked region."),
    # Warps
    op("ttg.barrier", "barrier", "Waits for all threads of the program.", was="ttg.local_barrier"),
    op("ttg.warp_id", "grid", "This warp's index in its block.", gives="i32"),
    op("ttg.warp_specialize", "partition", "Runs its regions at the same time, each on its own group of warps."),
    op("ttg.warp_specialize.partitions", "partition", "Holds the regions that run beside the default one, each on warps of its own."),
    op("ttg.warp_yield", "partition yields", "Hands values out of the default region, once all partitions have ended."),
    op("ttg.warp_return", "partition", "Ends a partition's work."),
    # NVIDIA: tensor cores
    op("ttng.warp_group_dot", "wgmma dot fixes_layout", "A matrix multiply by four warps together on Hopper's tensor cores (wgmma).", "a b c", of=_DOTS, was="ttng.dot_async", py="tl.dot"),
    op("ttng.warp_group_dot_wait", "wgmma_wait waits moves", "Waits until at most `pendings` warp-group multiplies are still under way.", of=_DOTS, was="ttng.dot_wait", py="tl.dot"),
    op("ttng.tc_gen5_mma", "tcgen05 dot fixes_layout", "A matrix multiply on Blackwell's tensor cores, with the accumulator in tensor memory.", "a b c", of=_DOTS, py="tl.dot", gives="token"),
    op("ttng.tc_gen5_mma_scaled", "tcgen05 dot fixes_layout", "A matrix multiply of narrow floats with a scale per block, on Blackwell's tensor cores.", "a b c scale scale", of="tt.dot_scaled tt.dot", gives="token"),
    op("ttng.tc_gen5_commit", "tcgen05", "Has a barrier object signalled when the tensor-core work started so far is done.", of=_DOTS),
    op("ttng.tmem_alloc", "tensor_memory", "Reserves a buffer in tensor memory.", of=_DOTS),
    op("ttng.tmem_load", "tensor_memory fixes_layout", "Reads tensor memory into registers.", of=_DOTS, gives="and_token"),
    op("ttng.tmem_store", "tensor_memory fixes_layout", "Writes registers into tensor memory.", of=_DOTS, gives="token"),
    op("ttng.tmem_copy", "tensor_memory", "Starts a copy from shared memory into tensor memory.", of=_DOTS),
    op("ttng.tmem_subslice", "slice", "A view of some columns of a tensor-memory buffer. No data moves.", "buffer", of=_DOTS),
    op("ttng.tmem_wait", "tensor_memory waits", "Waits for the loads or the stores of tensor memory started so far.", of=_DOTS),
    op("ttng.packed_arith", "unknown", "Arithmetic on two or more neighbouring elements with one instruction."),
    # NVIDIA: the TMA unit
    op("ttng.async_tma_copy_global_to_local", "tile_copy reads asynchronous", "Starts a tile copy into shared memory by the TMA unit, which signals a barrier.", "descriptor *indices buffer barrier mask offsets=", of="tt.descriptor_load"),
    op("ttng.async_tma_copy_local_to_global", "tile_copy writes asynchronous", "Starts a tile copy from shared to global memory by the TMA unit.", "descriptor *indices buffer", of="tt.descriptor_store tt.store"),
    op("ttng.async_tma_reduce", "tile_copy reads writes asynchronous", "Starts to combine a tile in shared memory with global memory, atomically, by the TMA unit.", "descriptor *indices buffer", of="tt.descriptor_reduce"),
    op("ttng.async_tma_gather", "tile_copy reads asynchronous fixes_layout", "Starts a copy of chosen rows into shared memory by the TMA unit, which signals a barrier.", "descriptor *indices buffer barrier mask", of="tt.descriptor_gather"),
    op("ttng.async_tma_scatter", "tile_copy writes asynchronous", "Starts a copy from shared memory to chosen rows of global memory by the TMA unit.", "descriptor *indices buffer", of="tt.descriptor_scatter"),
    op("ttng.async_tma_store_wait", "wait waits", "Waits until TMA stores have finished reading shared memory.", of=_STORES),
    op("ttng.tensormap_create", "tensor_map borrows", "Builds the TMA unit's description of a tensor, in global memory.", "map base *box *shape *strides *steps", was="tt.experimental_tensormap_create"),
    op("ttng.tensormap_fenceproxy_acquire", "tensor_map_fence", "Makes a newly written tensor map visible to the TMA unit.", was="tt.experimental_tensormap_fenceproxy_acquire"),
    op("ttng.reinterpret_tensor_descriptor", "descriptor_cast", "Takes the address of a tensor map as a tensor descriptor.", "map", was="tt.reinterpret_tensor_descriptor"),
    # NVIDIA: barriers and clusters
    op("ttng.init_barrier", "mbarrier", "Sets up a barrier object in shared memory, with the number of arrivals it expects."),
    op("ttng.inval_barrier", "mbarrier", "Ends the life of a barrier object."),
    op("ttng.barrier_expect", "mbarrier", "Tells a barrier object how many bytes of copies to wait for."),
    op("ttng.arrive_barrier", "mbarrier", "Signals a barrier object without waiting."),
    op("ttng.wait_barrier", "mbarrier waits", "Waits for a barrier object to finish the given phase."),
    op("ttng.async_copy_mbarrier_arrive", "mbarrier", "Has a barrier object signalled when the asynchronous copies started so far are done."),
    op("ttng.fence_async_shared", "fence", "Orders ordinary shared-memory accesses against those of asynchronous units."),
    op("ttng.fence_mbarrier_init_release_cluster", "fence", "Makes newly set up barrier objects visible to the other blocks of the cluster."),
    op("ttng.cluster_barrier", "barrier", "Waits for all threads of all blocks of the cluster."),
    op("ttng.cluster_arrive", "barrier", "Signals the cluster's barrier without waiting."),
    op("ttng.cluster_wait", "barrier waits", "Waits until all blocks have signalled the cluster's barrier."),
    op("ttng.async_shared_store", "local_store fixes_layout", "Starts a write from registers into a cluster's shared memory, which signals a barrier.", "value buffer barrier"),
    op("ttng.clc_try_cancel", "unknown", "Asks to take over the work of a cluster that has not started. The answer arrives in shared memory."),
    op("ttng.clc_try_cancel_sync", "unknown", "Asks to take over the work of a cluster that has not started, and waits for the answer."),
    op("ttng.clc_load_result", "local_load", "Reads the answer to a request for another cluster's work."),
    op("ttng.clc_is_canceled", "unknown", "Whether a request for another cluster's work was granted."),
    op("ttng.clc_get_program_id", "unknown", "The program id of the work that was taken over, along one axis."),
    # AMD: global memory
    op("amdg.buffer_load", "load reads fixes_layout", "Reads global memory at 32-bit offsets from one base, which saves registers and branches.", "pointer *offsets mask other stride=", of=_LOADS),
    op("amdg.buffer_store", "store writes fixes_layout", "Writes global memory at 32-bit offsets from one base.", "value pointer *offsets mask stride=", of=_STORES),
    op("amdg.buffer_atomic_rmw", "atomic reads writes fixes_layout borrows", "Atomically updates global memory at 32-bit offsets from one base, and gives the old values.", "value pointer *offsets mask stride=", of="tt.atomic_rmw"),
    op("amdg.buffer_atomic_cas", "atomic reads writes fixes_layout borrows", "Atomically compares and swaps at 32-bit offsets from one base, and gives the old values.", "expected value pointer *offsets stride=", of="tt.atomic_cas"),
    op("amdg.buffer_load_to_local", "copy reads asynchronous fixes_layout", "Starts a copy into shared memory from 32-bit offsets from one base, without going through registers.", "pointer *offsets buffer mask= other= stride=", of=_LOADS, gives="token"),
    op("amdg.masked_load", "load reads fixes_layout", "One thread's read where its mask is true. It appears while loads are lowered to LLVM.", "pointer mask other", of=_LOADS),
    op("amdg.masked_store", "store writes fixes_layout", "One thread's write where its mask is true. It appears while stores are lowered to LLVM.", "pointer value mask", of=_STORES),
    op("amdg.async_copy_local_to_global", "copy writes asynchronous fixes_layout", "Starts a copy from shared to global memory without going through registers.", "buffer pointer mask=", of=_STORES, gives="token"),
    op("amdg.async_wait", "wait waits", "Waits until at most the given number of asynchronous copy instructions are still under way.", of=_LOADS, gives="token"),
    # AMD: the tensor data mover
    op("amdg.update_tensor_descriptor", "offset", "Moves a descriptor's tile, or gives it other bounds or another predicate.", "window add_offsets= set_bounds= pred=", of="tt.descriptor_load tt.descriptor_store"),
    op("amdg.async_tdm_copy_global_to_local", "tile_copy reads asynchronous", "Starts a tile copy into shared memory by the tensor data mover.", "descriptor *indices buffer pred= barrier=", of="tt.descriptor_load", gives="token"),
    op("amdg.async_tdm_fused_copy_global_to_local", "tile_copy reads asynchronous", "Starts several tile copies into shared memory with one instruction, each in some of the warps.", "descriptor", of="tt.descriptor_load", gives="token"),
    op("amdg.async_tdm_copy_local_to_global", "tile_copy writes asynchronous", "Starts a tile copy from shared to global memory by the tensor data mover.", "descriptor *indices buffer barrier=", of="tt.descriptor_store", gives="token"),
    op("amdg.async_tdm_gather", "tile_copy reads asynchronous fixes_layout", "Starts a copy of chosen rows into shared memory by the tensor data mover.", "descriptor *indices buffer pred= barrier=", of="tt.descriptor_gather", gives="token"),
    op("amdg.async_tdm_scatter", "tile_copy writes asynchronous", "Starts a copy from shared memory to chosen rows of global memory by the tensor data mover.", "descriptor *indices buffer barrier=", of="tt.descriptor_scatter", gives="token"),
    op("amdg.tdm_prefetch", "unknown", "Asks for a descriptor's tile to be brought into the L2 cache. No value is read."),
    op("amdg.async_tdm_wait", "wait waits", "Waits until at most `num` of the tensor data mover's ops are still under way.", of="tt.descriptor_load tt.descriptor_store", gives="token"),
    op("amdg.async_tdm_intrinsic_wait", "wait waits", "Waits until at most `count` of the tensor data mover's instructions are still under way.", of="tt.descriptor_load tt.descriptor_store", gives="token"),
    # AMD: registers and shared memory
    op("amdg.extract_slice", "none", "A part of a tensor, in the registers that already hold it."),
    op("amdg.concat", "none", "Joins tensors into one, in the registers that already hold them."),
    op("amdg.in_thread_transpose", "unknown moves", "Transposes each thread's own elements, so that they can be written to shared memory in wide pieces.", of=_STAGED),
    op("amdg.local_load_packed_transposed", "local_load fixes_layout", "Reads packed 4-bit floats from shared memory, and packs them along the other dimension.", "buffer token=", of=_STAGED),
    op("amdg.scaled_upcast_fp4", "fconvert unpacks", "Unpacks 4-bit floats into a wider type, and multiplies them by their scales.", of="tt.dot_scaled"),
    op("amdg.scaled_upcast_fp8", "fconvert", "Widens 8-bit floats, and multiplies them by their scales.", of="tt.dot_scaled"),
    op("amdg.scaled_downcast_fp4", "fconvert", "Divides floats by their scales, and packs them as 4-bit floats."),
    op("amdg.scaled_downcast_fp8", "fconvert", "Divides floats by their scales, and rounds them to 8 bits."),
    # AMD: barriers
    op("amdg.cond_barrier", "barrier", "A barrier for only the warps in which the condition holds, which puts two groups of warps out of step."),
    op("amdg.init_barrier", "mbarrier", "Sets up a barrier object in shared memory, with the number of arrivals it expects."),
    op("amdg.arrive_barrier", "mbarrier", "Signals a barrier object without waiting, and gives its phase."),
    op("amdg.wait_barrier", "mbarrier waits", "Waits for a barrier object to finish the given phase."),
    op("amdg.async_copy_mbarrier_arrive", "mbarrier", "Has a barrier object signalled when the asynchronous copies started so far are done."),
    op("amdg.cluster_barrier_arrive", "barrier", "Signals the cluster's barrier without waiting."),
    op("amdg.cluster_barrier_wait", "barrier waits", "Waits until all blocks have signalled the cluster's barrier."),
]
