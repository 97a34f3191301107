"""Defects of routers, `goto` and reachability."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from graphlint.analysis.state_graph import StateEdge
from graphlint.model import Fix, Level, Problem, find_reachable
from graphlint.source import Edit, Span, find_closest_match, format_count, format_list, quote_value, suggest_name

from ..lowering.routes import Fault, Route, Target, TaskKey, format_label
from ..model import END, START, GraphDefinition, Router, StaticEdge
from ..parser.schemas import get_domain
from ..syntax.terms import TEXT_METHODS, list_alternatives, walk_terms
from ..syntax.values import Conditional, Constant, EnumText, Operation, Origin, StateRead, Unknown, Value
from .evidence import Evidence, get_span, make_replacement_fix, relate_origin

_END_SPELLINGS = ("END", "end", "End", "__END__")


def _display_label(label: Any) -> str:
    return "END" if label == END else quote_value(format_label(label))


def _iter_faults(evidence: Evidence, *kinds: str) -> Iterator[tuple[Route, Fault, StateEdge]]:
    for route, edge in evidence.edges_by_route.items():
        yield from ((route, fault, edge) for fault in route.faults if fault.kind in kinds)


def _make_rename_fix(origin: Origin, old: Any, new: str | None) -> Fix | None:
    """Return a fix that replaces the string literal `old` at `origin` by `new`."""
    span = origin.get_span()
    if new is None or not isinstance(old, str) or span.text[1:-1] != old or not re.fullmatch(r"[\w .-]+", new):
        return None
    return make_replacement_fix(f"replace it by {quote_value(new)}", span, span.text[0] + new + span.text[-1])


def find_unmapped_labels(evidence: Evidence) -> Iterator[Problem]:
    function_counts = Counter(router.body.origin for router in evidence.graph.routers)
    for route, fault, edge in _iter_faults(evidence, "unmapped-label", "no-label"):
        router = fault.router
        assert router is not None
        is_shared = function_counts[router.body.origin] > 1
        level = _rate_fault(evidence, route, fault, edge, is_shared)
        if level is None:
            continue
        name, labels = quote_value(router.body.name), [format_label(label) for label in router.path_map or ()]
        error = "KeyError" if router.path_map else "ValueError"
        fix = None
        if fault.kind == "no-label":
            message = f"the router {name} can return None, so the run raises {error}"
            help = "return a label on every path, for example with a final 'else'"
        else:
            message = (
                f"the router {name} can return {_display_label(fault.value)}, which is not in its path map, "
                f"so the run raises {error}"
            )
            help = f"add it to the map, or return {format_list(labels, 'or')}"
            if close_label := find_closest_match(format_label(fault.value), labels):
                help, fix = (
                    f"did you mean {quote_value(close_label)}?",
                    _make_rename_fix(fault.origin, fault.value, close_label),
                )
        related = [relate_origin(router.map_origin, "the path map")] if router.path_map else []
        yield Problem(
            get_span(fault.origin), message, help, level, related=related, fix=fix, run=evidence.get_run_through(edge)
        )


def _rate_fault(evidence: Evidence, route: Route, fault: Fault, edge: StateEdge, is_shared: bool) -> Level | None:
    """Return the level at which to report `fault`, or None if its path may be infeasible."""
    assert fault.router is not None
    falls_through = fault.kind == "no-label"
    subjects = _collect_excluded_values(route)
    if falls_through and any(_exhausts_domain(evidence.graph, subject, values) for subject, values in subjects.items()):
        return None
    needs_free_text = any(isinstance(value, str) for values in subjects.values() for value in values)
    if evidence.is_exact(edge):
        return "warning" if falls_through and needs_free_text and not _is_known(subjects) else "error"
    if falls_through:
        return "warning" if needs_free_text and not is_shared and _is_last_guard_equality(route) else None
    if route.needs_exact_guards or is_shared:
        return "error" if edge.branch.is_exact and not is_shared else None
    return "error"


def _is_known(subjects: dict[Value, set[Any]]) -> bool:
    return all(isinstance(_strip_conversions(subject), StateRead) for subject in subjects)


def _is_last_guard_equality(route: Route) -> bool:
    atom, is_true = route.guards[-1]
    return isinstance(atom, Operation) and atom.operator == "==" and not is_true


def _collect_excluded_values(route: Route) -> dict[Value, set[Any]]:
    """Return the constants that each tested value differs from on `route`."""
    excluded: dict[Value, set[Any]] = {}
    for atom, is_true in route.guards:
        match atom:
            case Operation("==" | "is", (subject, Constant(value)) | (Constant(value), subject)) if not is_true:
                excluded.setdefault(subject, set()).add(value)
            case _:
                excluded.setdefault(atom, set()).add(not is_true)
    return excluded


def _strip_conversions(term: Value) -> Value:
    while isinstance(term, Operation) and (term.operator == "default" or term.operator in TEXT_METHODS):
        term = term.operands[0]
    return term


def _exhausts_domain(graph: GraphDefinition, subject: Value, excluded: set[Any]) -> bool:
    subject = _strip_conversions(subject)
    if excluded >= {True, False}:
        return True
    domains = [get_domain(subject.annotation)] if isinstance(subject, Unknown) else []
    keys = [subject.path[0]] if isinstance(subject, StateRead) else []
    keys += [key for key, values in graph.written_values.items() if subject in values]
    for key in keys:
        channel, written = graph.channels.get(str(key)), graph.written_values.get(key, [])
        domains.append(channel.domain if channel else None)
        if written and all(isinstance(value, Constant) for value in written):
            domains.append(frozenset(value.value for value in written if isinstance(value, Constant)))
    return any(domain and domain <= excluded for domain in domains)


def find_unknown_targets(evidence: Evidence) -> Iterator[Problem]:
    graph = evidence.graph
    for route, fault, edge in _iter_faults(evidence, "unknown-target", "send-to-end"):
        span, run = get_span(fault.origin), evidence.get_run_through(edge)
        name = format_label(fault.value)
        if fault.kind == "send-to-end":
            yield Problem(
                span, "a Send cannot target END, so the run raises InvalidUpdateError", "return END itself", run=run
            )
        elif graph.is_variant or _is_partial_use(evidence, route, fault, edge) or _is_tested_label(route, fault):
            continue
        elif fault.router and name == "Command":
            message = "a router cannot return a Command, so the runtime drops this branch and the run reports success"
            yield Problem(span, message, "return the name of the node, or return the Command from a node", run=run)
        elif isinstance(fault.value, EnumText) or name in graph.nodes:
            message = (
                f"{quote_value(name)} is an enum member here or in add_node, but not in both, "
                "so the runtime drops this branch"
            )
            yield Problem(span, message, "derive the enum from StrEnum, or use its 'value'", run=run)
        elif name in _END_SPELLINGS:
            message = (
                f"{quote_value(name)} is not END and names no node, so the runtime logs a warning and drops this branch"
            )
            yield Problem(span, message, "use the constant END", "warning", fix=_make_end_fix(span, name), run=run)
        else:
            message = f"{quote_value(name)} names no node, so the runtime drops this branch and the run reports success"
            help = suggest_name(name, graph.nodes, f"name {format_list(graph.nodes, 'or')}")
            yield Problem(
                span,
                message,
                help,
                fix=_make_rename_fix(fault.origin, name, find_closest_match(name, graph.nodes)),
                run=run,
            )


def _is_tested_label(route: Route, fault: Fault) -> bool:
    """Return whether the function compares a computed value with the label, which may keep it from this exit."""
    exits = fault.router.body.trace.returns if fault.router else [route.exit]
    for term in walk_terms(test for exit in exits if exit and not route.is_exact for test in exit.guard):
        match term:
            case Operation("==", (Conditional() as subject, Constant(value))) if value == fault.value:
                if any(getattr(item, "origin", None) == fault.origin for item in list_alternatives(subject)):
                    return True
    return False


def _is_partial_use(evidence: Evidence, route: Route, fault: Fault, edge: StateEdge) -> bool:
    """Return whether the label may be meant for another use of a shared router."""
    if fault.router is None:
        return False
    uses = [router for router in evidence.graph.routers if router.body.origin == fault.router.body.origin]
    return len(uses) > 1 and not evidence.is_exact(edge) and any(fault.value in (use.path_map or ()) for use in uses)


def _make_end_fix(span: Span, name: str) -> Fix | None:
    """The run already ends here, so the fix is safe."""
    if span.text[1:-1] != name:
        return None
    imports_end = re.search(
        r"^from langgraph[\w.]* import (?:\([^)]*|.*)\bEND\b(?! as)", span.source.text, re.MULTILINE
    )
    return Fix("replace it by END", lambda: [Edit(span, "END" if imports_end else f'"{END}"')])


def _has_unknown_routing(evidence: Evidence) -> bool:
    """Return whether a route was dropped by a mistake, so that an absent route may be a consequence of it."""
    lowered = evidence.lowered
    assert lowered is not None
    routes = (route for task in lowered.control_flow.reverse_postorder for route in lowered.routes[task])
    return any(
        fault.kind in ("unknown-target", "unmapped-label", "invalid-update")
        and format_label(fault.value) not in _END_SPELLINGS
        for route in routes
        if not route.needs_exact_guards
        for fault in route.faults
    )


def list_unreached_nodes(evidence: Evidence) -> list[str]:
    """Return the nodes that no route leads to, whatever the state is."""
    if evidence.lowered is None:
        return []
    reached = {task.node for task in evidence.lowered.control_flow.reverse_postorder}
    return [format_label(name) for name in evidence.graph.nodes if name not in reached]


def find_unreachable_nodes(evidence: Evidence, has_stuck_counter: bool) -> Iterator[Problem]:
    graph, lowered = evidence.graph, evidence.lowered
    if lowered is None or graph.is_variant or has_stuck_counter or _has_unknown_routing(evidence):
        return
    unreached = dict.fromkeys(list_unreached_nodes(evidence))
    successors = {name: [task.node for task in lowered.control_flow.successors[TaskKey(name)]] for name in unreached}
    followers = {target for name in unreached for target in successors[name] if target != name}
    reported: set[str] = set()
    for name in sorted(unreached, key=followers.__contains__):
        if name in reported:
            continue
        lost = find_reachable([name], lambda node: [target for target in successors[node] if target in unreached])
        others = f", nor at {format_count(len(lost) - 1, 'node')} after it" if len(lost) > 1 else ""
        reported.update(lost)
        entries = [
            relate_origin(
                router.label_origins.get(label, target.origin),
                f"{quote_value(router.body.name)} never returns this label",
            )
            for router in graph.routers
            for label, target in (router.path_map or {}).items()
            if target.text == name and router.source.text not in unreached
        ]
        span = get_span(graph.nodes[name].name.use)
        yield Problem(
            span,
            f"no run arrives at {quote_value(name)}{others}",
            "add an edge to it, or remove it",
            related=entries[:1],
        )


def find_dead_labels(evidence: Evidence, has_stuck_counter: bool) -> Iterator[Problem]:
    graph, lowered = evidence.graph, evidence.lowered
    if lowered is None or graph.is_variant or has_stuck_counter or _has_unknown_routing(evidence):
        return
    unreached = set(list_unreached_nodes(evidence))
    function_counts = Counter(router.body.origin for router in graph.routers)
    targets = [target for route in lowered.iter_routes() for target in route.targets]
    used = {(target.owner, target.label) for target in targets if isinstance(target.owner, Router)}
    sent = {(target.owner, target.node) for target in targets if target.kind == "send"}
    for router in graph.routers:
        for label, origin in router.label_origins.items() if function_counts[router.body.origin] == 1 else ():
            assert router.path_map is not None
            target = router.path_map[label].text
            if (router, label) not in used and (router, target) not in sent and target not in unreached:
                message = f"the router {quote_value(router.body.name)} never returns {_display_label(label)}"
                yield Problem(get_span(origin), message, "remove this entry, or return the label")


def find_overridden_routes(evidence: Evidence, covered_edges: Collection[StaticEdge]) -> Iterator[Problem]:
    labels_by_router: dict[Router, set[str]] = {}
    for route in evidence.edges_by_route:
        for target in route.targets:
            if isinstance(target.owner, Router):
                labels_by_router.setdefault(target.owner, set()).add(target.node)
    for route, state_edge in evidence.edges_by_route.items():
        static_targets = [target for target in route.targets if target.kind == "edge" and target.node != END]
        chosen = [target for target in route.targets if target.kind in ("goto", "router")]
        node = evidence.graph.nodes.get(route.task.node)
        if node and (node.body.is_synthetic or node.body.handoffs):
            # A tool or a subgraph hands off beside the ordinary edge of its node.
            chosen = [target for target in chosen if target.kind == "router"]
        for static_target in static_targets if route.task.node != START or chosen else ():
            edge = static_target.owner
            assert isinstance(edge, StaticEdge)
            rival = next((target for target in chosen if _competes_with(target, static_target, labels_by_router)), None)
            if rival and not edge.barrier_origin and edge not in covered_edges:
                chooser = "Command(goto=...)" if rival.kind == "goto" else "its router"
                message = (
                    f"this edge always fires, so {quote_value(static_target.node)} runs whatever "
                    f"{quote_value(route.task.node)} chooses with {chooser}"
                )
                help = f"remove this edge, and choose {quote_value(static_target.node)} where it should run"
                related = [relate_origin(rival.origin, f"{_display_label(rival.node)} is chosen here")]
                yield Problem(
                    get_span(edge.target.use), message, help, related=related, run=evidence.get_run_through(state_edge)
                )


def _competes_with(chosen: Target, static: Target, labels_by_router: dict[Router, set[str]]) -> bool:
    if isinstance(chosen.owner, Router):
        options = labels_by_router[chosen.owner]
        is_declared = chosen.is_certain or chosen.owner.path_map is not None
        return is_declared and (chosen.node == END or (chosen.node == static.node and len(options) > 1))
    return chosen.is_certain and chosen.node != static.node
