"""Compilation of parsed templates to abstracted expressions over variables and counters."""

import re
from typing import Any

from graphlint.analysis.abstraction import Abstraction, split_literal_comparison
from graphlint.analysis.constraints import Condition
from graphlint.analysis.domains import Variable
from graphlint.analysis.evaluation import FUNCTIONS, PREDICATES, UNDEFINED, SizedValue, fold_constants
from graphlint.analysis.expressions import (
    FALSE,
    NONDETERMINISTIC,
    TRUE,
    And,
    Arithmetic,
    Compare,
    Conditional,
    Constant,
    CounterRef,
    Default,
    Expression,
    FunctionCall,
    NullableAccess,
    Opaque,
    Or,
    Predicate,
    TextTruth,
    VariableRef,
    unwrap_nullable_access,
)
from graphlint.analysis.value_types import COMPUTED_BOOLEAN

from ..model import ITERATION, get_run_counter
from ..syntax.nodes import (
    DEFAULT_FILTERS,
    Body,
    Filter,
    Invalid,
    IsTest,
    ListLiteral,
    MethodCall,
    Path,
    PathRead,
    RawText,
    format_path,
)
from .condition_checks import ConditionChecker, CountTest
from .symbols import RenderContext, SymbolTable

# A rendered condition is false only if, stripped and in lower case, it is one of these.
_FALSE_STRINGS = ("false", "0", "no", "")
_INCREMENT = re.compile(r"\{\{[^}]*[-+] *[0-9]")
_NONEMPTY_MAPPING = Constant(SizedValue(dict, 1))


