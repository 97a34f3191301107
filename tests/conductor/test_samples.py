import json

import graphlint

# What the recorded step did where it left no output.
FAILURES = {"schema-violation": {"v": "maybe"}, "parallel-fail-fast": "step-error", "sub-workflow-limit": None}


def test_recorded_runs_replay(samples, project):
    traces = json.loads((samples / "conductor" / "traces.json").read_text())
    assert len(traces) == 35
    for trace in traces:
        name = f"{trace['id']}/main.yaml"
        project({name: trace["workflow"], **{f"{trace['id']}/{n}": text for n, text in trace.get("files", {}).items()}})
        graph = graphlint.load(name)
        run = graph.start()
        for step in trace["steps"]:
            assert run.active == step["active"], trace["id"]
            offered = run.moves
            run.advance(step["output"])
            assert run.trace[-1].move in offered, trace["id"]
            counts = run.counters["max_iterations used"], run.counters["context.iteration"]
            assert counts == (step["used"], step["iteration"]), trace["id"]
        if trace["outcome"] == "step-error":
            run.advance(FAILURES[trace["id"]])
        else:
            assert trace["outcome"] in [outcome.name for outcome in graph.prove().outcomes], trace["id"]
        assert (run.outcome, run.state.node) == (trace["outcome"], trace.get("at", run.state.node)), trace["id"]


def test_samples_have_expected_findings(samples):
    result = graphlint.check([samples / "conductor"])
    assert [graph.verdict for graph in result.graphs] == ["proved"] * 14
    assert [(f.path.rpartition("/")[2], f.line, f.rule) for f in result.findings if f.severity != "note"] == [
        ("implement.yaml", 567, "missed-condition"),
        ("implement.yaml", 680, "ineffective-default"),
        ("parallel-research.yaml", 324, "iteration-is-not-rounds"),
        ("parallel-research.yaml", 325, "ignored-routing"),
        ("parallel-validation.yaml", 341, "missed-condition"),
        ("research-assistant.yaml", 222, "exhausted-retries-succeed"),
        ("script-step.yaml", 78, "read-before-run"),
        ("script-step.yaml", 78, "read-before-run"),
        ("set-step.yaml", 77, "ineffective-default"),
        ("test.yaml", 203, "optional-read"),
    ]


def test_simulation_of_samples_fails_only_on_reported_errors(samples):
    for path in sorted((samples / "conductor").glob("*.yaml")):
        graph = graphlint.load(path)
        if graph.simulate(runs=60).violations:
            assert {finding.rule for finding in graph.get_findings()} & {
                "missed-condition",
                "read-before-run",
                "optional-read",
            }, path.name
