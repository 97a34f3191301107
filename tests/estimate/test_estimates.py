"""Estimates through the command, the settings and the API, with figures worked out by hand."""

import json
import math

import pytest

import graphlint
from benchmarks.generators.atomic import generate_graph_text, generate_nested_loops, generate_sequential_loops
from graphlint.estimate import run_statistics
from graphlint.estimate.chain import ChainTooLargeError
from tests.atomic.specs import GraphSpec, build_chain, load_text
from tests.examples import EXAMPLES
from tests.policy.test_policies import CALLEE, CALLER, PARALLEL

SHIP_CHANGE = (EXAMPLES / "atomic" / "ship-change.yaml").read_text()
SETTINGS = """\
[[overrides]]
paths = ["graph.yaml"]
probabilities = { "review:fail" = 0.3 }
costs = { build = { usd = 0.8, tokens = 12000 }, "*" = { usd = 0.05 } }
"""
PLAN = {"steps": [{"id": "a"}, {"id": "b"}, {"id": "c", "depends_on": ["a", "b"]}]}


def load_review_loops(loop_count, generate_loops=generate_sequential_loops):
    """Return a workflow, and the probabilities with which each of its loops repeats 3 times in 10."""
    workflow = load_text(generate_graph_text("graph", 2 * loop_count, generate_loops(loop_count)))
    return workflow, {f"{bound.node}:{bound.label}": 0.3 for bound in workflow.bounds}


def test_json_has_figures_outcomes_and_bound_effects(project, cli):
    project({"graph.yaml": SHIP_CHANGE, "graphlint.toml": SETTINGS})
    (graph,) = json.loads(cli("estimate", "graph.yaml", "--format", "json").out)["graphs"]
    assert (graph["exact"], graph["outcomes"], graph["nodes"]["build"]["mean_runs"]) == (True, {"completed": 1}, 1.39)
    assert [graph["steps"][key] for key in ("mean", "p50", "p95", "p99", "max")] == [5.78, 5, 9, 9, 9]
    assert [graph["costs"]["usd"][key] for key in ("mean", "p50", "p95", "max")] == [1.3315, 1, 2.7, 2.7]
    (effect,) = graph["bounds"]
    assert (effect["mean_savings"], effect["max_savings"]) == (
        {"steps": 0.18, "usd": 0.0765},
        {"steps": 2, "usd": 0.85},
    )
    assert (effect["exhausted_probability"], effect["lowered_exhausted_probability"]) == pytest.approx((0.09, 0.3))


def test_unknown_cost_is_not_zero(project):
    project({"graph.yaml": SHIP_CHANGE, "graphlint.toml": SETTINGS})
    estimate = graphlint.load("graph.yaml").estimate()
    assert (estimate.costs["tokens"].mean, estimate.costs["tokens"].max) == (None, None)
    assert any("no cost in tokens is stated for 'plan'" in message for message in estimate.assumptions)


def test_flags_override_settings(project, cli):
    project({"graph.yaml": SHIP_CHANGE, "graphlint.toml": SETTINGS})
    output = cli("estimate", ".", "--probability", "review:fail=1", "--cost", "build=2", "--format=json").out
    assert json.loads(output)["graphs"][0]["costs"]["usd"]["mean"] == 6.3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.3", "1.3", "graphlint.toml:3: 'review:fail': expected a probability from 0 to 1, got 1.3"),
        ("0.3", "nan", "graphlint.toml:3: 'review:fail': expected a probability"),
        ("review:", "reveiw:", "graphlint.toml:3: 'reveiw:fail': 'ship-change' has no phase 'reveiw'; did you mean"),
        (":fail", ":fial", "graphlint.toml:3: 'review:fial': 'review' never reports 'fial'"),
        (":fail", "", "graphlint.toml:3: 'review': expected NODE:MOVE"),
        ("build =", "biuld =", "graphlint.toml:4: 'biuld': 'ship-change' has no phase 'biuld'"),
        ("0.8", "-1", "graphlint.toml:4: 'build': expected a cost >= 0"),
        ("tokens", "token", "did you mean 'tokens'?"),
    ],
)
def test_invalid_parameter_has_located_error(project, cli, old, new, message):
    project({"graph.yaml": SHIP_CHANGE, "graphlint.toml": SETTINGS.replace(old, new)})
    exit_code, _, error = cli("estimate", "graph.yaml")
    assert exit_code == 2
    assert message in error


