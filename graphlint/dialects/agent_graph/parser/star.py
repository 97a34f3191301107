"""Parsing of the nodes, and of `delegates` and `analyzes` edges."""

from collections import Counter

from graphlint.model import Scope
from graphlint.source import Place

from ..model import DEFAULT_LABEL, Analysis, Delegation, Star, get_unknown, parse_cap


class StarParser:
    """Reports duplicate and unresolved names to `scope`."""

    def __init__(self, definition: Place, scope: Scope) -> None:
        self._definition, self._scope = definition, scope
        items = list(definition["nodes"])
        named = [item for item in items if item["id"].text]
        scope.declare("node id", ((item["id"].value, item["id"]) for item in named))
        self.nodes: dict[str, Place] = {}
        for item in named:
            self.nodes.setdefault(item["id"].value, item)
        # If an id is invalid or unknown, each reference to that node would be reported as a second mistake.
        self._are_ids_known = bool(items) and len(items) == len(self.nodes)
        self._are_ids_known &= not any(item["replicas"].exists for item in items)  # each replica has its own id

    def resolve_node(self, place: Place) -> str | None:
        name = place.text
        if name and self._are_ids_known:
            self._scope.refer(name, place, self.nodes, "node")
        return name if name in self.nodes else None

    def parse_star(self, lenses: Place, lacks_lenses: bool) -> Star:
        edges = self._definition["edges"]
        edges_by_kind: dict[str | None, list[Place]] = {"delegates": [], "analyzes": [], "routes": []}
        for edge in edges:
            edges_by_kind.setdefault(edge["kind"].text, []).append(edge)
        is_complete = edges[0].exists and None not in edges_by_kind and "maps" not in edges_by_kind
        star = Star(self.nodes, {item.value: item for item in lenses.list_strings()}, edges_by_kind, is_complete)
        if not self._definition["entry"].exists:
            are_lenses_known = lacks_lenses or (
                isinstance(lenses.value, list) and len(lenses.value) == len(lenses.list_strings())
            )
            self._parse_delegations(star)
            self._parse_analyses(star, are_lenses_known)
        return star

    def _parse_delegations(self, star: Star) -> None:
        for edge in star.edges_by_kind["delegates"]:
            source, target = self.resolve_node(edge["from"]), self.resolve_node(edge["to"])
            if source is None or target is None or source == target:
                star.is_complete = False
                continue
            cap = parse_cap(None if get_unknown(edge["maxTraversals"]) else edge["maxTraversals"].value)
            star.delegations.append(Delegation(edge, source, target, cap, edge["continuity"].value == "resume"))
        # Of several roots, the one with the most edges is taken as intended, and the others as mistakes.
        degrees = Counter(delegation.source for delegation in star.delegations)
        targets = {delegation.target for delegation in star.delegations}
        star.root = max(degrees, key=lambda source: (source not in targets, degrees[source]), default=None)
        declarations = []
        for delegation in star.delegations:
            if delegation.target != star.root:
                star.workers.setdefault(delegation.target, delegation)
                if delegation.source == star.root:
                    declarations.append((delegation.target, delegation.place["to"]))
        self._scope.declare("'delegates' target", declarations)

    def _parse_analyses(self, star: Star, are_lenses_known: bool) -> None:
        analysts, declarations = star.lenses | star.nodes, []
        star.analyses_by_worker = {worker: [] for worker in star.workers}
        for edge in star.edges_by_kind["analyzes"]:
            over = dict.fromkeys(self.resolve_node(item) for item in edge["over"])
            target, place = self.resolve_node(edge["to"]), edge["analyst"]
            name, can_resolve = place.text, self._are_ids_known and are_lenses_known
            if not name or (can_resolve and not self._scope.refer(name, place, analysts, "node or lens")):
                star.is_complete = False
                continue
            declarations.append((name, place))
            is_node = name in star.nodes and name != star.root and name not in star.workers
            star.is_complete &= is_node or name not in star.nodes
            workers = list(star.workers) if DEFAULT_LABEL in over else [id for id in over if id and id in star.workers]
            if name not in star.analyses:
                star.analyses[name] = Analysis(edge, name, is_node, workers, target)
                for worker in workers:
                    star.analyses_by_worker[worker].append(star.analyses[name])
        self._scope.declare("analyst", declarations)
