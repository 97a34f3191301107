"""The built-in readers, on recordings that the tests write, and a plugin's reader."""

import io
import json
import os
import sys
from itertools import chain, zip_longest
from random import Random

import pytest

import graphlint
from graphlint.auditing.readers import neutral
from graphlint.auditing.recording import Recording
from tests.workflow_kit.reference_runner import ReferenceRunner, append_final_checks, build_plan

from .recordings import (
    REVIEW,
    SECRET,
    SHIP,
    build_conductor_events,
    build_event,
    build_spans,
    format_lines,
    format_neutral_log,
    format_otlp,
    get_line_number,
    list_deviations,
)

PLUGIN = """\
import graphlint

def read_runs(recordings):
    for recording in recordings:
        nodes = recording.file.read_text().split()
        steps = [graphlint.RecordedStep(node, recording.path, line) for line, node in enumerate(nodes, start=1)]
        yield graphlint.RecordedRun(recording.file.stem, steps)

@graphlint.hookimpl
def graphlint_readers():
    return [graphlint.Reader("words", lambda recording: recording.file.suffix == ".words", read_runs)]
"""
FOR_EACH = """\
workflow: {name: review, entry_point: list, limits: {max_iterations: 50}}
agents:
  - {name: list, prompt: List., output: {files: {type: array}}, routes: [{to: each}]}
for_each:
  - {name: each, type: for_each, source: list.output.files, as: file, agent: {name: fix, prompt: Fix.}}
"""
STATE_GRAPH = """\
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    text: str

def run_node(state: State):
    return {}

builder = StateGraph(State)
builder.add_node("plan", run_node)
builder.add_node("left", run_node)
builder.add_node("right", run_node)
builder.add_node("merge", run_node)
builder.add_edge(START, "plan")
builder.add_edge("plan", "left")
builder.add_edge("plan", "right")
builder.add_edge(["left", "right"], "merge")
builder.add_edge("merge", END)
graph = builder.compile()
"""


@pytest.fixture
def audit_text(project):
    def run_audit(graph, text, graph_path="graph.yaml"):
        project({graph_path: graph, "runs.jsonl": text})
        return graphlint.audit(graph_path, "runs.jsonl")

    return run_audit


def test_conductor_log_gives_outcomes_and_costs(audit_text):
    scripts = ["draft check $end", "draft check draft!", "draft check"]
    events = [event for index, script in enumerate(scripts) for event in build_conductor_events(script, f"r{index}")]
    audit = audit_text(REVIEW, format_lines(events))
    assert (audit.deviations, audit.outcomes) == ([], {"done": 1, "step-error": 1, "unfinished": 1})
    assert (audit.nodes["draft"].runs, audit.costs) == (4, {"usd": 1.25, "tokens": 500})


@pytest.mark.parametrize("script", ["draft $end", "draft draft!"])
def test_conductor_route_that_graph_lacks_deviates(audit_text, script):
    audit = audit_text(REVIEW, format_lines(build_conductor_events(script)))
    assert (list_deviations(audit), audit.deviations[0].line) == ([("edge", 1)], get_line_number(REVIEW, "name: draft"))


def test_conductor_resume_continues_run_after_another_run(audit_text):
    events = build_conductor_events("draft check!") + build_conductor_events("draft check $end", "r2")
    audit = audit_text(REVIEW, format_lines(events + build_conductor_events("check $end")))
    assert (audit.deviations, audit.outcomes, audit.nodes["check"][:2]) == ([], {"done": 2}, (2, 3))


def test_conductor_run_that_starts_again_is_not_resume(audit_text):
    audit = audit_text(REVIEW, format_lines(build_conductor_events("draft check!") * 2))
    assert (audit.deviations, audit.outcomes) == ([], {"step-error": 2})


@pytest.mark.parametrize("item_count", [0, 1, 25])
def test_conductor_for_each_counts_items(audit_text, item_count):
    events = build_conductor_events("list each")[:-2]
    if item_count:
        events.append(build_event("for_each_started", group_name="each", item_count=item_count))
        events += [build_event("for_each_item_completed", item_key=str(key), tokens=1) for key in range(item_count)]
    events += [build_event("route_taken", from_agent="each", to_agent="$end"), build_event("workflow_completed")]
    audit = audit_text(FOR_EACH, format_lines(events))
    assert (audit.deviations, audit.outcomes, audit.costs["tokens"]) == ([], {"done": 1}, 100 + item_count)
    assert {name: totals.runs for name, totals in audit.nodes.items()}.get("fix", 0) == item_count


