import gc
import io
import json
import shlex
import subprocess
import sys
from itertools import takewhile
from random import Random

import pytest

import graphlint
from benchmarks.generators.workflow_kit import generate_chain
from graphlint.model import Machine, Move, Policy, Proof, Refused, replay_steps
from graphlint.simulate import driver, invariants
from graphlint.simulate.driver import simulate_graph
from graphlint.simulate.policies import PolicyMonitors
from graphlint.simulate.trace_format import MoveRequest, split_trace
from tests.atomic.specs import GraphSpec, build_chain, generate_random_spec
from tests.examples import ENDLESS, HEALTHY
from tests.proof.comparison import list_differences

EDGES = ["b -->|fail| a", "d -->|redo| c"]
TWO_LOOPS = GraphSpec(build_chain("a", "b", "c", "d"), EDGES, [(edge, 2) for edge in EDGES])


@pytest.mark.parametrize("seed", range(120))
def test_simulation_finds_cycle_only_in_unbounded_graph(seed):
    workflow = generate_random_spec(Random(seed)).load()
    simulation = simulate_graph(workflow.graph, workflow.machine, Proof("unknown"), 200, 0)
    expected = ["run-ends"] if workflow.prove().verdict == "unbounded" else []
    assert [violation.property for violation in simulation.violations] == expected
    for violation in simulation.violations:
        replay_steps(workflow.machine, violation.trace)


def test_long_run_is_not_reported_as_cycle():
    simulation = TWO_LOOPS._replace(bounds=[(edge, 10**6) for edge in EDGES]).load().simulate(runs=12)
    assert (simulation.violations, simulation.cut_short > 0) == ([], True)


def test_strategies_exhaust_high_bounds():
    workflow = TWO_LOOPS._replace(bounds=[(edge, 40) for edge in EDGES]).load()
    simulation = workflow.simulate(runs=600)
    assert (simulation.longest, simulation.coverage.missed) == (workflow.prove().max_steps, [])


def test_simulation_restores_gc_threshold():
    before = gc.get_threshold()
    TWO_LOOPS.load().simulate(runs=10)
    assert gc.get_threshold() == before


def test_failing_run_is_shrunk():
    ids = [f"p{n}" for n in range(24)]
    edges = [f"p{n + 1} -->|again| p{n}" for n in range(0, 24, 2)]
    (violation,) = (
        GraphSpec(build_chain(*ids), edges, [(edge, 3) for edge in edges[:-1]]).load().simulate(runs=6).violations
    )
    assert [step.move for step in violation.trace if step.move] == ["again"]


class CountingMachine(Machine):
    """A correct machine for `TWO_LOOPS`: 'b' can report 'fail' twice. Its state is a node and a counter."""

    start = ("b", 0)
    limit = 2

    def moves(self, state):
        node, count = state
        if node is None:
            return []
        return [Move("b", None), Move("b", "fail")] if node == "b" and count < self.limit else [Move(node, None)]

    def apply(self, state, move):
        node, count = state
        if move.label not in (None, "fail"):
            raise Refused("unknown label")
        return ("b", count + 1) if move.label else ({"b": "c", "c": None}[node], count)

    def move(self, state, node, label):
        return Move(node, label)

    def outcome(self, state):
        return None if state[0] else "completed"

    def counters(self, state):
        return {"a": state[1]}


class ResettingMachine(CountingMachine):
    def counters(self, state):
        return {"a": state[1] if state[0] == "b" else 0}


class OverrunningMachine(CountingMachine):
    limit = 3


class MutatingMachine(CountingMachine):
    refusal_count = 0

    def move(self, state, node, label):
        self.refusal_count += 1
        return Move(node, label)

    def counters(self, state):
        return {"a": state[1], "refusals": self.refusal_count}


class PermissiveMachine(CountingMachine):
    def move(self, state, node, label):
        return Move(node, None)


class DeadlockingMachine(CountingMachine):
    def moves(self, state):
        return [] if state[0] == "c" else super().moves(state)


class RefusingMachine(CountingMachine):
    def moves(self, state):
        return [Move("c", "typo")] if state[0] == "c" else super().moves(state)


class CrashingMachine(CountingMachine):
    def get_error(self, state):
        return "no route of 'c' matches" if state[1] else None


def simulate_machine(machine):
    return simulate_graph(TWO_LOOPS.load().graph, machine, Proof("unknown"), 100, 0)


