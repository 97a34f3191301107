"""`graphlint.from_langgraph`, and the Machine of a graph."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypedDict

import pytest
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt

import graphlint


class State(TypedDict, total=False):
    attempts: int
    notes: Annotated[list, operator.add]


def take_note(state):
    return {"notes": ["note"]}


def build_pipeline(names, max_attempts):
    def retry(state):
        return {"attempts": state.get("attempts", 0) + 1}

    builder = StateGraph(State).add_sequence([*((name, take_note) for name in names), retry])
    builder.add_edge(START, names[0])
    builder.add_conditional_edges("retry", lambda state: names[0] if state["attempts"] < max_attempts else END)
    return builder.compile()


def test_figure_uses_the_run_time_shape_and_closure_values():
    graph = build_pipeline(["draft", "review"], max_attempts=4)
    proof = graphlint.from_langgraph(graph).prove()
    assert (proof.verdict, proof.max_steps, proof.details["needed_limit"]) == ("proved", 12, 13)
    assert len(list(graph.stream({}, {"recursion_limit": 13}))) == 12


def test_findings_point_into_the_source_of_a_node():
    def forget(state):
        state["attempts"] = state.get("attempts", 0) + 1

    def route(state):
        return "forget" if state.get("attempts", 0) < 3 else END

    graph = (
        StateGraph(State).add_node(forget).add_edge(START, "forget").add_conditional_edges("forget", route).compile()
    )
    (finding,) = graphlint.from_langgraph(graph).get_findings()
    assert (finding.rule, finding.line) == ("stuck-counter", forget.__code__.co_firstlineno + 1)


def test_methods_partials_and_dataclass_defaults_are_read():
    @dataclass
    class Countdown:
        left: int = 6

    class Worker:
        def __init__(self, floor):
            self.floor = floor

        def route(self, state):
            return "spend" if state.left > self.floor else END

    def spend(state, amount):
        return {"left": state.left - amount}

    builder = StateGraph(Countdown).add_node("spend", partial(spend, amount=2)).add_edge(START, "spend")
    graph = builder.add_conditional_edges("spend", Worker(0).route).compile()
    assert graphlint.from_langgraph(graph).prove().max_steps == len(list(graph.stream({}))) == 3


def test_tool_loop_is_bounded_by_the_configured_limit():
    @tool
    def escalate(reason: str):
        """Hand over to a person."""
        return Command(goto="handover")

    builder = StateGraph(MessagesState).add_node("agent", take_note).add_node(ToolNode([escalate]))
    builder.add_node("handover", lambda state: {}).add_edge(START, "agent").add_edge("tools", "agent")
    graph = builder.add_conditional_edges("agent", tools_condition).compile().with_config(recursion_limit=30)
    workflow = graphlint.from_langgraph(graph)
    assert workflow.prove().max_steps == 30
    assert workflow.find_run(to="handover") is not None


def test_subgraph_steps_count_in_the_total():
    child = build_pipeline(["draft"], max_attempts=2)
    graph = StateGraph(State).add_node("child", child).add_edge(START, "child").compile()
    proof = graphlint.from_langgraph(graph).prove()
    assert (proof.max_steps, proof.with_calls.max_steps) == (1, 5)


def test_from_langgraph_rejects_an_uncompiled_builder():
    with pytest.raises(graphlint.UsageError, match="got StateGraph"):
        graphlint.from_langgraph(StateGraph(State))


def test_parallel_move_lists_its_members_and_their_answers():
    def fan_out(state):
        return ["audit", *(Send("work", {}) for _ in state["notes"])]

    builder = StateGraph(State).add_node("audit", take_note).add_node("work", take_note)
    builder.add_conditional_edges(START, fan_out).add_conditional_edges("audit", lambda state: "ok", {"ok": END})
    workflow = graphlint.from_langgraph(builder.compile())
    machine = workflow.machine
    moves = [
        move for entry in machine.moves(machine.start) for move in machine.moves(machine.apply(machine.start, entry))
    ]
    (move,) = [move for move in moves if move.repeatable_members]
    assert (move.node, move.members, move.repeatable_members) == ("audit+work", ("audit", "work", "work"), ("work",))
    assert set(move.answers) == {("audit", "ok"), ("work", None)}
    assert workflow.prove().max_runs == {"audit": 1, "work": None}


def test_literal_list_of_sends_has_an_exact_count():
    builder = StateGraph(State).add_node("work", take_note)
    graph = builder.add_conditional_edges(START, lambda state: [Send("work", {}) for _ in range(5)]).compile()
    assert graphlint.from_langgraph(graph).prove().max_runs == {"work": 5}


def test_gate_renews_the_limit_and_labels_its_moves():
    def approve(state):
        return Command(goto=END if interrupt("done?") == "yes" else "draft")

    builder = StateGraph(State).add_sequence([("draft", take_note), approve]).add_edge(START, "draft")
    workflow = graphlint.from_langgraph(builder.compile().with_config(recursion_limit=3))
    machine, state = workflow.machine, workflow.machine.start
    for node, label in [("draft", None), ("approve", "draft")] * 5 + [("draft", None), ("approve", END)]:
        state = machine.apply(state, machine.move(state, node, label))
    assert (workflow.prove().verdict, machine.outcome(state)) == ("gated", "done")


def test_machine_explains_an_unmapped_label():
    builder = StateGraph(State).add_node(take_note).add_edge(START, "take_note")
    graph = builder.add_conditional_edges("take_note", lambda state: "stop", {"done": END}).compile()
    machine = graphlint.from_langgraph(graph).machine
    state = machine.apply(machine.start, machine.moves(machine.start)[0])
    assert machine.get_error(state) == "the router of 'take_note' returns 'stop', which is not in its map"
