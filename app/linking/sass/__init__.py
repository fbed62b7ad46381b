"""SASS links through PTX: by the cubin's line table where that holds, and else by kind, shape and order."""

from app.linking.sass.bridge import SassBridge

__all__ = ["SassBridge"]