def test_log_that_is_cut_at_any_byte_has_no_deviation(audit_text):
    text = format_lines(build_conductor_events("draft check draft check $end"))
    first_step_end = text.index("\n", text.index("agent_started"))
    for length in range(first_step_end, len(text) - 2, 23):
        audit = audit_text(REVIEW, text[:length])
        is_cut_in_line = "\n" not in text[length - 1 : length + 1]
        assert (audit.deviations, audit.outcomes, len(audit.notes)) == ([], {"unfinished": 1}, is_cut_in_line)


def test_run_can_span_neutral_files(project):
    first, second = format_neutral_log("plan build"), format_neutral_log("review finish __handoff")
    project({"graph.yaml": SHIP, "logs/1.jsonl": b"\xef\xbb\xbf" + first.encode(), "logs/2.jsonl": second + "\r\n"})
    assert graphlint.audit("graph.yaml", ["logs", "logs/1.jsonl"]).outcomes == {"completed": 1}


def test_neutral_run_can_span_batches(audit_text, monkeypatch):
    text = format_neutral_log("plan build review finish __handoff", "plan build finish")
    expected = audit_text(SHIP, text)
    monkeypatch.setattr(neutral, "_BATCH_LINES", 2)
    assert (audit_text(SHIP, text), list_deviations(expected)) == (expected, [("edge", 3)])


def test_directory_may_hold_runs_of_other_graphs(project):
    own, other = (format_lines(build_conductor_events("draft check $end", name=name)) for name in ("review", "other"))
    project({"graph.yaml": REVIEW, "logs/a.events.jsonl": own, "logs/b.events.jsonl": other})
    audit = graphlint.audit("graph.yaml", "logs")
    assert (audit.run_count, audit.notes) == (1, ["skipped 1 run of other graphs"])
    with pytest.raises(graphlint.UsageError, match=r"b\.events\.jsonl:1: no run is of 'review'; found runs of 'other'"):
        graphlint.audit("graph.yaml", ["logs/a.events.jsonl", "logs/b.events.jsonl"])


VALID_LINE = format_neutral_log("draft")
STARTED_LINE = format_lines(build_conductor_events(""))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ":1: the recording is empty"),
        (SECRET, ":1: invalid JSON at column 1"),
        (VALID_LINE + f'{{"run": "{SECRET}\n' + VALID_LINE, ":2: invalid JSON at column 9"),
        (VALID_LINE + f'["{SECRET}"]\n', ":2: expected a JSON object on each line; got an array"),
        (VALID_LINE + '{"a":' * 200_000 + "1" + "}" * 200_000 + "\n", ":2: "),
        (VALID_LINE + '{"run": "r1", "node": draft}', ":2: invalid JSON at column 23"),
        (f'{{"text": "{SECRET}"}}\n', ":1: unknown recording format"),
        (VALID_LINE + VALID_LINE.strip() * 2, ":2: invalid JSON at column 66: extra data"),
        ('{"run": "", "node": "draft"}\n', ":1: expected a name for both 'run' and 'node'"),
        ('{"run": "a"}\n', ":1: expected a string for 'node'; got none"),
        ('{"node": "draft"}\n', ":1: expected a string for 'run'; got none"),
        ('{"run": "a", "node": "\\ud800"}\n', ":1: 'node' has an unpaired surrogate"),
        (f'{{"run": "a", "node": "draft", "usd": "{SECRET}"}}\n', ":1: expected a number from 0 to 1e+15 for 'usd'"),
        ('{"run": "a", "node": "draft", "seconds": NaN}\n', "for 'seconds'; got nan"),
        ('{"run": "a", "node": "draft", "tokens": -1}\n', "for 'tokens'; got -1"),
        (format_neutral_log("plan build"), ":1: no run has a step of 'review'; expected 'draft' or 'check'"),
        (STARTED_LINE, ":1: no run has a step of 'review'"),
        (format_lines(build_conductor_events("draft")[1:]), ":1: expected 'workflow_started' before this event"),
        (STARTED_LINE + format_lines([build_event("agent_started", agent_name=[SECRET])]), ":2: expected a string"),
        (format_otlp(build_spans("")), ":1: no span has a node name"),
        (format_otlp(build_spans("plan")), ":1: no run has a step of 'review'"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [1]}]}]}\n', ":1: expected an object for each item of 'spans'"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_recording_gets_located_error(project, cli, text, expected):
    project({"graph.yaml": REVIEW, "runs.jsonl": text})
    result = cli("audit", "graph.yaml", "runs.jsonl")
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("graphlint: runs.jsonl:")
    assert expected in result.err
    assert "confidential" not in result.err


