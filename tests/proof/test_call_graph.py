import json
from pathlib import Path
from random import Random

import pytest

import graphlint
from graphlint.model import Machine, Undecided
from graphlint.proof import call_graph
from graphlint.proof.counters.longest_path import LongestPathSolver
from tests.atomic.specs import GraphSpec, build_chain, generate_random_spec

LOOP = GraphSpec(build_chain("a", "b"), ["b -->|again| a"], [("b -->|again| a", 2)])  # 7 steps
UNBOUNDED = LOOP._replace(bounds=[])


def build_router(*names, **fields):
    return GraphSpec(build_chain("first", "route"), launches={"route": list(names)})._replace(**fields)


@pytest.fixture
def write_graphs(project):
    return lambda **sketches: project({f"{name}.yaml": spec.to_text(name) for name, spec in sketches.items()})


def compute_total(name="top"):
    return graphlint.load(f"{name}.yaml").prove().with_calls


def test_call_adds_longest_alternative(write_graphs):
    write_graphs(top=build_router("short", "long"), short=GraphSpec(build_chain("a")), long=LOOP)
    assert compute_total()[:4] == ("proved", 3 + 7, 3 + 7, True)


def test_longest_segment_can_lie_within_callee(write_graphs):
    inner = GraphSpec(build_chain("ask", *"abcde", "sign"), asking={"ask", "sign"})
    write_graphs(top=build_router("inner", "short"), inner=inner, short=GraphSpec(build_chain("ask"), asking={"ask"}))
    assert compute_total().max_unattended == 5


def test_call_in_loop_counts_for_each_iteration(write_graphs):
    write_graphs(
        top=build_router("inner", flow=["route -->|more| first"], bounds=[("route -->|more| first", 4)]), inner=LOOP
    )
    assert compute_total().max_steps == 5 * (2 + 7) + 1


def test_unbounded_callee_affects_only_compute_total(write_graphs):
    write_graphs(top=build_router("middle"), middle=build_router("inner"), inner=UNBOUNDED)
    assert (graphlint.load("top.yaml").prove().verdict, compute_total().verdict) == ("proved", "unbounded")


def test_unreachable_call_adds_no_steps(write_graphs):
    write_graphs(top=build_router("inner", flow=["first --> __handoff"]), inner=UNBOUNDED)
    assert compute_total()[:2] == ("proved", 2)


def test_refused_callee_makes_total_unknown(write_graphs):
    write_graphs(top=build_router("inner"), inner=LOOP._replace(flow=["b -> a"]))
    assert compute_total()[:2] == ("unknown", None)


def test_call_cycle_is_reported_once(write_graphs):
    write_graphs(top=build_router("other"), other=build_router("top"), outer=build_router("top"))
    result = graphlint.check(".")
    assert [(f.rule, f.path) for f in result.failing] == [("call-cycle", "other.yaml")]
    assert {graph.with_calls.verdict for graph in result.graphs} == {"unbounded"}


def test_call_cycle_with_gate_is_gated(write_graphs):
    write_graphs(top=build_router("other", asking={"first"}), other=build_router("top"))
    assert graphlint.check(".").failing == []
    assert compute_total()[:2] == ("gated", None)


def test_call_cycle_after_gated_callee_is_gated(write_graphs):
    top = GraphSpec(build_chain("ask", "again"), launches={"ask": ["question"], "again": ["top"]})
    write_graphs(top=top, question=GraphSpec(build_chain("q"), asking={"q"}))
    assert compute_total().verdict == "gated"


def test_call_cycle_is_gated_by_gate_in_other_member(write_graphs):
    top = GraphSpec(build_chain("one", "two"), launches={"one": ["other"], "two": ["top", "leaf"]})
    write_graphs(top=top, other=build_router("top", "leaf", asking={"first"}), leaf=LOOP)
    assert graphlint.check(".").failing == []
    assert compute_total().verdict == "gated"


def test_call_cycle_with_ungated_alternative_is_unbounded(write_graphs):
    top = GraphSpec(build_chain("ask", "again"), launches={"ask": ["question", "quiet"], "again": ["top"]})
    write_graphs(top=top, question=GraphSpec(build_chain("q"), asking={"q"}), quiet=GraphSpec(build_chain("q")))
    assert compute_total().verdict == "unbounded"


