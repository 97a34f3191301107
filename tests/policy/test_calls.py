"""Policies and costs across launched graphs, for-each groups and parallel tasks."""

import pytest

import graphlint
from tests.atomic.specs import GraphSpec, build_chain
from tests.examples import EXAMPLES

FOR_EACH = """\
workflow: {name: main, entry_point: plan, limits: {max_iterations: 30}}
agents:
  - name: plan
    prompt: Plan.
    output: {jobs: {type: array, maxItems: 3}}
    routes: [{to: each}]
  - {name: finish, prompt: Finish., routes: [{to: $end}]}
for_each:
  - name: each
    type: for_each
    source: plan.output.jobs
    as: job
    agent: {name: item, type: workflow, workflow: ./child.yaml}
    routes: [{to: finish}]
"""
CHILD = """\
workflow: {name: child, entry_point: build}
agents:
  - {name: build, prompt: Build., routes: [{to: ask}]}
  - name: ask
    type: human_gate
    prompt: Pay?
    options:
      - {label: Go, value: go, route: pay}
      - {label: Stop, value: stop, route: $end}
  - {name: pay, prompt: Pay., routes: [{to: $end}]}
"""
FAILING_CHILD = (
    CHILD.replace("stop, route: $end", "stop, route: abort")
    + "  - {name: abort, type: terminate, status: failed, reason: Rejected.}\n"
)
FAN_OUT = """\
from typing import TypedDict
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from vendor import model

class State(TypedDict):
    items: list

def work(state):
    return {}

builder = StateGraph(State)
for name in ("plan", "work", "audit", "retry"):
    builder.add_node(name, work)
builder.add_edge(START, "plan")
builder.add_edge("plan", "audit")
builder.add_conditional_edges("plan", lambda state: [Send("work", {}) for _ in ITEMS], ["work"])
builder.add_conditional_edges("work", lambda state: "bad" if model.invoke("?") else "ok", {"bad": "retry", "ok": END})
graph = builder.compile()
"""
PAY_COSTS = '[[overrides]]\npaths = ["main.yaml"]\ncosts = { "child::pay" = { usd = 10 }, "*" = { usd = 0 } }\n'


def test_for_each_launches_graph_once_for_each_item(project):
    project({"main.yaml": FOR_EACH, "child.yaml": CHILD, "graphlint.toml": PAY_COSTS})
    workflow = graphlint.load("main.yaml")
    assert not workflow.check_policy("child::pay", at_most=2)
    assert workflow.check_policy("child::pay", at_most=3)
    assert workflow.check_policy("child::pay", only_after="child::ask:go")
    assert workflow.compute_max_cost().amount == 30


def test_concurrent_items_leave_reset_undecided(project):
    project({"main.yaml": FOR_EACH, "child.yaml": CHILD})
    with pytest.raises(graphlint.Undecided, match="can interleave"):
        graphlint.load("main.yaml").check_policy("child::pay", only_after="child::ask:go", reset_by="child::build")


def test_failing_item_fails_for_each(project):
    project({"main.yaml": FOR_EACH, "child.yaml": FAILING_CHILD, "graphlint.toml": PAY_COSTS})
    workflow = graphlint.load("main.yaml")
    assert workflow.check_policy("finish", never_after="child::abort")
    estimate = workflow.estimate({"child::ask:go": 1})
    assert (estimate.outcomes, estimate.costs["usd"].max) == ({"done": 1}, 30)


def test_for_each_calls_graph_that_always_fails(project):
    abort = "{name: abort, type: terminate, status: failed, reason: Rejected.}"
    child = CHILD.replace("$end", "abort") + f"  - {abort}\n"
    project({"main.yaml": FOR_EACH, "child.yaml": child, "graphlint.toml": PAY_COSTS})
    assert not graphlint.load("main.yaml").check_policy("child::pay", at_most=0)
    assert graphlint.load("main.yaml").compute_max_cost().amount >= 10


def test_for_each_of_no_items_is_event(project):
    routes = "routes: [{to: finish, when: '{{ each.count == 0 }}'}, {to: $end}]"
    project({"main.yaml": FOR_EACH.replace("routes: [{to: finish}]", routes), "child.yaml": CHILD})
    workflow = graphlint.load("main.yaml")
    assert not workflow.check_policy("finish", never_after="each")
    assert workflow.check_policy("finish", only_after="each")
    assert workflow.check_policy("finish", never_after="item")


