"""Inlining of the values of `set` steps into the conditions that read them, which makes counters visible."""

import re
from itertools import islice
from typing import NamedTuple

from graphlint.analysis.constraints import Condition
from graphlint.analysis.evaluation import fold_constants
from graphlint.analysis.expressions import (
    Arithmetic,
    Conditional,
    Constant,
    CounterIsPositive,
    CounterRef,
    Expression,
    VariableRef,
    walk_tree,
)
from graphlint.analysis.linear import get_linear_form, is_exact_float
from graphlint.analysis.value_types import COMPUTED_BOOLEAN

from ..model import ITERATION, Stage, get_known_string, get_run_counter
from ..syntax.nodes import Body, ParseError, Path, RawText
from .compiler import ExpressionCompiler
from .condition_checks import ConditionChecker
from .symbols import RenderContext, SymbolTable

PREVIOUS_VALUE = "\0previous value"  # a placeholder counter for the value that the step stored last time
_YAML_CONSTANTS = {"true": True, "false": False, "null": None}
_MAX_INLINED_NODES = 60
_MAX_INLINE_DEPTH = 3


class _StoredValue(NamedTuple):
    expression: Expression
    invalidated_by: frozenset[str] | None  # the stages after which `expression` differs from the value; None is all


class InliningCompiler(ExpressionCompiler):
    def __init__(self, symbols: SymbolTable) -> None:
        super().__init__(symbols)
        # By stage id: each stored boolean that could not be inlined, and the expression that it was set to.
        self.stored_booleans: dict[str, dict[VariableRef, Expression]] = {}
        self.has_set_counter = False
        self._values: dict[Path, _StoredValue | None] = {}
        self._inline_stack: list[tuple[Path, bool]] = []  # with whether the step is assumed to have run before

    def compile_presence(self, name: str, context: RenderContext) -> Expression:
        presence = super().compile_presence(name, context)
        if self._inline_stack and isinstance(presence, CounterIsPositive):
            inlined_path, has_run = self._inline_stack[-1]
            if inlined_path[0] == name:
                return Constant(has_run)
        return presence

    def compile_field(self, path: Path, context: RenderContext) -> Expression:
        return self._inline_value(path, context) or super().compile_field(path, context)

    def _inline_value(self, path: Path, context: RenderContext) -> Expression | None:
        """Return an expression that equals `path` in `context`, if `path` is a value of a `set` step that has one."""
        stage = self.symbols.workflow.stages.get(path[0])
        if stage is None or stage.kind != "set" or path[1] != "output":
            return None
        if self._inline_stack and (inlined_path := self._inline_stack[-1][0])[0] == path[0]:
            return self.declare_counter(PREVIOUS_VALUE if path == inlined_path else PREVIOUS_VALUE + repr(path))
        template = get_known_string(stage.get_set_value(path[2:]))
        if len(path) > 3 or not template or len(self._inline_stack) >= _MAX_INLINE_DEPTH:
            return None
        if path not in self._values:
            self._values[path] = None  # ends a cycle between `set` steps
            self._values[path] = self._analyze_value(stage, path, template)
        value = self._values[path]
        if value is None:
            return None
        if self._is_current(value, stage, context):
            return value.expression
        if not self.is_boolean(value.expression):
            return None
        variable = self.declare_variable(path, COMPUTED_BOOLEAN)
        self.stored_booleans.setdefault(stage.id, {})[variable] = value.expression
        return variable

    def _is_current(self, value: _StoredValue, stage: Stage, context: RenderContext) -> bool:
        if context.has_finished and context.stage is stage:
            return True
        if value.invalidated_by is None or (context.has_finished and context.stage.id in value.invalidated_by):
            return False
        return not self.symbols.control_flow.may_run_between(stage.id, value.invalidated_by, context.stage.id)

    def _analyze_value(self, stage: Stage, path: Path, template: str) -> _StoredValue | None:
        """Compile `template` for the first run of `stage` and for later runs, and generalize the two results."""
        first, later = (self._compile_value(stage, path, template, has_run) for has_run in (False, True))
        if first is None or later is None or not self._matches_output_type(first, stage):
            return None
        start, increment = get_linear_form(first), get_linear_form(later)
        if start and increment and start.counter is None and increment[:2] == (PREVIOUS_VALUE, 1):
            constants = [start.offset, *(node.value for node in walk_tree(later) if isinstance(node, Constant))]
            # The runtime adds repeatedly. The closed form is equal only if no sum is rounded.
            is_integer_type = stage.definition["output_type"].text == "integer"
            if not all(number % 1 == 0 if is_integer_type else is_exact_float(number) for number in constants):
                return None
            return self._build_counter_value(stage, start.offset, increment.offset)
        is_too_large = len(list(islice(walk_tree(first), _MAX_INLINED_NODES))) == _MAX_INLINED_NODES
        # `True == 1`, so the trees are compared by repr.
        return None if is_too_large or repr(first) != repr(later) else self._build_plain_value(stage, first)

    def _build_counter_value(self, stage: Stage, start: float, increment: float) -> _StoredValue:
        self.has_set_counter = True
        product = Arithmetic(CounterRef(get_run_counter(stage.name)), Constant(increment), "*")
        return _StoredValue(self.abstract_tree(Arithmetic(product, Constant(start - increment), "+")), frozenset())

    def _build_plain_value(self, stage: Stage, expression: Expression) -> _StoredValue | None:
        if expression == CounterRef(ITERATION):
            return _StoredValue(self.abstract_node(Arithmetic(expression, Constant(1), "-")), None)
        reads = Condition(expression, self.variables)
        variables, counters = [self.variables[index] for index in reads.variables], reads.counters
        names = [self.variables[source].path[0] for variable in variables for source in variable.sources]
        names += [counter.removeprefix(get_run_counter("")) for counter in counters]
        writers = frozenset[str]().union(*(self.symbols.writers.get(name, ()) for name in names))
        # Whatever the step itself changes differs from what it was when the value was rendered.
        reads_own_counter = any(counter == ITERATION or counter.startswith(PREVIOUS_VALUE) for counter in counters)
        if stage.id in writers or reads_own_counter or reads.reads_previous_location:
            return None
        return _StoredValue(expression, None if any(variable.is_volatile for variable in variables) else writers)

    def _matches_output_type(self, expression: Expression, stage: Stage) -> bool:
        output_type = stage.definition["output_type"].text
        if output_type == "boolean":
            return self.is_boolean(expression)
        if output_type in ("number", "integer"):
            return get_linear_form(expression) is not None
        return output_type in (None, "auto")

    def _compile_value(self, stage: Stage, path: Path, template: str, has_run: bool) -> Expression | None:
        # A defect in the value is not one of the condition that reads it.
        outer_checker, self.checker = self.checker, ConditionChecker()
        self._inline_stack.append((path, has_run))
        try:
            return self._compile_parsed_yaml(self.symbols.parse_template(template), RenderContext(stage, step=stage))
        except ParseError:
            return None
        finally:
            self._inline_stack.pop()
            self.checker = outer_checker

    def _compile_parsed_yaml(self, node: Expression, context: RenderContext) -> Expression | None:
        """Return the value of `node` after it is rendered and parsed as YAML, or None if that is uncertain."""
        match node:
            case RawText(text) | Constant(str(text)):
                return _parse_yaml_scalar(text.strip())
            case Body():
                parts = node.list_visible_parts()
                return self._compile_parsed_yaml(parts[0], context) if len(parts) == 1 else None
            case Conditional():
                if_true, if_false = (self._compile_parsed_yaml(branch, context) for branch in node.operands[1:])
                if if_true is None or if_false is None:
                    return None
                return fold_constants(Conditional(self.compile_expression(node.test, context), if_true, if_false))
        expression = self.compile_expression(node, context)
        return expression if self._survives_round_trip(expression) else None

    def _survives_round_trip(self, expression: Expression) -> bool:
        if isinstance(expression, VariableRef):
            value_type = self.variables[expression.index].value_type
            enum = value_type.enum
            is_plain_enum = enum and all(_parse_yaml_scalar(str(value).strip()) == Constant(value) for value in enum)
            if not value_type.is_nullable and (value_type.kind == "number" or is_plain_enum):
                return True
        return self.is_boolean(expression) or get_linear_form(expression) is not None


def _parse_yaml_scalar(text: str) -> Expression | None:
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,14})", text):
        return Constant(int(text))
    if text.lower() in _YAML_CONSTANTS:
        return Constant(_YAML_CONSTANTS[text.lower()]) if text in (text.lower(), text.upper(), text.title()) else None
    return Constant(text) if re.fullmatch(r"[A-Za-z][\w -]*", text) else None