def test_segment_in_call_cycle_spans_write_graphs(write_graphs):
    def graph(following):
        return GraphSpec(
            build_chain("before", "ask", "after", "route"), asking={"ask"}, launches={"route": [following]}
        )

    write_graphs(top=graph("other"), other=graph("top"))
    assert compute_total()[:3] == ("gated", None, 3)


def test_segment_that_grows_on_return_has_no_figure(write_graphs):
    write_graphs(top=build_router("top", "leaf", asking={"first"}), leaf=LOOP)
    assert compute_total()[:3] == ("gated", None, None)
    assert "grows with each recursive call" in compute_total().reason


def test_reason_names_unbounded_graph(write_graphs):
    write_graphs(
        top=build_router("inner"), inner=UNBOUNDED, own=build_router("leaf", flow=["route -->|more| first"]), leaf=LOOP
    )
    assert (compute_total().reason, compute_total("own").reason) == (
        "through 'inner'",
        "the graph itself has an unbounded loop",
    )


def test_router_gate_follows_its_call(write_graphs, project):
    write_graphs(inner=LOOP)
    for launched, expected in (("inner", ("proved", 10, 1 + 7)), ("top", ("unbounded", None, None))):
        data = build_router(launched).to_data("top")
        data["phases"][1]["template_args"]["questions"] = [{"prompt": "Good?", "condition": "redo"}]
        project({"top.yaml": json.dumps(data)})
        assert compute_total()[:3] == expected


def test_absent_built_in_graph_is_counted(write_graphs):
    write_graphs(top=build_router("openspec-apply"), other=build_router("openspec-engineer"))
    assert (compute_total().max_steps, compute_total("other").verdict) == (3 + 8, "unbounded")


def test_long_call_chain_uses_no_recursion(write_graphs):
    write_graphs(**{f"g{n}": build_router(f"g{n + 1}") for n in range(1100)}, g1100=LOOP)
    assert compute_total("g0").max_steps == 3 * 1100 + 7


def test_budgets_include_callees(write_graphs):
    write_graphs(top=build_router("inner"), inner=LOOP)

    def list_failures(**budget):
        return [(finding.rule, finding.path) for finding in graphlint.check(".", **budget).failing]

    assert list_failures(max_steps=10, max_unattended=10) == []
    assert list_failures(max_steps=9) == [("max-steps", "top.yaml")]
    assert list_failures(max_unattended=9) == [("max-unattended", "top.yaml")]


class InlinedMachine(Machine):
    """Runs `outer`, and after each router one of the machines that `callees` lists for it."""

    def __init__(self, outer, callees):
        self.outer, self.callees = outer, callees
        self.start = (outer.start, None, None)

    def moves(self, state):
        outer, inner, inner_state = state
        if inner:
            return inner.moves(inner_state)
        moves = self.outer.moves(outer)
        return [move._replace(data=callee) for move in moves for callee in self.callees.get(move.node, [None])]

    def apply(self, state, move):
        outer, inner, inner_state = state
        if not inner:
            return self.outer.apply(outer, move), move.data, move.data and move.data.start
        after = inner.apply(inner_state, move)
        return (outer, None, None) if inner.outcome(after) else (outer, inner, after)

    def key(self, state):
        outer, inner, inner_state = state
        return self.outer.key(outer), inner, inner and inner.key(inner_state)

    def outcome(self, state):
        return None if state[1] else self.outer.outcome(state[0])


def generate_call_tree(seed):
    """Return the root workflow and its inlined machine, which is None if a callee cannot finish."""
    random = Random(seed)
    outer, sketches = (
        generate_random_spec(random, 5),
        {name: generate_random_spec(random, 4) for name in ("one", "two")},
    )
    choices = (["one"], ["two"], ["one", "two"])
    routers = {id: random.choice(choices) for id in outer.phases if id not in outer.asking and random.random() < 0.4}
    sketches["outer"] = outer._replace(launches=routers)
    contents = {Path(f"/nowhere/{name}.yaml"): spec.to_text(name).encode() for name, spec in sketches.items()}
    loaded = {path.stem: graphlint.load(path, contents=contents) for path in contents}
    inlined = InlinedMachine(
        loaded["outer"].machine, {id: [loaded[n].machine for n in names] for id, names in routers.items()}
    )
    return loaded["outer"], inlined if loaded["one"].prove().outcomes and loaded["two"].prove().outcomes else None


