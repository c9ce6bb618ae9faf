"""JAX502: a traced value is used where Python, NumPy or a shape needs a concrete one."""

from functools import partial

import libcst as cst

from flake8_jax.analysis.frames import Call
from flake8_jax.analysis.values import (
    Argument,
    Array,
    Container,
    Level,
    Library,
    Member,
    Tree,
    Value,
    is_jax,
    parts_of,
)
from flake8_jax.fixes import arrays as array_fixes
from flake8_jax.library import arrays
from flake8_jax.library.names import last_part
from flake8_jax.rules.base import Calls, FixBuilder, Rule, callee_name
from flake8_jax.source import syntax

_MAKE_STATIC = "Compute it from shapes or Python numbers, or make the argument static"


class ConcretizedTracer(Rule):
    code = "JAX502"
    calls = Calls.TRACED
    raises = True
    follows_imports = True

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if type(call.callee) is Member:
            self._check_method(call, call.callee)
        elif call.name.startswith("jax."):
            self._check_sizes(call)
        elif call.name:
            self._check_conversion(call)

    def _check_method(self, call: Call, method: Member) -> None:
        if method.name in arrays.CONCRETIZING_METHODS and _hides(method.owner, Level.ABSTRACT):
            self._report(call.node, f"`.{method.name}()`", None, "Keep it as an array")
        elif method.name == "reshape" and is_jax(method.owner):
            self._check_given(call, call.arguments.positional, Level.ABSTRACT, _MAKE_STATIC)

    def _check_conversion(self, call: Call) -> None:
        name, given = call.name, call.arguments.positional
        if name.removeprefix("numpy.") in arrays.NUMPY_CONCRETIZING and name.startswith("numpy."):
            remedy = f"Use jnp.{name.removeprefix('numpy.')}"
            if f"jax.{name}" in arrays.SIZE_PARAMETERS and last_part(name) in arrays.FROM_SIZES:
                self._check_given(call, given[:1], Level.ABSTRACT, _MAKE_STATIC)
            else:
                fix = partial(array_fixes.use_jax_numpy, self.facts, call)
                self._check_given(call, given, Level.DIFFERENTIATED, remedy, fix)
        elif name.startswith("math.") and name not in arrays.MATH_ACCEPTING:
            level = Level.ABSTRACT if name in arrays.MATH_ROUNDING else Level.DIFFERENTIATED
            self._check_given(call, given, level, "Use jax.numpy")
        elif name in arrays.PYTHON_CONCRETIZING:
            level = Level.DIFFERENTIATED if name == "builtins.float" else Level.ABSTRACT
            remedy = (
                "Use lax.fori_loop, or make it static" if "range" in name else "Keep it as an array"
            )
            self._check_given(call, given, level, remedy)
        elif name in arrays.PYTHON_COMPARING and "key" not in call.arguments.keywords:
            # One argument is iterated, so only an array is sure to hold traced values.
            sure = [each for each in given if len(given) > 1 or type(each.value) is Array]
            self._check_given(call, sure, Level.ABSTRACT, "Use its jax.numpy counterpart")

    def _check_sizes(self, call: Call) -> None:
        arguments = call.arguments
        if (
            arguments.is_open
            or call.crossings
            or not arrays.SIZE_OVERRIDES.isdisjoint(arguments.keywords)
        ):
            return
        for position, keyword in arrays.SIZE_PARAMETERS.get(call.name, ()):
            if size := arguments.get(position, keyword):
                self._check_given(call, [size], Level.ABSTRACT, _MAKE_STATIC)
        keyword = arrays.DATA_DEPENDENT_SIZE.get(call.name, "")
        is_selection = call.name.endswith(".where") and len(arguments.all()) > 1
        if keyword and keyword not in arguments.keywords and not is_selection:
            if _hides(arguments.value(0), Level.ABSTRACT):
                self.report(
                    call.node,
                    f"the size of the result of `{callee_name(call)}` depends on data that is "
                    f"traced under {self.transform}, so it raises. Give it `{keyword}=`",
                )

    def _check_given(
        self,
        call: Call,
        given: list[Argument],
        level: Level,
        remedy: str,
        fix: FixBuilder | None = None,
    ) -> None:
        for argument in given:
            if _hides(argument.value, level):
                node = argument.site.node if argument.site else None
                self._report(call.node, f"`{callee_name(call)}`", node, remedy, fix)
                return

    def visit_Subscript(self, node: cst.Subscript) -> None:
        owner = self.value(node.value)
        for part in (element.slice for element in node.slice):
            if type(part) is cst.Slice:
                for bound in (part.lower, part.upper, part.step):
                    if _hides(self.value(bound), Level.ABSTRACT) and _is_indexable(owner):
                        self._report(node, "a slice", bound, "Use lax.dynamic_slice, or a mask")
            elif type(part) is cst.Index and _hides(
                index := self.value(part.value), Level.ABSTRACT
            ):
                if _is_host_sequence(owner) and type(index) is not Container:
                    remedy = f"Make `{syntax.brief(node.value)}` a JAX array"
                    self._report(node, "indexing a list or NumPy array", part.value, remedy)
                elif type(index) is Array and index.dtype == "bool" and not index.is_scalar:
                    if isinstance(owner, Array | Tree):
                        self._report(node, "a boolean mask", part.value, "Use jnp.where")

    def _report(
        self,
        at: cst.CSTNode,
        user: str,
        value: cst.CSTNode | None,
        remedy: str,
        fix: FixBuilder | None = None,
    ) -> None:
        what = f"`{syntax.brief(value)}`" if value else "this array"
        message = f"{user} needs the value of {what}, which is traced under {self.transform}"
        self.report(at, f"{message}, so it raises. {remedy}", fix)


def _hides(value: Value, level: Level) -> bool:
    """Whether this is, or holds, a value traced to at least `level`."""
    if type(value) is Container:
        return value.kind in ("tuple", "list") and any(_hides(p, level) for p in parts_of(value))
    return isinstance(value, Array | Tree) and value.level >= level


def _is_host_sequence(value: Value) -> bool:
    if type(value) is Container:
        return value.kind in ("list", "tuple")
    return type(value) is Array and value.library is Library.NUMPY


def _is_indexable(value: Value) -> bool:
    """Not a ref or another object that may take traced slices."""
    return isinstance(value, Array | Tree | Container) or getattr(value, "name", "") == "at"
