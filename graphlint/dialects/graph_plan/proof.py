"""The proof of a plan, and searches for runs.

The result of a task never changes which steps run, so a search branches only on the answers of gates.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from graphlint.model import MAX_LISTED_RUN_LENGTH, Move, Outcome, Proof, Step, Undecided, find_reachable
from graphlint.source import format_count

from .machine import APPROVED, FAIL, OK, PENDING, REJECTED, PlanMachine, State
from .model import JsonPlan, Plan, Schedule

_MAX_PROOF_MOVES = 3_000
_MAX_SEARCH_MOVES = 200_000
_MAX_LISTED_WAVES = 14


def prove_plan(plan: Plan, machine: PlanMachine) -> Proof:
    """No step runs twice, and every step runs if every gate approves, so the worst case is the step count."""
    schedule = machine.schedule
    max_unattended, is_unattended_exact = _compute_max_unattended(machine)
    proof = Proof(
        "proved",
        len(schedule.ids),
        exact=True,
        max_unattended=max_unattended,
        worst_run=_build_approved_run(schedule) if len(schedule.ids) <= MAX_LISTED_RUN_LENGTH else None,
        outcomes=_list_outcomes(machine),
        max_runs=dict.fromkeys(schedule.ids, 1),
        max_runs_exact=True,
        remark=_describe_waves(schedule),
        details={
            "waves": [[schedule.ids[step] for step in wave] for wave in schedule.waves],
            "max_unattended_exact": is_unattended_exact,
            **plan.details,
        },
    )
    return _qualify_json_proof(plan, proof) if isinstance(plan, JsonPlan) else proof


def _qualify_json_proof(plan: JsonPlan, proof: Proof) -> Proof:
    if plan.max_retries:
        attempts = format_count(plan.max_attempts, "attempt")
        proof = proof._replace(remark=f"{proof.remark}; at most {attempts} in the parallel engine")
    if plan.max_retries and plan.first_gate:
        guess = "the workflow runner runs the plan, although only the parallel engine reads 'max_retries'"
        proof = proof._replace(guess=guess)
    if plan.has_uncertain_copies:
        copy_count, details = len(plan.named_items), {**proof.details, "max_unattended_exact": False}
        proof = proof._replace(
            max_steps=copy_count, max_unattended=copy_count, exact=False, worst_run=None, details=details
        )
    return proof


def _describe_waves(schedule: Schedule) -> str:
    sizes = [len(wave) for wave in schedule.waves]
    if len(sizes) > _MAX_LISTED_WAVES:
        return f"{len(sizes):,} waves of up to {format_count(max(sizes), 'step')}"
    return f"waves {'-'.join(map(str, sizes))}" if len(sizes) > 1 else "one wave"


def _create_successful_step(schedule: Schedule, step: int) -> Step:
    return Step(schedule.ids[step], APPROVED if schedule.is_gate[step] else OK)


def _build_approved_run(schedule: Schedule) -> list[Step]:
    return [_create_successful_step(schedule, step) for step in schedule.order]


def generate_run(
    machine: PlanMachine, state: State, choose_move: Callable[[Sequence[Move]], Move]
) -> Iterator[tuple[Step, State]]:
    """Yield each step of the run that `choose_move` selects from `state`, with the state after it."""
    while moves := machine.moves(state):
        move = choose_move(moves)
        state = machine.apply(state, move)
        yield move.step, state


def _list_outcomes(machine: PlanMachine) -> list[Outcome]:
    schedule, run = machine.schedule, _build_approved_run(machine.schedule)
    outcomes = [Outcome("completed", run)]
    if failing_run := _find_failing_run(machine):
        outcomes.append(Outcome("failed", failing_run))
    first_task = next((index for index, step in enumerate(run) if step.move == OK), None)
    if first_task is not None and len(run) > 1:
        partial_run = run.copy()
        partial_run[first_task] = Step(run[first_task].node, FAIL)
        outcomes.append(Outcome("partial", partial_run))
    if schedule.gates:
        first_gate = schedule.order.index(schedule.gates[0])
        outcomes.append(Outcome("suspended", [*run[:first_gate], Step(run[first_gate].node, PENDING)]))
    return outcomes


def _find_failing_run(machine: PlanMachine) -> list[Step] | None:
    """Return a run in which no gate approves and every task fails. It can need a resume for any task to run."""
    schedule = machine.schedule
    if not schedule.gates:
        return [Step(schedule.ids[step], FAIL) for step in schedule.order]

    def choose_failure(moves: Sequence[Move]) -> Move:
        return next(move for move in moves if move.label in (FAIL, REJECTED))

    max_moves = len(schedule.gates) + _MAX_PROOF_MOVES
    with suppress(Undecided):
        for prefix in _enumerate_prefixes(machine, max_moves, lambda move: move.label != APPROVED):
            if any(move.label == FAIL for move in machine.moves(prefix.state)):
                suffix = [step for step, _ in generate_run(machine, prefix.state, choose_failure)]
                return prefix.list_steps() + suffix
    return None


class _RunPrefix(NamedTuple):
    """A prefix of a run, as a linked list, so that runs share their common steps."""

    state: State
    step: Step | None = None
    parent: _RunPrefix | None = None
    unattended_count: int = 0  # the steps since the last gate

    def list_steps(self) -> list[Step]:
        steps, prefix = [], self
        while prefix.step and prefix.parent:
            steps.append(prefix.step)
            prefix = prefix.parent
        return steps[::-1]


def _enumerate_prefixes(
    machine: PlanMachine, max_moves: int, is_allowed: Callable[[Move], bool] = lambda move: True
) -> Iterator[_RunPrefix]:
    """Yield, depth first, each prefix of each run whose tasks succeed in order. Raises `Undecided` past `max_moves`."""
    stack, visited_keys = [_RunPrefix(machine.start)], set()
    for _ in range(max_moves):
        if not stack:
            return
        prefix = stack.pop()
        yield prefix
        moves = machine.moves(prefix.state)
        answers = [move for move in moves if move.asks]
        if answers:
            key = machine.key(prefix.state)
            if key in visited_keys:
                continue
            visited_keys.add(key)
        for move in filter(is_allowed, reversed(answers or moves[:1])):
            unattended_count = 0 if move.asks else prefix.unattended_count + 1
            stack.append(_RunPrefix(machine.apply(prefix.state, move), move.step, prefix, unattended_count))
    if stack:
        raise Undecided(f"the search through the answers of the gates exceeded the limit of {max_moves:,} moves")


def find_run(machine: PlanMachine, target_id: str, avoided_ids: Collection[str]) -> list[Step] | None:
    """Return a run that ends at `target_id` with no step in `avoided_ids`, or None if there is none."""
    schedule, target = machine.schedule, machine.schedule.index_by_id[target_id]
    if any(schedule.ids[step] in avoided_ids for step in _find_prerequisites(schedule, target)):
        return None
    max_moves = len(schedule.ids) + _MAX_SEARCH_MOVES
    for prefix in _enumerate_prefixes(machine, max_moves, lambda move: move.node not in avoided_ids):
        if machine.can_act(prefix.state, target):
            last_step = _create_successful_step(schedule, target)
            return [*prefix.list_steps(), *_run_until_listed(machine, prefix.state, last_step, avoided_ids), last_step]
    return None


def _run_until_listed(machine: PlanMachine, state: State, step: Step, avoided_ids: Collection[str]) -> Iterator[Step]:
    """Yield the steps of a wide wave that must run before `machine.moves` lists `step`."""
    while step not in (move.step for move in machine.moves(state)):
        first_move = machine.moves(state)[0]
        if first_move.node in avoided_ids:
            return
        state = machine.apply(state, first_move)
        yield first_move.step


def _find_prerequisites(schedule: Schedule, target: int) -> Collection[int]:
    """Return steps that have run whenever `target` runs. Only a reject target runs after a skipped dependency."""
    reject_targets = set(schedule.reject_targets.values())
    gate_dependents = (step for gate in schedule.gates for step in schedule.dependents[gate])
    skippable = find_reachable(gate_dependents, schedule.dependents.__getitem__)

    def list_required(step: int) -> list[int]:
        if step in reject_targets:
            return [dependency for dependency in schedule.dependencies[step] if dependency not in skippable]
        return schedule.dependencies[step]

    return find_reachable([target], list_required)


def _compute_max_unattended(machine: PlanMachine) -> tuple[int, bool]:
    """Return the maximum number of consecutive tasks, and whether some run attains it."""
    schedule = machine.schedule
    upper_bound = _count_longest_segment(schedule, _find_barriers(schedule))
    # The approved run, which stops at every gate, is a witness of the lower bound.
    if upper_bound == _count_longest_segment(schedule, set(schedule.gates)):
        return upper_bound, True
    prefixes = _enumerate_prefixes(machine, _MAX_PROOF_MOVES)
    try:
        return max(prefix.unattended_count + machine.count_overlapping_tasks(prefix.state) for prefix in prefixes), True
    except Undecided:
        return upper_bound, False


def _count_longest_segment(schedule: Schedule, separators: Collection[int]) -> int:
    """Return the maximum number of tasks between two `separators` in `schedule.order`."""
    max_length = length = 0
    for step in schedule.order:
        if step in separators:
            length = 0
        elif not schedule.is_gate[step]:
            length += 1
            max_length = max(max_length, length)
    return max_length


def _find_barriers(schedule: Schedule) -> set[int]:
    """Return the gates that no run passes unanswered.

    Every other step is an ancestor or a descendant of such a gate, and no `on_reject` leads across it.
    """
    barriers, levels = set(), schedule.levels
    bypassed_level = 0  # the highest level that an earlier step can overlap, or can reach through its `on_reject`
    for level, wave in enumerate(schedule.waves):
        if len(wave) == 1 and schedule.is_gate[wave[0]] and bypassed_level <= level:
            barriers.add(wave[0])
        for step in wave:
            join_level = min((levels[other] for other in schedule.dependents[step]), default=len(schedule.waves))
            bypassed_level = max(bypassed_level, join_level, levels[schedule.reject_targets.get(step, step)])
    return barriers
