"""The execution order that the dependencies of a plan give."""

from collections.abc import Iterable, Sequence

from graphlint.model import compute_topological_levels, find_reachable

from .plan import PlanStep


class Schedule:
    """An acyclic plan. A step is its index in `Plan.steps`, and a set of steps is a bit mask."""

    def __init__(self, steps: Sequence[PlanStep], dependencies: list[list[int]], step_waves: list[list[int]]) -> None:
        self.ids = [step.id for step in steps]
        self.index_by_id = {id: index for index, id in enumerate(self.ids)}
        self.is_gate = [step.gate is not None for step in steps]
        self.waves = step_waves  # when every gate approves
        self.levels = [0] * len(steps)
        for level, wave in enumerate(step_waves):
            for step in wave:
                self.levels[step] = level
        self.dependencies = [sorted(required) for required in dependencies]
        self.dependents: list[list[int]] = [[] for _ in steps]
        for step, required in enumerate(dependencies):
            for dependency in required:
                self.dependents[dependency].append(step)
        self.reject_targets = {
            index: self.index_by_id[step.on_reject.id]
            for index, step in enumerate(steps)
            if step.gate and step.on_reject
        }
        self.order = [step for wave in step_waves for step in self.sort_gates_first(wave)]
        self.gates = [step for step in self.order if self.is_gate[step]]
        self._skip_masks: dict[int, int] = {}

    def sort_gates_first(self, steps: Iterable[int]) -> list[int]:
        return sorted(sorted(steps), key=self.is_gate.__getitem__, reverse=True)  # `reverse` keeps the sort stable

    def get_skip_mask(self, gate: int) -> int:
        """Return the steps that a rejection at `gate` skips: its descendants, not passing through its `on_reject`."""
        if gate not in self._skip_masks:
            target = self.reject_targets.get(gate)
            mask = bytearray(len(self.ids) // 8 + 1)  # setting bits of an `int` one by one would be quadratic
            for step in find_reachable([gate], lambda step: () if step == target != gate else self.dependents[step]):
                if step not in (gate, target):
                    mask[step >> 3] |= 1 << (step & 7)
            self._skip_masks[gate] = int.from_bytes(mask, "little")
        return self._skip_masks[gate]


def build_schedule(steps: Sequence[PlanStep]) -> Schedule | None:
    """Return the schedule of `steps`, or None if they are empty or have a dependency cycle."""
    index_by_id = {step.id: index for index, step in enumerate(steps)}
    dependencies = [list({index_by_id[link.id] for link in step.dependencies}) for step in steps]
    step_waves = compute_topological_levels(range(len(steps)), dependencies.__getitem__)
    return Schedule(steps, dependencies, step_waves) if step_waves else None


def list_set_bits(mask: int) -> list[int]:
    return [index for index, digit in enumerate(reversed(f"{mask:b}")) if digit == "1"]