def test_missing_recording_is_error(project, cli):
    project({"graph.yaml": REVIEW})
    assert cli("audit", "graph.yaml", "absent.jsonl")[::2] == (
        2,
        "graphlint: absent.jsonl: no such file or directory\n",
    )


def test_progress_reports_bytes_read(project):
    project({"graph.yaml": REVIEW, "runs.jsonl": format_lines([{"run": 1, "node": "draft", "text": "x" * 2_000_000}])})
    messages = []
    graphlint.audit("graph.yaml", "runs.jsonl", progress=messages.append)
    assert "runs.jsonl: read 2 of 2 MB" in messages


def test_saved_kit_run_is_replayed_against_plan(audit_text):
    plan = build_plan({"api": "write", "docs": "write"})
    runner = ReferenceRunner(append_final_checks(plan))
    runner.apply_script("api start, api fix, api reset, api start, api pass, docs start, docs question")
    text = json.dumps(runner.serialize_run(), indent=2)
    audit = audit_text(json.dumps(plan), text, "plan.json")
    assert (audit.deviations, audit.outcomes, audit.nodes["api"].runs) == ([], {"unfinished": 1}, 2)
    reordered_plan = build_plan({"api": "write", "docs": "write"}, [("docs", "api")])
    (deviation,) = audit_text(json.dumps(reordered_plan), text, "plan.json").deviations
    assert (deviation.step, deviation.recording_line) == (1, get_line_number(text, '"history"') + 1)
    assert "'api' is not ready to start" in deviation.message


def test_otlp_spans_are_read_in_any_order(audit_text):
    spans = build_spans("plan left+right merge") + build_spans("plan left+right merge", "b2")
    Random(0).shuffle(spans)
    audit = audit_text(STATE_GRAPH, format_otlp(spans), "graph.py")
    assert (audit.deviations, audit.outcomes, audit.costs["tokens"]) == ([], {"done": 2}, 80)
    assert (audit.nodes["left"][:2], audit.coverage.missed) == ((2, 2), [])


@pytest.mark.parametrize(
    ("script", "expected"),
    [("plan left right merge", ("edge", 2)), ("plan merge", ("edge", 2)), ("plan left+right", ("end", 2))],
)
def test_otlp_superstep_must_match_graph(audit_text, script, expected):
    assert list_deviations(audit_text(STATE_GRAPH, format_otlp(build_spans(script)), "graph.py")) == [expected]


def test_otlp_trace_without_root_span_is_unfinished(audit_text):
    audit = audit_text(STATE_GRAPH, format_otlp(build_spans("plan left")[1:]), "graph.py")
    assert (audit.deviations, audit.outcomes) == ([], {"unfinished": 1})


def test_otlp_invocations_of_one_thread_are_joined(audit_text):
    spans = build_spans("plan", "a1", "t") + build_spans("left+right merge", "a2", "t", 2, 100)
    spans += build_spans("plan left+right merge", "a3", "t", 6, 200)
    audit = audit_text(STATE_GRAPH, format_otlp(spans), "graph.py")
    assert (audit.deviations, audit.outcomes) == ([], {"done": 2})


def test_neutral_log_lists_parallel_nodes_in_any_order(audit_text):
    audit = audit_text(STATE_GRAPH, format_neutral_log("plan right left merge", "plan left merge"), "graph.py")
    assert [(deviation.run, deviation.step) for deviation in audit.deviations] == [("r2", 3)]


