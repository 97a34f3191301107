"""The approvals that a Story records, and whether the runner would start on it."""

from collections.abc import Iterator

from graphlint import Problem, Related, rule
from graphlint.dialects.workflow_kit.model import Facts, Header, Project, Story, compile_pattern, match_lines
from graphlint.model import Level
from graphlint.source import Span, quote_value

_RECORD_FORMAT = "<evidence file> · <date> · Check-in: accepted"
_DUE_STATUSES = frozendict(G1=("approved", "delivered"), G4=("delivered",))
_WAIVER = r"N/A\b(?:\s*+[—-]\s*+(.+))?"
_NO_CHANGE = (
    r"no\s++(?:(?:runtime|observable)\s++)?behaviou?r\s++change"
    r"|(?:docs?(?:umentation)?|comment|format(?:ting)?)[- ]only"
    r"|(?:동작|행동)\s*+(?:변경|변화)이?\s*+없(?:음|다|습니다)|(?:문서|주석|서식|포맷팅)만\s*+변경"
)
_MIN_REASON_LENGTH = 12
_DECLINED = r"Check-in:\s*+(?:declined|rejected|fail)"
_ACCEPTED = r"Check-in:\s*+(?:accepted|pass)"
_EVIDENCE = r"([^·|]++)[·|]"
_BY_SUMMARY = r"\bMode:\s*+ai-summary(?![\w-])"


@rule("gate-record", "error", dialect="workflow-kit", kinds=["story", "assignment", "run"])
def check_gate_record(facts: Facts) -> Iterator[Problem]:
    """An approved Story has no valid record of gate G1, or a delivered one none of G4.

    The line names a file of the project that is not blank:

        Understanding gate (G1): docs/approval.md · 2026-09-19 · Check-in: accepted

    G4 also needs a line `G4: PASS — <what the owner restated>`, or `G4: APPROVED — ...` with
    `Mode: ai-summary`. Where no behaviour changed it may instead be `N/A — docs-only change`.
    """
    story = facts.story
    if story is None:
        return
    for gate, due_statuses in _DUE_STATUSES.items():
        status = next(
            (header.value for header in story.status_headers if header.value.text.lower() in due_statuses), None
        )
        if status is None:
            continue
        if records := story.find_headers(f"Understanding gate ({gate})"):
            yield from _check_record(story, gate, records[0])
        else:
            message = f"this Story is {status.text}, and has no record of gate {gate}"
            yield Problem(status, message, f"add the line 'Understanding gate ({gate}): {_RECORD_FORMAT}'", node=gate)


def _check_record(story: Story, gate: str, record: Header) -> Iterator[Problem]:
    text, place = record.value.text, record.label if record.uses_next_line else record.value
    if waiver := compile_pattern(_WAIVER).match(text):
        reason = waiver[1] or ""
        if gate != "G4":
            yield Problem(place, f"gate {gate} cannot be N/A", f"hold the gate, and write '{_RECORD_FORMAT}'")
        elif len(reason) < _MIN_REASON_LENGTH or not compile_pattern(_NO_CHANGE).search(reason):
            help = "write a reason such as 'N/A — docs-only change' or 'N/A — no behaviour change', or hold the gate"
            yield Problem(place, "gate G4 can be N/A only with a reason that says no behaviour changed", help)
    elif compile_pattern(_DECLINED).search(text):
        yield Problem(place, f"the check-in of gate {gate} was declined", "hold the gate again, or set the Status back")
    elif not compile_pattern(_ACCEPTED).search(text):
        yield Problem(
            place, f"gate {gate} is due, and is not recorded as accepted", f"hold it, and write '{_RECORD_FORMAT}'"
        )
    elif not (evidence := compile_pattern(_EVIDENCE).match(text)):
        yield Problem(
            place, f"the record of gate {gate} does not start with its evidence file", f"write '{_RECORD_FORMAT}'"
        )
    else:
        path = evidence[1].rstrip()
        if error := Project(story.file).find_evidence_error(path, allow_symlinks=True):
            path_span = Span(story.source, record.value.start, record.value.start + len(path))
            help = "name the file that records the approval, relative to the project directory"
            yield Problem(path_span, f"{quote_value(path)}, the evidence of gate {gate}, {error}", help)
        if gate == "G4":
            yield from _check_confirmation(story, record)


def _check_confirmation(story: Story, record: Header) -> Iterator[Problem]:
    is_ai_summary = compile_pattern(_BY_SUMMARY).search(record.value.text)
    design_headers = [
        header for header in story.find_headers("Understanding gate (G3)") if not story.is_fenced(header.label)
    ]
    decisions = [
        header
        for header in design_headers
        if not header.uses_next_line and not compile_pattern(r"<?pending\b").match(header.value.text)
    ]
    keyword = "APPROVED" if is_ai_summary else "PASS"
    lookahead = "(?!<)" if is_ai_summary else ""
    if is_ai_summary and decisions:
        message = "a Story with a G3 decision cannot pass G4 on an AI summary"
        help = "have the owner restate the change, remove the Mode, and write 'G4: PASS — ...'"
        yield Problem(record.value, message, help, related=[Related(decisions[0].label, "the G3 decision")])
    elif not any(match_lines(story.lines, rf"G4:\s*+{keyword}\s*+[—-]\s*+{lookahead}..")):
        help = f"add the line 'G4: {keyword} — ...', with what the owner said"
        yield Problem(record.label, f"gate G4 is recorded, but there is no 'G4: {keyword}' line", help)


@rule("draft-story", "note", dialect="workflow-kit", kinds=["story"])
def check_draft_story(facts: Facts) -> Iterator[Problem]:
    """A Story is a draft, so its gates were not checked, and the runner will not start on it."""
    if facts.story and facts.story.is_draft:
        message = "this Story is a draft: its gates were not checked, and no run can start on it"
        yield Problem(facts.story.status_headers[0].value, message, "once the owner has passed G1, write Approved")


@rule("unusable-story", "error", dialect="workflow-kit", kinds=["plan", "profile", "assignment", "run"])
def check_unusable_story(facts: Facts) -> Iterator[Problem]:
    """The Story that a file is run against is missing, is not a Story, or is not approved.

    An assignment and a run name theirs, relative to the project directory and through no symbolic link. A plan
    or a profile gets it from `--story`. For a run that is over, this is a note.
    """
    binding = facts.binding
    if binding is None:
        return
    level: Level | None = "note" if facts.run and facts.run.is_closed else None
    place, name, story = binding.place, quote_value(binding.name), binding.story
    if binding.error:
        is_from_option = facts.kind in ("plan", "profile")
        help = (
            "correct the option 'story'" if is_from_option else "restore the file, or name it relative to the project"
        )
        subject = f"the Story {name}" if is_from_option else name
        yield Problem(place, f"{subject} {binding.error}", help, level, node="")
    elif story and story.is_draft:
        message = f"the Story {name} is a draft, and the runner takes only an approved one"
        related = [Related(story.status_headers[0].value, "its status")]
        yield Problem(place, message, "have the owner approve it at gate G1", level, related=related, node="")


@rule("missing-profile-file", "error", dialect="workflow-kit", kinds=["profile"])
def check_missing_profile_file(facts: Facts) -> Iterator[Problem]:
    """The `recipe` of a verification profile, or the `design` that it requires, cannot be read."""
    for key in ("recipe", "design") if facts.root["requiresG3"].value is True else ("recipe",):
        path = facts.root[key]
        if path.text and path.text.strip() and (error := facts.project.find_evidence_error(path.text)):
            yield Problem(
                path, f"{quote_value(path.text)} {error}", "write the file, or name it relative to the project"
            )
