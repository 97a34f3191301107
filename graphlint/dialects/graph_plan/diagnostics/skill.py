"""The skill type, step numbers, titles and references of a SKILL.md."""

from graphlint.model import Scope
from graphlint.source import Place, find_closest_match

from ..model import AUDITOR, COMPILER, INGESTER, SkillPlan, slugify_name

_UNRESOLVED_EFFECTS = {
    AUDITOR: "the auditor rejects the workflow",
    INGESTER: "the ingester drops it and may start this step early",
    COMPILER: "the runner refuses the compiler's plan",
}
_DUPLICATE_NUMBER_EFFECTS = {
    AUDITOR: "so the auditor rejects the workflow",
    INGESTER: "so the ingester keeps only the last",
    COMPILER: "so it refers only to the last",
}


def register_skill(scope: Scope, plan: SkillPlan) -> None:
    _register_references(scope, plan)
    _register_declarations(scope, plan)
    _register_skill_type(scope, plan.front_matter.root)


def _register_skill_type(scope: Scope, root: Place) -> None:
    entry = root["skill_type"]
    skill_type = (entry.text or "").strip().lower()
    if not entry.exists:
        scope.expect_keys(root, ["skill_type"])
    elif find_closest_match(skill_type, ["workflow"]):
        effect = "so the file is not installed as a workflow"
        scope.refer(skill_type, entry, ["workflow"], "skill type", refused=False, effect=effect)


def _register_references(scope: Scope, plan: SkillPlan) -> None:
    names = {reader: dict.fromkeys(section.name for section in plan.sections[reader]) for reader in plan.readers}
    for item, readers in plan.unresolved_items:
        name, place = item.token.text, plan.locate_token(item.token)
        effect = "so " + ", and ".join(_UNRESOLVED_EFFECTS[reader] for reader in readers)
        if item.targets:
            help = f"write 'Step {item.targets[0].number}', which both readers resolve"
            scope.refer(name, place, (), "step", refused=False, effect=effect, help=help)
        else:
            # A reader can fail on the exact name of a step, and `refer` records only an unknown name.
            suggestions = () if name in names[readers[0]] else names[readers[0]]
            scope.refer(name, place, suggestions, "step", refused=plan.reader != INGESTER, effect=effect)
    for token in plan.unresolved_reject_targets:
        effect = "so a rejection exempts no step"
        scope.refer(token.text, plan.locate_token(token), names[plan.reader], "step", refused=False, effect=effect)


def _register_declarations(scope: Scope, plan: SkillPlan) -> None:
    sections = plan.merge_parsed_headings()
    numbers = [
        (str(sections[heading.offset].number), plan.locate_token(heading.label))
        for heading in plan.headings
        if heading.offset in sections
    ]
    scope.declare("step number", numbers, refused=False, effect=_DUPLICATE_NUMBER_EFFECTS[plan.reader])
    if plan.reader == AUDITOR:
        titles = [section.title for section in plan.sections[AUDITOR] if section.title.text]
        slugs = [(slugify_name(title.text), plan.locate_token(title)) for title in titles]
        scope.declare("step title", slugs, refused=False, effect="so the auditor rejects the workflow")
    if COMPILER in plan.readers:
        ambiguous_names = {target.name for item in plan.ambiguous_items for target in item.targets}
        names = [
            (section.name, plan.locate_token(section.title))
            for section in plan.parsed_headings[COMPILER].values()
            if section.name not in ambiguous_names
        ]
        effect = "so the compiler adds a suffix, and the id no longer names an agent"
        scope.declare("step id", names, refused=False, level="note", effect=effect)