def test_plugin_adds_reader(project, cli, monkeypatch):
    directory = project({"graph.yaml": SHIP, "word_reader.py": PLUGIN, "monday.words": "plan\nreview\n"})
    monkeypatch.syspath_prepend(directory)
    result = cli("audit", "graph.yaml", "monday.words", "-p", "word_reader")
    del sys.modules["word_reader"]
    assert result.code == 1
    assert "run monday, step 2 (monday.words:2)" in result.out


def test_every_prefix_of_record_is_cut_off(tmp_path):
    line = json.dumps({"a": [True, False, None, -1.5e-30, "é\N{GRINNING FACE}\n"], "b": {}})
    for length in range(1, len(line)):
        (tmp_path / "log").write_text(line[:length] if length > 1 else '{ "')
        recording = Recording(tmp_path / "log")
        assert (list(recording.iter_records()), len(recording.notes)) == ([], 1)


def test_damaged_log_in_directory_is_error(project):
    project({"graph.yaml": REVIEW, "logs/a.jsonl": VALID_LINE, "logs/b.json": "// settings", "logs/c.jsonl": ""})
    assert len(graphlint.audit("graph.yaml", "logs").notes) == 2
    project({"logs/c.jsonl": "starting\n" + format_neutral_log("check")})
    with pytest.raises(graphlint.UsageError, match=r"c\.jsonl:1: invalid JSON"):
        graphlint.audit("graph.yaml", "logs")


def test_standard_input_is_read(project, monkeypatch):
    project({"graph.yaml": REVIEW})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(format_neutral_log("draft draft").encode())))
    (deviation,) = graphlint.audit("graph.yaml", "-").deviations
    assert (deviation.recording, deviation.recording_line) == ("-", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
def test_pipe_is_read(project):
    project({"graph.yaml": REVIEW})
    read_descriptor, write_descriptor = os.pipe()
    with open(write_descriptor, "w") as pipe:
        pipe.write(format_neutral_log("draft draft"))
    with open(read_descriptor):
        assert list_deviations(graphlint.audit("graph.yaml", f"/dev/fd/{read_descriptor}")) == [("edge", 2)]


def test_interleaved_conductor_runs_need_run_id(audit_text):
    scripts = {"a": "draft check draft check $end", "b": "draft check $end", "c": "draft draft $end"}
    runs = [[event | {"run_id": run} for event in build_conductor_events(scripts[run], run)] for run in scripts]
    events = list(filter(None, chain.from_iterable(zip_longest(*runs))))
    audit = audit_text(REVIEW, format_lines(events))
    assert ([deviation.run for deviation in audit.deviations], audit.run_count) == (["c"], 3)
    with pytest.raises(graphlint.UsageError, match=r":5: this event is out of sequence, and several runs"):
        audit_text(REVIEW, format_lines(event | {"run_id": None} for event in events))


CALLER = """\
workflow: {name: caller, entry_point: call}
agents:
  - {name: call, type: workflow, workflow: review.yaml}
"""


def build_call_events(script, is_completed):
    call_events = build_conductor_events(script, "")
    for event in call_events:
        event["data"]["subworkflow_path"] = ["call"]
    events = build_conductor_events("call $end", name="caller")
    return events[:2] + call_events + (events[-2:] if is_completed else [])


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (build_call_events("draft check", True), [("end", 1)]),
        (build_call_events("draft check", False) + build_call_events("draft check $end", True), []),
        (build_call_events("draft draft!", False) + build_call_events("draft check $end", True), [("edge", 1)]),
        (build_call_events("draft check!", True), [("edge", 1)]),
        (build_call_events("draft check!", False) + build_call_events("draft check $end", True), []),
    ],
    ids=["no-end", "resumed", "deviation-before-resume", "failure-ignored", "failure-resumed"],
)
def test_conductor_sub_workflow_is_replayed_to_its_end(project, audit_text, events, expected):
    project({"review.yaml": REVIEW})
    assert list_deviations(audit_text(CALLER, format_lines(events))) == expected


def test_neutral_log_lists_each_launch_of_for_each(project, audit_text):
    project({"review.yaml": REVIEW})
    graph = FOR_EACH.replace("name: review", "name: caller").replace(
        "prompt: Fix.", "type: workflow, workflow: review.yaml"
    )
    launch = " review::draft review::check"
    audit = audit_text(
        graph, format_neutral_log(f"list each{launch}/$end{launch}/$end", f"list each{launch}/$end review::check")
    )
    assert [deviation.run for deviation in audit.deviations] == ["r2"]


