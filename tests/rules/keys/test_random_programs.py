"""On random programs, the default findings are those that real JAX bears out."""

import os

import pytest
from key_programs import generated, outcome

from flake8_jax.engine import check
from flake8_jax.settings import Settings

BATCHES = int(os.environ.get("FUZZ_EXAMPLES", "300")) // 100


@pytest.mark.parametrize("batch", range(BATCHES))
def test_a_program_is_reported_when_two_draws_share_bits(batch):
    kinds = set()
    for seed in range(100 * batch, 100 * batch + 100):
        text = generated(seed)
        real, findings = outcome(text), check(text, None, Settings())
        messages = [each.message for each in findings]
        assert {each.code for each in findings} <= {"JAX401"}, (seed, text, messages)
        if real.shares_bits:
            assert findings, (seed, text)
        else:
            assert real.shares_a_key or not findings, (seed, text, messages)
            assert not any("same random bits" in each for each in messages), (seed, text, messages)
        kinds.add(real.shares_bits)
    assert kinds == {True, False}
