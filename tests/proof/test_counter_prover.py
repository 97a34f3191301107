from random import Random

import pytest
from hypothesis import given, settings

from benchmarks.generators.atomic import (
    generate_graph_text,
    generate_nested_loops,
    generate_overlapping_loops,
    generate_sequential_loops,
)
from graphlint.model import Bound, replay_steps
from graphlint.proof import count_edge_traversals, explorer, prove_graph, traversals
from graphlint.proof.counters import work_limit
from graphlint.proof.counters.prover import CounterProver
from tests.atomic.specs import GraphSpec, build_chain, generate_random_spec, graph_specs, load_text
from tests.proof.comparison import list_differences

SHAPES = [generate_sequential_loops, generate_nested_loops, generate_overlapping_loops]


@settings(max_examples=1200)
@given(graph_specs)
def test_prover_matches_explorer(spec):
    assert list_differences(spec.load()) == []


@settings(max_examples=400)
@given(graph_specs)
def test_bound_without_search_is_sound(spec):
    workflow = spec.load()
    proof = workflow.prove()
    if proof.verdict == "proved":
        solver = CounterProver(workflow.graph)._build_step_solver({})
        solver._work_limit.remaining_units = 0
        steps, exact = solver.compute_length()
        assert steps >= proof.max_steps
        assert steps == proof.max_steps or not exact


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rounds", [2, 1_000_000])
def test_thousand_loops_are_exact(shape, rounds):
    loops = shape(1000, seed=7)
    proof = load_text(generate_graph_text("big", 2000, loops, rounds)).prove()
    expected = 2001 + sum(rounds * (source - target + 1) for source, target in loops)
    assert (proof.verdict, proof.max_steps, proof.exact, proof.max_unattended) == ("proved", expected, True, expected)
    assert proof.max_runs["p1000"] == 1 + sum(rounds for source, target in loops if target <= 1000 <= source)
    assert proof.max_runs_exact


@pytest.mark.parametrize("shape", SHAPES)
def test_work_is_independent_of_limits(shape, monkeypatch):
    consumed = []
    monkeypatch.setattr(work_limit.WorkLimit, "consume_units", lambda self, unit_count: consumed.append(unit_count))
    totals = []
    for rounds in (2, 1_000_000):
        consumed.clear()
        load_text(generate_graph_text("big", 100, shape(50), rounds)).prove()
        totals.append(sum(consumed))
    assert totals[0] == totals[1]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(4))
def test_small_generated_shapes_match_explorer(shape, seed):
    asking = Random(seed).sample(range(10), seed)
    assert list_differences(load_text(generate_graph_text("small", 10, shape(5, seed), asking=asking))) == []


def test_thousand_loops_with_gates_are_exact():
    proof = load_text(
        generate_graph_text("big", 2000, generate_sequential_loops(1000), asking=range(1, 2000, 200))
    ).prove()
    # After a gate: the other 99 loops of its block, and the first phase of the next.
    assert (proof.max_steps, proof.max_unattended, proof.exact) == (6001, 99 * 6 + 1, True)


def test_consecutive_enumerated_sccs_stay_exact():
    phases, flow, bounds = {}, [], []
    for n in range(300):
        phases |= {f"a{n}": [f"b{n - 1}"] * (n > 0), f"b{n}": [f"a{n}"]}
        flow.append(f"b{n} -->|again| a{n}")
        bounds += [(flow[-1], 3), (flow[-1], 1, f"b{n}")]
    proof = GraphSpec(phases, flow, bounds).load().prove()
    assert (proof.max_steps, proof.exact) == (300 * 8 + 1, True)


def test_edges_with_same_target_share_counter():
    flow = ["b -->|near| a", "c -->|far| a"]
    proof = GraphSpec(build_chain("a", "b", "c"), flow, [(flow[0], 10**6), (flow[1], 3)]).load().prove()
    assert (proof.max_steps, proof.exact) == (4 + 3 * 3 + (10**6 - 3) * 2, True)