@pytest.mark.parametrize("seed", range(400))
def test_totals_match_inlined_machines(seed):
    top, inlined = generate_call_tree(seed)
    totals = top.prove().with_calls
    if top.prove().verdict == "unbounded":
        assert totals.verdict == "unbounded"
    elif inlined:
        expected = graphlint.explore(inlined)
        assert totals[:4] == (expected.verdict, expected.max_steps, expected.max_unattended, expected.exact)


@pytest.mark.parametrize("inexact_graph", ["top", "inner"])
@pytest.mark.parametrize("asking", [(), ("b",)], ids=["proved", "gated"])
def test_total_is_exact_only_if_every_part_is(write_graphs, monkeypatch, inexact_graph, asking):
    top = build_router("leaf", "inner", flow=["route -->|more| first"], bounds=[("route -->|more| first", 2)])
    write_graphs(
        top=top, inner=UNBOUNDED._replace(asking=asking) if asking else LOOP, leaf=GraphSpec(build_chain("only"))
    )
    exact, solve = compute_total(), LongestPathSolver._solve_state

    def solve_with_limit(self, goal):
        if ("route" if inexact_graph == "top" else "b") in self.automaton.node_ids:
            raise Undecided("work limit")
        return solve(self, goal)

    monkeypatch.setattr(LongestPathSolver, "_solve_state", solve_with_limit)
    bound = compute_total()
    assert (exact.exact, bound.exact, bound.verdict) == (True, False, exact.verdict)
    assert (bound.max_steps or 0) >= (exact.max_steps or 0) and bound.max_unattended >= exact.max_unattended


@pytest.fixture
def qualify_proof(monkeypatch):
    """Make the proof of the graph `name` pass through a `qualify_proof` that sets `fields`."""

    def patch_graph(name, **fields):
        def replace_fields(graph, proof):
            return proof._replace(**fields) if graph.name == name else proof

        monkeypatch.setattr(type(graphlint.load(f"{name}.yaml").graph), "qualify_proof", replace_fields)

    return patch_graph


@pytest.mark.parametrize("name", ["top", "middle", "inner"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"guess": "a list length"}, {"verdict": "proved", "guess": "a list length"}),
        ({"exact": False}, {"max_steps": 13, "exact": False}),
        ({"verdict": "unknown", "reason": "unread text"}, {"verdict": "unknown", "max_steps": None}),
        ({"verdict": "gated", "max_steps": None, "max_unattended": None}, {"verdict": "gated", "max_unattended": None}),
    ],
)
def test_total_keeps_qualification_of_any_graph(write_graphs, qualify_proof, name, fields, expected):
    write_graphs(top=build_router("middle"), middle=build_router("inner"), inner=LOOP)
    qualify_proof(name, **fields)
    assert {key: getattr(compute_total(), key) for key in expected} == expected


def test_total_keeps_figures_raised_by_qualification(write_graphs, qualify_proof):
    write_graphs(top=build_router("inner"), inner=LOOP)
    qualify_proof("top", max_steps=50, max_unattended=50, exact=False)
    assert compute_total()[:4] == ("proved", 50 + 7, 50 + 7, False)


def test_absent_built_in_graph_is_a_guess(write_graphs):
    write_graphs(top=build_router("middle"), middle=build_router("openspec-apply"))
    assert "'openspec-apply'" in compute_total().guess
    write_graphs(**{"openspec-apply": LOOP})
    assert (compute_total().guess, compute_total().max_steps) == ("", 13)


def test_call_at_gate_counts_without_counter_automaton(write_graphs, project, monkeypatch):
    data = GraphSpec(build_chain("route"), launches={"route": ["inner"]}).to_data("top")
    data["phases"][0]["template_args"]["questions"] = [{"prompt": "Good?", "condition": "redo"}]
    project({"top.yaml": json.dumps(data)})
    write_graphs(inner=LOOP)
    monkeypatch.setattr(call_graph, "has_counter_automaton", lambda graph: False)
    assert compute_total().max_unattended >= 7
