"""Large values that are quicker to make again than to write."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

Value = TypeVar("Value")


class Derived(Generic[Value]):
    """`make(*inputs)`, computed when first needed. It is packed as that call.

    Until then it takes no memory, so the value that it replaces can go first.
    """

    def __init__(self, make: Callable[..., Value], *inputs: object) -> None:
        self._call, self._made = (make, *inputs), list[Value]()

    @classmethod
    def of(cls, value: Value) -> Self:
        """A value that is at hand."""
        return cls(_itself, value)

    def get(self) -> Value:
        """The value. Inputs that are derived too are made first."""
        if not self._made:
            make: Any = self._call[0]
            inputs = (
                argument.get() if isinstance(argument, Derived) else argument
                for argument in self._call[1:]
            )
            self._made.append(make(*inputs))
        return self._made[0]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), self._call


def _itself(value: Value) -> Value:
    return value
