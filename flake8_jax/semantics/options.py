"""Command-line options, whose defaults are the usual values of a program's settings."""

from flake8_jax.library import options as table
from flake8_jax.model.classes import Class
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import Const, Container, External, Instance, Scalar, Value, integer
from flake8_jax.semantics.registry import handles


def _note_default(evaluator: Evaluator, name: Value, default: Value) -> None:
    if type(name) is Const and isinstance(name.value, str) and integer(default) is not None:
        attribute = name.value.lstrip("-").replace("-", "_")
        evaluator.options[attribute] = Scalar(int, usual=integer(default))


@handles(table.ARGUMENT_ADDERS)
def _add_argument(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> None:
    flags = [each.value for each in arguments.positional]
    long = [flag for flag in flags if str(getattr(flag, "value", "")).startswith("--")]
    dest = arguments.keywords.get("dest")
    for name in [dest.value] if dest else (long or flags)[:1]:
        _note_default(evaluator, name, arguments.value(None, "default"))


@handles(table.FLAG_DEFINER)
def _define_flag(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> None:
    _note_default(evaluator, arguments.value(0, "name"), arguments.value(1, "default"))


@handles(f"{table.PARSER}.parse_args", f"{table.PARSER}.parse_known_args")
def _parse_args(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    parsed = External(table.PARSED, birth=call.birth, fields=tuple(evaluator.options.items()))
    return Container("tuple", (parsed, Container("list"))) if "known" in callee.name else parsed


@handles(table.DATACLASS_PARSERS)
def _parse_dataclass(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    cls = arguments.value(0, "config_class")
    return Instance(cls.generic) if type(cls) is Class else None
