"""The fix for JAX510: `math` or NumPy in place of jax.numpy."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import last_part
from flake8_jax.library.numerics import MATH_FUNCTIONS, SIZE_FUNCTIONS
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import External, is_number
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.origins import Term
from flake8_jax.source import syntax


def compute_on_host(facts: Facts, frame: Frame, user: cst.CSTNode, calls: list[Term]) -> Fix:
    editor = Editor(facts, frame)
    if any(term.frame is not frame for term in calls):
        raise NoFixError("the size is computed in another function")
    statements = {
        each for term in calls for each in term.site.ancestors() if type(each) is cst.Assign
    }
    stored = {name for each in statements for name in syntax.assigned_names(each)}
    if any(_updates(node, stored) for node in frame.values):
        raise NoFixError("the value is updated with `.at`, which NumPy does not have")
    module = "math" if all(_is_on_one_number(term, user) for term in calls) else "numpy"
    for term in {each.node: each for each in calls}.values():
        call, node = term.call, term.node
        assert call is not None and type(node) is cst.Call
        function = last_part(call.name)
        if function not in SIZE_FUNCTIONS or call.callee != External(call.name):
            raise NoFixError(f"NumPy is not known to have the same `{function}`")
        if not {"axis", "dtype"}.issuperset(call.arguments.keywords):
            raise NoFixError(f"NumPy's `{function}` may take other options")
        editor.replace(node.func, naming.spelling(editor, f"{module}.{function}", node))
    title = "Use math" if module == "math" else "Use NumPy"
    return editor.fix(title, may_change="the size, where float32 rounded it otherwise")


def _updates(node: cst.CSTNode, names: set[str]) -> bool:
    return (
        type(node) is cst.Attribute
        and node.attr.value == "at"
        and syntax.dotted(node.value) in names
    )


def _is_on_one_number(term: Term, user: cst.CSTNode) -> bool:
    """`math` gives a Python number, which has no methods, so it must go straight into `int`."""
    call, ancestors = term.call, term.site.ancestors()
    conversion = term.frame.calls.get(user)
    if not call or not conversion or conversion.name != "builtins.int" or user not in ancestors:
        return False
    if any(
        isinstance(n, cst.Attribute | cst.Subscript) for n in ancestors[: ancestors.index(user)]
    ):
        return False
    first = term.argument(call.arguments.get(0))
    leaves = [] if first is None else first.derivation(lambda each: not is_number(each.value))
    has_sequence = any(getattr(each.value, "kind", "") in ("tuple", "list") for each in leaves)
    return (
        last_part(call.name) in MATH_FUNCTIONS
        and len(call.arguments.all()) == 1
        and not has_sequence
    )
