"""The primitives that operators are made of. Each back end implements them once.

Values also support `+`, `-`, `*`, `/` and negation, with each other and, in a back end, with
Python numbers. An operator's definition wraps those in `constant`, so that it has a derivative.
Unless a method says otherwise, results for NaN, infinity and zero are NumPy's.
"""

from typing import Any, Protocol

# Past this the float32 argument is too coarse for its sine to mean much, and the GPU's is wrong.
MAX_ANGLE = 65536.0


class Primitives(Protocol):
    """The functions that an operator's definition may call, on the values of any back end."""

    def constant(self, number: float) -> Any: ...

    def abs(self, x: Any) -> Any: ...

    def sqrt(self, x: Any) -> Any: ...

    def exp(self, x: Any) -> Any: ...

    def log(self, x: Any) -> Any: ...

    def sin(self, x: Any) -> Any:
        """In generated code, NaN unless |x| < LARGEST_ANGLE. So is `cos`."""

    def cos(self, x: Any) -> Any: ...

    def tanh(self, x: Any) -> Any: ...

    def asin(self, x: Any) -> Any: ...

    def pow(self, base: Any, exponent: Any) -> Any: ...

    def min(self, a: Any, b: Any) -> Any:
        """NaN if either is. So is `max`."""

    def max(self, a: Any, b: Any) -> Any: ...

    def if_greater(self, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        """`then` where a > b, `otherwise` where a <= b, and NaN where a or b is NaN."""
