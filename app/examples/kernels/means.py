import triton
import triton.language as tl


@triton.jit
def slow_column_mean(x_ptr, out_ptr, height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """Slow on purpose: with one column to a program, each row gives it only 4 bytes."""
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, height, ROWS):
        rows = start + tl.arange(0, ROWS)
        inside = (rows[:, None] < height) & (columns[None, :] < width)
        total += tl.load(x_ptr + rows[:, None] * width + columns[None, :], mask=inside, other=0.0)
    tl.store(out_ptr + columns, tl.sum(total, axis=0) / height, mask=columns < width)


@triton.jit
def buggy_row_mean(x_ptr, out_ptr, width, BLOCK: tl.constexpr):
    """Wrong on purpose. Press Run to find the line, then click a value to see it."""
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * width + columns, mask=columns <= width, other=0.0)
    tl.store(out_ptr + row, tl.sum(x) / width)
