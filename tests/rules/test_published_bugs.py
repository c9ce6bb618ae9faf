"""Reductions, written for this project, of the bugs that docs/accuracy.md describes."""

import numpy as np
from real_jax import codes, count_compiles, program, run


def test_mutations_chosen_and_sized_by_one_key_are_all_negative():
    text = program("""
        key = random.key(0)
        chosen = random.bernoulli(key, 0.1, (5000,))
        change = chosen * random.normal(key, (5000,))
    """)
    change = run(text).change
    assert (change < 0).sum() > 400
    assert (change > 0).sum() == 0
    assert codes(text) == ["JAX401"]


def test_kernels_initialised_in_a_comprehension_are_identical():
    text = program("""
        def stacked(key, count, init=jax.nn.initializers.lecun_normal()):
            return jnp.stack([init(key, (3, 3)) for _ in range(count)])

        kernels = stacked(random.key(0), 2)
    """)
    first, second = run(text).kernels
    assert np.array_equal(first, second)
    assert codes(text) == ["JAX401"]


def test_a_second_split_repeats_the_first_keys():
    text = program("""
        key = random.key(0)
        five = random.split(key, 5)
        two = random.split(key)
    """)
    keys = run(text)
    assert (keys.five[:2] == keys.two).all()
    assert codes(text) == ["JAX401"]


def test_a_retrained_agent_acts_on_its_first_weights():
    text = program("""
        class Agent:
            def train(self, weights):
                self.weights = jnp.array(weights)

            @partial(jax.jit, static_argnums=0)
            def act(self):
                return jnp.argmax(self.weights)

        agent, actions = Agent(), []
        for weights in ([1.0, 0.0], [0.0, 1.0]):
            agent.train(weights)
            actions.append(int(agent.act()))
    """)
    assert run(text).actions == [0, 0]
    assert codes(text) == ["JAX102"]


def test_a_step_that_jits_its_own_method_compiles_every_time():
    text = program("""
        class Fit:
            def update(self, state):
                return state + 1

            def step(self, state):
                return jax.jit(self.update)(state)

        fit, state = Fit(), 0.0
        for _ in range(4):
            state = fit.step(state)
    """)
    assert count_compiles(text, "update") == 4
    assert codes(text) == ["JAX106"]