@pytest.mark.parametrize(("budget", "exit_code"), [("2.7", 0), ("2.69", 1)])
def test_max_cost_holds_worst_case_whatever_select_says(project, cli, budget, exit_code):
    project({"graph.yaml": SHIP_CHANGE, "graphlint.toml": 'select = ["syntax"]\n' + SETTINGS.replace("0.3", "0")})
    assert cli("check", "--max-cost", budget).code == exit_code


def test_misspelt_cost_fails_budget(project):
    project({"graph.yaml": SHIP_CHANGE, "graphlint.toml": SETTINGS.replace("build =", "biuld =")})
    (finding,) = graphlint.check(".", max_cost=100).failing
    assert "did you mean 'build'?" in finding.message


def test_unbounded_loop_has_geometric_distribution():
    workflow = GraphSpec(build_chain("work"), ["work -->|again| work"]).load()
    steps = workflow.estimate({"work:again": 0.5}).steps
    assert (steps.mean, steps.p50, steps.p95, steps.p99, steps.max) == (3, 2, 6, 8, None)


def test_certain_loop_never_ends():
    estimate = GraphSpec(build_chain("work"), ["work -->|again| work"]).load().estimate({"work:again": 1})
    assert (estimate.outcomes, estimate.steps.mean, estimate.steps.p50) == ({"never-ends": 1}, None, None)


def test_nested_cycles_are_solved_exactly():
    workflow = GraphSpec(build_chain("a", "b", "c"), ["b -->|inner| b", "c -->|outer| a"]).load()
    estimate = workflow.estimate({"b:inner": 0.5, "c:outer": 0.75})
    assert [estimate.nodes[node].mean_runs for node in "abc"] == [4, 8, 4]
    assert sum(value * probability for value, probability in estimate.steps.distribution) == pytest.approx(17)


@pytest.mark.parametrize(("loop_count", "percentiles"), [(12, (35, 43, 45)), (300, (835, 873, 889))])
def test_consecutive_loops_add_up(loop_count, percentiles):
    workflow, probabilities = load_review_loops(loop_count)
    estimate = workflow.estimate(probabilities, bounds=False)
    assert (estimate.exact, estimate.steps.mean) == (True, pytest.approx(2.78 * loop_count + 1))
    assert (estimate.steps.p50, estimate.steps.p95, estimate.steps.p99) == pytest.approx(percentiles, rel=0.003)


def test_sampled_interval_contains_exact_mean(monkeypatch):
    workflow, probabilities = load_review_loops(4, generate_nested_loops)
    exact = workflow.estimate(probabilities, bounds=False)

    def reject_chain(*arguments):
        raise ChainTooLargeError

    monkeypatch.setattr(run_statistics, "solve_graphs", reject_chain)
    sampled = workflow.estimate(probabilities)
    low, high = sampled.steps.mean_interval
    assert (sampled.exact, sampled.steps.max) == (False, exact.steps.max)
    assert low < exact.steps.mean < high < 1.1 * low


def test_parallel_members_take_longest_time(project):
    project({"graph.yaml": PARALLEL})
    costs = {name: {"seconds": amount, "usd": amount} for name, amount in (("scan", 5), ("publish", 3), ("report", 1))}
    estimate = graphlint.load("graph.yaml").estimate(costs=costs)
    assert (estimate.costs["seconds"].max, estimate.costs["seconds"].mean, estimate.costs["usd"].max) == (6, 6, 9)


