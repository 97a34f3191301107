"""Advice for a fork: a phase after which several phases become pending.

The advice never lets a missing report count as a successful one, and never drops a branch that a join needs.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from graphlint.model import EndlessLoop, Fix, Problem
from graphlint.source import Edit, Place, format_list, quote_value
from graphlint.source.editing import append_item, is_shared, replace_value

from ..model import HANDOFF, Topology
from .edits import extend_root_list, insert_key_after, remove_items

_MAX_BRANCH_LENGTH = 50
_ABORT_LABEL = re.compile(r"(?:give.?up|escalate|abort|abandon|cancel|blocked|stuck|no.?go)\w*", re.IGNORECASE)


class Advice(NamedTuple):
    help: str
    fix: Fix | None = None


def find_abort_label(topology: Topology, phase_id: str) -> str | None:
    """Return a label of `phase_id` that leaves its loop and declares a failure, such as "give-up"."""
    for label, target in topology.routing.labelled[phase_id].items():
        is_loop = (phase_id, label, target) in topology.loop_edges
        if _ABORT_LABEL.fullmatch(label) and not is_loop:
            return label
    return None


def choose_failure_target(topology: Topology, phase_id: str) -> str:
    """Return the node to go to from `phase_id` without a result: the target of its abort label, else the handoff."""
    abort_label = find_abort_label(topology, phase_id)
    return topology.routing.labelled[phase_id][abort_label] if abort_label else HANDOFF


def find_endless_fork(topology: Topology, loop: EndlessLoop) -> str | None:
    """Return the fork of `loop` whose missing default edge is the only reason that the loop is endless."""
    if loop.culprit.move is not None:
        return None
    for phase_id, _ in loop.lasso.loop:
        branches = topology.routing.defaults[phase_id]
        has_cycle = len(branches) > 1 and any(_returns_to(topology, branch, phase_id) for branch in branches)
        if has_cycle and _choose_default_target(topology, phase_id):
            return phase_id
    return None


def advise_on_fork(topology: Topology, fork: str) -> Advice:
    if target := _choose_default_target(topology, fork):
        return _advise_default_edge(topology, f"{fork} --> {target}")
    heads = topology.routing.defaults[fork]
    branches = [_trace_branch(topology, head) for head in heads]
    joins = set.intersection(*(set(topology.dependents[branch[-1]]) for branch in branches))
    if not joins and (fork, None) in topology.routes:
        return Advice("keep one default edge and label the others, or put the branches in a row if all must run")
    help = f"put the branches in a row: make {quote_value(heads[1])} depend on {quote_value(branches[0][-1])}"
    if len(heads) > 2:
        help += ", and so on"
    if len(joins) != 1:
        return Advice(help)
    (join,) = joins
    if join != HANDOFF:
        help += f", and {quote_value(join)} only on {quote_value(branches[-1][-1])}"
    if not _can_serialize(topology, fork, branches, join):
        inner_tails = format_list(branch[-1] for branch in branches[:-1])
        return Advice(f"{help}; point each forward edge of {inner_tails} at the next branch, so that all of them run")
    edits = partial(_serialize_branches, topology, fork, branches, join)
    return Advice(help, Fix("put the branches in a row", edits, safe=False))


def explain_default_move(topology: Topology, phase_id: str) -> Problem | None:
    """Return the edit that keeps `phase_id`, which has labelled edges, from advancing when it reports no condition."""
    defaults = topology.routing.defaults[phase_id]
    if phase_id not in topology.phases or not topology.routing.labelled[phase_id]:
        return None
    target = choose_failure_target(topology, phase_id)
    if list(defaults) == [target]:
        return None
    message = f"{quote_value(phase_id)} continues to {format_list(defaults)} when it reports no condition"
    new_edge, old_edges = (
        f"{phase_id} --> {target}",
        [edge for edge in topology.flow if edge.key[:2] == (phase_id, None)],
    )
    if not old_edges:
        help, fix = _advise_default_edge(topology, new_edge)
        if unlabelled := set(defaults) - set(topology.routing.labelled[phase_id].values()):
            help, fix = f"{help}, and a labelled edge to {format_list(sorted(unlabelled))}", None
        return Problem(topology.phases[phase_id].id_place, message, help, fix=fix)
    help, fix = f"write '{new_edge}' as its only default edge, and give this edge a label", None
    # Replacing the edge is mechanical only if a label still leads to its target.
    if len(old_edges) == 1 and old_edges[0].target in topology.routing.labelled[phase_id].values():
        help = f"write '{new_edge}' in place of this edge"
        if not is_shared(old_edges[0].item):
            fix = Fix("redirect the default edge", lambda: [replace_value(old_edges[0].item, new_edge)], safe=False)
    return Problem(old_edges[0].place, message, help, fix=fix)


def _advise_default_edge(topology: Topology, edge: str) -> Advice:
    help = f"add the default edge '{edge}', which is taken when no condition is reported"
    if is_shared(topology.root["flow"]):
        return Advice(help)
    return Advice(help, Fix("add a default edge", partial(extend_root_list, topology.root, "flow", [edge]), safe=False))


def _choose_default_target(topology: Topology, fork: str) -> str | None:
    """Return the target for a new default edge, if `fork` selects among its branches by label."""
    labelled_targets = set(topology.routing.labelled[fork].values())
    unlabelled = [branch for branch in topology.routing.defaults[fork] if branch not in labelled_targets]
    if len(unlabelled) > 1 or (fork, None) in topology.routes:
        return None
    if unlabelled:
        return None if _returns_to(topology, unlabelled[0], fork) else unlabelled[0]
    return choose_failure_target(topology, fork)


def _returns_to(topology: Topology, branch: str, fork: str) -> bool:
    """Return whether default transitions lead from `branch` back to `fork`."""
    for _ in range(_MAX_BRANCH_LENGTH):
        if branch == fork or len(topology.routing.defaults[branch]) != 1:
            break
        (branch,) = topology.routing.defaults[branch]
    return branch == fork


def _trace_branch(topology: Topology, head: str) -> list[str]:
    """Return the chain of phases from `head` in which each is the only dependency and dependent of its neighbour."""
    branch = [head]
    while len(branch) < _MAX_BRANCH_LENGTH and len(topology.dependents[branch[-1]]) == 1:
        (successor,) = topology.dependents[branch[-1]]
        if successor not in topology.phases or len(topology.phases[successor].depends_on) != 1:
            break
        branch.append(successor)
    return branch


def _can_serialize(topology: Topology, fork: str, branches: Sequence[Sequence[str]], join: str) -> bool:
    """Return whether `branches` are plain chains from `fork` to `join`, so that reordering them loses no decision."""
    routing = topology.routing
    for branch in branches:
        head = topology.phases.get(branch[0])
        if head is None or [item.value for item in head.depends_on] != [fork] or is_shared(head.depends_on[0]):
            return False
        for phase_id, successor in pairwise([*branch, join]):
            if routing.labelled[phase_id] or list(routing.defaults[phase_id]) != [successor]:
                return False
    edited_places = [topology.root["flow"]]
    if join in topology.phases:
        edited_places += [topology.phases[join].place[key] for key in ("dependsOn", "channels")]
    return not routing.labelled[fork] and not any(map(is_shared, edited_places))


def _serialize_branches(topology: Topology, fork: str, branches: Sequence[Sequence[str]], join: str) -> list[Edit]:
    edits, obsolete_indices = [], []
    for previous_branch, (head, *_) in pairwise(branches):
        tail, head_phase = previous_branch[-1], topology.phases[head]
        edits.append(replace_value(head_phase.depends_on[0], tail))
        edits += _add_channels(head_phase.place, [fork])
        old_edges = [edge for edge in topology.flow if edge.key in ((fork, None, head), (tail, None, join))]
        edits += [replace_value(edge.item, f"{tail} --> {head}") for edge in old_edges[:1]]
        obsolete_indices += [int(edge.item.key) for edge in old_edges[1:]]
    if obsolete_indices:
        edits += remove_items(topology.root["flow"], obsolete_indices)
    if join_phase := topology.phases.get(join):
        inner_tails = [branch[-1] for branch in branches[:-1]]
        implied_indices = [int(item.key) for item in join_phase.depends_on if item.value in inner_tails]
        edits += remove_items(join_phase.place["dependsOn"], implied_indices)
        edits += _add_channels(join_phase.place, inner_tails)
    return edits


def _add_channels(phase_place: Place, source_ids: Sequence[str]) -> Iterator[Edit]:
    """Keep the outputs of `source_ids` visible to a phase that no longer depends on them directly."""
    channels = phase_place["channels"]
    present = {item.value for item in channels.list_strings()}
    missing = [f"node:{source_id}" for source_id in source_ids if f"node:{source_id}" not in present]
    if present:
        yield from (append_item(channels, channel) for channel in missing)
    elif channels.exists:
        yield replace_value(channels, missing)
    else:
        yield insert_key_after(phase_place["id"], "channels", missing)
