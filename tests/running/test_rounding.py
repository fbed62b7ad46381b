from dataclasses import replace

import numpy as np
import pytest

from app.running.cpu.second_opinion import GpuOutputs
from app.running.outputs import Captured
from tests.running.test_on_cpu import ADD, session_for

# x * y + big * x - big * x. A GPU may fuse each product with the sum that takes it.
CANCELLING = """%big = arith.constant dense<1.0e+05> : T
    %xy = arith.mulf %x_7, %y_9 : T
    %up = arith.mulf %x_7, %big : T
    %down = arith.mulf %big, %x_7 : T
    %sum = arith.addf %xy, %up : T
    %2 = arith.subf %sum, %down : T""".replace("T", "tensor<1024xf32>")


def conclusion(tmp_path, body, on_gpu):
    """NumPy stands in for the GPU."""
    text = (ADD / "vector_add.ttir").read_text()
    (tmp_path / "k.ttir").write_text(text.replace("%2 = arith.addf %x_7, %y_9 : tensor<1024xf32>", body))
    session = session_for(tmp_path)
    contents = session.launch.contents()
    output = on_gpu(*(contents[name].astype(np.float64) for name in ("x_ptr", "y_ptr"))).astype(np.float32)
    gpu = GpuOutputs("a GPU", {"out_ptr": Captured("float32", output, output.shape)}, is_stable=True)
    check = replace(session, gpu=gpu, terms=replace(session.terms, compares=True)).run().result.gpu_comparison
    assert check.verdict == "different"
    return check.conclusion


@pytest.mark.parametrize(
    ("error", "said"),
    [(0, "Rounding can explain"), (50, "points to a miscompile"), (np.nan, "points to a miscompile")],
)
def test_a_fused_product_is_rounding_and_one_wrong_element_beside_it_is_not(tmp_path, error, said):
    def fused(x, y):
        output = (x * 1e5 + x * y).astype(np.float32) - x * 1e5
        output[7] += error
        return output

    assert said in conclusion(tmp_path, CANCELLING, fused)


def test_a_plain_sum_has_no_excuse(tmp_path):
    body = "%2 = arith.addf %x_7, %y_9 : tensor<1024xf32>"
    assert "points to a miscompile" in conclusion(tmp_path, body, lambda x, y: (x + y) * 1.001)