@pytest.mark.parametrize(
    ("machine_class", "expected"),
    [
        (CountingMachine, []),
        (ResettingMachine, ["counters-never-fall"]),
        (OverrunningMachine, ["bounds-hold"]),
        (MutatingMachine, ["refusal-changes-nothing"]),
        (PermissiveMachine, ["refusal-changes-nothing"]),
        (DeadlockingMachine, ["never-stuck"]),
        (RefusingMachine, ["offered-moves-work"]),
        (CrashingMachine, ["no-graph-error"]),
    ],
)
def test_simulation_detects_faulty_machine(machine_class, expected):
    assert [violation.property for violation in simulate_machine(machine_class()).violations] == expected


@pytest.mark.parametrize("limit", [0, 1, 3])
def test_differential_test_detects_wrong_bound(limit):
    workflow = TWO_LOOPS.load()
    assert list_differences(workflow) == []
    workflow.graph.machine = TWO_LOOPS._replace(bounds=[(edge, limit) for edge in EDGES]).load().machine
    assert "max_steps" in list_differences(workflow)


@pytest.mark.parametrize("figure", ["max_steps", "max_unattended"])
def test_run_longer_than_proof_is_violation(figure):
    workflow = TWO_LOOPS.load()
    too_low = workflow.prove()._replace(**{figure: 12})
    (violation,) = simulate_graph(workflow.graph, workflow.machine, too_low, 100, 0).violations
    assert (violation.property, len(violation.trace)) == ("within-proof", 13)


def test_seed_determines_output_and_no_files_remain(project):
    directory = project({"graph.yaml": HEALTHY})

    def run_simulation(seed):
        command = [sys.executable, "-m", "graphlint", "simulate", ".", "--runs", "250", "--seed", seed, "--format=json"]
        return json.loads(subprocess.check_output(command))["graphs"][0]

    first = run_simulation("7")
    assert first == run_simulation("7") != {**run_simulation("8"), "seed": 7}
    assert (first["runs"], first["longest"], first["coverage"]) == (250, 8, {"edges": 5, "covered": 5, "missed": []})
    assert [path.name for path in directory.iterdir()] == ["graph.yaml"]


@pytest.mark.parametrize("label", ["fail", "no, really", "-", 'say "no"', "a@b", "1"])
def test_printed_replay_reproduces_violation(project, cli, label):
    project({"my graph.yaml": ENDLESS.replace("|fail|", f"|{label}|")})
    out = cli("simulate", ".").out
    command = shlex.split(out.partition("replay: graphlint ")[2].splitlines()[0])
    code, replayed, _ = cli(*command)
    assert (code, "violation[run-ends]" in replayed) == (1, True)
    trace = json.loads(cli("simulate", ".", "--format=json").out)["graphs"][0]["violations"][0]["trace"]
    assert cli("simulate", ".", "--replay", json.dumps(trace)).out == replayed


@pytest.mark.parametrize(
    ("moves", "code", "expected_text"),
    [
        ("-,fail,-,pass,-,-", 0, "finished (completed) after 6 steps; counters: build = 1"),
        ("-,typo", 1, "move 2 is refused: 'review' has no edge for 'typo'"),
        ('-,{"score": 8', 1, "is not valid JSON"),
        ('-,{"score": 8}x', 1, "expected ',' or '@NODE' after a JSON reply"),
        ("-,fail,-,fail,-,fail", 1, "violation[bounds-hold]"),
    ],
)
def test_replay_reports_final_state(project, cli, moves, code, expected_text):
    project({"graph.yaml": HEALTHY})
    result = cli("simulate", "graph.yaml", f"--replay={moves}")
    assert (result.code, expected_text in result.out) == (code, True)


def test_interactive_session_applies_and_undoes_moves(project, cli, monkeypatch):
    project({"graph.yaml": HEALTHY})
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ntypo\n2\n:back\nfail\n"))
    code, out, _ = cli("simulate", "graph.yaml", "--interactive")
    assert code == 0
    assert "[1] -  [2] fail  [3] pass" in out
    assert "refused: 'review' has no edge for 'typo'" in out
    assert out.endswith("at build after 2 steps; counters: build = 1\nmoves: -,fail\n")


def test_refused_graph_does_not_stop_other_graphs(project, cli):
    project({"a.yaml": HEALTHY, "sub/b.yaml": HEALTHY.replace("1.0.0", "1")})
    code, out, _ = cli("simulate", ".", "--runs", 10)
    assert (code, "sub/b.yaml:3:10" in out, "a.yaml  ok" in out) == (1, True, True)


