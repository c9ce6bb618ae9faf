"""The libraries' containers of layers."""

from flake8_jax.library import objects
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.lattice import join_all
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import UNKNOWN, Container, External, Value, made_of, parts_of
from flake8_jax.semantics import containers
from flake8_jax.semantics.registry import handles


@handles(objects.HOLDERS)
def _holder(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    if arguments.positional:
        return arguments.value(0)
    if callee.name.endswith("List") and not arguments.is_open:
        return Container("list", (), depth=context.depth)
    if callee.name.endswith("Dict") and not arguments.is_open:
        items, keys = tuple(arguments.values()), tuple(arguments.keywords)
        return containers.container("dict", items, context.depth, keys)
    return None


@handles(objects.SEQUENTIALS)
def _sequential(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    layers = arguments.value(0, "layers")
    if callee.name == "flax.nnx.Sequential":
        listed = containers.container("list", tuple(arguments.values()))
        element = join_all([*arguments.values(), arguments.rest])
        layers = Container("list", element=element) if arguments.is_open else listed
    own = tuple([each for each in arguments.values() if type(each) is not External])
    return External(f"{callee.name}()", own, call.birth, (("layers", layers),))


@handles(f"{name}()" for name in objects.SEQUENTIALS)
def _in_turn(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    layers = dict(callee.fields).get("layers", UNKNOWN)
    if type(layers) is not Container:
        return made_of(*arguments.values())
    result = arguments.value(0)
    for layer in parts_of(layers):
        result = evaluator.call(call.aside(), layer, arguments, context, Role.CALLED)
        # How a tuple or a dict is handed on differs from library to library.
        arguments = given(result) if type(result) is not Container else given()
        arguments.is_open = True
    return result if layers.items is not None else made_of(result)
