"""`make.Name(...)` gives what `libcst.Name(...)` does, in a third of the time.

libcst's constructors check that a node would print as valid code, and make new spaces and brackets
for each. Python has parsed this code already, and one set of spaces can serve every node.
"""

import dataclasses
import inspect
from typing import TYPE_CHECKING, Any

import libcst


def _constructor(kind: Any) -> Any:
    """Generated as text, as `dataclasses` does it: a loop over the fields would lose the gain."""
    scope = {"_new": object.__new__, "_kind": kind}
    parameters, stores = [], []
    for field in dataclasses.fields(kind):
        name, slot = field.name, getattr(kind, field.name, None)
        if not inspect.ismemberdescriptor(slot):
            return kind
        default = field.default_factory() if callable(field.default_factory) else field.default
        scope |= {f"_store_{name}": slot.__set__, f"_default_{name}": default}
        parameters.append(name if default is dataclasses.MISSING else f"{name}=_default_{name}")
        stores.append(f"_store_{name}(_node, {name})")
    body = "; ".join(["_node = _new(_kind)", *stores, "return _node"])
    exec(f"def make({', '.join(parameters)}): {body}", scope)
    return scope["make"]


class _Lazy:
    """Not `__getattr__`, which would slow the look-up of those that are made already."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: None, owner: type) -> Any:
        setattr(owner, self._name, _constructor(getattr(libcst, self._name)))
        return getattr(owner, self._name)


if TYPE_CHECKING:
    make = libcst
else:
    make = type("make", (), {name: _Lazy() for name in libcst.__all__})