def test_for_each_of_no_items_counts_although_it_costs_no_step(project):
    looping = FOR_EACH.replace("{to: finish}", "{to: each}").replace("max_iterations: 30", "max_iterations: 2")
    project({"main.yaml": looping, "child.yaml": CHILD})
    assert not graphlint.load("main.yaml").check_policy("each", at_most=3)


def test_guessed_list_length_proves_no_count(project):
    project({"main.yaml": FOR_EACH.replace(", maxItems: 3", ""), "child.yaml": CHILD, "graphlint.toml": PAY_COSTS})
    workflow = graphlint.load("main.yaml")
    with pytest.raises(graphlint.Undecided, match="guess"):
        workflow.check_policy("child::pay", at_most=1000)
    assert (workflow.compute_max_cost().amount, workflow.estimate().method) == (None, "approximate")


def test_refused_callee_leaves_policy_undecided(project):
    caller = GraphSpec(build_chain("route", "ship"), launches={"route": ["child"]})
    child = GraphSpec(build_chain("check")).to_text("child").replace('"flow": []', '"flow": ["check --> absent"]')
    project({"main.yaml": caller.to_text("main"), "child.yaml": child})
    with pytest.raises(graphlint.Undecided, match="'child' are not known"):
        graphlint.load("main.yaml").check_policy("ship", only_after="child::check")


def test_event_of_recursive_graph_counts_in_nested_runs(project):
    spec = GraphSpec(build_chain("pay", "again"), asking={"pay"}, ending={"pay"}, launches={"again": ["main"]})
    project({"main.yaml": spec.to_text("main")})
    assert not graphlint.load("main.yaml").check_policy("pay", at_most=1)
    assert graphlint.load("main.yaml").check_policy("again", only_after="pay")


def test_misspelt_cost_of_callee_fails_budget(project):
    child_costs = '[[overrides]]\npaths = ["child.yaml"]\ncosts = { pya = { usd = 99 } }\n'
    project({"main.yaml": FOR_EACH, "child.yaml": CHILD, "graphlint.toml": PAY_COSTS + child_costs})
    assert "'child' has no step 'pya'" in graphlint.load("main.yaml").compute_max_cost().reason


def test_supervisor_costs_once_and_is_no_event():
    workflow = graphlint.load(EXAMPLES / "agent-graph" / "release-notes.ts")
    usd = workflow.estimate(costs={"*": 0, "editor": 5}, bounds=False).costs["usd"]
    assert (usd.mean, usd.p50, usd.max) == (5, 5, 5)
    with pytest.raises(ValueError, match="name one of its moves"):
        workflow.check_policy("fact-checker", never_after="editor")


def test_end_marker_is_no_event(project):
    project({"child.yaml": CHILD})
    with pytest.raises(ValueError, match="is not a step"):
        graphlint.load("child.yaml").check_policy("pay", followed_by="$end")


def test_parallel_tasks_answer_independently_and_overlap(project):
    project({"graph.py": FAN_OUT.replace("ITEMS", "(1, 2, 3)")})
    workflow = graphlint.load("graph.py")
    estimate = workflow.estimate({"work:bad": 0.1}, {"*": {"usd": 1, "seconds": 2}})
    assert (estimate.exact, estimate.nodes["retry"].mean_runs) == (True, pytest.approx(1 - 0.9**3))
    assert (estimate.costs["usd"].max, estimate.costs["seconds"].max) == (6, 6)
    assert workflow.check_policy("work", at_most=3)
    assert not workflow.check_policy("work", at_most=2)
    assert not workflow.check_policy("work", only_after="audit")


def test_unknown_task_count_proves_no_count_or_cost(project):
    project({"graph.py": FAN_OUT.replace("ITEMS", "state['items']")})
    workflow = graphlint.load("graph.py")
    estimate = workflow.estimate(costs={"*": 1})
    assert (estimate.method, estimate.costs["usd"].max) == ("approximate", None)
    assert workflow.estimate(costs={"*": 1, "work": 0}).costs["usd"].max == 3
    with pytest.raises(graphlint.Undecided, match="number of parallel runs of 'work'"):
        workflow.check_policy("work", at_most=100)
