"""Calling a value."""

from flake8_jax.evaluation.instances import Instances
from flake8_jax.evaluation.runner import Runner
from flake8_jax.library.transforms import CONTROL_FLOW
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Context, Role, Target
from flake8_jax.model.lattice import join_all, reborn, widen
from flake8_jax.model.sight import LostSight
from flake8_jax.model.signatures import Arguments, is_left_to_subclasses, signature_of
from flake8_jax.model.values import (
    MAYBE_TRACED,
    UNKNOWN,
    Argument,
    Clock,
    Either,
    External,
    Function,
    Instance,
    Level,
    Member,
    Method,
    Partial,
    Transformed,
    Tree,
    Value,
    is_active,
    is_jax,
    level_of,
    made_of,
    unwrap,
)
from flake8_jax.semantics import dispatch, methods, tracers, transforms
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site
from flake8_jax.source.syntax import named_parameters


class Invoker:
    def __init__(self, runner: Runner, instances: Instances) -> None:
        self._runner = runner
        self._instances = instances

    def invoke(self, call: Call, callee: Value, arguments: Arguments, context: Context) -> Value:
        """Call `callee`, noting on `call` everything that it passes through and reaches."""
        if type(callee) is External:
            self._runner.library_calls.add(callee.name)
            return dispatch.invoke(self._runner, call, callee, arguments, context)
        if type(callee) is Function:
            if callee.has_own_derivative:
                return self._with_own_derivative(call, callee, arguments, context)
            return self._function(call, callee, arguments, context)
        if type(callee) is Method:
            receiver = Argument(callee.receiver, _receiver_site(call, callee))
            return self.invoke(call, callee.function, arguments.after(receiver), context)
        if type(callee) is Member:
            return methods.invoke(self._runner, call, callee, arguments, context)
        if type(callee) is Transformed:
            return transforms.invoke(self._runner, call, callee, arguments, context)
        if type(callee) is Partial:
            return self.invoke(call, callee.function, _merged(callee, arguments), context)
        if type(callee) is Class:
            return Instance(self._instances.construct(call, callee, arguments, context), call.birth)
        if type(callee) is Instance and (method := callee.cls.lookup("__call__")):
            return self.invoke(call, Method(method, callee), arguments, context)
        if type(callee) is Either:
            options = _fitting(callee.options, arguments)
            return join_all([self.invoke(call, each, arguments, context) for each in options])
        call.lost_sight = LostSight.UNKNOWN_CALLEE
        return _of_unseen_code(call, callee, arguments, context)

    def _function(
        self, call: Call, function: Function, arguments: Arguments, context: Context
    ) -> Value:
        if is_left_to_subclasses(function, arguments.value(0)):
            call.lost_sight = LostSight.ABSTRACT_METHOD
            return _of_unseen_code(call, function, arguments, context)
        entered = self._runner.enter(function, arguments, context)
        if isinstance(entered, LostSight):
            call.lost_sight = entered
            return made_of(*arguments.values()) if context.tracing else UNKNOWN
        frame, bound = entered
        frame.callers.append(call)
        call.targets.append(Target(frame, bound, Role.CALLED))
        result = frame.result
        if type(result) is Clock and result.read.frame is frame:
            return Clock(call)
        if function.memoised:
            return reborn(widen(result), None)
        return reborn(result, call.birth, made_in=frame)

    def _with_own_derivative(
        self, call: Call, function: Function, arguments: Arguments, context: Context
    ) -> Value:
        """Differentiation does not look inside the function, and runs its rule instead."""
        primals = arguments.map(lambda _, value: tracers.without_gradient(value))
        result = self._function(call, function, primals, context)
        if not any(map(is_active, arguments.values())):
            return result
        for rule in self._runner.derivative_rules.get(function.node, ()) if context.staged else ():
            if (signature := signature_of(rule)) and len(signature.positional) >= 2:
                values = [UNKNOWN] * (len(signature.positional) - 2) + [Tree(Level.ABSTRACT)] * 2
                self.invoke(call.aside(), rule, Arguments(list(map(Argument, values)), {}), context)
        level = max(map(level_of, arguments.values()))
        return tracers.traced(result, max(level, level_of(result)), only_arrays=True, active=True)


def _fitting(options: tuple[Value, ...], arguments: Arguments) -> list[Value]:
    """The callees that a call may be meant for. The test that picked one often picks the call."""
    # Beside `lax.scan` or the like, the others are Python's stand-ins, for running without JAX.
    if of_lax := [each for each in options if type(each) is External and each.name in CONTROL_FLOW]:
        return [min(of_lax, key=lambda each: each.name)]
    fits = [_fits(option, arguments) for option in options]
    is_telling = any(fits)
    return [o for o, fit in zip(options, fits, strict=True) if fit is not False or not is_telling]


def _fits(callee: Value, arguments: Arguments) -> bool | None:
    """False if it rejects the arguments, or is given an array for a flag, a count or a name."""
    signature = signature_of(callee)
    method = callee.cls.lookup("__call__") if type(callee) is Instance else None
    function = unwrap(method or callee)
    if signature is None or arguments.is_open or type(function) is not Function:
        return None
    if function.wraps:
        return None  # the wrapper may supply arguments
    bound = signature.bind(arguments)
    plain = [
        bound[each.name.value].value
        for each in named_parameters(function.node)
        if each.name.value in bound and each.annotation
        if syntax.dotted(each.annotation.annotation) in ("bool", "int", "str")
    ]
    return signature.accepts(arguments) and not any(map(is_jax, plain))


def _merged(partial: Partial, arguments: Arguments) -> Arguments:
    # After a `*` of unknown length, only a library's handlers can do with unknown positions.
    is_placed = not partial.is_open or type(partial.function) is External
    return Arguments(
        [*partial.positional, *(arguments.positional if is_placed else [])],
        dict(partial.keywords) | arguments.keywords,
        arguments.is_open or partial.is_open,
    )


def _of_unseen_code(call: Call, callee: Value, arguments: Arguments, context: Context) -> Value:
    if context.tracing is None:
        return UNKNOWN
    # A gradient flows through `model(x)` and `model.apply(params, x)`, whatever the model is.
    weights = arguments.value(0) if call.method_name in ("apply", "apply_fn") else callee
    if is_active(weights):
        return Tree(level_of(weights), active=True)
    receiver = call.frame.value(call.receiver)
    if context.staged and type(receiver) is Instance and receiver.cls.is_module:
        return MAYBE_TRACED  # as from `self.param(...)` or `self.make_rng(...)`
    return made_of(callee, *arguments.values())


def _receiver_site(call: Call, method: Method) -> Site | None:
    is_direct = call.receiver and call.frame.value(call.receiver) is method.receiver
    return call.frame.site(call.receiver) if call.receiver and is_direct else None
