"""Detection of a SKILL.md that is a workflow."""

import re

from graphlint.model import Claim, File
from graphlint.source import Source, SourceError, find_closest_match

from .front_matter import DELIMITER, find_body_start, get_front_matter, read_front_matter
from .keys import get_closest_entry

_STEP_HEADING = re.compile(r"^#{2,4}[^\S\n]*+step[^\S\n]*+\d", re.IGNORECASE | re.MULTILINE)
_SKILL_TYPE_LINE = re.compile(r"""^skill_type:[ \t]*+["']?([\w-]+)""", re.MULTILINE)
_MAX_SCANNED_LENGTH = 20_000


def detect_skill(file: File) -> Claim | None:
    has_skill_name = file.path.name.lower() == "skill.md"
    if not (has_skill_name or file.named):
        return None
    skill_type, has_team = _read_declaration(file)
    has_steps = bool(_STEP_HEADING.search(file.text.replace("\r", "\n")))
    if skill_type == "workflow" and (has_steps or has_team):
        return Claim("skill", "its front matter has 'skill_type: workflow'", general=not has_skill_name)
    if has_steps and skill_type and find_closest_match(skill_type, ["workflow"]):
        return Claim("skill", "its 'skill_type' is close to 'workflow'", general=not has_skill_name)
    reader = file.options["reader"]
    # The compiler accepts any file that it is given. The other readers accept only workflows.
    if skill_type not in ("", "workflow") and not (file.forced and reader == "compiler"):
        return Claim("other", "a skill that is not a workflow", holds_graph=False, general=True)
    is_in_library = any(directory.name.endswith("workflows") for directory in file.path.parents[1:3])
    if not skill_type and has_steps and (has_team or "[depends_on:" in file.text or is_in_library):
        return Claim("skill", "a skill with workflow steps and no 'skill_type'", general=not has_skill_name)
    # The ingester and the compiler take a SKILL.md with no `skill_type` for a workflow.
    if file.forced or (has_skill_name and (has_steps or has_team or skill_type or reader != "auditor")):
        return Claim("skill", "a SKILL.md that can be read as a workflow", general=True)
    return None


def _read_declaration(file: File) -> tuple[str, bool]:
    """Return the `skill_type` of the front matter, and whether the front matter has a `team_config`."""
    block = file.text[: find_body_start(file.text) or None]
    if not block.startswith(DELIMITER) or not any(word in block for word in ("skill_type", "workflow", "team_config")):
        return "", False
    try:
        root = get_front_matter(file).root
    except SourceError:  # the file is claimed in spite of its size or encoding, so that the error is reported
        root = read_front_matter(Source(file.path, block)).root
    skill_type, has_team = get_closest_entry(root, "skill_type"), root["team_config"].exists
    if root["skill_type"].exists or skill_type.text == "workflow":
        return str(skill_type.value or "").strip().lower(), has_team
    # Front matter that is invalid or truncated is searched as text.
    match = _SKILL_TYPE_LINE.search(file.text, 0, _MAX_SCANNED_LENGTH)
    return match[1].lower() if match else "", has_team or "\nteam_config:" in block
