import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import graphlint
from benchmarks.generators.conductor import SHAPES
from graphlint.analysis import state_graph
from graphlint.model import replay_steps

CORPUS = Path(__file__).parents[2] / "corpus"
EXAMPLE = CORPUS / "examples" / "conductor" / "fix-bug.yaml"
HEADER = "workflow: {name: w, entry_point: a, limits: {max_iterations: 30}}\n"
LOOP = HEADER + (
    "agents:\n"
    "  - name: a\n"
    "    type: script\n"
    "    command: check\n"
    "    routes:\n"
    "      # graphlint: assume at most 2 rounds\n"
    "      - {to: a, when: again}\n"
    "      - {to: $end}\n"
)


def test_run_accepts_labels_and_replies():
    run = graphlint.load(EXAMPLE).start()
    assert (run.active, run.moves) == ("triage", ["fix", "$end"])
    run.advance({"kind": "bug", "summary": "It crashes."})
    for _ in range(3):
        run.advance().advance({"exit_code": 1})
    assert (run.active, run.counters["runs of fix"]) == ("give_up", 3)
    assert run.advance().outcome == "failed"


def test_refused_move_leaves_state_unchanged():
    run = graphlint.load(EXAMPLE).start().advance("fix").advance()
    for move in ("typo", "give_up", {"stdout": "no exit code"}):
        with pytest.raises(graphlint.Refused):
            run.advance(move)
    assert (run.active, run.steps) == ("tests", 2)


@pytest.mark.parametrize("move", ["step-error", {"kind": "other", "summary": ""}, {"kind": "bug"}])
def test_any_step_accepts_failure(move):
    run = graphlint.load(EXAMPLE).start().advance(move)
    assert (run.outcome, run.steps) == ("step-error", 0)


def test_target_names_single_route():
    assert graphlint.load(EXAMPLE).start().advance("fix").advance("tests").active == "tests"


def test_find_run_respects_avoided_gate():
    graph = graphlint.load(EXAMPLE)
    assert graph.find_run(to="open_pull_request", avoiding="approve") is None
    assert [step.node for step in graph.find_run(to="give_up")].count("fix") == 3


def test_assumed_bound_is_listed_but_not_enforced(project):
    project({"w.yaml": LOOP})
    graph = graphlint.load("w.yaml")
    proof = graph.prove()
    assert (proof.max_steps, proof.details["needed_iterations"]) == (3, 3)
    assert [item.line for item in proof.assumptions if "assume at most 2 rounds" in item.message] == [7]
    run = graph.start().advance("a").advance("a")
    assert run.moves == ["$end"]
    assert run.advance("a").active == "a"
    assert not graph.simulate(runs=50).violations


def test_json_reports_required_limit_and_outcomes(project, cli):
    project({"w.yaml": LOOP.replace("2 rounds", "40 rounds")})
    (graph,) = json.loads(cli("check", "--format", "json").out)["graphs"]
    assert (graph["max_steps"], graph["max_iterations"], graph["needed_iterations"]) == (30, 30, 41)
    assert {each["name"]: len(each["run"]) for each in graph["outcomes"]} == {"done": 1, "limit": 30}
    assert "can reach max_iterations before 'a' (needs 41)" in cli("check").out


def test_subworkflow_steps_count_per_item_and_depth(project):
    call = "{name: b, type: workflow, workflow: child.yaml}"
    each = f"for_each: [{{name: a, type: for_each, source: workflow.input.jobs, as: job, agent: {call}}}]\n"
    again = "agents: [{name: a, type: workflow, workflow: self.yaml, max_depth: 3}]\n"
    project({"child.yaml": LOOP, "each.yaml": f"{HEADER}agents: []\n{each}", "self.yaml": HEADER + again})
    graph = graphlint.load("each.yaml", list_length=4)
    assert (graph.prove().max_steps, graph.prove().with_calls.max_steps, graph.prove().exact) == (4, 16, False)
    assert graph.start().advance("items:99").steps == graph.start().advance(99).steps == 99
    assert graphlint.load("self.yaml").prove().with_calls.max_steps == 4
    for count in (-1, 1.5, {"count": "2"}):
        with pytest.raises(graphlint.Refused, match="number of items"):
            graph.start().advance(count)


