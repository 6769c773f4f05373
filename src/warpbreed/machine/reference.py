"""The NumPy back end: exact functions in float64. The generated ones are tested against it."""

from typing import Any

import numpy as np


class NumpyPrimitives:
    """The primitives on NumPy arrays."""

    constant = np.float64
    abs = staticmethod(np.abs)
    sqrt = staticmethod(np.sqrt)
    exp = staticmethod(np.exp)
    log = staticmethod(np.log)
    sin = staticmethod(np.sin)
    cos = staticmethod(np.cos)
    tanh = staticmethod(np.tanh)
    asin = staticmethod(np.arcsin)
    pow = staticmethod(np.power)
    min = staticmethod(np.minimum)
    max = staticmethod(np.maximum)

    has_library = True  # custom operators may call the functions below directly
    log1p = staticmethod(np.log1p)
    expm1 = staticmethod(np.expm1)
    sinh = staticmethod(np.sinh)
    atan = staticmethod(np.arctan)
    hypot = staticmethod(np.hypot)

    @staticmethod
    def if_greater(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return np.where(a > b, then, np.where(a <= b, otherwise, np.nan))


NUMPY: Any = NumpyPrimitives()
