"""Frozen dataclasses that are quick to define, since a launch defines about a hundred.

`dataclass(frozen=True)` compiles six methods for each class, which came to a sixth of the launch.
Here all classes share five, and `__init__` is compiled when a class is first used.
"""

from __future__ import annotations

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from typing import Any, NoReturn, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """Use it in place of `@dataclass(frozen=True)`. There is no `__post_init__`."""

    def first_init(self: T, /, *args: object, **kwargs: object) -> None:
        init = cls.__init__ = _compiled_init(cls)  # type: ignore[method-assign]
        init(self, *args, **kwargs)

    cls.__doc__ = cls.__doc__ or cls.__name__  # or one would be made from the signature, slowly
    for name, method in {**_SHARED, "__init__": first_init}.items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return dataclass(cls, init=False, eq=False, repr=False)


def _compiled_init(cls: Any) -> Any:
    """It fills the instance's dictionary in one call, which a resume does for every message."""
    names = [each.name for each in fields(cls)]
    makers = {f.name: f.default_factory for f in fields(cls) if f.default_factory is not MISSING}
    values = (
        f"{name}=_makers[{name!r}]() if {name} is _MISSING else {name}"
        if name in makers
        else f"{name}={name}"
        for name in names
    )
    scope: dict[str, Any] = {"_makers": makers, "_MISSING": MISSING}
    exec(f"def init(self, {', '.join(names)}): self.__dict__.update({', '.join(values)})", scope)
    init = scope["init"]
    init.__qualname__ = cls.__qualname__
    init.__defaults__ = tuple(
        each.default for each in fields(cls) if each.default is not MISSING or each.name in makers
    )
    return init


def _refuse_change(self: Any, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change field {name!r}")


def _compared(self: Any) -> tuple[object, ...]:
    return tuple(getattr(self, each.name) for each in fields(self) if each.compare)


def _equals(self: Any, other: object) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _shown(self: Any) -> str:
    pairs = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(pairs)})"


_SHARED = {
    "__setattr__": _refuse_change,
    "__delattr__": _refuse_change,
    "__eq__": _equals,
    "__hash__": lambda self: hash(_compared(self)),
    "__repr__": _shown,
}