@pytest.mark.parametrize("exceeds_work_limit", [False, True])
def test_total_counts_subworkflow_in_each_iteration(project, monkeypatch, exceeds_work_limit):
    steps = "agents:\n  - {name: a, type: workflow, workflow: child.yaml, routes: [{to: b}]}\n"
    steps += "  - {name: b, type: workflow, workflow: short.yaml, routes: [{to: a}]}\n"
    project({"w.yaml": HEADER + steps, "child.yaml": LOOP, "short.yaml": HEADER + "agents: [{name: a}]\n"})
    if exceeds_work_limit:
        monkeypatch.setattr(state_graph, "MAX_STATES", 0)
        monkeypatch.setattr(state_graph, "EXTRA_STATES_PER_LOCATION", 0)
    total, child = graphlint.load("w.yaml").prove().with_calls, graphlint.load("child.yaml").prove().max_steps
    if exceeds_work_limit:
        assert total[:4] == ("proved", 30 + 30 * child, 30 + 30 * child, False)
    else:
        assert total[:3] == ("proved", 30 + 15 * child + 15, 30 + 15 * child + 15)


def test_call_past_max_depth_keeps_earlier_call(project):
    steps = "agents:\n  - {name: a, type: workflow, workflow: child.yaml, routes: [{to: b}]}\n"
    steps += "  - {name: b, type: workflow, workflow: w.yaml, max_depth: 1}\n"
    project({"w.yaml": HEADER + steps, "child.yaml": LOOP})
    assert graphlint.load("w.yaml").prove().with_calls.max_steps == 2 * (2 + 3)


def test_assumed_list_length_makes_proof_inexact(project):
    group = "{name: b, type: for_each, source: workflow.input.jobs, as: job, agent: {name: c}}"
    project({"w.yaml": f"{HEADER}agents: [{{name: a, routes: [{{to: b}}]}}]\nfor_each: [{group}]\n"})
    assert graphlint.load("w.yaml", list_length=4).prove()[:3] == ("proved", 1 + 4, False)


def test_untyped_flag_before_counter_is_guess(project):
    text = LOOP.replace("when: again", 'when: "{{ output.again and context.iteration < 2 }}"')
    project({"w.yaml": text.replace("2 rounds", "9 rounds")})
    proof = graphlint.load("w.yaml").prove()
    assert proof.max_steps == 2 and "'a.output.again'" in proof.guess
    assert [item.line for item in proof.assumptions if "'a.output.again' is not null" in item.message] == [8]


def test_missing_braces_fix_is_unsafe(project):
    text = LOOP.replace("when: again", "when: output.again == true")
    path = project({"w.yaml": text}) / "w.yaml"
    assert not graphlint.fix(["w.yaml"]).changes
    graphlint.fix(["w.yaml"], unsafe=True)
    assert path.read_text() == text.replace("output.again == true", "'{{ output.again == true }}'")
    assert not graphlint.check(["w.yaml"]).findings


def test_edge_condition_ignores_whitespace(project):
    project({"w.yaml": LOOP.replace("when: again", 'when: "{{output.n  > 1}}"')})
    assert [edge.condition for edge in graphlint.load("w.yaml").edges] == ["{{ output.n > 1 }}", ""]


def test_environment_is_not_read(project, monkeypatch):
    monkeypatch.setenv("STEPS", "2")
    project({"w.yaml": LOOP.replace("30", '"${STEPS:-7}"')})
    assert graphlint.load("w.yaml").prove().details["max_iterations"] == 7


