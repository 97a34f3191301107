"""Assertions and diagnostics for the reads in templates, conditions, `source` paths and `input` lists."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphlint.analysis.constraints import Condition
from graphlint.analysis.evaluation import UNDEFINED
from graphlint.analysis.expressions import NONDETERMINISTIC, TRUE, And, Constant, Expression, Not, join_operands
from graphlint.analysis.system import Assertion
from graphlint.model import Level
from graphlint.source import Place, quote_value

from ..model import GATE_INPUT, Diagnostic, EarlyRead, OptionalRead, TemplateSite, UnknownString, get_known_string
from ..syntax.nodes import Body, Invalid, ParseError, Path, PathRead, format_path
from ..syntax.reads import Read, UndefinedEffect, find_reads
from .compiler import ExpressionCompiler
from .condition_checks import ConditionChecker, CountTest
from .input_reads import INPUT_PATH, InputTemplate
from .optional_values import find_optional_value
from .symbols import ADD_BRACES_HELP, RenderContext, ResolutionError
lazy from ..syntax.bare import parse_bare_condition

_INPUT_ITEM = re.compile(r"workflow\.input\.\w+\??|(?!workflow\.)[A-Za-z_]\w*(?:\.\w+)+\??", re.ASCII)
_MAX_GUARD_SETS = 16  # for one cause in one template
_MAX_HYPHENATED_NAMES = 200


class CheckedGuard(NamedTuple):
    condition: Condition
    assertions: list[Assertion]
    is_invalid: bool  # a diagnostic was reported for it
    assumed_booleans: tuple[Path, ...] = ()
    count_tests: Sequence[CountTest] = ()


class _ReadFilter:
    """Drops a read that is evaluated only when an earlier one with the same cause of failure is."""

    def __init__(self) -> None:
        self._guard_sets: dict[object, list[tuple[Expression, ...]]] = {}

    def add_if_new(self, cause: object, read: Read) -> bool:
        guard_sets = self._guard_sets.setdefault(cause, [])
        if len(guard_sets) == _MAX_GUARD_SETS or any(read.guards[: len(guards)] == guards for guards in guard_sets):
            return False
        guard_sets.append(read.guards)
        return True


class TemplateChecker:
    def __init__(self, compiler: ExpressionCompiler) -> None:
        self.diagnostics: dict[object, Diagnostic] = {}
        self.input_templates: dict[object, InputTemplate] = {}  # by key path
        self._compiler, self._symbols = compiler, compiler.symbols
        self._hyphenated_names = [name for name in self._symbols.writers if "-" in name][:_MAX_HYPHENATED_NAMES]
        self._report_count = 0

    def _report_diagnostic(self, diagnostic: Diagnostic) -> None:
        self._report_count += 1
        self.diagnostics.setdefault((diagnostic.site.template.path, diagnostic.message), diagnostic)

    def _report_fatal(self, diagnostic: Diagnostic) -> list[Assertion]:
        """Report `diagnostic`, and return an assertion that always fails."""
        self._report_diagnostic(diagnostic)
        return [Assertion(self._compiler.build_condition(TRUE), diagnostic.message, is_reported=True)]

    def _report_parse_error(self, template: Place, error: ParseError, kind: str) -> list[Assertion]:
        site = TemplateSite(template, (), min(error.line, template.value.rstrip().count("\n") + 1))
        message = f"this {kind} cannot be parsed: {error.message}"
        return self._report_fatal(Diagnostic(f"broken-{kind}", site, message, error.help))

    def check_template(self, template: Place, context: RenderContext) -> list[Assertion]:
        if not any(delimiter in template.value for delimiter in ("{{", "{%", "{#")):
            return []
        try:
            return list(self._check_reads(self._symbols.parse_template(template.value), template, context))
        except ParseError as error:
            is_unknown = isinstance(template.value, UnknownString)
            return [] if is_unknown else self._report_parse_error(template, error, "template")

    def _build_invalid_guard(self, assertions: list[Assertion]) -> CheckedGuard:
        condition = self._compiler.build_condition(self._compiler.make_opaque(NONDETERMINISTIC))
        return CheckedGuard(condition, assertions, is_invalid=True)

    def check_guard(self, when: Place, context: RenderContext) -> CheckedGuard:
        compiler, text, initial_report_count = self._compiler, get_known_string(when), self._report_count
        if text is None:
            return self._build_invalid_guard([])
        is_template = "{{" in text and "}}" in text
        try:
            if is_template:
                root = self._symbols.parse_template(text)
            else:
                root = self._symbols.resolve_bare_names(parse_bare_condition(text), context.stage)
        except ParseError as error:
            return self._build_invalid_guard(self._report_parse_error(when, error, "condition"))
        if not is_template and (diagnostic := self._detect_missing_braces(when, root, context)):
            return self._build_invalid_guard(self._report_fatal(diagnostic))
        assertions = list(self._check_reads(root, when, context, is_guard=True))
        compiler.checker, compiler.assumed_booleans = ConditionChecker(), []
        compile_root = compiler.compile_template_truth if is_template else compiler.compile_expression
        condition = compiler.build_condition(compile_root(root, context))
        for rule, token, message, help in compiler.checker.list_defects():
            self._report_diagnostic(Diagnostic(rule, TemplateSite(when, (token, token.lower())), message, help))
        assumed_booleans = tuple(variable.path for variable in reversed(compiler.assumed_booleans))
        is_invalid = self._report_count > initial_report_count
        return CheckedGuard(condition, assertions, is_invalid, assumed_booleans, compiler.checker.count_tests)

    def _detect_missing_braces(self, when: Place, root: Expression, context: RenderContext) -> Diagnostic | None:
        """Detect a bare condition that fails at its first read and would be valid as a template."""
        first_read = next(find_reads(root), None)
        if first_read is None or first_read.guards or not isinstance(first_read.node, Invalid):
            return None
        template = f"{{{{ {when.value.strip()} }}}}"
        try:
            nodes = [read.node for read in find_reads(self._symbols.parse_template(template))]
        except ParseError:
            return None
        if not all(isinstance(node, PathRead) for node in nodes):
            return None
        errors = (self._symbols.find_error(node.path, context) for node in nodes if isinstance(node, PathRead))
        if any(error and error.kind != "schemaless" for error in errors):
            return None
        site = TemplateSite(when, (first_read.node.token,))
        return Diagnostic("broken-condition", site, first_read.node.message, ADD_BRACES_HELP, replacement=template)

    def check_source(self, context: RenderContext) -> list[Assertion]:
        """Check the `source` of the for-each or `questions` stage of `context`."""
        source, path = context.stage.definition["source"], context.stage.source_path
        if len(path) < 3 or not path[0].isidentifier():
            return []
        assertions = list(self._check_reads(PathRead(path), source, context))
        value_type = self._symbols.get_type(path)
        if value_type.kind not in (None, "array") and value_type.is_enforced:
            message = f"{quote_value(source.value)} is of type {quote_value(value_type.kind)}; expected 'array'"
            help = "name a field of type 'array'"
            return self._report_fatal(Diagnostic("impossible-read", TemplateSite(source), message, help))
        return [
            item._replace(data=item.data._replace(kind="source")) if isinstance(item.data, EarlyRead) else item
            for item in assertions
        ]

    def check_input_item(self, item: Place, context: RenderContext) -> list[Assertion]:
        """Check an `item` of a step's `input` list, which affects a run only in the context mode `explicit`."""
        if get_known_string(item) is None:
            return []
        symbols, site = self._symbols, TemplateSite(item)
        path, is_optional = symbols.parse_input_item(item.value), item.value.endswith("?")
        is_explicit_mode = symbols.workflow.context_mode == "explicit"
        is_required = is_explicit_mode and not is_optional
        error = symbols.find_error(path, context._replace(local_names=()))
        if path[:2] == INPUT_PATH and is_required:
            self.input_templates[item.path] = InputTemplate(Body((PathRead(path),)), item, context.stage)
        if not _INPUT_ITEM.fullmatch(item.value) and (error or "." not in item.value or not is_required):
            help = "write 'step.output', 'step.output.field', 'group.outputs' or 'workflow.input.name'"
            assertions = self._report_fatal(
                Diagnostic("invalid-input", site, f"invalid input {quote_value(item.value)}", help)
            )
            return assertions if is_required else []
        if error is None or error.kind == "schemaless":
            absence = self._compile_absence(path[0], context) if is_required else None
            if absence is None:
                return []
            return [
                _make_early_read_assertion(self._compiler.build_condition(absence), EarlyRead(path[0], site, "input"))
            ]
        is_sibling = symbols.workflow.parallel_groups.get(path[0]) is context.stage
        is_unknown = path[0] not in symbols.root_types or error.kind == "undeclared-input" or is_sibling
        if error.kind == "undeclared-field" and is_required:
            self._report_diagnostic(Diagnostic(error.kind, site, error.message, error.help))
        elif is_unknown or (error.kind == "undefined" and is_explicit_mode):
            level: Level | None = "warning" if is_optional else None
            assertions = self._report_fatal(Diagnostic("invalid-input", site, error.message, error.help, level))
            return assertions if is_required and error.kind == "undefined" else []
        return []

    def _compile_absence(self, name: str, context: RenderContext) -> Expression | None:
        """Return an expression that is true if the top-level `name` is undefined, or None if it never is."""
        presence = self._compiler.compile_presence(name, context) if name in self._symbols.root_types else TRUE
        return None if presence is TRUE else Not(presence)

    def _check_reads(
        self, root: Expression, template: Place, context: RenderContext, is_guard: bool = False
    ) -> Iterator[Assertion]:
        read_filter = _ReadFilter()
        for read in find_reads(root):
            node = read.node
            if isinstance(node, Invalid):
                rule = "broken-condition" if is_guard else "broken-template"
                site = TemplateSite(template, (node.token,), node.line)
                self._report_diagnostic(Diagnostic(rule, site, node.message, node.help))
                if violation := self._compile_violation(TRUE, read, context):
                    yield Assertion(violation, node.message, is_reported=True)
            elif isinstance(node, PathRead) and node.path[0] not in context.local_names:
                if node.path[:2] == INPUT_PATH[: len(node.path)]:
                    stage = None if template.path[:1] == ("output",) else context.stage
                    self.input_templates[template.path] = InputTemplate(root, template, stage)
                effect = UndefinedEffect.TOLERATED
                if error := self._symbols.find_error(node.path, context):
                    effect = self._report_resolution_error(error, read, node, template, is_guard)
                    is_new = effect is not UndefinedEffect.TOLERATED and read_filter.add_if_new(
                        (effect, error.message), read
                    )
                    if is_new and (violation := self._compile_violation(TRUE, read, context)):
                        is_certain = effect is UndefinedEffect.RAISES
                        yield Assertion(violation, error.message, is_reported=True, is_certain=is_certain)
                if effect is not UndefinedEffect.RAISES:
                    yield from self._check_stage_has_run(read, node, template, context, read_filter)
                if error is None and len(node.path) > 2:
                    yield from self._check_optional_value(read, node, template, context, read_filter, is_guard)

    def _check_optional_value(
        self,
        read: Read,
        node: PathRead,
        template: Place,
        context: RenderContext,
        read_filter: _ReadFilter,
        is_guard: bool,
    ) -> Iterator[Assertion]:
        path = self._symbols.normalize_path(node.path, context)
        value = find_optional_value(self._symbols, path, context)
        # The evaluation of a guard fails by itself at an optional field or member.
        if value is None or (is_guard and value.kind != "answer"):
            return
        written_path = node.path[: len(value.path) + len(node.path) - len(path)]
        if read.get_effect(node.path, len(written_path)) is not UndefinedEffect.RAISES:
            return
        if read_filter.add_if_new(value.path, read):
            presence = self._compiler.compile_presence(path[0], context)
            absence = And(presence, self._compiler.compile_expression(value.absence, context._replace(step=None)))
            if violation := self._compile_violation(absence, read, context):
                site = TemplateSite(template, (format_path(written_path), str(written_path[-1])), node.line)
                message = f"it reads {quote_value(format_path(value.path))}, which is undefined in this run"
                yield Assertion(violation, message, data=OptionalRead(written_path, site, value.cause, value.kind))

    def _check_stage_has_run(
        self, read: Read, node: PathRead, template: Place, context: RenderContext, read_filter: _ReadFilter
    ) -> Iterator[Assertion]:
        name, effect = self._symbols.normalize_path(node.path, context)[0], read.get_effect(node.path, 1)
        if effect is UndefinedEffect.TOLERATED or not read_filter.add_if_new((effect, name), read):
            return
        absence = self._compile_absence(name, context)
        violation = self._compile_violation(absence, read, context) if absence else None
        if violation is None:
            return
        if effect is UndefinedEffect.ESCAPES:
            yield Assertion(violation, f"{quote_value(name)} is undefined", is_reported=True, is_certain=False)
            return
        site = TemplateSite(template, (format_path(node.path), f"{name}_output", name), node.line)
        has_guard = read.effect is UndefinedEffect.TOLERATED or any(path[0] == name for path in read.defined_paths)
        yield _make_early_read_assertion(violation, EarlyRead(name, site, has_ineffective_guard=has_guard))

    def _report_resolution_error(
        self, error: ResolutionError, read: Read, node: PathRead, template: Place, is_guard: bool
    ) -> UndefinedEffect:
        """Report `error`, and return its effect on the run."""
        prefix = node.path[: error.prefix_length]
        site = TemplateSite(template, (format_path(prefix), str(prefix[-1])), node.line)
        effect, message, help = read.get_effect(node.path, len(prefix)), error.message, error.help
        if error.kind == "schemaless":
            # It does not count as a defect of a guard, which is analyzed as if the field could be there.
            diagnostic = Diagnostic("undeclared-field", site, message, help)
            self.diagnostics.setdefault(message, diagnostic)
            return UndefinedEffect.TOLERATED
        if error.kind in ("undeclared-field", "undeclared-input"):
            if effect is not UndefinedEffect.TOLERATED:
                self._report_diagnostic(Diagnostic(error.kind, site, message, help))
            return UndefinedEffect.TOLERATED
        if len(prefix) == 1 and (name := self._find_hyphenated_name(prefix[0], template.value)):
            site = site._replace(tokens=(name,))
            message = f"a template parses the '-' in {quote_value(name)} as a subtraction"
            help = f"rename the step to {quote_value(name.replace('-', '_'))}"
        rule = "broken-condition" if is_guard else "impossible-read"
        if effect is not UndefinedEffect.TOLERATED:
            level: Level | None = None if effect is UndefinedEffect.RAISES else "warning"
            self._report_diagnostic(Diagnostic(rule, site, message, help, level))
        elif error.kind == "hidden" or len(prefix) == 1 < len(node.path) or prefix[-2:-1] == (GATE_INPUT,):
            self._report_diagnostic(Diagnostic(rule, site, message, f"its guard is never true; {help}", "warning"))
        return effect

    def _find_hyphenated_name(self, fragment: str, text: str) -> str | None:
        return next((name for name in self._hyphenated_names if fragment in name.split("-") and name in text), None)

    def _compile_violation(self, failure: Expression, read: Read, context: RenderContext) -> Condition | None:
        """Return the condition that `read` is evaluated while `failure` is true, or None if it is never evaluated."""
        guards = [self._compiler.compile_expression(guard, context) for guard in read.guards]
        if any(isinstance(guard, Constant) and guard.value is not UNDEFINED and not guard.value for guard in guards):
            return None
        return self._compiler.build_condition(join_operands(And, [failure, *guards]))


def _make_early_read_assertion(violation: Condition, read: EarlyRead) -> Assertion:
    return Assertion(violation, f"it reads {quote_value(read.stage_name)}, which is undefined in this run", data=read)
