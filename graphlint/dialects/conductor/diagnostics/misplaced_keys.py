"""Keys that are valid in another mapping: where they belong, and the edits that move them there."""

from graphlint.model import Fix, Scope
from graphlint.source import Edit, Place, format_list, quote_value
from graphlint.source.editing import serialize_value

from ..model import WorkflowDefinition
from ..parser.validation import LIST_ITEM, collect_key_locations
from . import edits

_MAX_LISTED_LOCATIONS = 3
_GROUP_KEYS = ("name", "description", "failure_mode", "routes")
_GROUP_HELP = {
    "parallel": "move the group to the top-level 'parallel' list, and its members to the top-level 'agents'",
    "for_each": "move the group to the top-level 'for_each' list, with its body under 'agent'",
}
_ITEM_NAMES = {
    "agents": "a step",
    "parallel": "a parallel group",
    "for_each": "a for-each group",
    "routes": "a route",
    "options": "a gate option",
    "questions": "a question",
}


def explain_misplaced_keys(workflow: WorkflowDefinition, scope: Scope) -> None:
    """Replace the advice to remove a key, or to correct a group that is written as a step, in `scope`."""
    for index, violation in enumerate(scope.schema_violations):
        value, help, fix = violation.place, None, None
        is_in_step = len(value.path) == 3 and value.path[0] == "agents"
        if is_in_step and value.key == "type" and value.text in _GROUP_HELP:
            help = _GROUP_HELP[value.value]
        elif violation.keyword != "additionalProperties":
            continue
        elif is_in_step and value.key in _GROUP_HELP:
            help, fix = _GROUP_HELP[str(value.key)], _extract_parallel_group(workflow, value)
        elif not violation.intended_key and (locations := _find_locations(value)):
            help = "move it " + " or ".join(dict.fromkeys(map(_describe_location, locations[:_MAX_LISTED_LOCATIONS])))
            fix = _move_to_only_location(workflow, value, locations)
        if help:
            scope.schema_violations[index] = violation._replace(help=help)
        if fix:
            scope.field_fixes[value.path] = fix


def _find_locations(value: Place) -> list[tuple[str, ...]]:
    """Return the mappings that allow the key of `value`. A key outside the steps belongs outside them if it can."""
    locations = collect_key_locations().get(str(value.key), [])
    is_in_list = any(isinstance(key, int) for key in value.path)
    return [location for location in locations if (LIST_ITEM in location) == is_in_list] or locations


def _describe_location(location: tuple[str, ...]) -> str:
    if not location:
        return "to the top level"
    if location[-1] == LIST_ITEM:
        return f"to {_ITEM_NAMES.get(location[-2], f'an item of {quote_value(location[-2])}')}"
    if LIST_ITEM in location:
        return f"under the {quote_value(location[-1])} of a step"
    return f"under {quote_value('.'.join(location))}"


def _move_to_only_location(workflow: WorkflowDefinition, value: Place, locations: list[tuple[str, ...]]) -> Fix | None:
    # A key of one step would apply to the whole workflow after the move.
    if len(locations) > 1 or LIST_ITEM in locations[0] or any(isinstance(key, int) for key in value.path):
        return None
    return build_move_fix(workflow, value, locations[0])


def build_move_fix(workflow: WorkflowDefinition, entry: Place, location: tuple[str, ...]) -> Fix | None:
    """Move `entry` to the mapping at `location`, which is created if it is absent."""
    destination = edits.find_block_parent(workflow.root, location)
    if destination is None or not edits.has_own_lines(entry):
        return None
    parent, missing_keys = destination
    if not missing_keys and parent[entry.key].exists:
        return None

    def build_edits() -> list[Edit]:
        text = edits.nest_lines(missing_keys, edits.extract_text(entry))
        return [edits.remove_entry(entry), edits.append_lines(parent, text)]

    return Fix(f"move {quote_value(entry.key)} {_describe_location(location)}", build_edits, safe=False)


def _extract_parallel_group(workflow: WorkflowDefinition, members: Place) -> Fix | None:
    """Replace the step that holds the inline `members` by those members, and declare it as a parallel group."""
    step, groups = members.parent or members, workflow.root["parallel"]
    names = [member["name"].text or "" for member in members]
    is_convertible = (
        members.key == "parallel"
        and len(names) > 1
        and all(names)
        and step.value.keys() <= {*_GROUP_KEYS, "parallel"}
        and workflow.stages.keys().isdisjoint(names)
        and not any(member["routes"].exists for member in members)
    )
    if not is_convertible or not edits.is_block(members) or (groups.exists and not edits.is_block(groups)):
        return None

    def build_edits() -> list[Edit]:
        source = step.mark.source
        group = {"name": step["name"].value, "agents": names}
        lines = [f"{key}: {serialize_value(source, value)}" for key, value in group.items()]
        lines += [edits.extract_text(step[key]) for key in _GROUP_KEYS[1:] if step[key].exists]
        item = "- " + "\n".join(lines).replace("\n", "\n  ")
        parent, keys = (groups, ()) if groups.exists else (workflow.root, ("parallel",))
        member_edit = edits.replace_lines(step, "\n".join(map(edits.extract_text, members)))
        return [member_edit, edits.append_lines(parent, edits.nest_lines(keys, item))]

    return Fix(f"declare {format_list(names)} as steps of a parallel group", build_edits, safe=False)
