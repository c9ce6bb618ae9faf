"""The fix for JAX510: `math` or NumPy in place of jax.numpy."""

import libcst as cst

from flake8_jax.dataflow import origins, uses
from flake8_jax.dataflow.nodes import Node
from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import last_part
from flake8_jax.library.numerics import MATH_FUNCTIONS, SIZE_FUNCTIONS
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import External, is_number
from flake8_jax.queries.facts import Facts


def compute_on_host(facts: Facts, frame: Frame, user: cst.CSTNode, calls: list[Node]) -> Fix:
    editor = Editor(facts, frame)
    if any(made.frame is not frame for made in calls):
        raise NoFixError("the size is computed in another function")
    if any(map(_is_updated, calls)):
        raise NoFixError("the value is updated with `.at`, which NumPy does not have")
    module = "math" if all(_is_on_one_number(made, user) for made in calls) else "numpy"
    for made in {each.syntax: each for each in calls}.values():
        call, node = made.call, made.syntax
        assert call is not None and type(node) is cst.Call
        function = last_part(call.name)
        if function not in SIZE_FUNCTIONS or call.callee != External(call.name):
            raise NoFixError(f"NumPy is not known to have the same `{function}`")
        if not {"axis", "dtype"}.issuperset(call.arguments.keywords):
            raise NoFixError(f"NumPy's `{function}` may take other options")
        editor.replace(node.func, naming.spelling(editor, f"{module}.{function}", node))
    title = "Use math" if module == "math" else "Use NumPy"
    return editor.fix(title, may_change="the size, where float32 rounded it otherwise")


def _is_updated(made: Node) -> bool:
    found = uses.uses(made, uses.is_computation)
    return any(use.user and use.user.detail == "at" for use in found)


def _is_on_one_number(made: Node, user: cst.CSTNode) -> bool:
    """`math` gives a Python number, which has no methods, so it must go straight into `int`."""
    call, ancestors = made.call, made.site.ancestors()
    conversion = made.frame.calls.get(user)
    if not call or not conversion or conversion.name != "builtins.int" or user not in ancestors:
        return False
    if any(
        isinstance(n, cst.Attribute | cst.Subscript) for n in ancestors[: ancestors.index(user)]
    ):
        return False
    first = made.input(0)
    leaves = (
        [] if first is None else origins.derivation(first, lambda each: not is_number(each.value))
    )
    has_sequence = any(getattr(each.value, "kind", "") in ("tuple", "list") for each in leaves)
    return (
        last_part(call.name) in MATH_FUNCTIONS
        and len(call.arguments.all()) == 1
        and not has_sequence
    )