def test_steps_of_one_wave_take_longest_time(project):
    project({"plan.json": json.dumps(PLAN)})
    costs = {"a": {"seconds": 3}, "b": {"seconds": 5}, "c": {"seconds": 1}}
    seconds = graphlint.load("plan.json", dialect="graph-plan").estimate(costs=costs).costs["seconds"]
    assert (seconds.max, seconds.mean) == (6, 6)


def test_launched_graph_is_included_with_its_outcome(project):
    project({"caller.yaml": CALLER, "child.yaml": CALLEE})
    estimate = graphlint.load("caller.yaml").estimate({"child::ask:go": 0.75}, {"*": 0, "child::ask": 1, "ship": 8})
    assert (estimate.nodes["ship"].mean_runs, estimate.costs["usd"].mean, estimate.costs["usd"].max) == (0.75, 7, 9)
    assert sorted(estimate.outcomes.values()) == [0.25, 0.75]


def test_tokens_of_named_model_are_priced(project):
    genai_prices = pytest.importorskip("genai_prices")
    project({"graph.yaml": PARALLEL.replace("prompt:", "model: gpt-4o, prompt:")})
    estimate = graphlint.load("graph.yaml").estimate(costs={"*": {"tokens": 1000}})
    price = genai_prices.calc_price(genai_prices.Usage(input_tokens=800, output_tokens=200), "gpt-4o").total_price
    assert estimate.costs["usd"].mean == pytest.approx(3 * float(price))


def test_page_shades_nodes_by_cost(project, cli):
    project({"graph.yaml": SHIP_CHANGE, "graphlint.toml": SETTINGS})
    page = cli("render", "graph.yaml", "--format", "html").out
    assert (page.count("node shade4"), page.count("<progress")) == (1, 3)


def test_refused_graph_fails_and_others_are_estimated(project, cli):
    project({"good.yaml": PARALLEL, "bad.yaml": PARALLEL.replace("to: report", "to: absent")})
    exit_code, output, error = cli("estimate", ".", "--format", "json")
    assert (exit_code, [graph["path"] for graph in json.loads(output)["graphs"]]) == (1, ["good.yaml"])
    assert "unknown-reference" in error


@pytest.mark.parametrize(
    ("path", "probabilities", "expected"),
    [
        ("conductor/fix-bug.yaml", {"triage:fix": 1, "tests:fix": 0.5}, (0.25, 0.5)),
        ("langgraph/publish_report.py", {"review:revise": 0.3}, (0.09, 0.3)),
    ],
)
def test_condition_on_counter_is_lowered_and_used_up(path, probabilities, expected):
    effects = graphlint.load(EXAMPLES / path).estimate(probabilities).bounds
    (effect,) = (effect for effect in effects if effect.limit == 3)
    assert (effect.exhausted_probability, effect.lowered_exhausted_probability) == pytest.approx(expected)
    assert effect.max_savings == {"steps": 2}


def test_step_limit_is_used_up_by_runs_that_it_ends(project):
    text = (EXAMPLES / "conductor" / "fix-bug.yaml").read_text()
    project({"graph.yaml": text.replace("max_iterations: 12", "max_iterations: 9")})
    effects = graphlint.load("graph.yaml").estimate({"triage:fix": 1, "approve:open": 1}).bounds
    (effect,) = (effect for effect in effects if effect.description == "'max_iterations'")
    assert (effect.exhausted_probability, effect.lowered_exhausted_probability) == (0, 0.125)


def test_most_used_bounds_come_first_and_others_are_counted():
    workflow, probabilities = load_review_loops(100)
    estimate = workflow.estimate(probabilities | {"p151:redo0": 0.9})
    assert estimate.bounds[0].description == "'p151:redo0'"
    assert f"the {100 - len(estimate.bounds)} bounds that runs use least" in estimate.assumptions[0]