def test_watch_checks_again_on_each_save(project):
    project({"graph.yaml": HEALTHY})
    command = [sys.executable, "-m", "graphlint", "simulate", "graph.yaml", "--watch", "--runs", "20"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:

        def read_report():
            return "".join(takewhile(lambda line: not line.startswith("Watching"), process.stdout))

        try:
            assert "no violations" in read_report()
            project({"graph.yaml": ENDLESS})
            report = read_report()
            assert "error[unbounded-loop]" in report
            assert "violation[run-ends]" in report
        finally:
            process.kill()


CONDUCTOR_REVIEW = """\
workflow: {name: review, entry_point: review}
agents:
  - name: review
    prompt: Review.
    output:
      score: {type: number}
      feedback: {type: string}
    routes:
      - {to: $end, when: "{{ output.score > 7 }}"}
      - {to: reject}
  - {name: reject, type: terminate, status: failed, reason: Rejected.}
"""
CONDUCTOR_CRASH = """\
workflow: {name: crash, entry_point: write}
agents:
  - {name: write, prompt: "Use {{ review.output.text }}", routes: [{to: review}]}
  - {name: review, prompt: Review., output: {text: {type: string}}}
"""
PASSING_REPLY = '{"score": 8, "feedback": "a,b@c"}'


def test_graph_error_has_shortest_run():
    (violation,) = simulate_machine(CrashingMachine()).violations
    assert violation.message == "the run ends in 'completed': no route of 'c' matches"
    assert violation.trace == [("b", "fail"), ("b", None), ("c", None)]


@pytest.mark.parametrize("options", [[], ["--replay=-"]])
def test_graph_whose_runs_crash_fails(project, cli, options):
    project({"graph.yaml": CONDUCTOR_CRASH})
    code, out, _ = cli("simulate", "graph.yaml", *options)
    assert (code, "violation[no-graph-error]" in out) == (1, True)


def test_outcomes_are_counted_and_declared_failure_passes(project, cli):
    project({"graph.yaml": CONDUCTOR_REVIEW})
    code, out, _ = cli("simulate", ".", "--format=json")
    outcomes = json.loads(out)["graphs"][0]["outcomes"]
    assert (code, len(outcomes), sum(outcomes.values())) == (0, 2, 1000)
    text = cli("simulate", ".").out
    assert all(f"{count} {name}" in text for name, count in outcomes.items())


@pytest.mark.parametrize("options", [[], ["--replay=-"]])
def test_json_output_reports_refused_graph(project, cli, options):
    project({"graph.yaml": CONDUCTOR_REVIEW.replace("to: reject", "to: rejetc")})
    code, out, err = cli("simulate", "graph.yaml", "--format=json", *options)
    result = json.loads(out)
    assert (code, err, result["graphs"][0]["violations"][0]["property"]) == (1, "", "loads")
    assert [finding["rule"] for finding in result["findings"]] == ["unknown-reference"]


@pytest.mark.parametrize(
    "moves",
    [
        PASSING_REPLY,
        f"{PASSING_REPLY}@review",
        '"' + PASSING_REPLY.replace('"', '""') + '"',
        f'[{{"node": "review", "move": {PASSING_REPLY}}}]',
    ],
)
def test_replay_applies_json_reply(project, cli, moves):
    project({"graph.yaml": CONDUCTOR_REVIEW})
    code, out, _ = cli("simulate", "graph.yaml", f"--replay={moves}")
    assert (code, "finished (done) after 1 step" in out) == (0, True)


def test_interactive_session_prints_replayable_json_reply(project, cli, monkeypatch):
    project({"graph.yaml": CONDUCTOR_REVIEW})
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{PASSING_REPLY}\n"))
    moves = cli("simulate", "graph.yaml", "--interactive").out.partition("moves: ")[2]
    assert "score" in moves
    assert "finished (done)" in cli("simulate", "graph.yaml", f"--replay={moves}").out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("a,,b,", ["a", "", "b", ""]),
        ('-, {"a": [1, 2]}@x,"b,""c"""\nd\n', ["-", ' {"a": [1, 2]}@x', 'b,"c"', "d"]),
        ("[1, 2]", ["[1, 2]"]),
        ('[{"node": "a", "move": null}]', [MoveRequest(None, "a")]),
    ],
)
def test_split_trace_separates_tokens(text, expected):
    assert list(split_trace(text)) == expected


def test_cache_eviction_does_not_change_result(monkeypatch):
    expected = TWO_LOOPS.load().simulate(runs=200)
    monkeypatch.setattr(invariants, "MAX_CACHE_WEIGHT", 50)
    assert TWO_LOOPS.load().simulate(runs=200) == expected


