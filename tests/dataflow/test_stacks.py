"""The order of steps across calls."""

from graphs import Program

from flake8_jax.dataflow import origins, stacks

PROGRAM = """
def inner(rate):
    first(rate)
    second()
def main(xs, flag):
    before()
    for x in xs:
        inner(2)
        if flag:
            stop()
            break
        last()
"""


def outermost(program, *texts):
    return [stacks.stacks_to(program.call(text))[-1] for text in texts]


def test_steps_are_ordered_through_the_calls_that_lead_to_them():
    before, first, second, last = outermost(
        Program(PROGRAM), "before()", "first(rate)", "second()", "last()"
    )
    assert [step.site.text for step in first] == ["inner(2)", "first(rate)"]
    assert all(map(stacks.precedes, (before, first, second), (first, second, last)))
    assert not stacks.precedes(second, first)
    assert stacks.stretch(first, before) is None


def test_a_stretch_may_go_round_a_caller_s_loop():
    program = Program(PROGRAM)
    before, first, second, last, stop = outermost(
        program, "before()", "first(rate)", "second()", "last()", "stop()"
    )
    stretch = stacks.stretch(second, first)
    assert stretch.loop is program.call("last()").context.loop
    assert stretch.holds(last)
    assert not stretch.holds(before)
    assert not stacks.stretch(first, second).holds(last)
    assert stacks.stretch(stop, first) is None


def test_a_node_is_lifted_to_the_start_of_a_stack():
    program = Program(PROGRAM)
    (first,) = outermost(program, "first(rate)")
    assert origins.resolve(stacks.lifted(program.node("rate"), first)).site.text == "2"
