"""The state machine of the scheduler."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from graphlint.model import Bound, Graph, Machine, Move, Refused, Routing, Vector, find_reachable, find_sccs
from graphlint.source import format_list, quote_value

from .model import HANDOFF

JUMP = "jump:"


class State(NamedTuple):
    pending: tuple[int, ...]
    counters: Vector[int]
    done: int  # bit `i` is set if phase `i` is done
    # A `_Field` for each phase whose counter a bound reads. No other counter affects a later move, so `key` can leave
    # them out and remain finite.
    saturated_counters: int
    ended: bool = False


class _Field:
    """The bits of one counter. It stores offsets, since a mask for each counter would take quadratic space."""

    def __init__(self, visited_offset: int, value_offset: int, max_value: int) -> None:
        self.visited_offset = visited_offset  # of the bit that is set once the phase has run or counted
        self.value_offset = value_offset
        self.max_value = max_value
        self.value_mask = (1 << max_value.bit_length()) - 1

    def set_value(self, fields: int, value: int) -> int:
        increase = min(value, self.max_value) - (fields >> self.value_offset & self.value_mask)
        return fields + (increase << self.value_offset) | 1 << self.visited_offset


class _Position:
    """What all states with the same pending phases share."""

    def __init__(self) -> None:
        self.guarded_moves: list[tuple[Move, list[tuple[_Field, int]]]] = []  # each guard with its limit
        self.default_pending: tuple[int, ...] = ()
        self.visited_offsets: list[int] = []
        self.live_mask: int | None = None  # computed on first use


class AtomicMachine(Machine[State]):
    """`check` creates a machine for every graph and runs few of them, so the tables are built on first use."""

    def __init__(self, graph: Graph, routing: Routing, bounds: Iterable[Bound]) -> None:
        self._graph, self.routing, self._bounds = graph, routing, list(bounds)
        self.ids = [node.id for node in graph.nodes]
        self.indices = {node_id: index for index, node_id in enumerate(self.ids)}
        self._positions: dict[tuple[int, ...], _Position] = {}

    @cached_property
    def start(self) -> State:  # type: ignore[override]
        return State(tuple(self.indices[node_id] for node_id in self.routing.start), Vector([0] * len(self.ids)), 0, 0)

    @cached_property
    def guards(self) -> dict[tuple[str, str | None], list[tuple[int, int]]]:
        """By node and label, the counter and the limit of each bound."""
        guards: dict[tuple[str, str | None], list[tuple[int, int]]] = {}
        for bound in self._bounds:
            guards.setdefault((bound.node, bound.label), []).append((self.indices[bound.counter or ""], bound.limit))
        return guards

    @cached_property
    def _fields(self) -> dict[int, _Field]:
        """By phase. No guard distinguishes values above a counter's largest limit, so its field saturates there."""
        max_limits = dict(sorted(guard for guards in self.guards.values() for guard in guards))
        fields, value_offset = {}, len(max_limits)
        for visited_offset, (phase, max_limit) in enumerate(max_limits.items()):
            fields[phase] = _Field(visited_offset, value_offset, max_limit)
            value_offset += max_limit.bit_length()
        return fields

    @cached_property
    def gate_ids(self) -> set[str]:
        return {node.id for node in self._graph.nodes if node.gate}

    @cached_property
    def edge_indices(self) -> dict[tuple[str, str | None], list[int]]:
        edge_indices: dict[tuple[str, str | None], list[int]] = {}
        for edge_index, edge in enumerate(self._graph.edges):
            if edge.taken:
                edge_indices.setdefault((edge.source, edge.label), []).append(edge_index)
        return edge_indices

    @cached_property
    def _dependency_lists(self) -> tuple[list[list[int]], list[list[int]]]:
        """For each phase, its dependencies and its dependents."""
        dependencies: list[list[int]] = [[] for _ in self.ids]
        dependents: list[list[int]] = [[] for _ in self.ids]
        for edge in self._graph.edges:
            if edge.kind == "dependency":
                dependencies[self.indices[edge.target]].append(self.indices[edge.source])
                dependents[self.indices[edge.source]].append(self.indices[edge.target])
        return dependencies, dependents

    def _build_position(self, pending: tuple[int, ...]) -> _Position:
        position = self._positions[pending] = _Position()
        targets = {self.indices[target] for phase in pending for target in self.routing.defaults[self.ids[phase]]}
        position.default_pending = tuple(sorted(targets))
        position.visited_offsets = [self._fields[phase].visited_offset for phase in pending if phase in self._fields]
        if pending:
            position.guarded_moves = self._list_guarded_moves(self.ids[pending[0]])
        return position

    def _list_guarded_moves(self, node_id: str) -> list[tuple[Move, list[tuple[_Field, int]]]]:
        labels = [None, *self.routing.labelled[node_id]]
        if node_id in self.routing.ends:
            labels.append(self.routing.ends[node_id])
        guarded_moves = []
        for label in labels:
            guards = [(self._fields[counter], limit) for counter, limit in self.guards.get((node_id, label), ())]
            guarded_moves.append((Move(node_id, label, 1, node_id in self.gate_ids), guards))
        return guarded_moves

    def moves(self, state: State) -> Sequence[Move]:
        pending, _, _, saturated_counters, _ = state
        moves = []
        for move, guards in (self._positions.get(pending) or self._build_position(pending)).guarded_moves:
            for field, limit in guards:
                if saturated_counters >> field.value_offset & field.value_mask >= limit:
                    break
            else:
                moves.append(move)
        return moves

    def move(self, state: State, node: str, label: Any) -> Move:
        if label is not None and not isinstance(label, str):
            raise Refused(f"{quote_value(node)} reported {quote_value(label)}; expected a condition string")
        return Move(node, label or None, 1, node in self.gate_ids)

    def apply(self, state: State, move: Move) -> State:
        pending, counters, was_done, saturated_counters, _ = state
        node, label = move.node, move.label
        if not pending or self.ids[pending[0]] != node:
            raise Refused(f"{quote_value(node)} is not the active phase")
        position = self._positions.get(pending) or self._build_position(pending)
        done = was_done
        for phase in pending:
            done |= 1 << phase
        for offset in position.visited_offsets:
            saturated_counters |= 1 << offset
        if label is None:
            return State(position.default_pending, counters, done, saturated_counters)
        labelled = self.routing.labelled[node]
        if label in labelled:
            target = self.indices[labelled[label]]
            if increment := len(pending) if was_done >> target & 1 else pending.count(target):
                counters, saturated_counters = self._increment_counter(counters, saturated_counters, target, increment)
            return State((target,), counters, done, saturated_counters)
        if label in ("end", self.routing.ends.get(node)):
            return State((), counters, done, saturated_counters, ended=True)
        if not str(label).startswith(JUMP):
            expected = f"expected {format_list(labelled, 'or')}" if labelled else "it has no labelled edge"
            raise Refused(f"{quote_value(node)} has no edge for {quote_value(label)}; {expected}")
        target, *descendants = self._list_jump_phases(pending[0], label.removeprefix(JUMP))
        # A jump resets its target and the descendants that were done before this report. No proof covers it.
        for phase in (target, *(phase for phase in descendants if was_done >> phase & 1)):
            # Every pending phase resumes with the same decision, and each adds 1.
            counters, saturated_counters = self._increment_counter(counters, saturated_counters, phase, len(pending))
            done &= ~(1 << phase)
        return State((target,), counters, done, saturated_counters)

    def _increment_counter(
        self, counters: Vector[int], saturated_counters: int, phase: int, increment: int
    ) -> tuple[Vector[int], int]:
        value = counters[phase] + increment
        if field := self._fields.get(phase):
            saturated_counters = field.set_value(saturated_counters, value)
        return counters.set(phase, value), saturated_counters

    def _list_jump_phases(self, source: int, target_id: str) -> list[int]:
        """Return the phase `target_id`, followed by its descendants. Raises `Refused` if `source` cannot jump to it."""
        target = self.indices.get(target_id, -1)
        dependencies, dependents = self._dependency_lists
        if target not in find_reachable(dependencies[source], dependencies.__getitem__) and target_id != HANDOFF:
            raise Refused(f"cannot jump to {quote_value(target_id)}; expected a 'dependsOn' ancestor or '{HANDOFF}'")
        return list(find_reachable([target], dependents.__getitem__))

    def key(self, state: State) -> Hashable:
        return state.pending, state.saturated_counters, state.ended

    def get_live_key(self, state: State) -> Hashable:
        pending, _, _, saturated_counters, ended = state
        position = self._positions.get(pending) or self._build_position(pending)
        if position.live_mask is None:
            position.live_mask = self._compute_live_mask(pending) if self._bounds and pending else 0
        return pending, ended, saturated_counters & position.live_mask

    def _compute_live_mask(self, pending: tuple[int, ...]) -> int:
        # A counter affects a later move only if a guard that reads it is reachable, and differs from its initial
        # value only if its phase is an ancestor.
        readable_masks, written_masks = self._counter_masks
        readable_mask = 0
        for phase in pending:
            readable_mask |= readable_masks[phase]
        return readable_mask & written_masks[pending[0]]

    @cached_property
    def _counter_masks(self) -> tuple[list[int], list[int]]:
        """For each phase, the fields that guards at or after it read, and those that may be written before it."""
        defaults, labelled = self.routing.defaults, self.routing.labelled
        successors = [
            [self.indices[target] for target in (*defaults[node_id], *labelled[node_id].values())]
            for node_id in self.ids
        ]
        field_masks, read_masks = [0] * len(self.ids), [0] * len(self.ids)
        for phase, field in self._fields.items():
            field_masks[phase] = field.value_mask << field.value_offset | 1 << field.visited_offset
        for (node_id, _), guards in self.guards.items():
            for counter, _ in guards:
                read_masks[self.indices[node_id]] |= field_masks[counter]
        readable_masks = _propagate_masks(read_masks, successors)
        # Phases that are pending together are done together, so then ancestry does not bound what has been written.
        if len(self.start.pending) > 1 or any(len(defaults[node_id]) > 1 for node_id in self.ids):
            return readable_masks, [-1] * len(self.ids)
        predecessors: list[list[int]] = [[] for _ in self.ids]
        for phase, targets in enumerate(successors):
            for target in targets:
                predecessors[target].append(phase)
        return readable_masks, _propagate_masks(field_masks, predecessors)

    def get_signature(self) -> object:
        start, defaults, labelled, ends = self.routing
        return self.ids, list(start), defaults, labelled, ends, self.gate_ids, self.guards, self._dependency_lists

    def outcome(self, state: State) -> str | None:
        if state.pending:
            return None
        return "ended" if state.ended else "completed"

    def counters(self, state: State) -> Mapping[str, int]:
        return dict(zip(self.ids, state.counters, strict=True))

    def counter(self, state: State, name: str) -> int:
        return state.counters[self.indices[name]]

    def ready(self, state: State) -> Sequence[str]:
        return [self.ids[phase] for phase in state.pending[:1]]

    def edges_taken(self, state: State, move: Move) -> Iterable[int]:
        sources = state.pending if move.label is None else state.pending[:1]
        return [index for phase in sources for index in self.edge_indices.get((self.ids[phase], move.label), ())]


def _propagate_masks(masks: Sequence[int], successors: Sequence[Sequence[int]]) -> list[int]:
    """Return, for each vertex, the union of `masks` over the vertices that it reaches, itself included."""
    unions = list(masks)
    # Each component is listed after those that it reaches, so their unions are final when it reads them.
    for scc in find_sccs(range(len(masks)), successors.__getitem__):
        union = 0
        for vertex in scc:
            for reached in (vertex, *successors[vertex]):
                union |= unions[reached]
        for vertex in scc:
            unions[vertex] = union
    return unions
