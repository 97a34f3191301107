"""The rule that keeps `inventory` consistent with `phases`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from graphlint import Edit, Fix, Problem, Related, rule
from graphlint.dialects.atomic.graph import AtomicGraph
from graphlint.dialects.atomic.model import Phase
from graphlint.source import Place, find_closest_match, quote_value
lazy from graphlint.dialects.atomic.diagnostics.edits import extend_root_list
lazy from graphlint.source.editing import is_shared, replace_value

_MAX_SUGGESTIONS = 50


@rule("inventory-coverage", "warning", dialect="atomic")
def check_inventory_coverage(graph: AtomicGraph) -> Iterator[Problem]:
    """The inventory does not list each phase exactly once.

    `--fix` adds a missing entry, with its goal taken from the phase's task. It never removes one. An entry
    with no phase and a phase with no entry are reported once, as a probable rename.
    """
    inventory, phases = graph.top["inventory"], graph.phases
    if not graph.has_all_ids or len(phases) < len(graph.top["phases"].value):
        return
    if not inventory.exists:
        if not graph.topology.has_misspelt_key("inventory"):
            fix = Fix("add an inventory", partial(_add_entries, graph.top, list(phases.values())))
            help = "add 'inventory', with an id, type and goal for each phase"
            yield Problem(graph.top["phases"].at_key(), "this graph has no inventory", help, fix=fix, node="")
        return
    id_places = [entry["id"] for entry in inventory]
    if not isinstance(inventory.value, list) or any(place.text is None for place in id_places):
        return
    first_places: dict[str, Place] = {}
    for place in id_places:
        if first_places.setdefault(place.value, place) is not place:
            related = [Related(first_places[place.value], "first listed here")]
            yield Problem(
                place, f"{quote_value(place.value)} is listed twice", "merge the two entries", related=related
            )
    unlisted_phases = {phase.id: phase for phase in phases.values() if phase.id not in first_places}
    stale_places = [place for place in first_places.values() if place.value not in graph.node]
    renamed_ids = _match_renamed_ids(stale_places, unlisted_phases)
    for place in stale_places:
        yield _explain_stale_entry(place, unlisted_phases.pop(renamed_ids[place.value], None))
    for phase in unlisted_phases.values():
        fix = Fix("add the entry", partial(_add_entries, graph.top, [phase]))
        message, help = (
            f"{quote_value(phase.id)} has no entry in the inventory",
            "add an entry with its id, type and goal",
        )
        yield Problem(phase.id_place, message, help, fix=None if is_shared(inventory) else fix)


def _match_renamed_ids(stale_places: Sequence[Place], unlisted_phases: Mapping[str, Phase]) -> dict[str, str]:
    """Map each stale id to the closest unlisted phase id, else to the next unmatched one, else to ""."""
    closest_ids = {
        place.value: find_closest_match(place.value, unlisted_phases, 0.6) for place in stale_places[:_MAX_SUGGESTIONS]
    }
    unmatched_ids = (phase_id for phase_id in unlisted_phases if phase_id not in closest_ids.values())
    return {place.value: closest_ids.get(place.value) or next(unmatched_ids, "") for place in stale_places}


def _explain_stale_entry(id_place: Place, renamed_phase: Phase | None) -> Problem:
    message = f"the inventory lists {quote_value(id_place.value)}, which is not a phase"
    if renamed_phase is None:
        return Problem(id_place, message, "remove the entry, or add the phase")
    fix = Fix("rename the entry", lambda: [replace_value(id_place, renamed_phase.id)], safe=False)
    return Problem(
        id_place,
        f"{message}, and {quote_value(renamed_phase.id)} has no entry",
        f"if the phase was renamed, write 'id: {renamed_phase.id}' here",
        related=[Related(renamed_phase.id_place, "has no entry")],
        fix=None if is_shared(id_place) else fix,
    )


def _add_entries(root: Place, phases: Sequence[Phase]) -> list[Edit]:
    entries = [{"id": phase.id, "type": "main", "goal": _derive_goal(phase)} for phase in phases]
    return extend_root_list(root, "inventory", entries)


def _derive_goal(phase: Phase) -> str:
    """Return the first sentence of the task of `phase`, or else a description of what it runs."""
    first_paragraph = " ".join((phase.task.text or "").strip().split("\n\n")[0].split())
    if first_sentence := re.split(r"(?<!e\.g)(?<!i\.e)\.(?:\s|$)", first_paragraph)[0]:
        return first_sentence
    if paths := [item.value for item in phase.arguments["paths"].list_strings()]:
        return f"Launches {' or '.join(paths)}"
    return f"Runs {phase.template or phase.place['skill'].text or phase.id}"
