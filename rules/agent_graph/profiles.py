"""Node profiles, directives and run options."""

from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.agent_graph.graph import AgentGraph
from graphlint.dialects.agent_graph.model import DEFAULT_DIRECTIVES, PromptHandle, get_unknown, parse_handle
from graphlint.source import Place, find_closest_match, format_list, quote_value, suggest_name

_SPAWN_GRANT = "agent_runtime_coordination_spawn_worker"
_MAX_SUGGESTIONS = 50


def _is_missing(place: Place) -> bool:
    """Return whether `place` is absent, other than through a typo or a wrong type, which other rules report."""
    if place.exists or get_unknown(place) or place.parent is None:
        return False
    owner = place.parent
    if not owner.exists:
        return owner.key != "profile" and _is_missing(owner)
    return isinstance(owner.value, dict) and not (
        owner.key == "profile" and find_closest_match(str(place.key), owner.value, 0.8)
    )


@rule("profile-name", "error", dialect="agent-graph", refuses=True)
def check_profile_name(graph: AgentGraph) -> Iterator[Problem]:
    """A profile's `name` is not its node's `id`, so the runtime refuses the graph.

    Spawns and analyses are matched by that name. A graph file needs none: its loader sets it.
    """
    for node_id, node in graph.star.nodes.items() if graph.form != "file" else ():
        name = node["profile"]["name"]
        if name.text is not None and name.text != node_id:
            yield Problem(
                name,
                f"the profile of {quote_value(node_id)} is named {quote_value(name.text)}",
                f"name it {quote_value(node_id)}",
                node=node_id,
            )
        elif _is_missing(name):
            yield Problem(
                name,
                f"the profile of {quote_value(node_id)} has no 'name'",
                f"name it {quote_value(node_id)}",
                node=node_id,
            )


@rule("incomplete-profile", "error", dialect="agent-graph", refuses=True)
def check_incomplete_profile(graph: AgentGraph) -> Iterator[Problem]:
    """A profile lacks its `harness`, `model.provider` or `model.default`.

    For the root, the runtime refuses the run. Any other node fails when it is spawned, and the attempt counts
    against its cap (a warning). A graph file may leave these to a seat.
    """
    for node_id, node in graph.star.nodes.items() if graph.form != "file" else ():
        profile = node["profile"]
        required = {
            "harness": profile["harness"],
            "model.provider": profile["model"]["provider"],
            "model.default": profile["model"]["default"],
        }
        missing = [name for name, place in required.items() if _is_missing(place) or place.value == ""]
        if missing and not profile["seats"].exists:
            is_root = node_id == graph.star.root
            effect = "the run is refused" if is_root else "every spawn of it fails"
            message = f"the profile of {quote_value(node_id)} has no {format_list(missing, 'or')}, so {effect}"
            yield Problem(
                profile.at_key(),
                message,
                f"set {format_list(missing)}",
                None if is_root else "warning",
                is_root,
                node=node_id,
            )


@rule("no-spawn-grant", "warning", dialect="agent-graph", refuses=True)
def check_no_spawn_grant(graph: AgentGraph) -> Iterator[Problem]:
    """The root's `tools` do not grant `agent_runtime_coordination_spawn_worker`.

    Older runtimes let every root spawn, and newer ones refuse the graph. Only the newer ones read graph files,
    so there it is an error.
    """
    if (root := graph.star.root) is None:
        return
    profile, refused = graph.star.nodes[root]["profile"], graph.form == "file"
    grant = profile["tools"][_SPAWN_GRANT]
    if grant.value is False or _is_missing(grant) or (refused and not profile.exists):
        subject = "the runtime refuses" if refused else "newer runtimes refuse"
        message = f"the root {quote_value(root)} is not granted the tool to spawn workers, so {subject} the graph"
        help = f"set '{_SPAWN_GRANT}: true' in its profile's 'tools'"
        yield Problem(grant, message, help, "error" if refused else None, refused, node=root)


def _list_registered_handles(graph: AgentGraph) -> dict[str, None] | None:
    """Return the registered handles in canonical form, or None if they are not known."""
    registry = graph.options["registry"]
    if graph.lacks_option("registry"):
        return dict.fromkeys(DEFAULT_DIRECTIVES)
    if not isinstance(registry.value, list) or len(registry.list_strings()) < len(registry.value):
        return None
    return dict.fromkeys("/v".join(parts) for text in registry.value if (parts := parse_handle(text)))


@rule("invalid-directive", "error", dialect="agent-graph", refuses=True)
def check_invalid_directive(graph: AgentGraph) -> Iterator[Problem]:
    """A `directive` is malformed or not registered, so the runtime refuses the graph.

    A handle is `{ surface, version }`. Its spelling as `surface/v1` has to go through `promptHandle` in
    TypeScript, and is not accepted in a graph file. A custom registry replaces the default one. Where the
    run options are not seen, any well-formed handle passes.
    """
    registered, unregistered_count = _list_registered_handles(graph), 0
    for edge in graph.definition["edges"]:
        place = edge["directive"]
        surface, version = place["surface"].text, place["version"].value
        parts = (surface, str(version)) if surface and type(version) is int and version >= 0 else None
        if (text := place.text) is not None:
            if (parts := parse_handle(text)) is None:
                help = "end it with a version, as in 'delegates/worker-brief/v1'"
                yield Problem(place, f"{quote_value(text)} is not a prompt handle", help)
            elif graph.form != "data" and not isinstance(text, PromptHandle):
                spelling = (
                    f"{{ surface: {parts[0]}, version: {parts[1]} }}"
                    if graph.form == "file"
                    else f"promptHandle('{text}')"
                )
                yield Problem(place, "a directive that is a plain string never resolves", f"write {spelling}")
                continue
        if parts and registered is not None and (handle := "/v".join(parts)) not in registered:
            unregistered_count += 1
            help = "add it to the 'registry' of the run options"
            if unregistered_count <= _MAX_SUGGESTIONS:
                help = suggest_name(handle, registered, help)
            yield Problem(place, f"the directive {quote_value(handle)} is not registered", help)


@rule("run-options", "error", dialect="agent-graph", kinds=["typescript"], refuses=True)
def check_run_options(graph: AgentGraph) -> Iterator[Problem]:
    """The options of `runGraph` have no executor for workers, or give the root two drivers.

    Workers need `backend` or `makeLeafAgent`. A `brain` goes with neither a `driverBackend` nor a root whose
    harness is other than `cli-base`.
    """
    options, root = graph.options, graph.star.root
    # `makeWorkerAgent` is the older name of `makeLeafAgent`.
    if graph.has_complete_options and all(map(graph.lacks_option, ("backend", "makeLeafAgent", "makeWorkerAgent"))):
        yield Problem(
            options, "these options have no executor for workers", "add 'backend' or 'makeLeafAgent'", node=graph.name
        )
    if graph.flow or options["brain"].value is not True:
        return
    harness = graph.star.nodes[root]["profile"]["harness"].text if root else None
    if options["driverBackend"].value is True:
        yield Problem(
            options["brain"].at_key(), "'brain' and 'driverBackend' both drive the root", "remove one of them"
        )
    elif harness and harness != "cli-base":
        message = f"the root is driven by its harness {quote_value(harness)}, and cannot have a 'brain' too"
        yield Problem(options["brain"].at_key(), message, "remove 'brain', or give the root the harness 'cli-base'")
