"""The counter automaton of a `Routing`: a vertex for each set of pending nodes, and a transition for each move."""

from collections.abc import Sequence

from graphlint.model import Graph, Routing, Step, find_sccs, is_cycle

from .work_limit import WorkLimit

NOT_VISITED = -1  # the value of a tracked counter whose node has not run; lower than every count
NO_COUNTER = -1
COMPLETED, ENDED = 0, 1  # the two final vertices
START = 2

# Sorted (counter, value) pairs, without the counters that have their initial value.
type Valuation = tuple[tuple[int, int], ...]
# (counter, limit) pairs. Each holds while `counter < limit`.
type Guards = tuple[tuple[int, int], ...]


class Transition:
    """The move `label` of the node `node_id`. Transitions are compared by identity."""

    __slots__ = (
        "counter",
        "first_visit_increment",
        "guards",
        "is_counter_free",
        "label",
        "node_id",
        "own_limit",
        "revisit_increment",
        "source",
        "target",
    )

    def __init__(self, source: int, target: int, node_id: str, label: str | None) -> None:
        self.source = source
        self.target = target
        self.node_id = node_id
        self.label = label
        self.guards: Guards = ()
        self.counter = NO_COUNTER  # the counter that it increments, if some guard reads that counter
        self.revisit_increment = 0  # applies if the counter's node has already run
        self.first_visit_increment = 0
        self.own_limit: int | None = None  # of the guard on `counter`; a transition that has one is *self-limiting*
        self.is_counter_free = True  # it has no guard and no counter

    @property
    def step(self) -> Step:
        return Step(self.node_id, self.label)

    def set_counter(self, counter: int, revisit_increment: int = 0, first_visit_increment: int = 0) -> None:
        """Set what the transition increments. `guards` must be final."""
        self.counter = counter
        self.revisit_increment, self.first_visit_increment = revisit_increment, first_visit_increment
        self.own_limit = dict(reversed(self.guards)).get(counter)
        self.is_counter_free = not self.guards and counter == NO_COUNTER


