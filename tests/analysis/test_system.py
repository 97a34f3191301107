"""Transition systems built by hand, with the features that a dialect lowers to."""

from random import Random

import pytest

import graphlint
from graphlint.analysis import state_graph
from graphlint.analysis.abstraction import Abstraction
from graphlint.analysis.counters import CounterLayout
from graphlint.analysis.expressions import (
    NONDETERMINISTIC,
    And,
    Arithmetic,
    Compare,
    Constant,
    CounterIsPositive,
    CounterRef,
    Not,
    Opaque,
)
from graphlint.analysis.machine import SystemMachine
from graphlint.analysis.queries import SystemAnalysis
from graphlint.analysis.system import (
    Assertion,
    Assign,
    Block,
    Effect,
    Havoc,
    Increment,
    Reset,
    Transition,
    TransitionSystem,
)
from graphlint.analysis.value_types import ValueType
from graphlint.model import replay_steps


@pytest.fixture
def abstraction():
    return Abstraction()


def build_guard(abstraction, expression):
    return abstraction.build_condition(abstraction.abstract_tree(expression))


def make_below(counter, limit):
    return Compare(CounterRef(counter), Constant(limit), "<")


def make_loop(node, guard, updates, back_target, exit_target):
    return Block(node, [Transition(back_target, "back", guard), Transition(exit_target, "exit")], [Effect(updates)])


def analyze_blocks(abstraction, blocks, **options):
    return SystemAnalysis(TransitionSystem(next(iter(blocks)), blocks, abstraction, 1000, "limit", **options))


def test_reset_counter_bounds_nested_loops_and_is_not_reported(abstraction):
    inner_guard, outer_guard = (build_guard(abstraction, make_below(*bound)) for bound in (("inner", 3), ("outer", 4)))
    blocks = {
        ("a", "b"): make_loop("a+b", inner_guard, [Increment("inner")], ("a", "b"), ("c",)),
        ("c",): make_loop("c", outer_guard, [Increment("outer"), Reset("inner")], ("a", "b"), None),
    }
    analysis = analyze_blocks(abstraction, blocks, reported_counters=["inner", "outer"])
    machine = SystemMachine(analysis.generator, {})
    assert analysis.proof[:3] == graphlint.explore(machine)[:3] == ("proved", 16, True)
    assert machine.counters(replay_steps(machine, analysis.proof.worst_run)) == {"limit used": 16, "outer": 4}


@pytest.mark.parametrize(("initial_value", "amount", "expected"), [(0, 1, 6), (2, 1, 4), (0, 2, 3), (0, 4, 1000)])
def test_countdown_uses_initial_value_and_amount(abstraction, initial_value, amount, expected):
    guard = build_guard(abstraction, Compare(Arithmetic(Constant(6), CounterRef("n"), "-"), Constant(0), "!="))
    blocks = {"start": Block("start", [Transition("a")], [Effect(cost=0)])}
    blocks["a"] = make_loop("a", guard, [Increment("n", amount)], "a", None)
    assert analyze_blocks(abstraction, blocks, initial_updates=[Reset("n", initial_value)]).proof.max_steps == expected


def test_assigned_flag_carries_a_precondition_to_a_later_guard(abstraction):
    status = abstraction.declare_variable(("status",), ValueType("string"))
    retry = Effect([Increment("n"), Assign(status.index, "retry")], label="retry")
    retry.preconditions = [build_guard(abstraction, make_below("n", 2))]
    effects = [retry, Effect([Assign(status.index, "stop")], label="stop")]
    guard = build_guard(abstraction, Compare(status, Constant("retry"), "=="))
    blocks = {"a": Block("a", [Transition("b")], effects), "b": make_loop("b", guard, [], "a", None)}
    assert analyze_blocks(abstraction, blocks).proof[:3] == ("proved", 6, True)


@pytest.mark.parametrize(("is_overwritten", "expected"), [(False, 3), (True, 4)])
def test_opaque_guard_repeats_its_result_until_an_operand_changes(abstraction, is_overwritten, expected):
    value = abstraction.declare_variable(("value",), ValueType())
    is_valid = Opaque((value,), "is_valid")
    blocks = {
        "a": make_loop("a", build_guard(abstraction, is_valid), [], "b", None),
        "b": Block("b", [Transition("c")], [Effect([Havoc(value.index)] if is_overwritten else [])]),
        "c": make_loop("c", build_guard(abstraction, Not(is_valid)), [], "d", None),
        "d": Block("d", [Transition(None)]),
    }
    assert analyze_blocks(abstraction, blocks).proof[:3] == ("proved", expected, False)


