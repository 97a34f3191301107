"""The records that a Conductor workflow is parsed into, and scalar coercion as its runtime does it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from graphlint.model import File, Level, Problem
from graphlint.source import Place, Source, Span

END = "$end"
ITERATION = "context.iteration"
DEFAULT_LIMIT, MAX_LIMIT = 10, 500
MAX_CALL_DEPTH = 10
MAX_LISTED_ITEMS = 10_000  # in `Move.members`
LIMIT_KEYS = ("max_iterations", "timeout_seconds", "budget_usd", "budget_mode", "max_generations")
STEP_TYPES = ("agent", "script", "set", "wait", "human_gate", "questions", "workflow", "terminate", "mcp")
OUTPUT_ERROR = "output-error"
ERROR_OUTCOMES = ("no-match", "condition-error", "step-error", OUTPUT_ERROR)
GATE_INPUT = "additional_input"  # the output field of a gate that holds the text for `prompt_for`
CALL_FAILS = "call-fails"


class UnknownString(str):
    """A string whose real value is in the environment, or in a file that was not read."""


class DefaultedString(str):
    """A string in which each `${NAME:-default}` was replaced by its default."""


class IncludedString(str):
    """The whole content of a file that `!file` includes."""


def get_known_string(value: Place) -> str | None:
    return None if isinstance(value.value, UnknownString) else value.text


def parse_integer(value: Place) -> int | None:
    """Coerce `value` as the runtime does: `3`, `3.0` and `"3"` are equal."""
    try:
        number = float(value.value)
    except TypeError, ValueError, OverflowError:
        return None
    return int(number) if number.is_integer() else None


def parse_boolean(value: Place, default: bool = False) -> bool:
    """Coerce `value` as the runtime does: `yes`, `"true"` and `1` are equal."""
    return default if value.value is None else str(value.value).lower() in ("true", "yes", "on", "1", "y", "t")


def get_run_counter(stage_name: str) -> str:
    return f"runs of {stage_name}"


class ExpandedDocument(NamedTuple):
    """A workflow file with its includes and environment defaults substituted."""

    root: Place
    sources: list[Source]  # the files that hold YAML structure, and so may hold comments
    include_problems: list[Problem]
    required_variables: dict[str, Span]  # the first use of each environment variable without a default


@dataclass(eq=False, repr=False)
class Route:
    """An item of `routes`, a gate option, or the implicit exit of a stage that has neither."""

    definition: Place
    to: Place
    target: str | None  # None if `to` names nothing
    when: Place | None = None
    answer: tuple[str, str] | None = None  # the output field and the value with which a person selects it
    is_explicit: bool = True
    label: str | None = None
    max_uses: int | None = None  # from an `assume at most N rounds` comment
    comment: Span | None = None
    counter: str = ""  # counts its uses

    @property
    def is_list_item(self) -> bool:
        return self.is_explicit and not self.answer


@dataclass(eq=False, repr=False)
class Stage:
    """A step or a group: the unit that is active at one time."""

    id: str
    name: str  # its name in templates
    kind: str
    definition: Place
    routes: list[Route] = field(default_factory=list)
    members: list[Stage] = field(default_factory=list)  # of a parallel group, or the one body of a for-each
    body_id: str = ""  # the node id of the body of a for-each

    @property
    def is_group(self) -> bool:
        return self.kind in ("parallel", "for_each")

    @property
    def is_interactive(self) -> bool:
        return self.kind in ("human_gate", "questions")

    @property
    def is_failing_end(self) -> bool:
        return self.kind == "terminate" and self.definition["status"].value == "failed"

    @property
    def continues_on_error(self) -> bool:
        return self.is_group and self.definition["failure_mode"].text == "continue_on_error"

    @property
    def source_path(self) -> tuple[str, ...]:
        return tuple((get_known_string(self.definition["source"]) or "").split("."))

    def get_set_value(self, keys: Sequence[Any]) -> Place:
        """Return the template of a `set` step that gives the value at `keys` within its output."""
        return self.definition["values"][keys[0]] if keys else self.definition["value"]


class SubworkflowCall(NamedTuple):
    stage: Stage  # the step, or the for-each around it
    step: Stage
    name: str
    file: File | None
    unread_reason: str = ""  # completes a sentence about a workflow without `file`
    is_missing: bool = False


@dataclass(eq=False, repr=False)
class WorkflowDefinition:
    root: Place
    limit: int
    is_limit_known: bool
    entry: str | None = None
    stages: dict[str, Stage] = field(default_factory=dict)
    parallel_groups: dict[str, Stage] = field(default_factory=dict)  # by the id of a member
    calls: list[SubworkflowCall] = field(default_factory=list)
    is_partial: bool = False
    has_unread_stages: bool = False  # so no name can be reported as unknown
    unsupported: list[Problem] = field(default_factory=list)  # constructs that a newer Conductor may define
    unknown_settings: list[Problem] = field(default_factory=list)  # unread values that select the possible runs
    unattached_comments: list[tuple[Span, bool]] = field(default_factory=list)  # with whether it is well formed

    @cached_property
    def header(self) -> Place:
        return self.root["workflow"]

    @cached_property
    def context_mode(self) -> str:
        return self.header["context"]["mode"].text or "accumulate"

    @property
    def limit_value(self) -> Place:
        return self.header["limits"]["max_iterations"]

    def iter_steps(self) -> Iterator[Stage]:
        """Yield everything that is written as a step, including the bodies of for-each groups."""
        for stage in self.stages.values():
            if stage.kind == "for_each":
                yield from stage.members
            elif stage.kind != "parallel":
                yield stage


class TemplateSite(NamedTuple):
    """A position in `template`. Jinja2 reports only lines, so the column comes from a search for `tokens`."""

    template: Place
    tokens: tuple[str, ...] = ()
    line: int = 1

    def find_position(self) -> Place:
        text = self.template.value
        line_start = sum(map(len, text.split("\n", self.line - 1)[:-1])) + self.line - 1
        line_end = text.find("\n", line_start) % (len(text) + 1)
        delimiter = re.compile(r"\{[{%]").search(text, line_start, line_end)
        for offset in (delimiter.start(), line_start) if delimiter else (line_start,):
            for token in filter(None, self.tokens):
                if match := _search_token(token, text, offset):
                    return self.template.part(*match.span())
        return self.template.part(line_start, line_end) if "\n" in text.strip() else self.template


def _search_token(token: str, text: str, offset: int) -> re.Match[str] | None:
    """Search for `token` as a whole word, and then as a substring."""
    pattern = re.escape(token)
    prefix = r"(?<![\w.])" if token[0].isalnum() else ""
    suffix = r"(?!\w)" if token[-1].isalnum() else ""
    return re.compile(prefix + pattern + suffix).search(text, offset) or re.compile(pattern).search(text, offset)


class Diagnostic(NamedTuple):
    """A defect in a template or a condition that does not depend on the path of a run."""

    rule: str
    site: TemplateSite
    message: str
    help: str
    level: Level | None = None
    replacement: str | None = None  # the corrected value of the whole template


class EarlyRead(NamedTuple):
    """A read of the output of `stage_name`, which fails if that stage has not run."""

    stage_name: str
    site: TemplateSite
    kind: Literal["template", "input", "source"] = "template"
    has_ineffective_guard: bool = False


class OptionalRead(NamedTuple):
    """A read of `path`, which is absent from some outputs of a stage that has run."""

    path: tuple[Any, ...]
    site: TemplateSite
    cause: str  # completes "undefined when"
    kind: Literal["field", "member", "answer"]
