import json
from random import Random

import pytest

import graphlint
from graphlint.model import find_reachable
from tests.atomic.specs import GraphSpec, build_chain, generate_random_spec, load_text

EDGE = "review -->|fail| build"
LOOP = GraphSpec(build_chain("build", "review", "ship"), [EDGE], [(EDGE, 1)])


def test_machine_replays_recorded_runs(samples):
    traces = json.loads((samples / "atomic/traces.json").read_text())
    assert len(traces) == 80
    for trace in traces:
        run = load_text(json.dumps(trace["graph"])).start()
        for step in trace["steps"]:
            assert run.active == step["active"]
            run.advance(step["condition"])
        assert run.finished == trace["finished"]
        assert {phase: count for phase, count in run.counters.items() if count} == trace["counters"]


def test_bound_restricts_moves_but_not_advance():
    run = LOOP.load().start().advance()
    assert (run.active, run.ready, run.moves) == ("review", ["review"], [None, "fail"])
    run.advance("fail").advance()
    assert run.moves == [None]
    run.advance("fail")
    assert (run.active, run.counters["build"], run.counters["review"]) == ("build", 2, 0)


@pytest.mark.parametrize("move", [("typo", None), ("Fail", None), (None, "ship"), ("jump:ship", None), ({}, None)])
def test_refused_move_preserves_state(move):
    run = LOOP.load().start().advance()
    previous_state = run.state
    with pytest.raises(graphlint.Refused):
        run.advance(*move)
    assert (run.state, run.steps) == (previous_state, 1)


def test_advance_rejects_move_in_final_state():
    run = LOOP.load().start().advance("end")
    assert (run.finished, run.active, run.moves, run.outcome) == (True, None, [], "ended")
    with pytest.raises(graphlint.Refused):
        run.advance()


def test_jump_resets_phases_done_before_report():
    run = LOOP.load().start().advance().advance().advance("jump:build")
    assert (run.active, run.counters) == ("build", {"build": 1, "review": 1, "ship": 0, "__handoff": 0})
    assert run.state.done == 1 << 2


def test_jump_increments_once_per_pending_phase():
    run = GraphSpec({"a": [], "b": ["a"], "c": ["a"]}).load().start().advance().advance("jump:a")
    assert run.counters == {"a": 2, "b": 0, "c": 0, "__handoff": 0}


def test_jump_to_handoff_completes_run():
    run = LOOP.load().start().advance("jump:__handoff")
    assert (run.active, run.counters["__handoff"], run.advance().outcome) == ("__handoff", 1, "completed")


def test_label_named_end_selects_edge():
    run = GraphSpec(build_chain("a", "b", "c"), ["a -->|end| c"], ending={"a"}).load().start()
    assert run.moves == [None, "end", "|end|"]
    assert run.advance("end").active == "c"


@pytest.mark.parametrize(("phase_id", "expected"), [("2", "2"), ("11", "10"), ("02", "10"), ("4294967295", "10")])
def test_scheduler_dispatches_array_indices_first(phase_id, expected):
    assert GraphSpec({"notes": [], phase_id: [], "10": []}).load().start().active == expected


def test_loop_at_integer_id_is_unbounded():
    spec = GraphSpec({"intro": [], "notes": ["intro"], "2": ["intro"]}, ["2 -->|again| 2"])
    assert spec.load().prove().verdict == "unbounded"


@pytest.mark.parametrize("phase_id", ["constructor", "toString", "hasOwnProperty", "__proto__", "__interrupt__", "a|b"])
def test_check_rejects_reserved_id(phase_id, project):
    project({"graph.yaml": GraphSpec(build_chain(phase_id)).to_text()})
    assert [finding.rule for finding in graphlint.check(".").failing] == ["invalid-field"]


def test_live_key_determines_later_moves():
    random = Random(0)
    for _ in range(150):
        machine = generate_random_spec(random, 5, 2).load().graph.machine
        states, behaviours = {machine.key(machine.start): machine.start}, {}

        def list_successor_keys(key, machine=machine, states=states, behaviours=behaviours):
            state = states[key]
            successors = {move.step: machine.apply(state, move) for move in machine.moves(state)}
            behaviour = {step: machine.get_live_key(successor) for step, successor in successors.items()}
            assert behaviours.setdefault(machine.get_live_key(state), behaviour) == behaviour
            states.update((machine.key(successor), successor) for successor in successors.values())
            return [machine.key(successor) for successor in successors.values()]

        find_reachable(list(states), list_successor_keys)


def test_relaxed_machine_ignores_other_bounds():
    run = LOOP.load().start().advance().advance("fail").advance()
    machine = LOOP.load().graph.build_relaxed_machine(["review"], [])
    assert [move.label for move in machine.moves(run.state)] == [None, "fail"]
