"""Has attrs build a class when it is first used, and not when its module is imported.

Building one takes half a millisecond. A host imports a thousand, half of them lsprotocol's, and
starts with a tenth of those. A command imports a hundred, and uses five.

Such a class has no slots, so `hasattr` on the class itself does not find its fields.
"""

import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import attrs

Decorator = Callable[..., Any]

_building = threading.RLock()


@cache  # once is enough
def enable(package: str, then: Callable[[type], object] = lambda kind: None) -> None:
    """Apply this to the modules of `package` that are yet to be imported.

    `then` gets each class once it is built.
    """
    for name in ("define", "frozen"):
        setattr(attrs, name, deferring(getattr(attrs, name), package, then))


def deferring(decorator: Decorator, package: str, then: Callable[[type], object]) -> Decorator:
    """Wrap one of attrs's decorators."""

    def decorate(kind: type | None = None, /, **options: Any) -> Any:
        if kind is None:
            return partial(decorate, **options)
        if kind.__module__.partition(".")[0] != package or "__init__" in vars(kind):
            return decorator(kind, **options)

        def build() -> None:
            for base in kind.__bases__:
                attrs.has(base)  # builds it
            # Slots would take a new class, and by now other modules hold this one.
            then(decorator(kind, **options, slots=False, init=True))

        # An instance needs the first, and attrs and cattrs find the fields by the second.
        for name in ("__init__", "__attrs_attrs__"):
            setattr(kind, name, _Placeholder(kind, name, build))
        return kind

    return decorate


class _Placeholder:
    """Stands for an attribute that `build` gives a class. Looking it up builds the class."""

    def __init__(self, kind: type, name: str, build: Callable[[], None]) -> None:
        self._kind, self._name, self._build = kind, name, build

    def __get__(self, instance: object, owner: type | None = None) -> object:
        with _building:
            if vars(self._kind)[self._name] is self:
                self._build()
        built = vars(self._kind)[self._name]
        return built.__get__(instance, owner) if callable(built) else built
