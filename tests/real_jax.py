"""Runs program texts on the installed JAX, so that a test can tie a finding to its harm."""

import contextlib
import sys
import textwrap
import types
from unittest import mock

import jax
import jax.extend

from flake8_jax.engine import check
from flake8_jax.settings import Settings

PRELUDE = """\
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random

"""
COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"


def program(*parts):
    """The usual imports, then each part without its indentation."""
    return PRELUDE + "\n".join(textwrap.dedent(part) for part in parts)


def run(text, **names):
    """Run a program as a fresh module that starts with `names`, and return that module."""
    module = types.ModuleType("program")
    vars(module).update(names)
    # dataclasses and flax look a class's module up by name.
    previous = sys.modules.get(module.__name__)
    sys.modules[module.__name__] = module
    try:
        exec(compile(text, "<program>", "exec"), vars(module))
    finally:
        if previous is None:
            del sys.modules[module.__name__]
        else:
            sys.modules[module.__name__] = previous
    return module


def codes(text, **settings):
    """The sorted codes that the linter reports for a program."""
    return sorted(finding.code for finding in check(text, None, Settings(**settings)))


@contextlib.contextmanager
def recorded_compiles():
    """Yield a list that gains the function's name each time XLA compiles one."""
    names = []

    def listener(event, duration, **details):
        if event == COMPILE_EVENT:
            names.append(details.get("fun_name", ""))

    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)


def count_compiles(text, name):
    """How often running a program compiles the function called `name`."""
    with recorded_compiles() as names:
        run(text)
    return names.count(f"jit({name})")


def count_equations(function, *arguments):
    """The size of the program that JAX would compile, with the programs nested in it."""

    def size(jaxpr):
        return len(jaxpr.eqns) + sum(size(inner) for inner in jax.extend.core.subjaxprs(jaxpr))

    return size(jax.make_jaxpr(function)(*arguments).jaxpr)


def at_each_clock_read(text, observe):
    """Run a program, and return `observe(its globals)` for each call of `time.perf_counter`."""
    seen = []

    def perf_counter():
        seen.append(observe(sys._getframe(1).f_globals))
        return float(len(seen))

    clock = mock.Mock(perf_counter=perf_counter)
    run(text.replace("import time\n", "\n"), time=clock)
    return seen
