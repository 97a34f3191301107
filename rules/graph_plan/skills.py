"""The front matter of a SKILL.md, and the conventions of the workflow library."""

import re
from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.graph_plan.graph import PlanGraph
from graphlint.dialects.graph_plan.model import COMPILER, DELIMITER, INGESTER, SkillPlan
from graphlint.source import Span, format_count, quote_value

_MAX_DESCRIPTION_LENGTH = 1024
_FIELD = re.compile(r"\s*+(\*\*(?:Agent|Tools|Kind|Condition|OnReject)\*\*:.*)")


def _diagnose_front_matter(plan: SkillPlan) -> Problem | None:
    source, (root, closing, error), reader = plan.markdown.source, plan.front_matter, plan.reader
    if closing is None and source.text.startswith(DELIMITER):
        message = f"this front matter is never closed, so the {reader} cannot read it"
        return Problem(Span(source, 0, len(DELIMITER)), message, "add a line '---' after it", refused=False)
    if closing and source.get_position(closing.start)[1] > 1:
        message = f"the {reader} ends the front matter at this '---'"
        return Problem(closing, message, "replace it, for example with '--'", refused=False)
    if error:
        message = f"{error.message}; the {reader} cannot read the front matter"
        return Problem(error.span, message, error.help, refused=False)
    if root.value and not isinstance(root.value, dict):
        message = f"the front matter is not a mapping, so the {reader} refuses the file"
        return Problem(root.span().get_first_line(), message, "write lines of 'key: value'", "error")
    return None


@rule("front-matter", "warning", dialect="graph-plan", kinds=["skill"], refuses=True)
def check_front_matter(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The auditor or the ingester cannot read the front matter, or reads only part of it.

    Both end the front matter at the next `---`, even in the middle of a line. If the YAML is invalid, the
    ingester uses defaults. A string or a list in place of a mapping is an error, since both refuse the file.
    """
    if graph.plan.reader != COMPILER and (problem := _diagnose_front_matter(graph.plan)):
        yield problem


@rule("skill-description", "warning", dialect="graph-plan", kinds=["skill"])
def check_description(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The front matter has no `description`, or one of more than 1,024 characters.

    Agents choose a skill by its description, and the commit hook of the workflow library refuses both.
    """
    description = graph.plan.front_matter.root["description"]
    if _diagnose_front_matter(graph.plan):
        return
    if not str(description.value or "").strip():
        place = description.at_key() if description.exists else graph.file.source.get_line_span(1)
        help = "add a 'description' to the front matter that says when to use the workflow"
        yield Problem(place, "this workflow has no description", help, node="")
    elif (length := len(str(description.value))) > _MAX_DESCRIPTION_LENGTH:
        message = f"'description' has {length:,} characters; expected at most {_MAX_DESCRIPTION_LENGTH:,}"
        yield Problem(description.at_key(), message, "move the detail below the front matter", node="")


@rule("name-unlike-folder", "note", dialect="graph-plan", kinds=["skill"])
def check_directory_name(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """The `name` differs from the name of the directory, so the workflow has two names.

    The ingester stores it under `name`, and the compiler under the name of the directory. The directory
    may have underscores in place of hyphens.
    """
    name, directory_name = graph.plan.front_matter.root["name"], graph.file.path.parent.name
    has_own_directory = graph.file.path.name.lower() == "skill.md"
    if name.text and has_own_directory and directory_name not in (name.text, name.text.replace("-", "_")):
        message = f"'name' is {quote_value(name.text)}, but the directory is named {quote_value(directory_name)}"
        yield Problem(name, message, "use one name for both")


@rule("missing-execution-section", "note", dialect="graph-plan", kinds=["skill"])
def check_execution_section(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """There is no `## Execution` section, which gives the order to a model that works without the runner."""
    if graph.plan.headings and "## Execution" not in graph.plan.markdown.text:
        help = "end the file with one that lists the waves, starting with '- **Run first:** Step N'"
        yield Problem(graph.place, "this workflow has no '## Execution' section", help, node="")


@rule("field-as-task", "note", dialect="graph-plan", kinds=["skill"])
def check_task_text(graph: PlanGraph[SkillPlan]) -> Iterator[Problem]:
    """A step starts with a field such as `**Agent**`, which the ingester uses as the whole task text.

    The ingester gives an agent only the first line of a step's body. A file gets one note.
    """
    plan = graph.plan
    if plan.reader != INGESTER:
        return
    tasks = (section for section in plan.sections[INGESTER] if not section.gate)
    fields = [field for section in tasks if (field := _FIELD.match(plan.markdown.text, *section.body_range))]
    if fields:
        message = "the ingester gives the agent this line as its whole task"
        if len(fields) > 1:
            message += f", and does the same in {format_count(len(fields) - 1, 'more step')}"
        help = "start each step with a line that describes the task, and put the fields after it"
        yield Problem(plan.markdown.get_span(*fields[0].span(1)), message, help, node="")
