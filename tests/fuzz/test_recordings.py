"""Damaged recordings of each format go through `audit` and `estimate --from-runs`."""

import json
from functools import partial

import pytest

from tests.audit.recordings import (
    RELEASE,
    REVIEW,
    SHIP,
    build_conductor_events,
    build_event,
    build_neutral_records,
    build_spans,
    format_lines,
)
from tests.audit.test_readers import CALLER, FOR_EACH, STATE_GRAPH, SUBGRAPH, build_call_events
from tests.audit.test_replay import SHIP_CALL
from tests.workflow_kit.reference_runner import ReferenceRunner, append_final_checks, build_plan

from .assertions import assert_estimates_are_consistent, assert_usage_error, count_lines, parse_output
from .mutators import SEEDS, damage_document

PLAN = build_plan({"api": "write", "docs": "write"})
GATED_GROUP = """\
workflow: {name: review, entry_point: group}
agents:
  - {name: lint, prompt: Lint.}
  - {name: scan, prompt: Scan.}
  - name: ask
    type: human_gate
    prompt: Ship?
    options: [{label: Ship, value: ship, route: $end}, {label: Again, value: again, route: group}]
parallel: [{name: group, agents: [lint, scan], routes: [{to: ask}]}]
"""


def build_for_each_events():
    events = [
        *build_conductor_events("list each")[:-2],
        build_event("for_each_started", group_name="each", item_count=2),
    ]
    for key in "01":
        events += [build_event(f"for_each_item_{kind}", item_key=key, tokens=1) for kind in ("started", "completed")]
    return [*events, build_event("route_taken", from_agent="each", to_agent="$end"), build_event("workflow_completed")]


def build_gated_group_events():
    return [
        *build_conductor_events(""),
        build_event("parallel_started", group_name="group"),
        build_event("parallel_agent_completed", agent_name="lint", elapsed=1.5),
        build_event("parallel_agent_completed", agent_name="scan", cost_usd=0.5),
        build_event("parallel_completed", group_name="group"),
        build_event("route_taken", from_agent="group", to_agent="ask"),
        build_event("agent_started", agent_name="ask", agent_type="human_gate", iteration=1),
        build_event("gate_resolved", selected_option="ship", route="$end"),
        build_event("workflow_completed"),
    ]


def build_resumed_spans():
    """Return two invocations of one thread. The first is interrupted, and the second has LangSmith's attributes."""
    first, second = build_spans("plan", "a1", "t"), build_spans("left+right merge", "a2", "t", 2, 100)
    exception = {"key": "exception.type", "value": {"stringValue": "langgraph.errors.GraphInterrupt"}}
    first[0] |= {"events": [{"name": "exception", "attributes": [exception]}], "status": {"code": 2}}
    for span in second:
        metadata = json.loads(span["attributes"].pop(-2)["value"]["stringValue"])
        span["endTimeUnixNano"] = "2000000000"
        for key, value in metadata.items():
            span["attributes"].append({"key": f"langsmith.metadata.{key}", "value": {"stringValue": str(value)}})
    return first + second


def build_subgraph_spans():
    inner_spans = json.dumps(build_spans("draft scan", "b2")[1:]).replace('_ns\\": \\"', '_ns\\": \\"write:a101|')
    inner_spans = inner_spans.replace('"b2"', '"a1"').replace('panId": "', 'panId": "b').replace('"b00"', '"01"')
    return build_spans("write ship") + json.loads(inner_spans)


def wrap_spans(spans):
    return [{"resourceSpans": [{"scopeSpans": [{"spans": spans[start::2]}]}]} for start in (0, 1)]


def build_saved_run():
    runner = ReferenceRunner(append_final_checks(PLAN))
    runner.apply_script("api start, api fix, api reset, api start, api pass, docs start, docs question")
    run = runner.serialize_run()
    history = [event | {"at": f"2026-01-01T00:00:{index:02}Z"} for index, event in enumerate(run["history"])]
    return {"runId": run["runId"], "history": history}


def build_costed_records(*scripts):
    runs = (build_neutral_records(script, f"r{index}") for index, script in enumerate(scripts))
    return [record | {"usd": 0.5, "tokens": 10, "seconds": 2} for records in runs for record in records]


# Each has the files of the graph, with its own first, and a recording with no deviation.
RECORDINGS = {
    "conductor-resume": (
        {"graph.yaml": REVIEW},
        build_conductor_events("draft check!")
        + build_conductor_events("draft check draft check $end", "r2")
        + build_conductor_events("check $end"),
    ),
    "conductor-for-each": ({"graph.yaml": FOR_EACH}, build_for_each_events()),
    "conductor-group": ({"graph.yaml": GATED_GROUP}, build_gated_group_events()),
    "conductor-call": ({"graph.yaml": CALLER, "review.yaml": REVIEW}, build_call_events("draft check $end", True)),
    "otlp-resume": ({"graph.py": STATE_GRAPH}, wrap_spans(build_resumed_spans())),
    "otlp-subgraph": ({"graph.py": SUBGRAPH}, wrap_spans(build_subgraph_spans())),
    "workflow-kit": ({"plan.json": json.dumps(PLAN)}, build_saved_run()),
    "workflow-kit-lines": ({"plan.json": json.dumps(PLAN)}, [build_saved_run()]),
    "neutral-loop": (
        {"graph.yaml": SHIP},
        build_costed_records("plan build review/fail build review/pass finish __handoff", "plan build"),
    ),
    "neutral-call": ({"graph.yaml": RELEASE, "ship-change.yaml": SHIP}, build_costed_records(f"change {SHIP_CALL}")),
    "neutral-items": ({"graph.yaml": FOR_EACH}, build_costed_records("list each/items:2", "list each fix fix")),
    "neutral-superstep": ({"graph.py": STATE_GRAPH}, build_costed_records("plan right/- left merge")),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_damaged_recording_is_audited_or_gets_located_error(project, cli, fuzz, name):
    files, records = RECORDINGS[name]
    graph_path = next(iter(files))
    serialize = format_lines if isinstance(records, list) else partial(json.dumps, indent=1)

    def check_case(random):
        project({**files, "runs.jsonl": damage_document(records, random, serialize)})
        result = cli("audit", graph_path, "runs.jsonl", "--format=json")
        if result.code == 2:
            assert_usage_error(result, r"runs\.jsonl:\d+: ")
            assert 1 <= int(result.err.split(":")[2]) <= count_lines("runs.jsonl")
            return result.code
        (audit,) = parse_output(result)["graphs"]
        assert result.code == bool(audit["deviations"])
        assert sum(audit["outcomes"].values()) == audit["run_count"] > 0
        assert all(1 <= entry["recording_line"] <= count_lines("runs.jsonl") for entry in audit["deviations"])
        if random.random() < 0.5:
            assert cli("audit", graph_path, "runs.jsonl").code == result.code
        elif (estimate := cli("estimate", graph_path, "--from-runs=runs.jsonl", "--format=json")).code:
            assert_usage_error(estimate, r"runs\.jsonl")
        else:
            assert_estimates_are_consistent(parse_output(estimate))
        return result.code

    project({**files, "runs.jsonl": serialize(records)})
    assert cli("audit", graph_path, "runs.jsonl")[::2] == (0, "")
    assert {0, 2} <= fuzz(check_case, SEEDS // 50)
