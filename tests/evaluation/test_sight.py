"""Programs that hand a tracer to `probe` in a roundabout way. Real JAX says whether they do."""

import sys
import textwrap
import types

import jax
import pytest

from flake8_jax import engine
from flake8_jax.library.transforms import MODULE_CALL
from flake8_jax.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore")
PRELUDE = """\
def probe(x):
    if x.sum() > 0:
        return x
    return -x
import collections, contextlib, dataclasses, enum, functools, itertools, operator, pickle
import types, typing, unittest.mock
import attrs, einops, haiku as hk, jax, numpy as np, numpyro, optax
import equinox as eqx, flax.linen as nn, jax.numpy as jnp
from flax import nnx, struct
from flax.training.train_state import TrainState
x = jnp.ones(2)
unknown = lambda value: pickle.loads(pickle.dumps(value))
class Net(eqx.Module):
    scale: jax.Array
    def __call__(self, x, key=None):
        return probe(x)
class Layer(nnx.Module):
    def __call__(self, x):
        return probe(x)
"""
TRACED = {
    "result of an outside call": "jax.jit(probe)(unknown(x))",
    "einops": "jax.jit(lambda x: probe(einops.rearrange(x, 'a -> a 1')))(x)",
    "optax.losses": "jax.jit(lambda x: probe(optax.losses.log_cosh(x)))(x)",
    "any layer": """
        norm = nnx.RMSNorm(2, rngs=nnx.Rngs(0))
        jax.jit(lambda x: probe(norm(x)))(x)
    """,
    "unseen code": "jax.jit(lambda x: probe(unknown([abs])[0](x) * 2))(x)",
    "field of an unknown record": """
        Batch = collections.namedtuple("Batch", "inputs")
        jax.jit(lambda batch: probe(batch.inputs))(unknown(Batch(x)))
    """,
    "function in a named tuple": """
        jax.jit(collections.namedtuple("Network", "init, apply")(None, probe).apply)(x)
    """,
    "overloaded operator": """
        class Vector:
            def __init__(self, data):
                self.data = data
            def __add__(self, other):
                return Vector(self.data + other.data)
            def __rmul__(self, factor):
                return probe(factor * self.data)
        jax.jit(lambda x: 2 * (Vector(x) + Vector(x)))(x)
    """,
    "overloaded index": """
        class Table:
            def __getitem__(self, where):
                return probe(where)
        jax.jit(lambda x: Table()[x])(x)
    """,
    "next of an object": """
        class Stream:
            def __next__(self):
                return jnp.ones(2)
        jax.jit(lambda: probe(next(Stream())))()
    """,
    "an argument that defaults to None": """
        @jax.jit
        def step(x, weights=None):
            return probe(jnp.ones(2) if weights is None else weights)
        globals()["step"](x)
    """,
    "map": "jax.jit(lambda x: list(map(probe, [x, x])))(x)",
    "filter": "jax.jit(lambda x: probe(next(filter(lambda a: a.ndim, [x, x]))))(x)",
    "reduce": "jax.jit(lambda x: functools.reduce(lambda a, b: probe(b), [x, x]))(x)",
    "tree.reduce": "jax.jit(lambda x: jax.tree.reduce(lambda a, b: probe(b), x, 0))(x)",
    "operator": "jax.jit(lambda x: probe(operator.add(divmod(round(x.sum()), 2)[0], 1)))(x)",
    "itertools": """
        def energy(x):
            for a, b in itertools.combinations(itertools.chain([x], [x]), 2):
                probe(a)
        jax.jit(energy)(x)
    """,
    "cast": "jax.jit(lambda x: probe(typing.cast(jax.Array, x)))(x)",
    "namespace": "jax.jit(types.SimpleNamespace(apply=probe).apply)(x)",
    "context manager": """
        @contextlib.contextmanager
        def doubled(x):
            yield 2 * x
        @jax.jit
        def step(x):
            with doubled(x) as y:
                return probe(y)
        step(x)
    """,
    "method by a formatted name": """
        class Solver:
            def __init__(self, method):
                self.method = method
            def _euler(self, x):
                return probe(x)
            def step(self, x):
                return getattr(self, f"_{self.method}")(x)
        jax.jit(Solver("euler").step)(x)
    """,
    "function added later": """
        class System:
            def __init__(self):
                self.forces = []
            def add(self, force):
                self.forces.append(force)
            def total(self, x):
                return sum(force(x) for force in self.forces)
        system = System()
        system.add(probe)
        jax.jit(system.total)(x)
    """,
    "own step of an optimizer": """
        own = optax.GradientTransformation(lambda p: (), lambda g, s, p=None: (probe(g), s))
        optimizer = optax.chain(own, optax.sgd(1))
        jax.jit(lambda g: optimizer.update(g, optimizer.init(g)))(x)
    """,
    "program_id": """
        from jax.experimental import pallas as pl
        kernel = lambda out: probe(pl.program_id(0))
        pl.pallas_call(kernel, out_shape=x, grid=(1,), interpret=True)()
    """,
    "function or unknown": "jax.jit(probe if unknown(True) else unknown(abs))(x)",
    "nnx.List": """
        class Stack(nnx.Module):
            def __init__(self):
                self.layers = nnx.List([])
                for _ in range(2):
                    self.layers.append(Layer())
        nnx.jit(lambda model, x: model.layers[0](x))(Stack(), x)
    """,
    "nnx.Sequential": "jax.jit(nnx.Sequential(*[nnx.relu, *[Layer() for _ in range(2)]]))(x)",
    "eqx.nn.Sequential": "eqx.filter_jit(lambda m, x: m(x))(eqx.nn.Sequential([Net(x)]), x)",
    "partition and a map": """
        arrays, rest = eqx.partition(Net(x), eqx.is_array)
        jax.jit(lambda a, x: eqx.combine(jax.tree.map(jnp.abs, a), rest)(x))(arrays, x)
    """,
    "map over a module": "jax.jit(lambda m, x: jax.tree.map(jnp.abs, m)(x))(Net(x), x)",
    "unflatten": """
        leaves, structure = jax.tree.flatten(Net(x))
        jax.jit(lambda leaves, x: jax.tree.unflatten(structure, leaves)(x))(leaves, x)
    """,
    "graphdef": """
        graph, state = nnx.graphdef(Layer()), nnx.state(Layer())
        jax.jit(lambda graph, state, x: nnx.merge(graph, state)(x))(graph, state, x)
    """,
    "model in a train state": """
        class Gate(nn.Module):
            def act(self, x):
                return probe(x)
        state = TrainState.create(apply_fn=Gate().apply, params={}, tx=optax.sgd(1))
        jax.jit(lambda state, x: state.apply_fn({}, x, method="act"))(state, x)
    """,
    "schedule in a train state": """
        state = TrainState.create(apply_fn=None, params={"w": x}, tx=optax.sgd(probe))
        jax.jit(lambda state: state.apply_gradients(grads=state.params))(state)
    """,
    "haiku": """
        def forward(x, scale=2):
            return probe(x) * scale
        jax.jit(hk.without_apply_rng(hk.transform(forward)).apply)({}, x)
    """,
    "one of two records": """
        @attrs.define
        class Network:
            apply: object
        jax.jit((Network(probe) if unknown(True) else Network(jnp.abs)).apply)(x)
    """,
    "a project's own decorator": """
        def record(cls):
            return jax.tree_util.register_dataclass(dataclasses.dataclass(cls))
        @record
        class State:
            board: object
        jax.jit(lambda state: probe(state.board))(State(x))
    """,
    "record made in a function": """
        def main():
            @struct.dataclass
            class State:
                board: object
            jax.jit(lambda state: probe(state.board))(State(x))
        main()
    """,
    "super in a class method": """
        class Base:
            @classmethod
            def create(cls):
                return cls()
        class Agent(Base):
            @classmethod
            def create(cls):
                return super().create()
            def act(self, x):
                return probe(x)
        jax.jit(Agent.create().act)(x)
    """,
    "method picked by name": """
        class Renderer:
            def __init__(self, kind):
                object.__setattr__(self, "render", getattr(self, f"render_{kind}"))
            def render_disc(self, x):
                return probe(x)
        jax.jit(Renderer(unknown("disc")).render)(x)
    """,
    "decorator from outside": """
        @unittest.mock.patch.dict({})
        def forward(x):
            return probe(x)
        jax.jit(forward)(x)
    """,
    "arguments beside an unknown dict": """
        def forward(*args, **options):
            return probe(*args, **options)
        jax.jit(lambda x: forward(x, **unknown({})))(x)
    """,
    "item of a generator": """
        def models():
            yield Net(x)
        for model in models():
            jax.jit(lambda x: model(x))(x)
    """,
    "after isinstance": """
        def forward(x):
            if isinstance(x, tuple):
                x = x[0]
            return probe(x)
        jax.jit(forward)(x)
    """,
    "is_leaf": "jax.jit(lambda t: jax.tree.map(probe, t, is_leaf=lambda n: n is None))([x])",
    "filter_jit": "eqx.filter_jit(probe)(unknown([x])[0])",
    "filter_vmap": "eqx.filter_vmap(probe, in_axes=eqx.if_array(0))(x)",
    "filter_eval_shape": "eqx.filter_eval_shape(probe, x)",
    "filter_jvp": "jax.jit(lambda x: eqx.filter_jvp(probe, (x,), (x,)))(x)",
    "nnx.eval_shape": "nnx.eval_shape(probe, x)",
    "checkify": "from jax.experimental import checkify\ncheckify.checkify(probe)(x)",
    "sparsify": "from jax.experimental import sparse\nsparse.sparsify(probe)(x)",
    "custom_vmap": """
        mapped = jax.custom_batching.custom_vmap(probe)
        mapped.def_vmap(print)
        mapped(x)
    """,
    "sequential_vmap": "jax.custom_batching.sequential_vmap(probe)(x)",
    "shard_map": """
        mesh = jax.make_mesh((1,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
        jax.shard_map(probe, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"))(x)
    """,
    "SVI.run": """
        @numpyro.handlers.scale(scale=2.0)
        def model():
            probe(numpyro.sample("a", numpyro.distributions.Normal()))
        def guide():
            numpyro.sample("a", numpyro.distributions.Normal(numpyro.param("m", 0.0)))
        svi = numpyro.infer.SVI(model, guide, numpyro.optim.SGD(1), numpyro.infer.Trace_ELBO())
        svi.run(jax.random.key(0), 1, progress_bar=False)
    """,
}
CONCRETE = {
    "a size from unseen code": """
        jax.jit(lambda x: x if unknown([len])[0](x) > 1 else -x)(x)
    """,
    "a static field of an unknown record": """
        @struct.dataclass
        class Batch:
            count: int = struct.field(pytree_node=False)
        jax.jit(lambda b: jnp.zeros(b.count) if b.count > 1 else 0)(unknown([Batch(2)])[0])
    """,
    "the call that is meant for the other model": """
        def plain(x, mask):
            return x * mask
        def repeated(x, times: int):
            return jnp.zeros(times)
        is_plain = unknown(True)
        model = plain if is_plain else repeated
        jax.jit(lambda x: model(x, x > 0))(x)
    """,
    "a property from outside": """
        class Agent:
            @types.DynamicClassAttribute
            def weights(self):
                return x
        jax.jit(lambda weights: weights)(Agent().weights)
    """,
    "several results of jit": """
        tones, _ = jax.jit(lambda m: jnp.linalg.eigh(m))(jnp.eye(2))
        probe(tones)
    """,
    "a sorted pair as a carry": """
        jax.lax.fori_loop(0, 2, lambda _, c: jax.lax.sort((-c[0], c[1])), (x, jnp.arange(2)))
    """,
    "a dtype by position": """
        jax.lax.fori_loop(0, 2, lambda _, c: c + jnp.identity(2, int), jnp.zeros((2, 2), int))
    """,
    "static enumerations": """
        @jax.tree_util.register_static
        class Mode(enum.Enum):
            FAST = 1
        class Result(eqx.Enumeration):
            good = "good"
        jax.jit(lambda mode, result: 1 if mode == Mode.FAST else 0)(Mode.FAST, Result.good)
    """,
    "a named tuple that flattens itself": """
        @jax.tree_util.register_pytree_node_class
        class Sized(typing.NamedTuple):
            size: int
            def tree_flatten(self):
                return (), self.size
            @classmethod
            def tree_unflatten(cls, size, leaves):
                return cls(size)
        jax.jit(lambda sized: jnp.zeros(sized.size))(Sized(2))
    """,
    "a field that is listed as static": """
        @dataclasses.dataclass
        class Sized:
            values: jax.Array
            size: int
        jax.tree_util.register_dataclass(Sized, ["values"], ["size"])
        jax.jit(lambda sized: jnp.zeros(sized.size))(Sized(x, 2))
    """,
    "sizes through map and reduce": """
        @jax.jit
        def pad(x):
            total = jax.tree.reduce(lambda n, leaf: n + leaf.size, {"w": x}, initializer=0)
            product = functools.reduce(operator.mul, x.shape)
            return jnp.zeros((total, product, max(map(len, [x, x]))))
        pad(x)
    """,
    "a map over what is not traced": """
        axes = unknown({"rows": np.arange(2)})
        def first(numbers: np.ndarray):
            return numbers.tolist()[0]
        jax.jit(lambda x: x.sum(jax.tree.map(first, axes)["rows"]))(x)
    """,
    "a default of None that callers replace": """
        @jax.jit
        def step(x, key=None):
            return jax.lax.cond(x[0] > 0, lambda k: jax.random.split(k)[0], lambda k: k, key)
        globals()["step"](x, jax.random.key(0))
    """,
    "a stand-in for lax": """
        if unknown(True):
            from jax.lax import cond
        else:
            def cond(test, yes, no):
                return yes() if test else no()
        jax.jit(lambda x: cond(x[0] > 0, lambda: x, lambda: -x))(x)
    """,
    "a flag after many runs": """
        def scaled(name, x, checks=False):
            return probe(x) if checks else x
        @jax.jit
        def run(x):
    """
    + "".join(f"        scaled('{n}', x)\n    " for n in range(30))
    + "    run(x)",
    "a suppressed error": """
        @jax.jit
        def checked(x):
            with contextlib.suppress(jax.errors.TracerBoolConversionError):
                probe(x)
        checked(x)
    """,
    "a tree of refs": """
        def clear(ref):
            ref[...] = 0 * ref[...]
        jax.jit(lambda refs: jax.tree.map(clear, refs))(jax.tree.map(jax.new_ref, {"w": x}))
    """,
    "no tangent from jit": """
        seen = {}
        def cost(w):
            squares, hits = jax.jit(lambda w: (w**2, (w > 0).astype(float)))(w)
            seen["hits"] = float(hits.mean())
            return squares.sum()
        jax.grad(cost)(x)
    """,
    "a keyword of pmap is not donated": """
        width = jnp.ones((1, 2))
        jax.pmap(lambda x, width: x * width, donate_argnums=1)(x=x[None], width=width)
        print(width)
    """,
    "a global that was NumPy's": """
        def clear():
            plate[0] = 0
        plate = np.ones(2)
        globals()["clear"]()
        plate = jnp.ones(2)
    """,
    "one eager step of SVI": """
        def model():
            probe(numpyro.sample("a", numpyro.distributions.Normal()))
        def guide():
            numpyro.sample("a", numpyro.distributions.Normal(numpyro.param("m", 0.0)))
        svi = numpyro.infer.SVI(model, guide, numpyro.optim.SGD(1), numpyro.infer.Trace_ELBO())
        svi.update(svi.init(jax.random.key(0)))
    """,
}


