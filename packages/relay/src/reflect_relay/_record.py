"""Frozen dataclasses that share their comparison, hash and repr, which halves the import's cost.

`dataclass` would compile those three methods again for each class.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one would be made from the signature, slowly
    cls = dataclass(cls, frozen=True, eq=False, repr=False)
    compared = attrgetter(*(each.name for each in fields(cls) if each.compare))  # type: ignore[arg-type]

    def equals(self: T, other: object) -> Any:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    methods = {"__eq__": equals, "__hash__": lambda self: hash(compared(self)), "__repr__": _repr}
    for name, method in methods.items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls


def _repr(self: Any) -> str:
    pairs = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(pairs)})"
