"""What is seen of other modules."""

from flake8_jax import engine
from flake8_jax.evaluation.names import Names
from flake8_jax.settings import Settings

PROBE = "def probe(x):\n    return x if x.sum() > 0 else -x\n"


def codes(folder, **modules):
    """The findings of `main`, with those that it brings about in the other modules."""
    for name, text in modules.items():
        (folder / f"{name}.py").write_text(text)
    return [each.code for each in engine.check(modules["main"], folder / "main.py", Settings())]


def test_a_closure_is_followed_at_any_depth_of_a_trace(tmp_path):
    chain = "".join(f"def f{i + 1}(x):\n    return f{i}(x)\n" for i in range(5))
    rules = f"{PROBE}def f0(x):\n    return (lambda: probe(x))()\n{chain}"
    main = "import jax, rules\njax.jit(rules.f5)(1.0)\n"
    assert codes(tmp_path, rules=rules, main=main) == ["JAX501"]


def test_an_object_is_followed_out_of_a_factory(tmp_path):
    grids = f"""{PROBE}
class Grid:
    def update(self, x):
        return probe(x)
def sparse():
    return Grid()
def grid():
    return sparse()
"""
    main = "import jax, grids\njax.jit(grids.grid().update)(1.0)\n"
    assert codes(tmp_path, grids=grids, main=main) == ["JAX501"]


def test_a_function_is_followed_into_the_trainer_of_another_module(tmp_path):
    fitting = """import jax
class Trainer:
    def __init__(self, loss):
        self.loss = loss
    def fit(self):
        self.epoch()
    def epoch(self):
        jax.jit(lambda x: self.loss(x))(1.0)
"""
    main = "import fitting, losses\nfitting.Trainer(losses.probe).fit()\n"
    assert codes(tmp_path, losses=PROBE, fitting=fitting, main=main) == ["JAX501"]


def test_star_imports_are_searched_once_for_a_name_that_they_lack(tmp_path, monkeypatch):
    count = 12
    stars = [f"from m{i} import *\n" for i in range(count)]
    modules = {f"m{i}": "import jax\n" + "".join(stars[:i]) for i in range(count)}
    searches, search = [], Names._starred
    monkeypatch.setattr(Names, "_starred", lambda *given: searches.append(1) or search(*given))
    assert codes(tmp_path, **modules, main=f"import jax\n{stars[-1]}jax.jit(abs)(1.0)\n") == []
    assert 0 < len(searches) < count**2