def test_message_omits_content_outside_project(project, cli, monkeypatch):
    directory = project(
        {"private.yaml": "hush: [1]\n", "inner/.git": "", "inner/w.yaml": f"{HEADER}agents: !file ../private.yaml"}
    )
    monkeypatch.chdir(directory / "inner")
    output = cli("check", "--notes").out
    assert "is outside the project" in output and "unknown" in output and "hush" not in output


def test_exponential_includes_are_refused(project, monkeypatch):
    monkeypatch.setattr("graphlint.dialects.conductor.parser.expansion.MAX_VALUES", 5000)
    files = {f"{n}.txt": f"[!file {n + 1}.txt , !file {n + 1}.txt ]" for n in range(30)}
    project({**files, "30.txt": "end", "w.yaml": f"{HEADER}agents: !file 0.txt"})
    assert ["too large" in finding.message for finding in graphlint.check(["w.yaml"]).findings] == [True]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("nodes", [10, 300])
def test_generated_workflows_have_no_findings(project, shape, nodes):
    project(SHAPES[shape](nodes, nodes))
    graph = graphlint.load("workflow.yaml")
    assert abs(len(graph.nodes) - nodes) <= nodes / 10
    assert graph.prove().exact and not [finding for finding in graph.get_findings() if finding.severity != "note"]


def test_atomic_check_does_not_import_conductor(project):
    project(
        {"graph.yaml": "name: one\ndescription: A workflow for agents.\nphases:\n  - {id: a, type: main, task: Go.}\n"}
    )
    script = "import sys, graphlint; assert graphlint.check(['.']).graphs; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "conductor" not in modules and "jinja2" not in modules


def test_undecided_zero_cost_loop_is_unknown(project):
    again = '{to: a, when: "{{ output.outputs | length < output.count }}"}'
    group = f"{{name: a, type: for_each, source: workflow.input.jobs, as: job, agent: {{name: b}}, routes: [{again}]}}"
    project({"w.yaml": f"{HEADER}agents: []\nfor_each: [{group}]\n"})
    assert graphlint.load("w.yaml").prove().verdict == "unknown"


def test_callee_condition_on_input_makes_total_inexact(project):
    caller = HEADER + "agents: [{name: a, type: workflow, workflow: child.yaml, input_mapping: {again: 'false'}}]\n"
    exact = []
    for condition in ("output.again", "workflow.input.again"):
        project({"w.yaml": caller, "child.yaml": LOOP.replace("when: again", f'when: "{{{{ {condition} }}}}"')})
        exact.append(graphlint.load("w.yaml").prove().with_calls.exact)
    assert exact == [True, False]


@pytest.mark.parametrize(("second", "changes_match"), [("output.n > 2", True), ("output.n < 2", False), (None, True)])
def test_edge_condition_names_overlapping_earlier_route(project, cli, second, changes_match):
    routes = ['{to: b, when: "{{ output.n > 5 }}"}', f'{{to: c, when: "{{{{ {second} }}}}"}}' if second else "{to: c}"]
    for name, order in (("old.yaml", routes), ("new.yaml", routes[::-1])):
        step = f"{{name: a, output: {{n: {{type: number}}}}, routes: [{', '.join(order)}, {{to: $end}}]}}"
        project({name: f"{HEADER}agents: [{step}, {{name: b}}, {{name: c}}]\n"})
    assert any("(after c)" in edge.condition for edge in graphlint.load("new.yaml").edges) == changes_match
    assert cli("compare", "old.yaml", "new.yaml").code == 1


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ('{name: a, prompt: "{{ b.output }}", routes: [{to: b}]}', "it reads 'b'"),
        ('{name: a, prompt: "{{ 1 | nope }}"}', "unknown filter"),
        ("{name: a, output: {ok: {type: boolean}}, routes: [{to: b, when: ok}]}", "no route of 'a' matches"),
        ("{name: a, type: workflow, workflow: missing.yaml}", "does not exist"),
        ("{name: a, type: terminate, status: failed, reason: No.}", None),
        ("{name: a, routes: [{to: a}]}", None),
        ("{name: a, routes: [{to: b, when: n % 2 == 0}, {to: b, when: n % 2 == 1}]}", None),
    ],
)
def test_get_error_reports_only_errors_of_graph(project, step, expected):
    project({"w.yaml": f"{HEADER}agents: [{step}, {{name: b}}]\n"})
    graph = graphlint.load("w.yaml")
    final_states = [replay_steps(graph.machine, outcome.run) for outcome in graph.prove().outcomes]
    errors = list(filter(None, map(graph.machine.get_error, final_states)))
    assert [expected in error for error in errors] == ([True] if expected else [])


