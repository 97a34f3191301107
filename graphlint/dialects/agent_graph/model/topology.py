"""The nodes and edges of a star, which has a root agent, and of a flow, which has an `entry`."""

from typing import NamedTuple

from graphlint.source import Place

# The label of a spawn that the root does not name. `over` and `to` match labels as well as ids.
DEFAULT_LABEL = "worker"
EDGE_KINDS = ("delegates", "analyzes", "routes", "maps")


class Delegation(NamedTuple):
    place: Place
    source: str
    target: str
    cap: int | None  # None if no count reaches it
    resumes: bool

    @property
    def id(self) -> str:
        return f"delegates:{self.source}->{self.target}"


class Analysis(NamedTuple):
    place: Place
    analyst: str
    is_node: bool  # otherwise a lens: a function of the caller, which is not a spawn
    workers: list[str]  # whose results trigger it
    target: str | None

    @property
    def id(self) -> str:
        sources = "+".join(item.value for item in self.place["over"].list_strings())
        return f"analyzes:{self.analyst}:{sources}->{self.target}"


class Star:
    """The usable part of a star. The rules report the rest. A flow has a star with no root and no edges."""

    def __init__(
        self,
        nodes: dict[str, Place],
        lenses: dict[str, Place],
        edges_by_kind: dict[str | None, list[Place]],
        is_complete: bool,
    ) -> None:
        self.nodes, self.lenses, self.edges_by_kind = nodes, lenses, edges_by_kind
        self.is_complete = is_complete  # the role that each edge assigns is known
        self.delegations: list[Delegation] = []
        self.root: str | None = None
        self.workers: dict[str, Delegation] = {}
        self.analyses: dict[str, Analysis] = {}
        self.analyses_by_worker: dict[str, list[Analysis]] = {}

    def get_role(self, node_id: str) -> str | None:
        if node_id == self.root:
            return "root"
        if node_id in self.workers:
            return "worker"
        return "analyst" if node_id in self.analyses and self.analyses[node_id].is_node else None

    def list_analyst_nodes(self, worker: str) -> list[str]:
        """Return the analyst nodes of `worker`, in spawn order."""
        return [analysis.analyst for analysis in self.analyses_by_worker[worker] if analysis.is_node]

    def count_firings(self, analysis: Analysis) -> int | None:
        """Return the maximum number of runs of `analysis`, which its own cap does not limit."""
        caps = [self.workers[worker].cap for worker in analysis.workers]
        return None if None in caps else sum(filter(None, caps))


class Route(NamedTuple):
    place: Place
    id: str
    label: str  # of the move that fires it; unique among the routes of its sources
    sources: tuple[str, ...]  # several for a join
    targets: tuple[str, ...]  # several for a fork; none for `stop` or `finish`
    cap: int

    @property
    def is_conditional(self) -> bool:
        return self.place["when"].exists


class Flow(NamedTuple):
    entries: list[str]
    routes: list[Route]
    routes_by_source: dict[str, list[int]]  # indices into `routes`, for every node
    is_complete: bool  # every entry and route was parsed
