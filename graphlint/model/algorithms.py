"""Graph algorithms, without recursion."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

type Successors[V] = Callable[[V], Iterable[V]]

_ASSIGNED = (1 << 30) - 1


def find_sccs[V: Hashable](vertices: Iterable[V], successors: Successors[V]) -> list[list[V]]:
    """Return the strongly connected components reachable from `vertices`, in reverse topological order.

    This is Tarjan's algorithm, with a vertex's position on `stack` as its index. `lowlink` is the least position that
    the current vertex is known to reach. A vertex that has a component gets `_ASSIGNED`, so it lowers no `lowlink`.
    """
    positions: dict[V, int] = {}
    sccs: list[list[V]] = []
    for root in vertices:
        if root in positions:
            continue
        position = lowlink = positions[root] = 0
        stack, remaining = [root], iter(successors(root))
        ancestors: list[tuple[int, int, Iterator[V]]] = []
        while stack:
            for successor in remaining:
                if successor not in positions:
                    ancestors.append((position, lowlink, remaining))
                    position = lowlink = positions[successor] = len(stack)
                    stack.append(successor)
                    remaining = iter(successors(successor))
                    break
                if positions[successor] < lowlink:
                    lowlink = positions[successor]
            else:
                if lowlink == position:
                    sccs.append(scc := stack[position:])
                    del stack[position:]
                    for member in scc:
                        positions[member] = _ASSIGNED
                if ancestors:
                    position, parent_lowlink, remaining = ancestors.pop()
                    if parent_lowlink < lowlink:
                        lowlink = parent_lowlink
    return sccs


def is_cycle[V: Hashable](component: Sequence[V], successors: Successors[V]) -> bool:
    """Return whether `component` contains a cycle. A single vertex does only if it has a self-loop."""
    return len(component) > 1 or component[0] in successors(component[0])


def find_reachable[V: Hashable](starts: Iterable[V], successors: Successors[V]) -> dict[V, V | None]:
    """Map each vertex reachable from `starts`, in breadth-first order, to its predecessor on a shortest path."""
    predecessors: dict[V, V | None] = dict.fromkeys(starts)
    queue = list(predecessors)
    for vertex in queue:
        for successor in successors(vertex):
            if successor not in predecessors:
                predecessors[successor] = vertex
                queue.append(successor)
    return predecessors


def find_shortest_path[V: Hashable](start: V, goal: V, successors: Successors[V]) -> list[V] | None:
    """Return the vertices of a shortest path of at least one edge from `start` to `goal`, both included."""
    predecessors: dict[V, V] = {}
    queue = [start]
    for vertex in queue:
        for successor in successors(vertex):
            if successor == goal:
                path = [goal, vertex]
                while path[-1] != start:
                    path.append(predecessors[path[-1]])
                return path[::-1]
            if successor not in predecessors and successor != start:
                predecessors[successor] = vertex
                queue.append(successor)
    return None


def compute_topological_levels[V: Hashable](vertices: Sequence[V], dependencies: Successors[V]) -> list[list[V]] | None:
    """Group `vertices`, in their given order, by the length of their longest dependency chain. None for a cycle."""
    depth: dict[V, int] = {}
    for component in find_sccs(vertices, dependencies):
        vertex, vertex_depth = component[0], 0
        for dependency in dependencies(vertex):
            # Only a vertex of the same component has no depth yet.
            if dependency not in depth:
                return None
            if depth[dependency] >= vertex_depth:
                vertex_depth = depth[dependency] + 1
        depth[vertex] = vertex_depth
    levels: list[list[V]] = [[] for _ in range(1 + max(depth.values(), default=-1))]
    for vertex in vertices:
        levels[depth[vertex]].append(vertex)
    return levels


class Reachability[V: Hashable]:
    """The transitive closure of a graph, as one bit set of reachable components for each component."""

    def __init__(self, vertices: Iterable[V], successors: Successors[V]) -> None:
        self._component_of: dict[V, int] = {}
        self._closures: list[int] = []
        # In reverse topological order, the closure of every other successor component is already complete.
        for index, component in enumerate(find_sccs(vertices, successors)):
            self._component_of.update(dict.fromkeys(component, index))
            closure = 0
            for target in {self._component_of[successor] for vertex in component for successor in successors(vertex)}:
                closure |= 1 << target
                if target != index:
                    closure |= self._closures[target]
            self._closures.append(closure)

    def has_path(self, source: V, target: V) -> bool:
        """Return whether a path of at least one edge leads from `source` to `target`."""
        component_of = self._component_of
        if source not in component_of or target not in component_of:
            return False
        return bool(self._closures[component_of[source]] >> component_of[target] & 1)

    def find_reachable_targets(self, vertices: Sequence[V]) -> dict[V, V]:
        """Map each of `vertices` that has a path to one of `vertices` to such a target."""
        by_component = {self._component_of[vertex]: vertex for vertex in vertices if vertex in self._component_of}
        mask = sum(1 << index for index in by_component)
        targets = ((vertex, self._closures[index] & mask) for index, vertex in by_component.items())
        return {vertex: by_component[bits.bit_length() - 1] for vertex, bits in targets if bits}
