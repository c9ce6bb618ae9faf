"""What one module of a JAX release binds, read from its source. Nothing is imported."""

import ast
import re
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

# Decorators that pass every keyword on as it is.
_TRANSPARENT = re.compile(
    r"(functools\.)?(partial\()?([\w.]+\.)?"
    r"(jit|export|api_boundary|_wraps|implements|set_module|contextmanager)\b"
)


class Signature(NamedTuple):
    positional: tuple[str, ...]
    keywords: frozenset[str]


class Binding(NamedTuple):
    """`target` is the dotted name that it stands for, or empty if it is defined here."""

    target: str = ""
    is_offered: bool = True  # and not merely imported for the module's own use
    signature: Signature | None = None


@dataclass
class Module:
    name: str
    is_package: bool
    bindings: dict[str, Binding] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    deprecations: dict[str, str] = field(default_factory=dict)  # each name's warning
    deprecated: dict[str, Binding] = field(default_factory=dict)  # those that only warn
    is_broken: bool = False  # importing it raises
    is_hooked: bool = False  # it has a `__getattr__` of its own
    is_facade: bool = False  # it offers all that it imports


@cache  # most files are the same in the next release
def read(source: str, name: str, is_package: bool) -> Module:
    body = ast.parse(source).body
    module = Module(name, is_package)
    module.is_broken = any(isinstance(node, ast.Raise) for node in body)
    defines = any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in body)
    module.is_facade = is_package or not defines
    _run(module, body)
    module.bindings = module.deprecated | module.bindings
    module.is_hooked = "__getattr__" in module.bindings and "_deprecations" not in source
    return module


def _run(module: Module, body: list[ast.stmt]) -> None:
    for node in body:
        match node:
            case ast.Import(names):
                for alias in names:
                    top = alias.name.partition(".")[0]
                    target = alias.name if alias.asname else top
                    module.bindings[alias.asname or top] = Binding(target, is_offered=False)
            case ast.ImportFrom():
                _import_from(module, node)
            case ast.FunctionDef(name) if _only_raises(node):
                module.bindings.pop(name, None)
            case ast.FunctionDef(name):
                module.bindings[name] = Binding(signature=_signature(node))
            case ast.ClassDef(name):
                module.bindings[name] = Binding()
            case ast.Assign([ast.Name("_deprecations")], ast.Dict() as table):
                _deprecate(module, table)
            case ast.AnnAssign(ast.Name("_deprecations"), _, ast.Dict() as table):
                _deprecate(module, table)
            case ast.Assign(_, ast.Call(ast.Attribute(_, "attach"), [_, ast.List(lazy)])):
                module.bindings |= {ast.literal_eval(each): Binding() for each in lazy}
            case ast.Assign([ast.Subscript(ast.Attribute(_, "modules"), ast.Constant(key))], value):
                if key == module.name:  # it puts another module in its own place
                    module.stars.append(_meaning(module, value).target)
            case ast.Assign([ast.Name(name)], ast.Call(wrapper, [ast.Name(wrapped)])) if (
                name == wrapped and _TRANSPARENT.match(ast.unparse(wrapper))
            ):
                pass
            case ast.Assign(targets, value):
                _assign(module, targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                _assign(module, [target], value)
            case ast.Delete(targets):
                for name in map(ast.unparse, targets):
                    module.bindings.pop(name, None)
            case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(_, "TYPE_CHECKING"), _, orelse):
                _run(module, orelse)
            case ast.If() | ast.Try() | ast.With() | ast.For():
                for handler in getattr(node, "handlers", ()):
                    _run(module, handler.body)
                _run(module, [*getattr(node, "orelse", ()), *node.body])


def _import_from(module: Module, node: ast.ImportFrom) -> None:
    parts = module.name.split(".")
    base = parts[: len(parts) - node.level + module.is_package] if node.level else []
    source = ".".join(filter(None, [*base, node.module]))
    for alias in node.names:
        if alias.name == "*":
            module.stars.append(source)
        else:
            is_passed_on = module.is_facade and source.startswith("jax")
            binding = Binding(f"{source}.{alias.name}", is_passed_on or alias.asname == alias.name)
            module.bindings[alias.asname or alias.name] = binding


def _assign(module: Module, targets: list[ast.expr], value: ast.expr) -> None:
    for name in (each for target in targets for each in ast.walk(target)):
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
            module.bindings[name.id] = _meaning(module, value)


def _meaning(module: Module, value: ast.expr) -> Binding:
    if not re.fullmatch(r"[A-Za-z_][\w.]*", dotted := ast.unparse(value)):
        return Binding()
    root, dot, rest = dotted.partition(".")
    if root not in module.bindings:
        return Binding()
    known = module.bindings[root]
    target = (known.target or f"{module.name}.{root}") + dot + rest
    return Binding(target, signature=None if dot else known.signature)


def _deprecate(module: Module, table: ast.Dict) -> None:
    """JAX's table of names that warn when they are used, or raise if their value is None."""
    for key, entry in zip(table.keys, table.values, strict=True):
        match key, entry:
            case ast.Constant(str(name)), ast.Tuple([message, value]):
                module.deprecations[name] = ast.unparse(message)
                if ast.unparse(value) != "None":
                    module.deprecated[name] = _meaning(module, value)
            case None, ast.Attribute(other, "_deprecations"):
                module.stars.append(_meaning(module, other).target)
            case _:
                module.stars.append("")  # built by code, so any name may be in it


def _only_raises(node: ast.FunctionDef) -> bool:
    """A stub that is left behind to explain a removal."""
    return [type(each) for each in node.body] == [ast.Raise] and "deprecat" in ast.unparse(node)


def _signature(node: ast.FunctionDef) -> Signature | None:
    """None if the function may take any keyword."""
    arguments = node.args
    if arguments.kwarg or not all(_TRANSPARENT.match(ast.unparse(d)) for d in node.decorator_list):
        return None
    keywords = {each.arg for each in (*arguments.args, *arguments.kwonlyargs)}
    for statement in node.body:
        match statement:
            case ast.If(ast.UnaryOp(ast.Not(), ast.Call(_, [ast.Name(name), kind])), [ast.Raise()]):
                keywords -= {name} if ast.unparse(kind) == "DeprecatedArg" else set()
    positional = tuple(each.arg for each in (*arguments.posonlyargs, *arguments.args))
    return Signature(positional, frozenset(keywords))
