"""Graphs and recordings for the tests of `audit`. Every free-text field of a recording holds `SECRET`."""

import json

from tests.examples import EXAMPLES

SECRET = "the confidential reply"
SHIP = (EXAMPLES / "atomic/ship-change.yaml").read_text()
RELEASE = (EXAMPLES / "atomic/release.yaml").read_text()
REVIEW = """\
workflow:
  name: review
  entry_point: draft
  limits:
    max_iterations: 10
agents:
  - name: draft
    prompt: Draft.
    routes:
      - to: check
  - name: check
    prompt: Check.
    output:
      approved: {type: boolean}
    routes:
      - to: $end
        when: "{{ output.approved }}"
      - to: draft
"""


def format_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def build_neutral_records(script, run="r1"):
    """`script` is events separated by spaces, as in "plan build review/fail"."""
    events = (event.partition("/") for event in script.split())
    return [{"run": run, "node": node, "reply": SECRET} | ({"move": move} if move else {}) for node, _, move in events]


def format_neutral_log(*scripts):
    runs = (build_neutral_records(script, f"r{number}") for number, script in enumerate(scripts, start=1))
    return format_lines(record for records in runs for record in records)


def build_event(kind, **data):
    return {"type": kind, "timestamp": 0, "data": data}


def build_conductor_events(script, run_id="r1", name="review", first_iteration=1):
    """`script` is the steps, and then `$end` for a completed run. A step that ends in `!` fails."""
    events, nodes = (
        [build_event("workflow_started", name=name, run_id=run_id, inputs={"topic": SECRET})],
        script.split(),
    )
    for index, (node, target) in enumerate(zip(nodes, [*nodes[1:], None], strict=False)):
        if node == "$end":
            return [*events, build_event("workflow_completed", output={"text": SECRET})]
        iteration = first_iteration + nodes[:index].count(node.rstrip("!"))
        events.append(build_event("agent_started", agent_name=node.rstrip("!"), iteration=iteration))
        events.append(build_event("agent_prompt_rendered", rendered_prompt=SECRET))
        if node.endswith("!"):
            return [*events, build_event("workflow_failed", error_type="ProviderError", message=SECRET)]
        if target:
            events.append(build_event("agent_completed", agent_name=node, tokens=100, cost_usd=0.25, output=SECRET))
            events.append(build_event("route_taken", from_agent=node, to_agent=target.rstrip("!")))
    return events


def build_spans(script, trace="a1", thread=None, first_superstep=1, start_time=0):
    """Return OpenInference spans. `script` is supersteps separated by spaces, with `+` between parallel nodes."""

    def build_span(span_id, parent_id, name, metadata, **attributes):
        attributes |= {"metadata": json.dumps(metadata | ({"thread_id": thread} if thread else {})), "output": SECRET}
        return {
            "traceId": trace,
            "spanId": span_id,
            "parentSpanId": parent_id,
            "name": name,
            "startTimeUnixNano": start_time + len(spans),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        }

    spans = []
    spans.append(build_span("00", "", "LangGraph", {}))
    for superstep, nodes in enumerate(script.split(), start=first_superstep):
        for node in nodes.split("+"):
            span_id = f"{len(spans):02x}"
            namespace = f"{node}:{trace}{span_id}"
            metadata = {"langgraph_node": node, "langgraph_step": superstep, "langgraph_checkpoint_ns": namespace}
            spans.append(build_span(span_id, "00", node, metadata))
            spans.append(build_span(f"f{span_id}", span_id, node, metadata, **{"llm.token_count.prompt": "10"}))
    return spans


def format_otlp(spans):
    return format_lines({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in spans)


def get_line_number(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1


def list_deviations(audit):
    return [(deviation.kind, deviation.step) for deviation in audit.deviations]
