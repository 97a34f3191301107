"""The semantics of one task: what its node and routers read, write and trigger on one path."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any

from graphlint.analysis.supersteps import MANY

from ..model import END, Body, GraphDefinition, KeyPath, NodeDefinition, Router, can_hide_routing
from ..parser.bodies import is_parent_command
from ..syntax.core import Return
from ..syntax.objects import is_state_copy
from ..syntax.terms import TEXT_METHODS, get_provenance, list_alternatives
from ..syntax.values import (
    ABSENT,
    FALSE,
    SYMBOLIC_TYPES,
    TRUE,
    UNSET,
    Collection,
    Constant,
    EnumText,
    LibraryObject,
    Operation,
    Origin,
    Provenance,
    Record,
    Setting,
    StateRead,
    Unknown,
    Value,
)
from .paths import BOOLEAN_OPERATORS, InfeasiblePath, PathExplorer, View, list_direct_paths
from .routes import FALSY, HAVOC, ROOT_KEY, TRUTHY, Fault, Route, Target, TaskKey, format_label

MAX_COMBINED_LABELS = 3  # an unknown router result may be a list of the labels of a map up to this size


class RouteBuilder:
    """`build_route` is replayed once for each path of `explorer`."""

    def __init__(
        self, graph: GraphDefinition, task: TaskKey, tracked_paths: Sequence[KeyPath], explorer: PathExplorer
    ) -> None:
        self.explorer = explorer
        self.trusts_declared_targets = False
        self.single_label_routers: dict[Router, None] = {}
        self._graph, self._task, self._tracked_paths = graph, task, tracked_paths
        self._node: NodeDefinition | None = graph.nodes.get(task.node)

    def build_route(self) -> Route | None:
        self._route = route = Route(self._task)
        self._body: Body | None = None
        self._updates: list[Value] = []
        self._router_views: list[tuple[Body, View]] = []
        try:
            if self._run_node():
                self._follow_edges()
            for path in self._tracked_paths if not route.ending else ():
                self._record_write(path)
        except InfeasiblePath:
            return None
        route.is_exact &= self.explorer.is_exact
        return route

    # The node

    def _read_as_node(self, path: KeyPath) -> Value:
        assert self._body is not None
        if self._task.is_sent:
            return self.explorer.get_unknown(("payload", path))
        return self._read_state(path) if self._body.schema.can_have(path[0]) else ABSENT

    def _read_state(self, path: KeyPath) -> Value:
        channel = self._graph.channels.get(str(path[0]))
        if channel and (channel.is_managed or channel.is_transformed):
            return self.explorer.get_unknown(("managed", path))
        return self.explorer.get_state_read(path)

    def _run_node(self) -> bool:
        """Return whether the edges of the node fire."""
        node = self._node
        if node is None:
            return True
        self._body = node.body
        has_failed = node.error_handler is not None and self.explorer.choose_option([False, True])
        if has_failed and node.error_handler:
            self._body = node.error_handler
            self._route.labels.append("error")
            self._route.is_exact = False
        exit = self._route.exit = self._select_exit(self._body, self._read_as_node)
        if exit is None:
            return False
        for value, is_repeated in self._list_results(exit.value, self._read_as_node):
            self._apply_node_result(value, is_repeated, exit)
        return not (has_failed or self._route.ending)

    def _select_exit(self, body: Body, view: View) -> Return | None:
        explorer, route = self.explorer, self._route
        for pause in body.trace.pauses:
            is_covered = route.pauses or (route.asks and not pause.is_interrupt)
            if not is_covered and not pause.swallowing_handler and explorer.test_term(pause.condition, view):
                route.asks, route.pauses = True, pause.is_interrupt
        if explorer.is_coarse and body.trace.returns:
            return explorer.choose_option(body.trace.returns)
        for exit in body.trace.returns:
            # Where the last guard fails the function raises, as any task may. Only a state test needs a route.
            is_last = exit is body.trace.returns[-1]
            tests = (test for test in exit.guard if not is_last or explorer.is_relevant(test))
            if all(explorer.test_term(test, view) == exit.guard[test] for test in tests):
                return exit
        route.ending = "raise"
        route.labels.append("raise")
        return None

    def _list_results(self, value: Value, view: View) -> list[tuple[Value, bool]]:
        """Return the resolved `value`, or its items if it is a list, each with whether it is repeated."""
        explorer = self.explorer
        value = explorer.resolve_term(value, view)
        if not isinstance(value, Collection):
            return [(value, False)]
        if value.is_volatile:
            return [(explorer.get_unknown(value, Provenance.UNREAD), True)]
        results = []
        repeated_origins = set()
        for item in value.items:
            if item.is_repeated:
                # One repeated item stands for all that the same expression adds.
                origin = item.value.arguments.origin if isinstance(item.value, LibraryObject) else item.value
                if origin in repeated_origins:
                    continue
                repeated_origins.add(origin)
            is_present = (
                explorer.get_unknown((value, origin), Provenance.EXTERNAL) if item.is_repeated else item.is_present
            )
            if explorer.test_term(is_present, view):
                results.append((explorer.resolve_term(item.value, view), item.is_repeated))
        if not results and any(item.is_repeated for item in value.items):
            self._route.is_speculative = True
        return results

    def _apply_node_result(self, value: Value, is_repeated: bool, exit: Return) -> None:
        route, view = self._route, self._read_as_node
        match value:
            case LibraryObject("Command", arguments):
                if is_parent_command(value):
                    route.ending = "parent"
                    route.labels.append("parent")
                    return
                if update := arguments.keywords.get("update"):
                    self._add_update(self.explorer.resolve_term(update, view), exit)
                if arguments.is_open:
                    self._apply_node_result(self.explorer.get_unknown(value, Provenance.UNREAD), False, exit)
                goto = arguments.keywords.get("goto")
                for target, is_target_repeated in self._list_results(goto, view) if goto else ():
                    self._add_goto(target, is_repeated or is_target_repeated, arguments.get_origin(None, "goto"))
            case LibraryObject("Send"):
                self._add_send(value, is_repeated, view, None)
            case Constant(str() | int() | float()) | Operation("concat"):
                route.faults.append(Fault("invalid-update", value, exit.origin))
                route.ending = "error"
            case _:
                self._add_update(value, exit)
                if isinstance(value, SYMBOLIC_TYPES) and can_hide_routing(value) and self._graph.can_route_unread:
                    self._add_unread_goto(exit.origin)

    def _add_update(self, update: Value, exit: Return) -> None:
        if isinstance(update, Constant):
            return
        self._updates.append(update)
        graph, route = self._graph, self._route
        if graph.schema.is_plain_dict:
            route.exclusive_keys |= {ROOT_KEY}
        if not isinstance(update, Record) or graph.schema.is_plain_dict:
            return
        assert self._body is not None
        for key, entry in update.slots.items():
            if graph.get_reducer(key) is None:
                values = list_alternatives(entry, exit.guard)
                if any(value is ABSENT or isinstance(value, StateRead) for value in values):
                    route.possible_keys |= {key}
                else:
                    route.exclusive_keys |= {key}
        if is_state_copy(update) and not self._task.is_sent:
            channels = self._body.schema.channels.values()
            route.possible_keys |= {item.key for item in channels if not item.reducer and not item.is_managed}

    def _add_unread_goto(self, origin: Origin) -> None:
        name = self.explorer.choose_option([None, *self._list_goto_candidates()])
        if name is not None:
            self._route.targets.append(Target(name, "goto", origin, is_certain=False))
            self._route.labels.append(name)
            self._route.is_exact, self._route.is_speculative = False, True

    def _list_goto_candidates(self) -> list[str]:
        if self._node and self._node.declared_targets:
            self.trusts_declared_targets = True
            return [name.text for name in self._node.declared_targets if name.text in self._graph.nodes]
        return list(self._graph.nodes)

    def _add_goto(self, value: Value, is_repeated: bool, origin: Origin) -> None:
        if isinstance(value, LibraryObject) and value.kind == "Send":
            self._add_send(value, is_repeated, self._read_as_node, None)
        elif isinstance(value, Constant):
            if value.value is not None:
                self._add_named_target(Target("", "goto", value.origin or origin), value.value)
        else:
            for name in self._choose_labels(value, self._list_goto_candidates(), None, is_repeated):
                self._add_named_target(Target("", "goto", origin, is_certain=False), name)

    def _add_named_target(self, target: Target, name: Any) -> None:
        """Add `target` for the node `name`. The runtime drops a name that is not a node."""
        node = self._graph.nodes.get(name) if isinstance(name, str) else None
        # The channel of a node is named by formatting, and a `(str, Enum)` member does not format as its value.
        is_mismatch = node is not None and _formats_as_name(name) != _formats_as_name(node.name.text)
        self._route.labels.append(format_label(name))
        if name == END or (node and not (is_mismatch and target.is_certain and not target.spawn_count)):
            self._route.targets.append(target._replace(node=str.__str__(name), label=name))
        else:
            router = target.owner if isinstance(target.owner, Router) else None
            self._route.faults.append(Fault("unknown-target", name, target.origin, router))

    def _add_send(self, send: LibraryObject, is_repeated: bool, view: View, router: Router | None) -> None:
        explorer, arguments = self.explorer, send.arguments
        name = explorer.resolve_term(arguments.get(0, "node") or ABSENT, view)
        origin = (name.origin if isinstance(name, Constant) else None) or arguments.get_origin(0, "node")
        count = explorer.choose_option([MANY, 1]) if is_repeated else 1
        target = Target("", "send", origin, router, spawn_count=count, payload=arguments.get(1, "arg"))
        if not isinstance(name, Constant):
            mapped_names = [item.text for item in router.path_map.values()] if router and router.path_map else []
            self.trusts_declared_targets |= bool(mapped_names)
            candidates = [text for text in mapped_names if text != END] or self._list_goto_candidates()
            for text in self._choose_labels(name, candidates, None, is_repeated):
                if text != END:
                    self._add_named_target(target._replace(is_certain=False), text)
        elif name.value == END:
            self._route.faults.append(Fault("send-to-end", END, origin, router))
            self._route.ending = "error"
        else:
            self._add_named_target(target, name.value)

    # Edges and routers

    def _follow_edges(self) -> None:
        for edge in self._graph.edges_by_source.get(self._task.node, ()):
            self._route.targets.append(Target(str.__str__(edge.target.text), "edge", edge.target.use, edge))
        for router in self._graph.routers_by_source.get(self._task.node, ()):
            if not self._route.ending:
                self._run_router(router)

    def _run_router(self, router: Router) -> None:
        body = router.body

        def read_as_router(path: KeyPath) -> Value:
            return self._read_as_router(body, path)

        self._router_views.append((body, read_as_router))
        exit = self._select_exit(body, read_as_router)
        for value, is_repeated in self._list_results(exit.value, read_as_router) if exit else ():
            assert exit is not None
            if isinstance(value, Setting):
                value = self.explorer.get_unknown(value)
            if isinstance(value, LibraryObject) and value.kind == "Send":
                self._add_send(value, is_repeated, read_as_router, router)
            elif isinstance(value, Constant):
                self._add_label(router, value.value, (not value.is_computed and value.origin) or exit.origin)
            elif isinstance(value, Operation) and value.operator in BOOLEAN_OPERATORS:
                self._add_label(router, self.explorer.decide_atom(value), exit.origin)
            elif isinstance(value, SYMBOLIC_TYPES):
                self._add_unknown_label(router, value, is_repeated, exit.origin)
            else:
                self._add_label(router, getattr(value, "kind", "dict"), exit.origin, is_object=True)

    def _read_as_router(self, body: Body, path: KeyPath) -> Value:
        """A router sees the old state merged with the update of its own task."""
        graph = self._graph
        channel = graph.channels.get(str(path[0]))
        if channel and channel.is_transformed:
            value = self.explorer.get_unknown(("transformed", path))
        elif body.schema.can_have(path[0]):
            value = self._compute_value(path)
        else:
            # Without an annotation it also sees the other keys of a returned dict, even those that are no channel.
            sees_update = not body.is_annotated and graph.schema.state_class is None
            value = self._descend_term(self._compute_written_value(path[0]), path[1:]) if sees_update else ABSENT
        if self._body and path[0] in self._body.written_values and not isinstance(value, Constant):
            self._route.unknown_router_keys |= {path[0]}
        return value

    def _add_label(self, router: Router, label: Any, origin: Origin, *, is_object: bool = False) -> None:
        route, path_map = self._route, router.path_map
        target = Target("", "router", origin, router, label)
        if path_map is not None and not is_object and label in path_map:
            route.targets.append(target._replace(node=str.__str__(path_map[label].text)))
            route.labels.append(format_label(label))
        elif path_map is None and label is not None:
            self._add_named_target(target, label)
        else:
            route.faults.append(Fault("no-label" if label is None else "unmapped-label", label, origin, router))
            route.labels.append(format_label(label))
            route.ending = "error"

    def _add_unknown_label(self, router: Router, value: Value, is_repeated: bool, origin: Origin) -> None:
        could_be_send = get_provenance(value) >= Provenance.PARAMETER and self._graph.can_route_unread
        if could_be_send and not router.returns_one_label and self.explorer.choose_option([False, True]):
            name = self.explorer.choose_option(list(self._graph.nodes))
            self._add_named_target(Target("", "send", origin, router, spawn_count=MANY, is_certain=False), name)
            self._route.is_exact, self._route.is_speculative = False, True
            return
        candidates = list(router.path_map or self._graph.nodes)
        for label in self._choose_labels(value, candidates, router, is_repeated):
            count = len(self._route.targets)
            self._add_label(router, label, self._find_written_origin(value, label) or origin)
            self._route.targets[count:] = [item._replace(is_certain=False) for item in self._route.targets[count:]]

    def _choose_labels(self, value: Value, labels: list[Any], router: Router | None, is_repeated: bool) -> list[Any]:
        """Return the labels that the unknown `value` stands for: one of `labels`, or several if it could be a list."""
        explorer, route = self.explorer, self._route
        has_map = router is not None and router.path_map is not None
        written_labels = [constant.value for constant in self._list_written_constants(value)]
        other_labels = [label for label in dict.fromkeys(written_labels) if label not in labels and label != END]
        options: list[tuple[Any, ...]] = [(label,) for label in (*labels, *other_labels)]
        if not has_map and END not in labels:
            options.append((END,))
        if is_repeated or self._could_be_list(value, router):
            names = [label for label in labels if label != END]
            options += [()] if has_map else []
            if len(names) <= MAX_COMBINED_LABELS:
                options += [subset for size in range(2, len(names) + 1) for subset in combinations(names, size)]
            elif is_repeated:
                options.append(tuple(names))
            elif router and has_map:
                self.single_label_routers[router] = None
        chosen = explorer.choose_option(options)
        if len(chosen) != 1:
            route.is_exact, route.is_speculative = False, True
        elif chosen[0] == END and not has_map:
            # This also stands for every name that the runtime drops.
            subjects = labels if list_direct_paths(value) else []
            self._require_labels(value, subjects, is_equal=False)
        else:
            self._require_labels(value, chosen, is_equal=True)
            route.needs_exact_guards |= chosen[0] in other_labels and (has_map or chosen[0] not in self._graph.nodes)
        route.is_exact &= get_provenance(value) is Provenance.EXTERNAL or bool(list_direct_paths(value))
        return list(chosen)

    def _require_labels(self, value: Value, labels: Iterable[Any], *, is_equal: bool) -> None:
        for label in labels:
            if self.explorer.decide_atom(self.explorer.build_operation("==", [value, Constant(label)])) != is_equal:
                raise InfeasiblePath

    def _could_be_list(self, value: Value, router: Router | None) -> bool:
        if router is None or router.returns_one_label:
            return False
        while isinstance(value, Operation) and value.operator == "default":
            value = value.operands[0]
        if isinstance(value, StateRead):
            channel = self._graph.channels.get(str(value.path[0]))
            return not (channel and channel.is_scalar) and not self._list_written_constants(value)
        is_text = isinstance(value, Operation) and value.operator in TEXT_METHODS | {"concat"}
        is_typed = isinstance(value, Unknown) and value.annotation is not None
        channels = (self._graph.channels.get(str(key)) for key in self._route.unknown_router_keys)
        return not (is_text or is_typed or any(channel and channel.is_scalar for channel in channels))

    def _list_written_constants(self, value: Value) -> list[Constant]:
        """Return the constants that nodes write to the key that `value` reads, and its fallback."""
        fallbacks = []
        if isinstance(value, Operation) and value.operator == "default":
            value, *fallbacks = value.operands
        if not isinstance(value, StateRead) or len(value.path) > 1:
            return []
        written = [*self._graph.written_values.get(value.path[0], ()), *fallbacks]
        return [item for item in written if isinstance(item, Constant)]

    def _find_written_origin(self, value: Value, label: Any) -> Origin | None:
        return next((item.origin for item in self._list_written_constants(value) if item.value == label), None)

    # Writes

    def _compute_written_value(self, key: Hashable) -> Value:
        values = [self.explorer.lookup_key(update, key, self._read_as_node) for update in self._updates]
        present_values = [value for value in values if value not in (ABSENT, UNSET)]
        if len(present_values) > 1:
            return self.explorer.get_unknown(("several writes", key))
        return present_values[0] if present_values else ABSENT

    def _compute_value(self, path: KeyPath) -> Value:
        """Return the value at `path` once the update of the node is merged."""
        graph, explorer, key = self._graph, self.explorer, path[0]
        if self._body is None:
            return self._read_state(path)
        if explorer.is_coarse:
            return explorer.get_unknown(("coarse", path))
        value = self._compute_written_value(key) if graph.is_channel(key) else ABSENT
        reducer = graph.get_reducer(key)
        if graph.schema.is_plain_dict:
            state = self._body.trace.state
            if not self._updates and state and not self._task.is_sent:
                value = explorer.lookup_key(state, key, self._read_as_node)
            elif not self._updates:
                value = self._read_state((key,))
        elif value is ABSENT:
            value = self._read_state((key,))
        elif isinstance(value, LibraryObject) and value.kind == "Overwrite":
            value = explorer.resolve_term(value.arguments.get(0, "value") or ABSENT, self._read_as_node)
        elif reducer == "add" and len(path) == 1:
            value = explorer.build_operation("+", [self._read_state(path), value])
        elif reducer in ("add", "other") and not (isinstance(value, StateRead) and key not in graph.channels):
            value = explorer.get_unknown(("reduced", key))
        value = self._descend_term(value, path[1:])
        return self._apply_mutations(self._body, value, self._read_as_node)

    def _descend_term(self, value: Value, keys: KeyPath) -> Value:
        for key in keys:
            value = self.explorer.lookup_key(value, key, self._read_as_node)
        return value

    def _apply_mutations(self, body: Body, value: Value, view: View, path: KeyPath | None = None) -> Value:
        """Return `value` after the in-place mutations of `body`, if it is the state value at `path`."""
        path = path or (value.path if isinstance(value, StateRead) else None)
        if path is None:
            return value
        trace, graph = body.trace, self._graph
        channel = graph.channels.get(str(path[0]))
        is_scalar = len(path) == 1 and channel is not None and channel.is_scalar
        prefixes = [path[:length] for length in range(1, len(path))]
        unknown_paths = [*prefixes, *((*prefix, ...) for prefix in prefixes), *([] if is_scalar else [(*path, ...)])]
        has_escaped = len(path) > 1 and trace.state is not None and not isinstance(trace.state.rest, StateRead)
        if has_escaped or any(unknown_path in trace.mutations for unknown_path in unknown_paths):
            return self.explorer.get_unknown(("mutated", path))
        if path not in trace.mutations:
            return value
        # A checkpoint or a pydantic model copies the value, and then the mutation may not persist. A retry repeats it.
        is_copied = trace.has_deep_copy or graph.has_checkpointer or graph.schema.state_class or self._task.is_sent
        if is_copied or graph.has_retry_policy:
            return self.explorer.get_unknown(("mutated", path))
        return self.explorer.resolve_term(trace.mutations[path], view)

    def _record_write(self, path: KeyPath) -> None:
        explorer, graph = self.explorer, self._graph
        value = self._compute_value(path)
        if explorer.is_coarse and self._body and not self._could_change(self._body, path):
            value = explorer.get_state_read(path)
        for body, view in self._router_views:
            value = self._apply_mutations(body, value, view, path)
            if graph.schema.is_plain_dict and any(write.key == path[0] for write in body.trace.assignments):
                value = HAVOC
        if isinstance(value, Operation) and value.operator == "default" and isinstance(value.operands[0], StateRead):
            subject, fallback = value.operands
            value = subject if explorer.decide_atom(explorer.build_operation("present", [subject])) else fallback
        if not (isinstance(value, StateRead) and value.path == path):
            self._route.writes[path] = self._refine_value(value)

    def _could_change(self, body: Body, path: KeyPath) -> bool:
        is_reduced = bool(body.state_returns) and self._graph.get_reducer(path[0]) is not None
        is_indirect = self._graph.schema.is_plain_dict or len(path) > 1 or bool(body.trace.mutations)
        return body.can_write(path[0]) or is_reduced or is_indirect

    def _refine_value(self, value: Value) -> Value:
        """Return what a later superstep can know of the written `value`, given the decisions of this path."""
        explorer = self.explorer
        if isinstance(value, (Constant, Setting)):
            return value
        if isinstance(value, Operation) and value.operator in BOOLEAN_OPERATORS and not explorer.is_coarse:
            return TRUE if explorer.decide_atom(value) else FALSE
        if list_direct_paths(value):
            return value
        for atom, is_true in explorer.facts.items():
            match atom:
                case Operation("==" | "is", (subject, Constant() as constant)) if is_true and subject is value:
                    return constant
        if value in explorer.facts:
            return TRUTHY if explorer.facts[value] else FALSY
        is_text = isinstance(value, Operation) and value.operator == "concat"
        has_literal = is_text and any(isinstance(term, Constant) and term.value for term in value.operands)  # type: ignore[attr-defined]
        return TRUTHY if has_literal else HAVOC


def _formats_as_name(name: Any) -> bool:
    return isinstance(name, EnumText) and not name.formats_as_value
