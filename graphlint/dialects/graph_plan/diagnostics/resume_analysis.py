"""Rejections that a later suspension undoes.

One rejection and one suspension are enough to find every affected plan. A run follows the schedule until its first
rejection that skips a step, so any gate that is pending afterwards is later in the schedule and is not skipped by it.
"""

from collections.abc import Iterator, Sequence

from graphlint.model import Move, Step, find_reachable

from ..machine import PENDING, REJECTED, PlanMachine
from ..model import Schedule
from ..proof import generate_run


def find_undone_rejections(schedule: Schedule) -> Iterator[tuple[int, int]]:
    """Yield each gate whose rejection skips a step, with a gate that can be pending after that rejection."""
    gates = schedule.gates
    if len(gates) < 2:
        return
    # In this module a mask has one bit for each index in `gates`.
    gate_bits = {gate: 1 << index for index, gate in enumerate(gates)}
    descendant_masks = [0] * len(schedule.ids)  # the gates at or after each step
    for step in reversed(schedule.order):
        descendant_masks[step] = gate_bits.get(step, 0)
        for dependent in schedule.dependents[step]:
            descendant_masks[step] |= descendant_masks[dependent]
    for index, gate in enumerate(gates):
        if all(step == schedule.reject_targets.get(gate) for step in schedule.dependents[gate]):
            continue  # the rejection skips nothing
        later_mask = (1 << len(gates)) - (2 << index)
        if pending_mask := later_mask & ~_compute_skipped_gates(schedule, gate, gate_bits, descendant_masks):
            lowest_bit = pending_mask & -pending_mask
            yield gate, gates[lowest_bit.bit_length() - 1]


def _compute_skipped_gates(
    schedule: Schedule, gate: int, gate_bits: dict[int, int], descendant_masks: list[int]
) -> int:
    """Return the mask of `gate` and the gates that its rejection skips."""
    target = schedule.reject_targets.get(gate, gate)
    if target == gate or not descendant_masks[target]:
        return descendant_masks[gate]

    # A step at or after the level of `target` has no path to it, so all its descendants are skipped.
    def can_reach_target(step: int) -> bool:
        return schedule.levels[step] < schedule.levels[target]

    skipped_mask = 0
    for step in find_reachable([gate], lambda step: schedule.dependents[step] if can_reach_target(step) else ()):
        if step != target:
            skipped_mask |= gate_bits.get(step, 0) if can_reach_target(step) else descendant_masks[step]
    return skipped_mask


def build_undoing_run(machine: PlanMachine, rejecting_gate: int, pending_gate: int) -> list[Step]:
    """Return the run that ends with a skipped step, for a pair of gates from `find_undone_rejections`."""
    ids = machine.schedule.ids
    remaining_answers = [Step(ids[pending_gate], PENDING), Step(ids[rejecting_gate], REJECTED)]

    def choose_move(moves: Sequence[Move]) -> Move:
        for move in moves:
            if remaining_answers and move.step == remaining_answers[-1]:
                remaining_answers.pop()
                return move
        return moves[0]

    steps = []
    for step, state in generate_run(machine, machine.start, choose_move):
        steps.append(step)
        if state.history.revived_step is not None:
            break
    return steps
