"""A system of supersteps without the parallel branches that a policy does not observe.

The *kept* nodes are the observed ones and all that trigger them other than through a barrier. One task, which is
pending in every superstep, replaces the others, and can arrive for them at any barrier at any time. So a run of the
system has a run of the slice with the same kept tasks in each superstep, and the states of the other branches no
longer multiply. The slice does not model how a run ends, nor the writes of the nodes that it omits.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

from graphlint.model import find_reachable

from .supersteps import Barrier, Task, TaskBlocks, TaskEffect, Trigger
from .system import Block, Increment, Location, Reset, TransitionSystem

_OTHER_TASKS = "\0"  # a name that no event has
_MAX_BARRIERS = 3  # that task has an effect for each subset of them


class Slice(NamedTuple):
    system: TransitionSystem
    counters: frozenset[str]  # those that only kept nodes write, and that may therefore be tracked


def slice_system(system: TransitionSystem, observed_nodes: Collection[str]) -> Slice | None:
    """Return the slice for `observed_nodes`, or None if there is no sound one that omits a task."""
    tasks = {str(name): task for name, task in system.blocks.items() if isinstance(task, Task)}
    kept_nodes = _select_nodes(tasks, tasks[str(system.entry)].node, observed_nodes)
    kept_tasks = {name: task for name, task in tasks.items() if task.node in kept_nodes}
    barriers = _reduce_barriers(tasks, kept_nodes)
    # The omitted tasks decide when a deferred one runs.
    has_deferred_task = any(task.is_deferred for task in kept_tasks.values())
    if has_deferred_task or len(kept_tasks) == len(tasks) or len(barriers) > _MAX_BARRIERS:
        return None

    def slice_effect(effect: TaskEffect) -> TaskEffect:
        triggers = [Trigger(_OTHER_TASKS)]
        for trigger in effect.triggers:
            if trigger.target in kept_tasks:
                barrier = trigger.barrier and barriers.get(trigger.barrier, trigger.barrier)
                triggers.append(replace(trigger, barrier=barrier))
        return replace(effect, triggers=triggers)

    blocks: dict[Location, Block] = {
        name: replace(task, effects=list(map(slice_effect, task.effects))) for name, task in kept_tasks.items()
    }
    omitted_tasks = [task for name, task in tasks.items() if name not in kept_tasks]
    blocks[_OTHER_TASKS] = _merge_tasks(omitted_tasks, list(barriers.values()))
    omitted_writes = {counter for task in omitted_tasks for counter in _iter_written_counters(task)}
    counters = frozenset(system.abstraction.counter_caps.keys() - omitted_writes)
    return Slice(replace(system, blocks=TaskBlocks(blocks)), counters)


def _select_nodes(tasks: Mapping[str, Task], entry_node: str, observed_nodes: Collection[str]) -> set[str]:
    """Return the kept nodes.

    They include a path from each observed node to a barrier, which orders the two, and a source of the nearest
    barriers before them, which could otherwise fire in every superstep.
    """
    successors: dict[str, list[str]] = {task.node: [] for task in tasks.values()}
    predecessors: dict[str, list[str]] = {node: [] for node in successors}
    barrier_sources: set[str] = set()
    first_sources: dict[str, str] = {}  # by the target of a barrier
    for task in tasks.values():
        for trigger in task.all_transitions:
            if isinstance(trigger, Trigger) and trigger.barrier:
                barrier_sources.add(task.node)
                first_sources.setdefault(tasks[trigger.barrier.target].node, task.node)
            elif trigger.target is not None:
                target = tasks[str(trigger.target)].node
                successors[task.node].append(target)
                predecessors[target].append(task.node)
    roots = [entry_node]
    for node in filter(successors.__contains__, observed_nodes):
        descendants = find_reachable([node], successors.__getitem__)
        roots += [node, *islice(filter(barrier_sources.__contains__, descendants), 1)]
    roots += [first_sources[node] for node in find_reachable(roots, predecessors.__getitem__) if node in first_sources]
    return set(find_reachable(roots, predecessors.__getitem__))


def _reduce_barriers(tasks: Mapping[str, Task], kept_nodes: set[str]) -> dict[Barrier, Barrier]:
    """Map each barrier that joins omitted nodes into a kept one to a barrier with a single source for those."""
    sources: dict[Barrier, set[str]] = {}
    for task in tasks.values():
        for barrier in (barrier for effect in task.effects for barrier in effect.barriers):
            sources.setdefault(barrier, set()).add(task.node)
    return {
        barrier: Barrier((*sorted(nodes & kept_nodes), repr(barrier.sources)), barrier.target)
        for barrier, nodes in sources.items()
        if tasks[barrier.target].node in kept_nodes and not nodes <= kept_nodes
    }


def _merge_tasks(tasks: Sequence[Task], barriers: Sequence[Barrier]) -> Task:
    """Return the task that replaces `tasks`, and can arrive at any subset of `barriers`."""
    arrivals = [Trigger(barrier.target, barrier=barrier) for barrier in barriers]
    subsets = (subset for size in range(len(arrivals) + 1) for subset in combinations(arrivals, size))
    effects = [TaskEffect(triggers=[Trigger(_OTHER_TASKS), *subset]) for subset in subsets]
    return Task(_OTHER_TASKS, effects=effects, is_total=all(task.is_total for task in tasks))


def _iter_written_counters(task: Task) -> Iterator[str]:
    for effect in task.effects:
        yield from (update.counter for update in effect.updates if isinstance(update, (Increment, Reset)))
        yield from (counter for counter, _ in effect.scaled_counters)