class CounterAutomaton:
    """Nodes and their counters are both identified by the node's index in `Graph.nodes`."""

    def __init__(self, graph: Graph, routing: Routing) -> None:
        self.graph_size = len(graph.nodes) + len(graph.edges)
        self.node_ids = [node.id for node in graph.nodes]
        self._node_indices = {node_id: index for index, node_id in enumerate(self.node_ids)}
        self._guards: dict[tuple[str, str | None], Guards] = {}
        # No guard distinguishes values above a counter's largest limit, so the counter saturates there.
        self.max_limits: dict[int, int] = {}
        for bound in graph.bounds:
            assert bound.counter is not None
            counter, step = self._node_indices[bound.counter], (bound.node, bound.label)
            self._guards[step] = (*self._guards.get(step, ()), (counter, bound.limit))
            self.max_limits[counter] = max(self.max_limits.get(counter, 0), bound.limit)

        # Each of these lists is indexed by vertex.
        self.pending_nodes: list[tuple[int, ...]] = [(), ()]
        self.active_nodes: list[str | None] = []
        self.transitions: list[list[Transition]] = []
        self.successors: list[list[int]] = []
        self.pending_counters: list[list[int]] = []  # empty if the graph has no counter

        self.gate_vertices: list[int] = []
        self.has_fan_out = False
        self._vertices: dict[tuple[int, ...], int] = {(): COMPLETED}
        self._build_vertices(graph, routing)
        self.sccs = find_sccs((START,), self.successors.__getitem__)

        # Without a fan-out, a counter is incremented only on a return to a vertex, which a simple path never makes.
        self.increments_on_simple_path = False
        self.tracked_counters: set[int] = set()  # those for which a valuation distinguishes NOT_VISITED from 0
        if self.max_limits:
            for pending in self.pending_nodes:
                counters = [node for node in pending if node in self.max_limits]
                self.pending_counters.append(counters)
                if counters and len(pending) > 1:
                    self.increments_on_simple_path = True
            self._specialize_increments()

    def _build_vertices(self, graph: Graph, routing: Routing) -> None:
        """Number the vertices breadth first, so that a lower number is never further from `START`."""
        start_nodes = tuple(sorted([self._node_indices[node_id] for node_id in routing.start]))
        self._vertices[start_nodes] = START
        self.pending_nodes.append(start_nodes)
        work_limit = WorkLimit(self.graph_size)
        for vertex, pending in enumerate(self.pending_nodes):
            if not pending:
                self.active_nodes.append(None)
                self.transitions.append([])
                self.successors.append([])
                continue
            node = graph.nodes[pending[0]]
            if node.gate is not None:
                self.gate_vertices.append(vertex)
            default_ids = routing.defaults[node.id]
            if len(pending) > 1:
                self.has_fan_out = True
                default_ids = [target_id for index in pending for target_id in routing.defaults[self.node_ids[index]]]
            work_limit.consume_units(len(default_ids) + len(routing.labelled[node.id]) + 1)
            outgoing = self._build_outgoing(vertex, node.id, default_ids, routing)
            self.active_nodes.append(node.id)
            self.transitions.append(outgoing)
            self.successors.append([transition.target for transition in outgoing])

    def _build_outgoing(
        self, source: int, node_id: str, default_ids: Sequence[str], routing: Routing
    ) -> list[Transition]:
        node_indices = self._node_indices
        default_target = self._intern_vertex(tuple(sorted({node_indices[target_id] for target_id in default_ids})))
        outgoing = [Transition(source, default_target, node_id, None)]
        for label, target_id in routing.labelled[node_id].items():
            guards = self._guards.get((node_id, label), ())
            if guards and any(limit == 0 for _, limit in guards):
                continue
            target_node = node_indices[target_id]
            target = self._intern_vertex((target_node,))
            # By monotonicity, the default transition subsumes a labelled one with the same target.
            if target == default_target:
                continue
            transition = Transition(source, target, node_id, label)
            if guards or target_node in self.max_limits:
                pending, transition.guards = self.pending_nodes[source], guards
                counter = target_node if target_node in self.max_limits else NO_COUNTER
                transition.set_counter(counter, len(pending), int(target_node in pending))
            outgoing.append(transition)
        if node_id in routing.ends:
            outgoing.append(Transition(source, ENDED, node_id, routing.ends[node_id]))
        return outgoing

    def _intern_vertex(self, pending: tuple[int, ...]) -> int:
        vertex = self._vertices.get(pending)
        if vertex is None:
            vertex = self._vertices[pending] = len(self.pending_nodes)
            self.pending_nodes.append(pending)
        return vertex

    def _specialize_increments(self) -> None:
        """Give a transition one increment if its target has run on every path to it, or on none.

        Only the remaining counters need `NOT_VISITED` in a valuation.
        """
        bits = {counter: 1 << index for index, counter in enumerate(self.max_limits)}
        generated = [sum(map(bits.__getitem__, counters)) if counters else 0 for counters in self.pending_counters]
        must_visit = self._compute_must_visit(generated)
        may_visit: list[int] = []
        for vertex, outgoing in enumerate(self.transitions):
            for transition in outgoing:
                counter, first_visit_increment = transition.counter, transition.first_visit_increment
                if counter == NO_COUNTER or transition.revisit_increment == first_visit_increment:
                    continue
                if must_visit[vertex] & bits[counter]:
                    transition.first_visit_increment = transition.revisit_increment
                    continue
                may_visit = may_visit or self._compute_may_visit(generated)
                if may_visit[vertex] & bits[counter]:
                    self.tracked_counters.add(counter)
                elif first_visit_increment:
                    transition.revisit_increment = first_visit_increment
                else:
                    transition.set_counter(NO_COUNTER)

    def _compute_must_visit(self, generated: list[int]) -> list[int]:
        """Return, by vertex, the bits of `generated` that occur on every path to it: a greatest fixed point."""
        must_visit = [-1] * len(generated)
        must_visit[START] = 0
        work_limit = WorkLimit(self.graph_size)
        for scc in reversed(self.sccs):
            needs_iteration = True
            while needs_iteration:
                needs_iteration, edge_count = False, 0
                for vertex in scc:
                    visited_bits, targets = must_visit[vertex] | generated[vertex], self.successors[vertex]
                    edge_count += len(targets)
                    for target in targets:
                        intersection = must_visit[target] & visited_bits
                        if intersection != must_visit[target]:
                            must_visit[target], needs_iteration = intersection, len(scc) > 1
                work_limit.consume_units(edge_count)
        return must_visit

    def _compute_may_visit(self, generated: list[int]) -> list[int]:
        """Return, by vertex, the bits of `generated` that occur on some path to it. They are equal within an SCC."""
        may_visit = [0] * len(generated)
        for scc in reversed(self.sccs):
            is_cyclic = is_cycle(scc, self.successors.__getitem__)
            scc_bits = 0
            for vertex in scc:
                scc_bits |= may_visit[vertex] | (generated[vertex] if is_cyclic else 0)
            for vertex in scc:
                may_visit[vertex] = scc_bits
                for target in self.successors[vertex]:
                    may_visit[target] |= scc_bits | generated[vertex]
        return may_visit

    def get_initial_value(self, counter: int) -> int:
        return NOT_VISITED if counter in self.tracked_counters else 0
