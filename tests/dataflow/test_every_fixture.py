"""What must hold of every graph, over all the rules' fixtures."""

import pytest
from graphs import evaluated
from markers import FIXTURES

from flake8_jax.dataflow import conditions, effects, origins, uses
from flake8_jax.dataflow.building import graph_of


def check_graphs(facts):
    for graph in {graph_of(frame) for frame in facts.frames if frame.steps}:
        assert all(each in graph.expressions for frame in graph.frames for each in frame.values)
        for node in list(graph.nodes):
            assert graph_of(origins.resolve(node).home) is graph
            assert all(each.anchor.index <= node.anchor.index for each in node.inputs)
        for node in list(graph.calls.values()):
            assert origins.origins(node)
            assert all(use.step.index >= 0 for use in uses.uses(node))
            assert all(each.guard.index < node.step.index for each in conditions.path(node.step))
        assert all(write.step in graph.steps for write in effects.writes(graph.steps))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("rules/*.py")), ids=lambda path: path.stem)
def test_graphs_are_whole_and_ordered(path):
    check_graphs(evaluated(path.read_text("utf-8")))
