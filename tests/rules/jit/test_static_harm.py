"""JAX101, JAX102 and JAX108: what static self does on real JAX."""

import gc

import jax
import pytest
from real_jax import codes, count_compiles, program, run

from flake8_jax.engine import check
from flake8_jax.finding import Severity
from flake8_jax.settings import Settings

STATIC_SELF = """
    class Scaler:
        def __init__(self, rate):
            self.rate = rate

        @partial(jax.jit, static_argnums=0)
        def scale(self, x):
            return self.rate * x
"""
PYTREE_SELF = """
    @jax.tree_util.register_pytree_node_class
    class Scaler:
        def __init__(self, rate):
            self.rate = rate

        def tree_flatten(self):
            return (self.rate,), None

        @classmethod
        def tree_unflatten(cls, aux, children):
            self = object.__new__(cls)
            (self.rate,) = children
            return self

        @jax.jit
        def scale(self, x):
            return self.rate * x
"""


def test_static_self_compiles_for_each_instance():
    use = """
        for _ in range(3):
            Scaler(2.0).scale(1.0)
    """
    bad, good = program(STATIC_SELF, use), program(PYTREE_SELF, use)
    assert count_compiles(bad, "scale") == 3
    assert count_compiles(good, "scale") == 1
    assert (codes(bad), codes(good)) == (["JAX101"], [])


def test_static_self_keeps_the_instance_alive():
    use = """
        import weakref

        scaler = Scaler(2.0)
        scaler.scale(1.0)
        alive = weakref.ref(scaler)
        del scaler
    """
    bad, good = program(STATIC_SELF, use), program(PYTREE_SELF, use)
    kept, freed = run(bad), run(good)
    gc.collect()
    assert kept.alive() is not None
    assert freed.alive() is None
    assert (codes(bad), codes(good)) == (["JAX101"], [])


def test_static_self_keeps_the_first_value():
    use = """
        scaler = Scaler(2.0)
        scaler.scale(1.0)
        scaler.rate = 5.0
        result = scaler.scale(1.0)
    """
    bad, good = program(STATIC_SELF, use), program(PYTREE_SELF, use)
    assert run(bad).result == 2.0
    assert run(good).result == 5.0
    assert (codes(bad), codes(good)) == (["JAX102"], [])


def test_jitted_bound_method_keeps_the_first_value():
    text = """
        class Scaler:
            def __init__(self):
                self.rate = 2.0
                self.scale = jax.jit(self._scale)

            def _scale(self, rate):
                return {}

            def anneal(self):
                self.rate = 1.0

        scaler = Scaler()
        scaler.scale(scaler.rate)
        scaler.anneal()
        result = scaler.scale(scaler.rate)
    """
    bad, good = program(text.format("self.rate")), program(text.format("rate"))
    assert run(bad).result == 2.0
    assert run(good).result == 1.0
    assert (codes(bad), codes(good)) == (["JAX102"], [])


def test_jit_on_a_method_of_a_plain_class_raises():
    use = "result = Scaler(2.0).scale(3.0)"
    bad = program(STATIC_SELF.replace("partial(jax.jit, static_argnums=0)", "jax.jit"), use)
    good = program(PYTREE_SELF, use)
    with pytest.raises(TypeError, match="Scaler"):
        run(bad)
    assert run(good).result == 6.0
    assert (codes(bad), codes(good)) == (["JAX108"], [])


def test_the_level_follows_the_evidence():
    def levels(text):
        return [finding.level for finding in check(text, None, Settings())]

    assert levels(program(STATIC_SELF)) == [Severity.NOTE]
    assert levels(program(STATIC_SELF, "for _ in range(9): Scaler(2).scale(1)")) == [
        Severity.WARNING
    ]
    assert levels(program(BY_VALUE.format("np.ones(2)"))) == [Severity.ERROR]


BY_VALUE = """
    class Scaler:
        def __init__(self):
            self.rate = {}

        def __hash__(self):
            return hash(self.rate)

        def __eq__(self, other):
            return self.rate == other.rate

        @partial(jax.jit, static_argnums=0)
        def scale(self, x):
            return self.rate * x

    scaler = Scaler()
    result = scaler.scale(1.0)
"""


