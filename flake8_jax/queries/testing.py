"""Whether code belongs to a test, by the conventions of pytest and unittest."""

from flake8_jax.library.names import words
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import Function
from flake8_jax.source import syntax

_RUNNERS = words("pytest hypothesis")
_FIXTURES = words("benchmark capfd caplog capsys monkeypatch recwarn request tmp_path tmpdir")


def is_test(frame: Frame) -> bool:
    """Whether this code lies in a file of tests, or in a function that is written as a test."""
    functions = (each.function for each in frame.enclosing() if each.function)
    return frame.unit.module.is_test or any(map(_is_test_function, functions))


def tests_an_error(frame: Frame) -> bool:
    """Whether this code lies in a test that expects an exception, perhaps outside its `with`."""
    is_named = any(_is_test_name(f.function.name) for f in frame.enclosing() if f.function)
    return (is_named or is_test(frame)) and any("raises" in w.lower() for w in frame.unit.words)


def _is_test_function(function: Function) -> bool:
    owner = function.closure.owner
    if owner:
        bases = (syntax.dotted(base.value) for cls in owner.lineage for base in cls.node.bases)
        if any(name and name.endswith("TestCase") for name in bases):
            return True
        if not owner.name.startswith("Test") or owner.defines("__init__"):
            return False
    return _is_test_name(function.name) and _runner_can_call(function, bool(owner))


def _is_test_name(name: str) -> bool:
    return name.startswith("test") and name[4:5] in "_" + name[4:5].upper()


def _runner_can_call(function: Function, is_method: bool) -> bool:
    """A runner passes only fixtures and listed cases, unlike the caller of `test_step(batch)`."""
    parameters = syntax.named_parameters(function.node)[is_method:]
    if all(each.default or each.name.value in _FIXTURES for each in parameters):
        return True
    imports = function.closure.unit.module.imports.values()
    packages = {each.module.partition(".")[0] for group in imports for each in group}
    return not function.closure.function and not _RUNNERS.isdisjoint(packages)