class ExpressionCompiler(Abstraction):
    def __init__(self, symbols: SymbolTable) -> None:
        super().__init__()
        self.symbols = symbols
        self.checker = ConditionChecker()
        # Untyped operands of `and` in the current condition. A null there would render as a true string.
        self.assumed_booleans: list[Variable] = []

    def compile_template_truth(self, node: Expression, context: RenderContext) -> Expression:
        """Return an expression that is true if the string that `node` renders counts as true."""
        match node:
            case Conditional():
                test = self.compile_expression(node.test, context)
                branches = (self.compile_template_truth(branch, context) for branch in (node.if_true, node.if_false))
                return fold_constants(Conditional(test, *branches))
            case RawText(text):
                return Constant(text.strip().lower() not in _FALSE_STRINGS)
            case Body():
                return self._compile_body_truth(node.list_visible_parts(), context)
        return self._compile_rendered_truth(self.compile_expression(node, context))

    def _compile_body_truth(self, parts: list[Expression], context: RenderContext) -> Expression:
        if len(parts) < 2:
            return self.compile_template_truth(parts[0], context) if parts else FALSE
        for text in (part.text.strip() for part in parts if isinstance(part, RawText)):
            if not any(text.lower() in false_string for false_string in _FALSE_STRINGS):
                self.checker.report_text_outside_braces(text)
                return TRUE
        return self.make_opaque(NONDETERMINISTIC, COMPUTED_BOOLEAN)

    def _compile_rendered_truth(self, node: Expression, known_truth: bool | None = None) -> Expression:
        """`and` and `or` render their left operand only when its Python truth value is `known_truth`."""
        if self.is_boolean(node):
            return node
        if isinstance(node, (And, Or)):
            left = self._compile_rendered_truth(node.left, isinstance(node, Or))
            right = self._compile_rendered_truth(node.right, known_truth)
            return Conditional(node.left, right, left) if isinstance(node, And) else Conditional(node.left, left, right)
        field = unwrap_nullable_access(node)
        if isinstance(field, VariableRef) and not known_truth:
            variable = self.variables[field.index]
            if known_truth is False and variable.path and variable.value_type.kind is None:
                self.assumed_booleans.append(variable)
                return node
            self.checker.check_rendered_variable(variable)
        return self.abstract_node(TextTruth(node, _FALSE_STRINGS))

    def compile_expression(self, node: Expression, context: RenderContext) -> Expression:
        if isinstance(node, PathRead):
            return self._compile_path(node.path, context)
        if history_query := self._compile_history_query(node):
            return history_query
        original = self._rewrite_key_test(node, context)
        node = original.replace_operands([self.compile_expression(operand, context) for operand in original.operands])
        match node:
            case Compare():
                result = self.abstract_node(node)
                self._record_count_tests(original, node, result, context)
                return result
            case Invalid():
                return self.make_opaque(NONDETERMINISTIC)
            case ListLiteral(items):
                values = [item.value for item in items if isinstance(item, Constant)]
                return Constant(values) if len(values) == len(items) else self.make_opaque(node)
            case Filter():
                return self.abstract_node(convert_filter(node))
            case IsTest((operand,), name) if name in PREDICATES:
                return self.abstract_node(Predicate(operand, name))
            case IsTest():
                return self.make_opaque(node, COMPUTED_BOOLEAN)
        return self.abstract_node(node)

    def _record_count_tests(
        self, original: Expression, node: Compare, result: Expression, context: RenderContext
    ) -> None:
        """`node` is `original` with compiled operands, and `result` is its abstraction."""
        for written, count, bound in zip(original.operands, node.operands, node.operands[::-1], strict=True):
            if isinstance(count, CounterRef) and not isinstance(written, PathRead) and count.counter != ITERATION:
                name, path = count.counter.removeprefix(get_run_counter("")), tuple[Any, ...]()
                # A comparison with 0 or 1 tests whether the step has run.
                is_bound = isinstance(bound, Constant) and type(bound.value) is int and bound.value > 1
            elif isinstance(count, (Constant, Arithmetic)) and (path := self._find_counter_path(written, context)):
                name, is_bound = path[0], isinstance(count, Arithmetic) or type(count.value) in (int, float)
            else:
                continue
            if is_bound and name in self.symbols.workflow.stages:
                condition = Condition(result, self.variables)
                self.checker.count_tests.append(CountTest(name, path, count, condition))

    def _find_counter_path(self, node: Expression, context: RenderContext) -> Path:
        """Return the path that `node` reads if it is a `set` value that adds or reads itself, or else an empty path."""
        while isinstance(node, Filter) and node.name in ("int", *DEFAULT_FILTERS):
            node = node.arguments[0]
        path = self.symbols.normalize_path(node.path, context) if isinstance(node, PathRead) else ()
        stage = self.symbols.workflow.stages.get(path[0]) if len(path) > 1 else None
        if stage is None or stage.kind != "set" or stage.id not in self.symbols.control_flow.cyclic_locations:
            return ()
        text = stage.get_set_value(path[2:]).text or ""
        return path if _INCREMENT.search(text) or format_path(path) in text else ()

    def abstract_comparison(self, node: Compare) -> Expression:
        subject, literals = split_literal_comparison(node)
        field = unwrap_nullable_access(subject)
        if literals is not None and isinstance(field, VariableRef):
            self.checker.check_comparison(self.variables[field.index], node.operator, literals)
        return super().abstract_comparison(node)

    def _compile_path(self, written_path: Path, context: RenderContext) -> Expression:
        symbols = self.symbols
        path, error = symbols.normalize_path(written_path, context), symbols.find_error(written_path, context)
        if written_path[0] in context.local_names or (path[0] not in symbols.root_types and not error):
            return self.make_opaque(NONDETERMINISTIC)
        if error and error.kind in ("undefined", "hidden"):
            return Constant(UNDEFINED)
        if path == ("context", "iteration"):
            return self.declare_counter(ITERATION)
        if path[0] == "context":
            return self.make_opaque(Opaque((), repr(path)), is_volatile=True)
        if len(path) == 1:
            presence = self.compile_presence(path[0], context)
            return fold_constants(Conditional(presence, _NONEMPTY_MAPPING, Constant(UNDEFINED)))
        return self.compile_field(path, context)

    def compile_presence(self, name: str, context: RenderContext) -> Expression:
        return self.abstract_node(self.symbols.build_presence_test(name, context))

    def compile_field(self, path: Path, context: RenderContext) -> Expression:
        """Return the variable for `path`, read through each of its nullable or optional parents."""
        parent_type, parent = self.symbols.get_type(path[:1]), None
        for length in range(2, len(path)):
            if path[length - 1] not in parent_type.fields:
                break
            parent_type = parent_type.fields[path[length - 1]]
            if parent_type.is_nullable or parent_type.is_optional:
                parent = _access_field(parent, self.declare_field(path[:length]))
            elif parent:
                parent = _access_field(parent, _NONEMPTY_MAPPING)
        return _access_field(parent, self.declare_field(path))

    def declare_field(self, path: Path) -> VariableRef:
        return self.declare_variable(path, self.symbols.get_type(path))

    def _compile_history_query(self, node: Expression) -> Expression | None:
        """Compile `node` if it is one of the idioms that count entries of `context.history`."""
        match node:
            case Compare(Constant(name), PathRead(("context", "history")), "in" | "not in" as operator):
                comparison = Compare(self._count_runs(name), Constant(0), ">" if operator == "in" else "==")
                return self.abstract_comparison(comparison)
            case MethodCall((PathRead(("context", "history")), Constant(name)), "count"):
                return self._count_runs(name)
            case Filter((PathRead(("context", "history")),), "length" | "count"):
                return self.declare_counter(ITERATION)
            case Filter((Filter((Filter(arguments, "select"),), "list"),), "length" | "count"):
                match arguments:
                    case PathRead(("context", "history")), Constant("eq" | "equalto" | "=="), Constant(name):
                        return self._count_runs(name)
        return None

    def _count_runs(self, stage_name: Any) -> Expression:
        if stage_name in self.symbols.writers or self.symbols.workflow.has_unread_stages:
            return self.declare_counter(get_run_counter(stage_name))
        self.checker.report_unknown_counted_stage(str(stage_name), self.symbols.writers)
        return Constant(0)

    def _rewrite_key_test(self, node: Expression, context: RenderContext) -> Expression:
        """Rewrite `'key' in step.output` to `step.output.key is defined`."""
        match node:
            case Compare(Constant(str(key)), PathRead(path, line), "in" | "not in" as operator):
                container_type = self.symbols.get_type(self.symbols.normalize_path(path, context))
                if path[0] not in context.local_names and container_type.kind == "object":
                    return IsTest((PathRead((*path, key), line),), "defined" if operator == "in" else "undefined")
        return node


def convert_filter(node: Filter) -> Expression:
    """Return the equivalent of `node` that the analysis evaluates, or `node` itself if there is none."""
    operand, *arguments = node.arguments
    name = "length" if node.name == "count" else node.name
    if name in FUNCTIONS and not arguments:
        return FunctionCall(operand, name)
    if name in DEFAULT_FILTERS and len(arguments) < 3:
        fallback = arguments[0] if arguments else Constant("")
        replaces_falsy = arguments[1] if len(arguments) == 2 else FALSE
        if isinstance(replaces_falsy, Constant):
            # Conductor overrides `default` to replace null as well. `d` remains Jinja2's own filter.
            return Default(operand, fallback, name == "default", bool(replaces_falsy.value))
    return node


def _access_field(parent: Expression | None, field: Expression) -> Expression:
    """`field` is undefined if `parent` is null, and reading it raises if `parent` is undefined."""
    if parent is None:
        return field
    return NullableAccess(Compare(parent, Constant(None), "=="), Constant(UNDEFINED), field)
