"""Earlier home of what is now in `parsers.dtypes`."""

from parsers.dtypes import DType, dtype_of, integer_limits, is_float, item_bytes

__all__ = ["DType", "dtype_of", "integer_limits", "is_float", "item_bytes"]
