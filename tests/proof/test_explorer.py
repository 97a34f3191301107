"""The explorer is the oracle for the other provers, so its expected values are literals."""

import pytest

import graphlint
from graphlint.model import Machine, Move, Undecided
from graphlint.proof.explorer import explore_for_run


class TableMachine(Machine):
    """Each state is a node, with its `(label, next, cost, asks)`. Those in capitals are outcomes."""

    start = "a"

    def __init__(self, **exits):
        self.exits = exits

    def moves(self, state):
        return [Move(state, label, *rest) for label, _, *rest in self.exits.get(state, ())]

    def apply(self, state, move):
        return next(target for label, target, *_ in self.exits[state] if label == move.label)

    def outcome(self, state):
        return state if state.isupper() else None


def test_worst_run_maximizes_cost_and_reaches_outcome():
    machine = TableMachine(a=[("cheap", "b", 1), ("costly", "c", 5)], b=[(None, "c", 2)], c=[(None, "END", 0)])
    proof = graphlint.explore(machine)
    assert proof[:5] == ("proved", 5, True, 5, [("a", "costly"), ("c", None)])


def test_worst_run_passes_outcome_only_if_steps_follow():
    machine = TableMachine(a=[(None, "PAUSE")], PAUSE=[("more", "END")], END=[("tidy", "GONE", 0)])
    assert graphlint.explore(machine).worst_run == [("a", None), ("PAUSE", "more")]


def test_counterexample_avoids_gates_and_names_last_label():
    machine = TableMachine(
        a=[("ask", "b", 1, True), ("out", "END"), ("quiet", "b")], b=[("back", "c")], c=[(None, "a")]
    )
    ((lasso, culprit),) = graphlint.explore(machine).loops
    assert (lasso, culprit) == (([], [("a", "quiet"), ("b", "back"), ("c", None)]), ("b", "back"))


def test_traps_include_closed_loops_and_deadlocks():
    machine = TableMachine(a=[("x", "b"), ("y", "stuck"), ("z", "END")], b=[(None, "c", 1, True)], c=[(None, "b")])
    assert graphlint.explore(machine).traps == [([("a", "x")], ["b", "c"]), ([("a", "y")], ["a"])]


@pytest.mark.parametrize(
    "exits",
    [
        {"a" * n: [(None, "a" * (n + 1))] for n in range(1, 9)},
        {"a": [(str(n), "b") for n in range(99)], "b": [(None, "END")]},
    ],
    ids=["states", "moves"],
)
def test_state_limit_gives_unknown(exits):
    assert graphlint.explore(TableMachine(**exits)).verdict == "proved"
    assert graphlint.explore(TableMachine(**exits), limit=4).verdict == "unknown"
    with pytest.raises(Undecided):
        explore_for_run(TableMachine(**exits), "elsewhere", (), 4)


def test_max_runs_count_parallel_members():
    machine = TableMachine(a=[("x", "b", 2, False, None, ["m", "b"])], b=[(None, "END")])
    proof = graphlint.explore(machine, ["a", "b", "m", "other"])
    assert (proof.max_runs, proof.unreached) == ({"a": 1, "b": 2, "m": 1, "other": 0}, ["other"])
    assert explore_for_run(machine, "m", ()) == [("a", "x")]
    assert explore_for_run(machine, "b", ["m"]) is None
