"""The stages of a pipeline: their location, their atoms and their order."""

from collections.abc import Iterator
from functools import partial

from graphlint import Problem, Related, rule
from graphlint.dialects.open_design.diagnostics import create_duplicate_fix, flatten_condition
from graphlint.dialects.open_design.graph import Pipeline
from graphlint.dialects.open_design.model import ADDED_ATOMS, CRITIC, EDITING_ATOMS, REMOVED_ATOMS, SCORE
from graphlint.source import Place, quote_value

open_design_rule = partial(rule, dialect="open-design")


@open_design_rule("misplaced-pipeline", "warning")
def check_pipeline_location(graph: Pipeline) -> Iterator[Problem]:
    """Stages are declared outside `od.pipeline.stages`, so the daemon silently ignores them.

    Unless the plugin is a scenario, the default pipeline of its task kind runs in their place.
    """
    effect = ", and the default pipeline runs instead" if graph.is_inherited else ""
    for place in graph.fields.misplaced_pipelines:
        help = "move the stages to od.pipeline.stages"
        if place["pipeline"].exists or place["taskKind"].exists:
            help = "move its keys to 'od'" if graph.od.exists else "did you mean 'od'?"
        yield Problem(place.at_key(), f"{quote_value(place.key)} is ignored here{effect}", help)


@open_design_rule("failing-default", "note")
def check_inherited_pipeline(graph: Pipeline) -> Iterator[Problem]:
    """The plugin inherits a pipeline whose `until` most daemons cannot parse.

    The default for `code-migration` fails on reaching `verify`, so its review and handoff never start.
    """
    stage = graph.failing_stage
    if stage and stage.origin == "inherited" and stage.spec.until:
        message = f"the pipeline that this plugin inherits fails on reaching {quote_value(stage.node)}"
        help = f"declare the stages yourself, with the 'until' '{flatten_condition(stage.spec.until)}'"
        yield Problem(stage.place, message, help)


@open_design_rule("empty-stage", "warning")
def check_empty_stages(graph: Pipeline) -> Iterator[Problem]:
    """A stage has no atoms, so its passes do nothing."""
    for stage in graph.declared_stages:
        if (atoms := stage.get_place("atoms")).value == []:
            yield Problem(atoms, f"{quote_value(stage.node)} has no atoms", "name an atom, or remove the stage")


@open_design_rule("repeated-atom", "warning")
def check_duplicate_atoms(graph: Pipeline) -> Iterator[Problem]:
    """A stage names one atom twice, which has no effect. To run it again, make the stage repeat."""
    for stage in graph.declared_stages:
        first_atoms: dict[str, Place] = {}
        for atom in stage.get_place("atoms").list_strings():
            if first_atoms.setdefault(atom.value, atom) is not atom:
                message = f"{quote_value(stage.node)} names {quote_value(atom.value)} twice"
                related = [Related(first_atoms[atom.value], "first named here")]
                fix = create_duplicate_fix(stage.get_place("atoms"), int(atom.key))
                yield Problem(atom, message, fix.title, related=related, fix=fix)


@open_design_rule("version-dependent-atom", "warning")
def check_atom_versions(graph: Pipeline) -> Iterator[Problem]:
    """Whether an atom exists depends on the daemon's version. A daemon skips one that it does not know.

    Few daemons have `visual-validation` or `a11y-audit`. Most have `direction-picker`, so that is a note.
    """
    help = "check that the daemons you ship to have it, or use another atom"
    for container in (graph.od["context"], *(stage.place for stage in graph.declared_stages)):
        for atom in container["atoms"].list_strings():
            if atom.value in ADDED_ATOMS:
                yield Problem(atom, f"only some versions of the daemon have the atom {quote_value(atom.value)}", help)
            elif atom.value in REMOVED_ATOMS:
                yield Problem(
                    atom, f"some versions of the daemon drop the atom {quote_value(atom.value)}", help, "note"
                )


@open_design_rule("ignored-on-failure", "note")
def check_on_failure(graph: Pipeline) -> Iterator[Problem]:
    """`onFailure` asks for a retry or an abort, and the scheduler never reads it.

    The failure of an atom is recorded in the audit log, and the pass continues, which is the behavior of `skip`.
    """
    for stage in graph.declared_stages:
        if (policy := stage.get_place("onFailure")).text in ("retry", "abort"):
            message = f"the scheduler never reads 'onFailure', so a failure does not {policy.value} the stage"
            advice = "use 'repeat' and 'until' to retry" if policy.value == "retry" else "the run always continues"
            yield Problem(policy, message, f"remove it; {advice}")


@open_design_rule("second-critique", "note")
def check_duplicate_critique(graph: Pipeline) -> Iterator[Problem]:
    """The daemon adds a critique loop of up to three passes, although the pipeline has its own.

    Its quality floor puts one after `generate` unless some stage has the id `critique`.
    """
    added = next((stage for stage in graph.stages if stage.origin == "floor" and stage.spec.is_critique_loop), None)
    declared = next((stage for stage in graph.declared_stages if stage.spec.is_critique_loop), None)
    if added and declared:
        message = f"the daemon adds a second critique loop, since this one is not called {quote_value(added.node)}"
        help = f"rename it {quote_value(added.node)}"
        if declared.spec.id == added.place.value:
            help = f"move {quote_value(CRITIC)} and the loop to a stage of their own, called {quote_value(added.node)}"
        yield Problem(declared.get_place("id"), message, help)


@open_design_rule("unscored-edit", "note")
def check_unscored_edits(graph: Pipeline) -> Iterator[Problem]:
    """A stage edits files after the last critique loop, and no later stage scores those edits."""
    critique = next((stage for stage in reversed(graph.stages) if stage.spec.is_critique_loop), None)
    if critique is None:
        return
    for stage in reversed(graph.stages):
        if SCORE in stage.emitted_signals:
            return
        edits = [atom for atom in stage.get_place("atoms").list_strings() if atom.value in EDITING_ATOMS]
        if edits:
            message = f"{quote_value(stage.node)} edits files after the last critique, so nothing scores those edits"
            help = f"move the edit into or before {quote_value(critique.node)}, or add a critique after it"
            yield Problem(edits[0], message, help)