def test_too_many_totals_are_rounded_and_keep_exact_mean():
    workflow, probabilities = load_review_loops(20)
    costs = {node.id: 1 + 1 / (index + 7) for index, node in enumerate(workflow.nodes)}
    estimate = workflow.estimate(probabilities, costs, bounds=False)
    usd, expected_mean = estimate.costs["usd"], sum(estimate.nodes[node].mean_runs * costs[node] for node in costs)
    assert (estimate.method, usd.mean) == ("approximate", pytest.approx(expected_mean))
    assert "percentiles of usd are rounded" in estimate.assumptions[0]
    assert sum(value * probability for value, probability in usd.distribution) == pytest.approx(expected_mean)


def test_rounded_percentiles_are_close_to_exact_ones(monkeypatch):
    workflow, probabilities = load_review_loops(10)
    costs = {node.id: 1 + 1 / (index + 7) for index, node in enumerate(workflow.nodes)}
    exact = workflow.estimate(probabilities, costs, bounds=False)
    monkeypatch.setattr(run_statistics, "_OPERATIONS_PER_STATE", 5)
    rounded = workflow.estimate(probabilities, costs, bounds=False)
    assert (exact.method, rounded.method, rounded.costs["usd"].sampled_run_count) == ("exact", "approximate", None)
    assert rounded.costs["usd"][:4] == pytest.approx(exact.costs["usd"][:4], rel=0.005)


@pytest.mark.parametrize(
    ("repeat_probability", "expected_percentiles"),
    [(0.9, ["p50", "p95", "p99"]), (0.995, ["p50", "p95"]), (0.9999, [])],
)
def test_percentile_is_left_out_unless_sample_supports_it(project, cli, repeat_probability, expected_percentiles):
    project({"graph.yaml": generate_graph_text("graph", 2, [(1, 0)], rounds=1_000_000)})
    command = "estimate", "graph.yaml", "--probability", f"p1:redo0={repeat_probability}"
    (graph,) = json.loads(cli(*command, "--format", "json").out)["graphs"]
    assert [key for key in ("p50", "p95", "p99") if graph["steps"][key]] == expected_percentiles
    assert graph["method"] == "sampled"
    assert cli(*command).out.count("so it is left out") == 3 - len(expected_percentiles)


def load_call_tree(project, depth, leaf):
    """Return the root of a tree in which each graph calls the next one twice, and the last is `leaf`."""
    files = {f"level{depth}.yaml": leaf.to_text(f"level{depth}")}
    for level in range(depth):
        launches = {phase: [f"level{level + 1}"] for phase in ("first", "second")}
        files[f"level{level}.yaml"] = GraphSpec(build_chain("first", "second"), launches=launches).to_text(
            f"level{level}"
        )
    project(files)
    return graphlint.load("level0.yaml")


def test_deep_call_tree_is_solved_exactly(project):
    workflow = load_call_tree(project, 30, GraphSpec(build_chain("work")))
    estimate = workflow.estimate(costs={"*": 0, "level30::work": 1})
    assert (estimate.exact, estimate.costs["usd"][:5]) == (True, (2**30,) * 5)
    assert estimate.steps.p99 == workflow.prove().with_calls.max_steps


def test_distributions_of_calls_are_convolved(project):
    edge = "work -->|again| work"
    workflow = load_call_tree(project, 6, GraphSpec(build_chain("work"), [edge], [(edge, 1)]))
    usd = workflow.estimate({"level6::work:again": 0.5}, {"*": 0, "level6::work": 1}).costs["usd"]
    assert dict(usd.distribution)[64 + 20] == pytest.approx(math.comb(64, 20) / 2**64)


def test_callee_that_never_ends_makes_means_infinite(project):
    workflow = load_call_tree(project, 1, GraphSpec(build_chain("work"), ["work -->|again| work"]))
    estimate = workflow.estimate({"level1::work:again": 1})
    assert (estimate.outcomes, estimate.steps.mean) == ({"never-ends": 1}, None)
    assert [estimate.nodes[node].mean_runs for node in ("first", "level1::work", "second")] == [1, None, 0]
