"""Write flake8_jax/library/samplers.tsv from the installed JAX. Run it when JAX makes a release.

    python scripts/samplers.py

Each sampler is traced, and its jaxpr is followed from the key to every primitive that makes bits.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

from flake8_jax import library

# A sampler that rejects candidates splits without end. Its first passes are enough to meet it.
_DEEPEST = 3
_PASSES = 2

# A value for each parameter that has no default, by its name.
_REQUIRED: dict[str, Any] = {
    **dict.fromkeys(["a", "b", "df", "dfden", "dfnum", "lam", "loc", "mean", "scale"], 2.0),
    **dict.fromkeys(["concentration", "right", "upper"], 2.0),
    **dict.fromkeys(["left", "lower"], 0.0),
    **dict.fromkeys(["alpha", "logits"], np.ones(3)),
    **dict.fromkeys(["d", "maxval", "n", "x"], 3),
    **dict.fromkeys(["in_channels", "out_channels", "kernel_size", "num_spatial_dims"], 1),
    **dict.fromkeys(["in_features", "out_features", "in_size", "out_size", "width_size"], 1),
    **dict.fromkeys(["input_size", "hidden_size", "num_heads", "query_size", "depth"], 1),
    "minval": 0,
    "mode": 1.0,
    "p": 0.5,
    "shape": (),
}
_SPECIAL: dict[str, dict[str, Any]] = {
    "choice": {"a": 3},
    "multinomial": {"p": np.ones(2) / 2},
    "multivariate_normal": {"mean": np.ones(2), "cov": np.eye(2)},
    "Embedding": {"num_embeddings": 1, "embedding_size": 1},
    "variance_scaling": {"scale": 1.0, "mode": "fan_in", "distribution": "normal"},
}
# The options that change which keys `choice` draws from.
_CHOICES: dict[str, Any] = {"p": np.ones(3) / 3, "replace": False}
_NOT_SAMPLERS = {"clone", "fold_in", "split", "constant", "ones", "zeros", "SpectralNorm"}


class _Tree:
    """Follows keys through a jaxpr. An array of keys is an array of places in `_paths`."""

    def __init__(self) -> None:
        self._paths: list[tuple[str, ...]] = [()]
        self.drawn: set[tuple[str, ...]] = set()

    def run(self, jaxpr: Jaxpr, arguments: Sequence[Any]) -> list[Any]:
        """The keys that a jaxpr returns, with None for every other result."""
        keys = dict(zip(jaxpr.invars, arguments, strict=True))

        def read(atoms: Sequence[Any]) -> list[Any]:
            return [None if isinstance(each, Literal) else keys.get(each) for each in atoms]

        for equation in jaxpr.eqns:
            given = read(equation.invars)
            if any(each is not None for each in given):
                keys.update(zip(equation.outvars, self._apply(equation, given), strict=False))
        return read(jaxpr.outvars)

    def _apply(self, equation: JaxprEqn, given: list[Any]) -> list[Any]:
        name, options = equation.primitive.name, equation.params
        if name == "random_split":
            (count,) = options["shape"]
            return [np.stack([self._below(given[0], str(i)) for i in range(count)], axis=-1)]
        if name in ("random_bits", "random_gamma", "random_poisson"):
            # A sampler's own primitive splits the key in a way that nothing else does.
            own = name.removeprefix("random_")
            sources = given[0] if own == "bits" else self._below(given[0], own)
            self.drawn.update(self._paths[each] for each in np.ravel(sources))
            return []
        if name == "while":
            start = options["cond_nconsts"]
            end = start + options["body_nconsts"]
            carry = given[end:]
            for _ in range(_PASSES):
                carry = self.run(options["body_jaxpr"].jaxpr, given[start:end] + carry)
            return carry
        if name == "scan":
            body = options["jaxpr"].jaxpr
            # Releases count the constants and the carry in other ways, but keep their shapes.
            pairs: Iterator[tuple[Any, Any]] = zip(equation.invars, body.invars, strict=True)
            end = sum(outer.aval.ndim == inner.aval.ndim for outer, inner in pairs)
            for step in range(options["length"]):
                items = [None if each is None else each[step] for each in given[end:]]
                self.run(body, given[:end] + items)
            return []
        if inner := list(jaxprs_in_params(options)):
            return [self.run(each, given[name == "cond" :]) for each in inner][-1]
        if name.startswith("random_"):
            raise NotImplementedError(name)
        # What is left only moves keys about, as it would any numbers.
        operands = [
            jnp.ones(atom.aval.shape, atom.aval.dtype) if each is None else each  # type: ignore[attr-defined]
            for atom, each in zip(equation.invars, given, strict=True)
        ]
        moved = equation.primitive.bind(*operands, **options)  # type: ignore[no-untyped-call]
        return list(map(np.asarray, moved if equation.primitive.multiple_results else [moved]))

    def _below(self, keys: Any, step: str) -> Any:
        first = len(self._paths)
        self._paths += [(*self._paths[each], step) for each in np.ravel(keys)]
        return np.arange(first, len(self._paths), dtype=np.int32).reshape(np.shape(keys))


def paths(sampler: Callable[[Any], Any]) -> str:
    """The keys that a function draws from: `key` for its own, `key.1` for `split(key)[1]`."""
    traced = jax.make_jaxpr(lambda key: eqx.filter(sampler(key), eqx.is_array))
    tree = _Tree()
    tree.run(traced(jax.random.key(0)).jaxpr, [np.int32(0)])
    return " ".join(sorted(".".join(["key", *p]) for p in tree.drawn if len(p) <= _DEEPEST))


def _public(module: object) -> Iterator[tuple[str, Any, list[str]]]:
    """Each function or class, given its required arguments but the key; and its parameters."""
    for name, function in inspect.getmembers(module, callable):
        if name.startswith("_") or name in _NOT_SAMPLERS:
            continue
        declared = function.__init__ if inspect.isclass(function) else function
        parameters = inspect.signature(declared).parameters
        required = [each.name for each in parameters.values() if each.default is each.empty]
        known = {each: _REQUIRED[each] for each in required if each in _REQUIRED}
        yield name, partial(function, **known | _SPECIAL.get(name, {})), list(parameters)


def _samplers() -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, function, parameters in _public(jax.random):
        if parameters[:1] == ["key"]:
            yield f"jax.random.{name}", function
        for option, value in _CHOICES.items() if name == "choice" else ():
            yield f"jax.random.choice({option}=)", partial(function, **{option: value})
    for name, factory, _ in _public(jax.nn.initializers):
        if name.islower():
            yield f"jax.nn.initializers.{name}()", partial(factory(), shape=(1, 1, 1))
    for name, layer, parameters in _public(eqx.nn):
        if name[0].isupper() and "key" in parameters:
            yield f"equinox.nn.{name}", layer


def rows() -> list[str]:
    return [f"{name}\t{paths(partial(_call, sampler))}" for name, sampler in _samplers()]


def _call(sampler: Callable[..., Any], key: Any) -> Any:
    return sampler(key=key)


if __name__ == "__main__":
    title = f"# Generated by scripts/samplers.py from JAX {jax.__version__}"
    text = "\n".join([f"{title} and Equinox {eqx.__version__}", *rows(), ""])
    Path(library.__file__).with_name("samplers.tsv").write_text(text, "utf-8", newline="\n")