def test_unordered_block_takes_every_transition(abstraction):
    blocks = {"a": Block("a", [Transition(None, "end"), Transition("b", "b")], is_first_match=False)}
    blocks["b"] = Block("b", [Transition(None)])
    assert analyze_blocks(abstraction, blocks).proof[:3] == ("proved", 2, True)


def test_state_count_of_consecutive_loops_is_linear(abstraction):
    blocks = {}
    for index in range(50):
        guard = build_guard(abstraction, And(NONDETERMINISTIC, make_below(f"n{index}", 3)))
        blocks[index] = make_loop(f"s{index}", guard, [Increment(f"n{index}")], index, index + 1)
    blocks[50] = Block("end", [Transition(None)])
    analysis = analyze_blocks(abstraction, blocks)
    assert (analysis.proof.max_steps, len(analysis.state_graph.states)) == (151, 151)


def test_fallback_finds_and_confirms_a_failure_past_the_work_limit(abstraction, monkeypatch):
    monkeypatch.setattr(state_graph, "MAX_STATES", 0)
    violation = build_guard(abstraction, Not(CounterIsPositive("never")))
    blocks = {"a": make_loop("a", build_guard(abstraction, make_below("n", 90)), [Increment("n")], "a", "b")}
    blocks["b"] = Block("b", [Transition(None)], assertions=[Assertion(violation, "undefined")])
    analysis = analyze_blocks(abstraction, blocks)
    (failure,) = (failure for failure in analysis.iter_failures() if failure.branch.assertion)
    machine = SystemMachine(analysis.generator, {})
    assert failure.is_approximate
    assert machine.get_error(replay_steps(machine, analysis.confirm_failure(failure))) == "'b' fails: undefined"


def test_packed_counters_follow_saturating_arithmetic():
    random, caps = Random(0), {"a": 1, "b": 3, "c": 0, "d": 4, "e": 10**12}
    layout, all_fields = CounterLayout(caps), sum(map(CounterLayout(caps).get_mask, caps))
    packed, expected = 0, dict.fromkeys(caps, 0)
    for _ in range(500):
        updates = [
            random.choice([Increment, Reset])(random.choice([*caps, "unread"]), random.randint(0, 5)) for _ in range(3)
        ]
        live_counters = random.sample(list(caps), 4)
        change = layout.compile_updates(updates, sum(map(layout.get_mask, live_counters)), caps)
        packed = change.update_counters(packed)
        for update in updates:
            is_reset = isinstance(update, Reset)
            expected[update.counter] = update.value if is_reset else expected.get(update.counter, 0) + update.amount
        expected = {name: min(expected[name], cap) if name in live_counters else 0 for name, cap in caps.items()}
        assert layout.unpack_values(packed, all_fields) == expected


def test_states_share_branches_until_a_test_tells_them_apart(abstraction):
    blocks = {"a": make_loop("a", build_guard(abstraction, make_below("n", 50)), [Increment("n")], "a", None)}
    graph = analyze_blocks(abstraction, blocks).state_graph
    branches = [edge.branch for edge in graph.iter_edges()]
    assert [branch.label for branch in branches] == ["back"] * 49 + ["exit"]
    assert len(set(branches)) == 2


def test_step_carries_over_the_values_that_it_does_not_read(abstraction):
    flag = abstraction.declare_variable(("flag",), ValueType("boolean"))
    blocks = {
        "set": Block(
            "set",
            [Transition("pass")],
            [Effect([Assign(flag.index, value)], label=str(value)) for value in (True, False)],
        ),
        "pass": Block("pass", [Transition("read")]),
        "read": Block("read", [Transition(None, "yes", build_guard(abstraction, flag)), Transition(None, "no")]),
    }
    machine = SystemMachine(analyze_blocks(abstraction, blocks).generator, {})
    states = [replay_steps(machine, [("set", label), ("pass", None)]) for label in ("True", "False")]
    assert [[move.label for move in machine.moves(state)] for state in states] == [["yes"], ["no"]]


def test_liveness_is_exact_along_a_long_chain(abstraction):
    """The counter is dead from its last read to its reset, which are more than 200 blocks apart on one cycle."""
    blocks = {index: Block(f"s{index}", [Transition((index + 1) % 600)]) for index in range(600)}
    blocks[0].effects = [Effect([Reset("n")])]
    blocks[300] = make_loop("loop", build_guard(abstraction, make_below("n", 3)), [Increment("n")], 300, 301)
    assert len(analyze_blocks(abstraction, blocks).state_graph.states) == 602
