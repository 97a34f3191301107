"""Graphs on which the closed-form bounds are not attained, and the prover's results at its limits."""

from random import Random

import pytest

from graphlint.model import Undecided
from graphlint.proof import explorer, prove_graph
from graphlint.proof.counters import prover, segments
from graphlint.proof.counters.longest_path import LongestPathSolver
from tests.atomic.specs import GraphSpec, build_chain, generate_dense_spec, generate_random_spec
from tests.proof.comparison import INEXACT_MAX_RUNS, compare_proofs, explore_workflow, list_differences

BATCHES = range(30)


def raise_undecided(*arguments, **keywords):
    raise Undecided("work limit")


def generate_batch(index):
    for seed in range(50 * index, 50 * index + 50):
        yield seed, (generate_dense_spec if seed % 5 else generate_random_spec)(Random(seed)).load()


@pytest.fixture
def disable_enumeration(monkeypatch):
    """As on a graph with too many states to enumerate."""
    monkeypatch.setattr(prover, "MAX_REFINEMENT_STATES", 0)


@pytest.fixture
def disable_search(monkeypatch):
    """As on a graph whose longest run is past the work limit."""

    return lambda: monkeypatch.setattr(LongestPathSolver, "_solve_state", raise_undecided)


def assert_inexact_upper_bounds(proof, expected, seed):
    assert proof.verdict == expected.verdict, seed
    if proof.verdict != "unbounded":
        assert (proof.exact, proof.worst_run) == (False, None), seed
        assert (proof.max_steps or 0) >= (expected.max_steps or 0), seed
        assert proof.max_unattended >= expected.max_unattended, seed


@pytest.mark.parametrize("index", BATCHES)
def test_prover_and_its_fallbacks_match_explorer(index, monkeypatch):
    """Loading and exploring take most of the time, so each graph is proved in three ways."""
    for seed, workflow in generate_batch(index):
        expected = explore_workflow(workflow)
        assert compare_proofs(workflow, workflow.prove(), expected) == [], seed
        with monkeypatch.context() as patch:
            patch.setattr(prover, "MAX_REFINEMENT_STATES", 0)
            differences = compare_proofs(workflow, prove_graph(workflow.graph), expected)
            assert set(differences) <= {INEXACT_MAX_RUNS, "traps"}, seed
        with monkeypatch.context() as patch:
            patch.setattr(LongestPathSolver, "_solve_state", raise_undecided)
            assert_inexact_upper_bounds(prove_graph(workflow.graph), expected, seed)


def build_sketch(phases, defaults, *edges):
    """Each edge is `(source, target, *bounds)`, and a bound is a limit, or a limit and the counter that it reads."""
    flow, bounds = [f"{source} --> {target}" for source, target in defaults], []
    for index, (source, target, *limits) in enumerate(edges):
        flow.append(f"{source} -->|w{index}| {target}")
        bounds += [(flow[-1], *(limit if isinstance(limit, tuple) else [limit])) for limit in limits]
    return GraphSpec(build_chain(*phases), flow, bounds)


END = "__handoff"
# Each needs a check in the prover that few random graphs need.
RARE_SHAPES = {
    "a fan-out increments a counter before any loop": build_sketch(
        "abcd", ["bd", "bc"], ("d", "c", (1, "d")), ("c", "d")
    ),
    "an iteration does not pass its own source": build_sketch("abc", [("a", END)], ("a", "b", 1), ("b", "a", 3)),
    "a later loop reads an earlier one's counter": build_sketch(
        "abcde", [], ("e", "e", 1, (1, "c")), ("c", "a", 2), ("c", "c", 1)
    ),
    "the forward path is guarded": build_sketch("abc", [("b", END)], ("c", "a", 1), ("b", "c", (1, "a"))),
    "two loops guard each other": build_sketch("ab", [], ("b", "a", 3, (2, "b")), ("b", "b", 3, (3, "a"))),
    "the only way to a branch is guarded": build_sketch("abcde", ["be"], ("b", "d", (1, "a")), ("e", "a", (1, "a"))),
    "a loop has two roots": GraphSpec(
        {"a": [], "b": [], "c": ["b"], "d": ["c"]}, [f"{END} --> c", "d -->|again| c"], [("d -->|again| c", 2)]
    ),
}


@pytest.mark.parametrize("name", RARE_SHAPES)
def test_rare_shapes_match_explorer(name, disable_enumeration):
    assert set(list_differences(RARE_SHAPES[name].load())) <= {INEXACT_MAX_RUNS}


def load_mutually_bounded(limit):
    """Return a terminating loop with no self-limiting edge."""
    flow = ["a -->|go| b", "a --> c", "b --> c", "b -->|back| a"]
    return GraphSpec(build_chain("a", "b", "c"), flow, [(flow[3], limit, "b")]).load()


@pytest.mark.parametrize("limit", [1, 2, 50])
def test_edge_can_exhaust_bound_of_another_edge(limit, disable_search):
    assert list_differences(load_mutually_bounded(limit)) == []
    assert load_mutually_bounded(limit).prove()[:3] == ("proved", 2 * limit + 4, True)
    disable_search()
    assert 2 * limit + 4 <= load_mutually_bounded(limit).prove().max_steps <= 4 * limit + 12


@pytest.mark.parametrize("flow", [["a -->|stay| a"], ["b -->|again| a"]])
def test_loop_beside_mutually_bounded_edges_is_unbounded(flow):
    pair = ["a -->|go| b", "a --> c", "b --> c", "b -->|back| a"]
    workflow = GraphSpec(build_chain("a", "b", "c"), pair + flow, [(pair[3], 2, "b")]).load()
    assert (workflow.prove().verdict, list_differences(workflow)) == ("unbounded", [])


def test_segment_without_tracked_counters_is_inexact(monkeypatch):
    # The first use of `red` increments nothing, so the counter of `fix` is tracked.
    flow = ["test -->|red| fix", "test --> ask", "fix --> test", "ask -->|again| test"]
    spec = GraphSpec(build_chain("test", "fix", "ask"), flow, [(flow[0], 1)], asking={"ask"})
    assert spec.load().prove()[:4] == ("gated", None, True, 5)
    monkeypatch.setattr(segments, "find_minimal_states", raise_undecided)
    assert spec.load().prove()[:4] == ("gated", None, False, 5)


def test_default_edge_loop_is_found_past_all_limits(monkeypatch):
    monkeypatch.setattr(prover.CounterProver, "build_proof", raise_undecided)
    monkeypatch.setattr(explorer.explore, "__defaults__", ((), 1))
    proof = GraphSpec(build_chain("a", "b", "c"), ["a --> b", "b --> a", "b -->|out| c"]).load().prove()
    assert (proof.verdict, proof.counterexample.loop) == ("unbounded", [("a", None), ("b", None)])
