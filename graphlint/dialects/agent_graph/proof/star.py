"""The worst case of a star in closed form, with witness runs."""

import math
from collections.abc import Collection, Iterator
from typing import Self

from graphlint.model import MAX_LISTED_RUN_LENGTH, EndlessLoop, Lasso, Outcome, Proof, Step, Undecided
from graphlint.source import format_count

from ..machine.star import PAGE_SIZE, STEER, StarMachine


class _RunBuilder:
    """Applies each move as it is added, and raises `Refused` for one that would not replay."""

    def __init__(self, machine: StarMachine) -> None:
        self.machine, self.state = machine, machine.start
        self.steps: list[Step] = []

    def apply_move(self, node: str, label: str | None) -> Self:
        self.state = self.machine.apply(self.state, self.machine.move(self.state, node, label))
        self.steps.append(Step(node, label))
        return self

    def select_page(self, page: int) -> Self:
        self.steps += [Step(self.machine.root, "next")] * (page - self.state.page)
        self.state = self.state._replace(page=page)
        return self

    def spawn_worker(self, worker: str) -> Self:
        self.select_page(self.machine.worker_indices[worker] // PAGE_SIZE)
        return self.apply_move(worker, self.machine.get_spawn_label(self.state.pool))

    def settle_worker(self, worker: str, last_analyst: str | None = None) -> Self:
        """Report an invalid result, and run the analyst nodes of `worker` up to `last_analyst`."""
        self.apply_move(worker, "invalid")
        while (self.state.live or self.state.triggers) and self.steps[-1].node != last_analyst:
            self.apply_move(*self.machine.moves(self.state)[0].step)
        return self

    def apply_root_moves(self, *labels: str) -> Self:
        self.select_page(self.machine.last_page)
        for label in labels:
            self.apply_move(self.machine.root, label)
        return self


def prove_star(machine: StarMachine) -> Proof:
    """Each worker can be spawned up to its cap, and each result spawns each analyst node that observes it."""
    star = machine.star
    if machine.start.outcome:
        runs = {node_id: 0 for node_id in star.nodes if node_id != machine.root}
        outcomes = [Outcome(machine.start.outcome, [])]
        return Proof("proved", 0, True, 0, [], outcomes=outcomes, max_runs=runs, max_runs_exact=True)
    worker_runs = {worker: delegation.cap for worker, delegation in star.workers.items()}
    analyst_runs = {name: star.count_firings(analysis) for name, analysis in star.analyses.items() if analysis.is_node}
    max_runs = worker_runs | analyst_runs  # the root runs, but is never spawned
    is_exact = machine.limits.is_capacity_known and _has_analyst_capacity(machine)
    proof = Proof(
        "unbounded",
        loops=list(_find_endless_loops(machine)),
        outcomes=_list_outcomes(machine),
        unreached=[node for node, count in max_runs.items() if count == 0],
        max_runs=max_runs,
        max_runs_exact=is_exact,
    )
    if proof.loops:
        return proof
    worker_spawns, analyst_spawns = (sum(filter(None, runs.values())) for runs in (worker_runs, analyst_runs))
    total = worker_spawns + analyst_spawns
    remark = f"{format_count(worker_spawns, 'worker spawn')} + {format_count(analyst_spawns, 'analyst spawn')}"
    return proof._replace(
        verdict="proved",
        max_steps=total,
        exact=is_exact,
        max_unattended=total,
        worst_run=_build_worst_run(machine) if is_exact and total <= MAX_LISTED_RUN_LENGTH else None,
        remark=remark if analyst_spawns else "",
        details={"worker_spawns": worker_spawns, "analyst_spawns": analyst_spawns},
    )


def _list_spawnable_workers(machine: StarMachine) -> list[str]:
    return [worker for worker, cap in zip(machine.workers, machine.caps, strict=True) if cap]


def _has_analyst_capacity(machine: StarMachine) -> bool:
    """The analysts of one result start together, and one that exceeds the capacity is skipped unless spawns queue."""
    capacity = min(machine.limits.count_slices(), machine.limits.max_live)
    demand = max((len(machine.analysts[worker]) for worker in _list_spawnable_workers(machine)), default=0)
    return demand <= capacity or (machine.limits.queues_spawns and capacity > 0)


def _build_worst_run(machine: StarMachine) -> list[Step]:
    builder = _RunBuilder(machine)
    for worker, cap in zip(machine.workers, machine.caps, strict=True):
        if cap:
            start = len(builder.select_page(machine.get_page(worker)).steps)
            # No instance is live afterwards and nothing is spent, so the same steps apply again, up to the cap.
            builder.steps += builder.spawn_worker(worker).settle_worker(worker).steps[start:] * (int(cap) - 1)
    return builder.apply_root_moves("stop").steps


def _find_endless_loops(machine: StarMachine) -> Iterator[EndlessLoop]:
    for index, worker in enumerate(machine.workers):
        if machine.caps[index] == math.inf:
            builder = _RunBuilder(machine).select_page(index // PAGE_SIZE)
            loop_start = len(builder.steps)
            steps = builder.spawn_worker(worker).settle_worker(worker).steps
            yield EndlessLoop(Lasso(steps[:loop_start], steps[loop_start:]), steps[loop_start])
    if machine.max_turns is None:
        builder = _RunBuilder(machine)
        # While a worker is live, even an empty pool does not end the run.
        for worker in _list_spawnable_workers(machine)[:1]:
            builder.spawn_worker(worker)
        *prefix, turn = builder.apply_root_moves("turn").steps
        yield EndlessLoop(Lasso(prefix, [turn]), turn)


def _list_outcomes(machine: StarMachine) -> list[Outcome]:
    builders = [_RunBuilder(machine).apply_root_moves(label) for label in ("submit", "stop", "throw", "abort")]
    if machine.start.pool.free.tokens > 0:
        builders.append(_RunBuilder(machine).apply_root_moves("burn", "stop"))
    elif machine.limits.has_deadline:
        builders.append(_RunBuilder(machine).apply_root_moves("timeout"))
    cap, index = min((cap, index) for index, cap in enumerate(machine.caps))
    if cap <= MAX_LISTED_RUN_LENGTH:
        worker, builder = machine.workers[index], _RunBuilder(machine).select_page(index // PAGE_SIZE)
        if cap:
            builder.spawn_worker(worker)
            for _ in range(int(cap) - 1):
                builder.apply_move(worker, STEER)
            builder.settle_worker(worker)
        builders.append(builder.apply_move(machine.root, "over-cap").apply_root_moves("stop"))
    runs = {builder.state.outcome or "": builder.steps for builder in reversed(builders)}
    return [Outcome(name, runs[name]) for name in sorted(runs)]


def search_star(machine: StarMachine, target: str, avoided: Collection[str]) -> list[Step] | None:
    """Return a run that ends at `target` and has no step at `avoided`. Every run involves the root."""
    if machine.start.outcome or machine.root in avoided:
        return None
    if target == machine.root:
        return _RunBuilder(machine).apply_root_moves("stop").steps
    if target in machine.worker_indices:
        return _RunBuilder(machine).spawn_worker(target).steps if machine.caps[machine.worker_indices[target]] else None
    ranks = {}
    for worker in machine.star.analyses[target].workers:
        predecessors = machine.analysts[worker][: machine.analysts[worker].index(target)]
        if machine.caps[machine.worker_indices[worker]] and not any(id in avoided for id in (worker, *predecessors)):
            ranks[worker] = len(predecessors)
    if not ranks:
        return None
    worker = min(ranks, key=ranks.__getitem__)
    steps = _RunBuilder(machine).spawn_worker(worker).settle_worker(worker, target).steps
    if steps[-1].node != target and not machine.limits.is_capacity_known:
        raise Undecided("it depends on a part of the budget that is not known")
    return steps if steps[-1].node == target else None
