import gc
import time
from concurrent.futures import ThreadPoolExecutor

from app.compiling.parameters import jitted_functions, parse_python
from tests.compiling.support import COPY


def test_threads_read_python_at_the_same_time():
    def let_others_run(phase, info):
        """As any finalizer may, in the middle of a parse."""
        time.sleep(1e-5)

    gc.callbacks.append(let_others_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            trees = list(pool.map(parse_python, [COPY * 20] * 20))
    finally:
        gc.callbacks.remove(let_others_run)

    assert [len(jitted_functions(each)) for each in trees] == [20] * 20