def test_a_hash_over_an_array_raises():
    bad, good = program(BY_VALUE.format("np.ones(2)")), program(BY_VALUE.format("2.0"))
    with pytest.raises(ValueError, match="hashable"):
        run(bad)
    assert run(good).result == 2.0
    assert (codes(bad), codes(good)) == (["JAX101"], [])


def test_a_hash_by_value_is_stale_in_the_releases_that_the_message_names():
    text = program(BY_VALUE.format("2.0"), "scaler.rate = 5.0\nresult = scaler.scale(1.0)")
    (finding,) = check(text, None, Settings())
    assert "JAX 0.10 (not 0.4 or 0.12)" in finding.message
    expected = {(0, 10): 2.0, (0, 12): 5.0}.get(jax.__version_info__[:2])
    assert expected is None or run(text).result == expected


def test_the_message_names_what_this_method_reads():
    text = program("""
        class Tracks:
            @property
            def points(self):
                return self._points

            def load(self, points, options):
                self._points, self.options = points, options

            @partial(jax.jit, static_argnums=0)
            def start(self):
                return self.points[0]

            @partial(jax.jit, static_argnums=0)
            def end(self):
                return self.points[1]

            @partial(jax.jit, static_argnums=0)
            def scaled(self, x):
                return x * self.options.get("scale", 1)
    """)
    found = [each for each in check(text, None, Settings(strict=True)) if each.code == "JAX102"]
    reads = [each.message.split("`")[3] for each in found]
    assert reads == ["self._points", "self._points", "self.options"]


def test_a_change_before_the_first_call_is_seen():
    text = program(STATIC_SELF, "scaler = Scaler(2.0)\nscaler.rate = 5.0\nresult = scaler.scale(1)")
    assert run(text).result == 5.0
    assert codes(text) == ["JAX101"]


def test_a_class_has_one_finding_with_its_other_methods_as_related_places():
    method = "    @partial(jax.jit, static_argnums=0)\n    def {}(self): ...\n"
    text = program("class Wide:\n" + "".join(map(method.format, "abc")))
    (finding,) = check(text, None, Settings())
    assert [each.message for each in finding.related] == ["`b` does the same", "`c` does the same"]
    assert codes(text, strict=True) == ["JAX101"] * 3


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("scaler.rate = 5.0", [(4, "JAX102")]),
        ("scaler.fill(5.0)", [(4, "JAX102")]),
        ("scaler.anneal()", [(4, "JAX102")]),  # nothing in the class gives `floor` a first value
        ("scaler.label = 5.0", []),
    ],
)
def test_an_importer_reports_the_changes_that_only_it_shows(tmp_path, change, expected):
    (tmp_path / "scalers.py").write_text(
        program("""
            class Scaler:
                def fill(self, rate):
                    self.rate = rate

                def anneal(self):
                    self.floor /= 2

                @partial(jax.jit, static_argnums=0)
                def scale(self, x):
                    return self.rate * x + self.floor
        """)
    )
    call = "scaler.scale(1)"
    text = f"from scalers import Scaler\nscaler = Scaler()\n{call}\n{change}\n{call}\n"
    found = check(text, tmp_path / "main.py", Settings())
    assert [(each.range.start.line, each.code) for each in found] == expected


def test_an_importer_leaves_to_the_class_what_its_own_file_shows(tmp_path):
    scalers = program("""
        class Scaler:
            def __init__(self):
                self.floor = 1.0

            def anneal(self):
                self.floor /= 2

            @partial(jax.jit, static_argnums=0)
            def scale(self, x):
                return x + self.floor
    """)
    (tmp_path / "scalers.py").write_text(scalers)
    text = "from scalers import Scaler\ns = Scaler()\ns.scale(1)\ns.anneal()\ns.scale(1)\n"
    assert codes(scalers) == ["JAX102"]
    assert check(text, tmp_path / "main.py", Settings()) == []
