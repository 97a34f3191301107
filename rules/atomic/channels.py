"""Rules for `context` and `channels`, which list what a phase reads."""

import posixpath
from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.atomic.graph import AtomicGraph
from graphlint.model import Reachability
from graphlint.source import Place, quote_value

_IMPLICIT_FILES = ("CONTEXT.md", "docs/domains.md")
_ALLOWED_DIRECTORIES = (".graph-scheduler/", ".taskflow/")


def _list_channels(graph: AtomicGraph) -> Iterator[Place]:
    yield from graph.topology.context
    for phase in graph.phases.values():
        yield from phase.channels


@rule("invalid-channel", "error", dialect="atomic", refuses=True)
def check_channel_forms(graph: AtomicGraph) -> Iterator[Problem]:
    """An entry of `context` or `channels` has an invalid form, so the scheduler refuses the graph.

    The forms are `skill:<name>`, `node:<phase>`, and a glob under `.graph-scheduler/` or `.taskflow/`.
    """
    for item in _list_channels(graph):
        channel, path = item.value, posixpath.normpath(item.value)
        is_allowed_path = path in _IMPLICIT_FILES or f"{path}/".startswith(_ALLOWED_DIRECTORIES)
        if is_allowed_path or channel.startswith(("skill:", "node:")):
            continue
        if any(character in channel for character in "/*."):
            message = f"{quote_value(channel)} is outside .graph-scheduler/ and .taskflow/"
            yield Problem(item, message, "move the file there, or tell the phase to read it in its task")
        else:
            prefix = "node" if channel in graph.phases else "skill"
            yield Problem(
                item, f"{quote_value(channel)} has no 'skill:' or 'node:' prefix", f"write '{prefix}:{channel}'"
            )


@rule("redundant-context", "warning", dialect="atomic")
def check_redundant_context(graph: AtomicGraph) -> Iterator[Problem]:
    """`CONTEXT.md` and `docs/domains.md` are always loaded, and need no entry."""
    for item in _list_channels(graph):
        if posixpath.normpath(item.value) in _IMPLICIT_FILES:
            yield Problem(item, f"{quote_value(item.value)} is always loaded", "remove the entry")


@rule("channel-never-filled", "warning", dialect="atomic")
def check_channel_order(graph: AtomicGraph) -> Iterator[Problem]:
    """A `node:` channel names a phase that cannot have run before, so it is always empty.

    A later phase of the same loop is valid: the channel is filled from the second iteration on.
    """
    indirect_reads = []
    for phase in graph.phases.values():
        for item in phase.channels:
            prefix, _, source = item.value.partition(":")
            if prefix == "node" and source in graph.node and phase.id not in graph.dependents[source]:
                indirect_reads.append((item, source, phase.id))
    if graph.partial or not indirect_reads:
        return
    order = Reachability(
        graph.node, lambda node_id: [*graph.topology.list_successors(node_id), *graph.dependents[node_id]]
    )
    for item, source, reader in indirect_reads:
        if not order.has_path(source, reader):
            message = f"{quote_value(source)} never runs before {quote_value(reader)}, so this channel is always empty"
            yield Problem(item, message, "remove the channel, or name a phase that runs earlier")
