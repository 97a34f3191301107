"""Probabilities and costs that are fitted to simulated runs."""

import json
from functools import cache
from random import Random

import pytest

import graphlint
from graphlint.auditing.fitting import fit_runs
from graphlint.auditing.readers import BUILT_IN_READERS
from graphlint.estimate import Parameters
from graphlint.estimate.probabilities import share_probabilities

from .recordings import REVIEW, SHIP, build_conductor_events, format_lines

THREE_WAY = SHIP.replace(
    "  - 'review -->|pass| finish'\n", "  - 'review -->|pass| finish'\n  - 'review -->|drop| __handoff'\n"
)


def simulate_records(workflow, probabilities, run_count, has_moves=True):
    machine, generator = workflow.machine, Random(0)

    @cache
    def get_transitions(state):
        moves = machine.moves(state)
        stated = [probabilities.get(f"{move.node}:{move.label}") for move in moves]
        shares = share_probabilities([move.label for move in moves], stated, True) if moves else []
        return [(move, machine.apply(state, move)) for move in moves], shares

    for run in range(run_count):
        transitions, shares = get_transitions(machine.start)
        while transitions:
            ((move, state),) = generator.choices(transitions, shares)
            yield {"run": run, "node": move.node, "move": (move.label or "-") if has_moves else None}
            transitions, shares = get_transitions(state)


@pytest.fixture
def fit_records(project):
    def fit(graph, build_records):
        project({"graph.yaml": graph})
        workflow = graphlint.load("graph.yaml")
        project({"runs.jsonl": format_lines(build_records(workflow))})
        return workflow, fit_runs(workflow.program, ["runs.jsonl"], BUILT_IN_READERS)

    return fit


@pytest.mark.parametrize(
    ("graph", "probabilities", "has_moves"),
    [
        (SHIP, {"review:fail": 0.3}, True),
        (SHIP, {"review:fail": 0.7}, False),
        # When the bound closes `fail`, its share goes to `drop` alone here, and to both other moves below.
        (THREE_WAY, {"review:fail": 0.6, "review:pass": 0.3}, True),
        (THREE_WAY, {"review:fail": 0.6, "review:pass": 0.3, "review:drop": 0.1}, True),
    ],
    ids=["recorded-moves", "omitted-moves", "remainder", "renormalised"],
)
def test_fit_recovers_probabilities_of_10000_runs(fit_records, graph, probabilities, has_moves):
    workflow, fit = fit_records(graph, lambda workflow: simulate_records(workflow, probabilities, 10_000, has_moves))
    fitted = fit.parameters.probabilities
    assert {event: fitted[event] for event in probabilities} == pytest.approx(probabilities, abs=0.012)
    expected, predicted = (workflow.estimate(stated, bounds=False) for stated in (probabilities, fitted))
    for node, figures in expected.nodes.items():
        assert predicted.nodes[node].mean_runs == pytest.approx(figures.mean_runs, abs=0.025)
    assert fit.observed["steps"].figures.mean == pytest.approx(predicted.steps.mean, abs=0.01)
    assert (fit.run_count, fit.observed["steps"].run_count, fit.outcomes) == (10_000, 10_000, {"completed": 10_000})


def test_closed_move_is_not_counted_as_open(fit_records):
    script = ["plan", "build", "review", "build", "review", "build", "review", "finish", "__handoff"]
    _, fit = fit_records(SHIP, lambda _: [{"run": 1, "node": node} for node in script])
    assert fit.moves["review:fail"] == (1, 2, 2)


def test_missing_cost_is_unknown(fit_records):
    records = [
        {"run": 1, "node": "draft", "usd": 1, "tokens": 10},
        {"run": 1, "node": "check", "usd": 3},
        {"run": 2, "node": "draft", "usd": 2},
        {"run": 2, "node": "check"},
    ]
    _, fit = fit_records(REVIEW, lambda _: records)
    assert fit.costs == {"draft": {"usd": (1.5, 2), "tokens": (10, 1)}, "check": {"usd": (3, 1)}}
    assert {unit: (item.figures.mean, item.run_count) for unit, item in fit.observed.items()} == {
        "steps": (2, 2),
        "usd": (4, 1),
    }


def test_deviating_and_unfinished_runs_are_not_in_totals(fit_records):
    scripts = ["draft check draft check $end", "draft $end", "draft check"]
    events = [event for index, script in enumerate(scripts) for event in build_conductor_events(script, f"r{index}")]
    _, fit = fit_records(REVIEW, lambda _: events)
    assert fit.parameters.probabilities == {"check:$end": 0.5, "check:draft": 0.5}
    assert (fit.observed["usd"].figures.max, fit.observed["usd"].run_count, fit.deviating_run_count) == (1, 1, 1)


def test_estimate_shows_observed_beside_predicted(project, cli):
    scripts = ["draft check draft check $end", "draft check $end", "draft check $end"]
    events = [event for index, script in enumerate(scripts) for event in build_conductor_events(script, f"r{index}")]
    project({"graph.yaml": REVIEW, "runs.jsonl": format_lines(events)})
    command = "estimate", "graph.yaml", "--from-runs", "runs.jsonl", "--format", "json"
    (graph,) = json.loads(cli(*command).out)["graphs"]
    assert graph["outcomes"]["limit"] == pytest.approx(0.25**5)
    assert graph["costs"]["usd"]["mean"] == pytest.approx(graph["steps"]["mean"] / 4)
    assert graph["observed"]["costs"]["usd"]["mean"] == pytest.approx(2 / 3)
    assert graph["observed"]["moves"]["check:draft"] == {"probability": 0.25, "taken_count": 1, "open_count": 4}
    (graph,) = json.loads(cli(*command, "--probability", "check:draft=0.5").out)["graphs"]
    assert graph["outcomes"]["limit"] == pytest.approx(0.5**5)


def test_fitted_move_that_estimate_never_offers_is_accepted(project):
    project({"graph.yaml": REVIEW})
    workflow, stated = graphlint.load("graph.yaml"), Parameters({"check:skip": 0.0})
    fitted = stated._replace(fitted_keys=frozenset(stated.probabilities))
    assert workflow.estimate_with_parameters(fitted).steps == workflow.estimate().steps
    with pytest.raises(graphlint.UsageError, match="never reports 'skip'"):
        workflow.estimate_with_parameters(fitted.merge(stated))