def test_work_limit_applies_only_to_default_run_count(monkeypatch):
    monkeypatch.setattr(driver, "DEFAULT_WORK_LIMIT", 0)
    assert (TWO_LOOPS.load().simulate().runs, TWO_LOOPS.load().simulate(runs=50).runs) == (7, 50)


def test_healthy_graph_writes_no_stderr_and_imports_no_hypothesis(project):
    project({"graph.yaml": HEALTHY})
    command = [sys.executable, "-X", "importtime", "-m", "graphlint", "simulate", "."]
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert [line for line in stderr.splitlines() if not line.startswith("import time:") or "hypothesis" in line] == []


def build_policy_project(clauses):
    return {"graph.yaml": HEALTHY, "graphlint.toml": f'[[policies]]\nname = "rule"\npaths = ["*.yaml"]\n{clauses}\n'}


@pytest.mark.parametrize(
    "clauses",
    [
        'event = "build"\nat-most = 2',
        'event = "build"\nnever-after = ["review:fail"]',
        'event = "review:pass"\nonly-after = ["review:fail"]',
        'event = "review:pass"\nfollowed-by = ["build"]',
    ],
)
def test_policy_violation_is_shortest_and_replays(project, cli, clauses):
    project(build_policy_project(clauses))
    code, out, _ = cli("simulate", ".", "--format=json")
    (violation,) = json.loads(out)["graphs"][0]["violations"]
    assert (code, violation["property"], violation["policy"]) == (1, "policy-violation", "rule")
    (finding,) = json.loads(cli("check", "--format=json").out)["findings"]
    assert len(violation["trace"]) == len(finding["run"])
    for moves in (violation["replay"], json.dumps(finding["run"])):
        code, out, _ = cli("simulate", "graph.yaml", f"--replay={moves}")
        assert (code, "violation[policy-violation]: policy 'rule' is violated" in out) == (1, True)


def test_policy_that_holds_is_listed(project, cli):
    project(build_policy_project('event = "build"\nat-most = 3'))
    code, out, _ = cli("simulate", ".")
    assert (code, "policies checked: 'rule'" in out) == (0, True)


def test_unfinished_replay_does_not_violate_followed_by(project, cli):
    project(build_policy_project('event = "build"\nfollowed-by = ["review:fail"]'))
    assert cli("simulate", "graph.yaml", "--replay=-").code == 0


def test_policy_with_unknown_node_fails(project, cli):
    project(build_policy_project('event = "biuld"\nat-most = 3'))
    code, out, _ = cli("simulate", ".")
    assert (code, "violation[invalid-policy]" in out) == (1, True)


def test_clause_on_launched_graph_is_reported_as_skipped(project, cli):
    caller = (
        "workflow: {name: caller, entry_point: call}\nagents:\n  - {name: call, type: workflow, workflow: b.yaml}\n"
    )
    policy = '[[policies]]\nname = "rule"\npaths = ["a.yaml"]\nevent = "review::reject"\nat-most = 0\n'
    project({"a.yaml": caller, "b.yaml": CONDUCTOR_REVIEW, "graphlint.toml": policy})
    code, out, _ = cli("simulate", "a.yaml")
    assert (code, "not checked: 'at-most' of policy 'rule'" in out, "policies checked" in out) == (0, True, False)


@pytest.mark.parametrize(("start_method", "output_format"), [("fork", "text"), ("spawn", "json")])
def test_output_is_the_same_for_any_job_count(project, cli, start_method, output_format):
    refused = HEALTHY.replace("1.0.0", "1")
    project({**build_policy_project('event = "build"\nat-most = 2'), "a.yaml": ENDLESS, "sub/b.yaml": refused})
    arguments = ["simulate", ".", "--runs=30", f"--format={output_format}"]
    script = (
        "import sys; from graphlint.cli.group import run_command_line; from graphlint.lint import workers; "
        f"workers.select_start_method = lambda: {start_method!r}; sys.exit(run_command_line(sys.argv[1:]))"
    )
    parallel = subprocess.run([sys.executable, "-c", script, *arguments, "-j2"], capture_output=True, text=True)
    assert (parallel.returncode, parallel.stdout, parallel.stderr) == cli(*arguments, "-j1")


def test_runs_deviate_late_in_a_graph_whose_random_runs_end_early(project):
    (workflow,) = graphlint.load_all(project(generate_chain(50, 0)))
    monitors = PolicyMonitors(workflow.program, [Policy("rule", "n49", at_most=1)])
    (violation,) = simulate_graph(
        workflow.graph, workflow.machine, workflow.prove(), None, 0, None, monitors
    ).violations
    assert violation.trace.count(("n49", "start")) == 2