def run(text, monkeypatch):
    module = types.ModuleType("program")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(text, vars(module))


def errors(text):
    """Without those that rest only on what the users of a module may do."""
    found = engine.check(text, None, Settings())
    wanted = [each for each in found if each.code.startswith(("JAX0", "JAX5", "JAX7"))]
    sure = [each for each in wanted if MODULE_CALL.label not in each.message]
    return [(each.code, each.range.start.line) for each in sure]


def program(case):
    """Only the classes that it uses, since each module is traced for its own sake too."""
    head, *classes = PRELUDE.split("class ")
    used = [f"class {each}" for each in classes if f"{each.partition('(')[0]}(" in case]
    return "".join([head, *used, textwrap.dedent(case), "\n"])


@pytest.mark.parametrize("name", TRACED)
def test_the_tracer_is_followed(name, monkeypatch):
    text = program(TRACED[name])
    with pytest.raises(jax.errors.TracerBoolConversionError):
        run(text, monkeypatch)
    assert errors(text) == [("JAX501", 2)]


@pytest.mark.parametrize("name", CONCRETE)
def test_a_working_program_has_no_error(name, monkeypatch):
    text = program(CONCRETE[name])
    run(text, monkeypatch)
    assert errors(text) == []


@pytest.mark.parametrize("base", ["nn.Module", "nnx.Module", "eqx.Module", "hk.Module", "nn.Dense"])
def test_the_call_of_a_module_is_traced_but_its_flags_are_not(base):
    text = program(f"""
        class Gate({base}):
            def __call__(self, x, train, size):
                return probe(x), x if train and size > 1 else jnp.zeros(size)
            def describe(self, x):
                return float(jnp.sum(x))
    """)
    found = engine.check(text, None, Settings())
    assert [(each.code, each.range.start.line) for each in found] == [("JAX501", 2)]
