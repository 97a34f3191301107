"""Surfaces: the questions that a plugin shows to its user."""

from collections.abc import Iterator
from functools import partial

from graphlint import Problem, rule
from graphlint.dialects.open_design.diagnostics import OAUTH_KEYS, create_append_fix, create_value_fix, find_key_typo
from graphlint.dialects.open_design.graph import Pipeline
from graphlint.dialects.open_design.model import ATOMS, COMPONENT_CAPABILITY
from graphlint.source import find_closest_match, format_count, quote_value

open_design_rule = partial(rule, dialect="open-design")

_MILLISECONDS_PER_SECOND = 1000


@open_design_rule("incomplete-oauth", "error", refuses=True)
def check_oauth_routes(graph: Pipeline) -> Iterator[Problem]:
    """An OAuth route does not say which connector or MCP server it is for, so the daemon refuses the plugin."""
    for oauth in (surface["oauth"] for surface in graph.fields.surfaces):
        key = OAUTH_KEYS.get(oauth["route"].text or "")
        if key and (not oauth[key].exists or oauth[key].text == ""):
            message = (
                f"the route {quote_value(oauth['route'].value)} needs {quote_value(key)}, "
                "so the daemon refuses the plugin"
            )
            if typo := find_key_typo(oauth, key):
                yield Problem(typo.at_key(), message, f"did you mean {quote_value(key)}?")
            else:
                yield Problem(oauth[key] if oauth[key].exists else oauth["route"], message, f"give {quote_value(key)}")


@open_design_rule("component-capability", "error")
def check_component_capability(graph: Pipeline) -> Iterator[Problem]:
    """A surface ships a component, and the plugin lacks the capability for it, so `od plugin doctor` fails."""
    capabilities = graph.od["capabilities"]
    components = [surface["component"] for surface in graph.fields.surfaces if surface["component"].exists]
    if not components or graph.fields.is_invalid(capabilities):
        return
    # A misspelling of it is reported as an unknown capability.
    if find_closest_match(COMPONENT_CAPABILITY, [item.value for item in capabilities.list_strings()]) is None:
        message = f"a component needs the capability {quote_value(COMPONENT_CAPABILITY)}"
        fix = create_append_fix(capabilities, COMPONENT_CAPABILITY)
        yield Problem(components[0].at_key(), message, "add it to od.capabilities", fix=fix)


@open_design_rule("component-path", "error")
def check_component_paths(graph: Pipeline) -> Iterator[Problem]:
    """A component's path contains `..`, so `od plugin doctor` fails. It does so even within a file's name."""
    for path in (surface["component"]["path"] for surface in graph.fields.surfaces):
        if (offset := (path.text or "").find("..")) >= 0:
            help = "keep the component inside the plugin's directory, and give its path from there"
            yield Problem(path.part(offset, offset + 2), "a component's path must not contain '..'", help)


@open_design_rule("stray-trigger", "warning")
def check_trigger_atoms(graph: Pipeline) -> Iterator[Problem]:
    """A surface is triggered by an atom that its stage does not contain.

    The scheduler reads only `stageId`, so the surface is shown when that stage starts.
    """
    if not graph.fields.surfaces:
        return
    atoms_by_stage: dict[str, set[str]] = {}
    for stage in graph.stages:
        atoms = ATOMS if graph.fields.has_invalid_atoms(stage) else stage.spec.atoms
        atoms_by_stage.setdefault(stage.spec.id, set()).update(atoms)
    for trigger in (surface["trigger"] for surface in graph.fields.surfaces):
        stage_id, atom = trigger["stageId"].text, trigger["atom"]
        stage_atoms = atoms_by_stage.get(stage_id) if stage_id else None
        if stage_atoms is None or atom.text not in ATOMS or atom.value in stage_atoms:
            continue
        # A misspelling in the stage has its own finding.
        if find_closest_match(atom.value, sorted(stage_atoms.difference(ATOMS))) is None:
            help = "name an atom of that stage, or the stage that contains this one"
            yield Problem(atom, f"the stage {quote_value(stage_id)} does not contain {quote_value(atom.value)}", help)


@open_design_rule("incomplete-surface", "warning")
def check_surface_fields(graph: Pipeline) -> Iterator[Problem]:
    """A form or a choice has no `schema`, or `"onTimeout": "default"` has no `default` to answer with."""
    for surface in graph.fields.surfaces:
        kind, on_timeout = surface["kind"], surface["onTimeout"]
        if kind.text in ("form", "choice") and not (surface["schema"].exists or find_key_typo(surface, "schema")):
            message = f"this {kind.value} has no 'schema', so it has no fields or options to show"
            yield Problem(kind, message, "add a 'schema' that describes the answer")
        if on_timeout.text == "default" and not surface["default"].exists:
            message = "on a timeout this surface answers with its 'default', and it has none"
            # A default or 'skip' would let a run continue without the confirmation.
            help = "write 'abort'" if kind.text == "confirmation" else "add a 'default', or write 'abort'"
            yield Problem(on_timeout, message, help, fix=create_value_fix("write 'abort'", on_timeout, "abort"))


@open_design_rule("short-timeout", "warning")
def check_timeout_unit(graph: Pipeline) -> Iterator[Problem]:
    """A surface's `timeout` is under a second. It is in milliseconds, and seconds were probably intended."""
    for surface in graph.fields.surfaces:
        timeout = surface["timeout"]
        if not timeout.exists or graph.fields.is_invalid(timeout) or timeout.value >= _MILLISECONDS_PER_SECOND:
            continue
        seconds = int(timeout.value)
        effect = ", and then the default answer is used" if surface["onTimeout"].text == "default" else ""
        message = (
            f"'timeout' is in milliseconds, so the user has {seconds / _MILLISECONDS_PER_SECOND:g} seconds{effect}"
        )
        milliseconds = seconds * _MILLISECONDS_PER_SECOND
        fix = create_value_fix(f"write {milliseconds}", timeout, milliseconds)
        yield Problem(timeout, message, f"for {format_count(seconds, 'second')}, {fix.title}", fix=fix)