@pytest.mark.parametrize(("item_count", "expected"), [(3, []), (4, [("policy", 2)])])
def test_policy_counts_recorded_items(project, audit_text, item_count, expected):
    project({"graphlint.toml": '[[policies]]\nname = "rule"\npaths = ["graph.*"]\nevent = "fix"\nat-most = 3\n'})
    events = [
        *build_conductor_events("list each")[:-2],
        build_event("for_each_started", group_name="each", item_count=item_count),
    ]
    events.append(build_event("route_taken", from_agent="each", to_agent="$end"))
    assert list_deviations(audit_text(FOR_EACH, format_lines(events))) == expected
    assert list_deviations(audit_text(FOR_EACH, format_neutral_log(f"list each/items:{item_count}"))) == expected


def test_move_of_each_parallel_node_is_checked(audit_text):
    audit = audit_text(STATE_GRAPH, format_neutral_log("plan left/- right/- merge", "plan left right/skip"), "graph.py")
    assert [(deviation.run, deviation.message) for deviation in audit.deviations] == [
        ("r2", "'right' reports 'skip', which is not one of its moves here; expected '-'")
    ]


def test_neutral_log_lists_all_members_of_group_or_none(audit_text):
    graph = """\
workflow: {name: checks, entry_point: group}
agents: [{name: lint, prompt: Lint.}, {name: scan, prompt: Scan.}, {name: ship, prompt: Ship.}]
parallel: [{name: group, agents: [lint, scan], routes: [{to: ship}]}]
"""
    audit = audit_text(graph, format_neutral_log("group ship", "group scan lint ship", "group lint ship"))
    assert [(deviation.run, deviation.step) for deviation in audit.deviations] == [("r3", 3)]


def test_neutral_log_may_list_each_send_task(project, audit_text):
    graph = (
        STATE_GRAPH[: STATE_GRAPH.index('builder.add_node("right"')]
        + """\
from langgraph.types import Send
builder.add_edge(START, "plan")
builder.add_conditional_edges("plan", lambda state: [Send("left", {}) for _ in state["text"]], ["left"])
graph = builder.compile()
"""
    )
    project({"graphlint.toml": '[[policies]]\nname = "rule"\npaths = ["graph.*"]\nevent = "left"\nat-most = 4\n'})
    audit = audit_text(graph, format_neutral_log("plan" + " left" * 4, "plan" + " left" * 5), "graph.py")
    assert [(deviation.run, deviation.kind) for deviation in audit.deviations] == [("r2", "policy")]


SUBGRAPH = """\
from typing import Literal, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import Command

class State(TypedDict):
    text: str

def draft(state: State):
    return {}

inner_builder = StateGraph(State)
inner_builder.add_node("draft", draft)
inner_builder.add_node("scan", lambda state: {})
inner_builder.add_edge(START, "draft")
inner_builder.add_edge("draft", "scan")
inner = inner_builder.compile()

builder = StateGraph(State)
builder.add_node("write", inner)
builder.add_node("ship", lambda state: {})
builder.add_edge(START, "write")
builder.add_edge("write", "ship")
graph = builder.compile()
"""
PARENT_COMMAND = "return Command(goto='ship', graph=Command.PARENT) if state['text'] else {}"


@pytest.mark.parametrize(
    ("statement", "script", "expected"),
    [("return {}", "draft scan", []), ("return {}", "draft", [("end", 1)]), (PARENT_COMMAND, "draft", [])],
    ids=["complete", "skipped-node", "parent-command"],
)
def test_otlp_subgraph_must_end_before_caller_continues(audit_text, statement, script, expected):
    inner_spans = build_spans(script, "b2")[1:]
    for span in inner_spans:
        span.update(
            traceId="a1", spanId=f"b{span['spanId']}", parentSpanId=f"b{span['parentSpanId']}".replace("b00", "01")
        )
        metadata = next(item["value"] for item in span["attributes"] if item["key"] == "metadata")
        metadata["stringValue"] = metadata["stringValue"].replace('_ns": "', '_ns": "write:a101|')
    text = format_otlp(build_spans("write ship") + inner_spans)
    assert list_deviations(audit_text(SUBGRAPH.replace("return {}", statement), text, "graph.py")) == expected