def test_bounded_forward_edge_has_one_uncounted_use():
    phases = {**build_chain("build", "review", "ship"), "repair": ["review"]}
    flow = ["review --> ship", "review -->|fail| repair", "repair --> review"]
    proof = GraphSpec(phases, flow, [(flow[1], 10**6)]).load().prove()
    assert (proof.max_steps, proof.exact) == (4 + 2 * (10**6 + 1), True)
    assert proof.worst_run is None


def test_work_limit_gives_inexact_upper_bound():
    flow = ["b -->|again| a"]
    proof = GraphSpec(build_chain("a", "b"), flow, [(flow[0], 10**7), (flow[0], 1, "b")]).load().prove()
    assert (proof.verdict, proof.exact, proof.worst_run) == ("proved", False, None)
    assert proof.max_steps >= 3 + 2 * 10**7


def test_all_limits_exceeded_gives_unknown_with_reason(monkeypatch):
    monkeypatch.setattr(work_limit, "BASE_UNITS", 0)
    monkeypatch.setattr(work_limit, "UNITS_PER_ELEMENT", 0)
    monkeypatch.setattr(explorer.explore, "__defaults__", ((), 5))
    proof = load_text(generate_graph_text("big", 20, generate_sequential_loops(10))).prove()
    assert (proof.verdict, proof.max_steps) == ("unknown", None)
    assert "work limit" in proof.reason


def test_each_independent_loop_is_reported_once():
    flow = ["b -->|x| a", "d -->|y| c", "d -->|z| a"]
    proof = GraphSpec(build_chain("a", "b", "c", "d"), flow).load().prove()
    assert sorted(loop.culprit.move for loop in proof.loops) == ["x", "y", "z"]


@pytest.mark.parametrize("seed", range(150))
def test_find_run_matches_explorer(seed):
    random = Random(seed)
    workflow = generate_random_spec(random).load()
    to, avoiding = random.choices([node.id for node in workflow.nodes], k=2)
    run = workflow.find_run(to=to, avoiding=avoiding)
    assert (run is None) == (explorer.explore_for_run(workflow.machine, to, {avoiding}) is None)
    if run:
        replay_steps(workflow.machine, run)
        assert run[-1].node == to
        assert avoiding not in [step.node for step in run]


@pytest.mark.parametrize("counter", [None, "total"])
def test_bound_without_node_counter_uses_explorer(counter):
    graph = GraphSpec(build_chain("a", "b"), ["b -->|again| a"], [("b -->|again| a", 2)]).load().graph
    assert graph.machine
    graph.bounds = [Bound("", None, counter, 7, graph.place, "at most 7 steps")]
    assert prove_graph(graph)[:3] == ("proved", 7, True)


def count_traversals(workflow):
    counts, is_exact = count_edge_traversals(workflow.graph, workflow.own_proof)
    return {str(workflow.edges[index]): count for index, count in counts.items()}, is_exact


def test_edge_traversals_include_uncounted_first_use():
    flow = ["test -->|red| fix", "test --> __handoff", "fix --> test"]
    counts, is_exact = count_traversals(GraphSpec(build_chain("test", "fix"), flow, [(flow[0], 2)]).load())
    assert ([counts[edge] for edge in flow], is_exact) == ([3, 1, 3], True)


@pytest.mark.parametrize("seed", range(150))
def test_edge_traversal_bounds_are_sound(seed, monkeypatch):
    workflow = generate_random_spec(Random(seed)).load()
    expected, _ = count_traversals(workflow)
    monkeypatch.setattr(traversals, "MAX_TRAVERSAL_STATES", 0)
    bounds, is_exact = count_traversals(workflow)
    assert not is_exact
    assert all(expected[edge] <= bound for edge, bound in bounds.items())


def test_closed_form_max_runs_are_refined(monkeypatch):
    workflow = GraphSpec(build_chain("a", "b"), ["b -->|again| a"], [("b -->|again| a", 2)]).load()
    proof = workflow.prove()
    coarse_proof = proof._replace(max_runs=dict.fromkeys(proof.max_runs, 7), max_runs_exact=False)
    monkeypatch.setattr(workflow.graph, "closed_form", lambda: coarse_proof)
    refined = prove_graph(workflow.graph)
    assert (refined.max_runs, refined.max_runs_exact) == ({"a": 3, "b": 3, "__handoff": 1}, True)