def test_injected_step_error_is_not_error_of_graph():
    graph = graphlint.load(EXAMPLE)
    assert graph.machine.get_error(graph.start().advance("step-error").state) is None


def test_dead_flags_leave_path_condition(project):
    fields = ", ".join(f"f{index}: {{type: boolean}}" for index in range(30))
    routes = ", ".join(f"{{to: $end, when: f{index}}}" for index in range(30))
    project({"w.yaml": f"{HEADER}agents: [{{name: a, output: {{{fields}}}, routes: [{routes}, {{to: $end}}]}}]\n"})
    machine = graphlint.load("w.yaml").machine
    assert max(move.data.path.bit_count() for move in machine.moves(machine.start)) == 1


FOR_EACH = """\
workflow: {name: w, entry_point: plan, limits: {max_iterations: 20}}
agents:
  - {name: plan, prompt: Plan., output: {jobs: {type: array, maxItems: 4}}, routes: [{to: each}]}
for_each:
  - {name: each, type: for_each, source: plan.output.jobs, as: job, agent: {name: worker, prompt: Work.}}
"""


@pytest.mark.parametrize(("body_name", "node_id"), [("worker", "worker"), ("plan", "plan (in each)")])
def test_for_each_body_is_node_that_runs_for_each_item(project, body_name, node_id):
    project({"w.yaml": FOR_EACH.replace("worker", body_name)})
    workflow = graphlint.load("w.yaml")
    assert [node.id for node in workflow.nodes if node.group == "each"] == [node_id]
    assert workflow.prove().max_runs[node_id] == 4
    assert workflow.estimate(costs={"plan": 1, node_id: 10}).costs["usd"].max == 41


@pytest.mark.parametrize(
    ("bound", "limit", "expected"),
    [(", maxItems: 4", 4, []), (", maxItems: 4", 3, ["policy-violation"]), ("", 99, ["policy-undecided"])],
)
def test_policy_counts_for_each_items(project, bound, limit, expected):
    policy = f'[[policies]]\nname = "few"\npaths = ["w.yaml"]\nevent = "worker"\nat-most = {limit}\n'
    project({"w.yaml": FOR_EACH.replace(", maxItems: 4", bound), "graphlint.toml": policy})
    assert [finding.rule for finding in graphlint.check(["w.yaml"]).failing] == expected


def test_unsafe_fixes_bound_each_loop_and_raise_limit(project):
    steps = "".join(
        f"  - name: {name}\n    type: script\n    command: check\n"
        f"    routes:\n      - to: {successor}\n        when: exit_code == 0\n      - to: {name}\n"
        for name, successor in pairwise(["a", "b", "c", "d", "$end"])
    )
    project({"w.yaml": f"workflow:\n  name: w\n  entry_point: a\nagents:\n{steps}"})
    graphlint.fix(["w.yaml"], unsafe=True)
    assert graphlint.check(["w.yaml"]).findings == []
    proof = graphlint.load("w.yaml").prove()
    assert (proof.max_steps, [outcome.name for outcome in proof.outcomes]) == (13, ["done", "failed"])
