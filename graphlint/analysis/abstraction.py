"""Abstraction of expressions to a form that finitely many representatives decide.

An operation is kept only if the representatives of its variables cover all of its results. Any other operation
becomes an opaque variable: it can take either branch, and takes the same one wherever it is repeated.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from .constraints import Condition, ConstraintSolver
from .domains import Domain, Variable
from .evaluation import OPERATORS, PREDICATES, SizedValue, fold_constants
from .expressions import (
    COUNTER_NODES,
    And,
    Arithmetic,
    Compare,
    Conditional,
    Constant,
    CounterIsPositive,
    CounterRef,
    Default,
    Expression,
    FunctionCall,
    Nondeterministic,
    Not,
    Or,
    Predicate,
    PreviousLocationIn,
    TextTruth,
    VariableRef,
    collect_variables,
    contains_node,
    depends_on_history,
    unwrap_nullable_access,
)
from .linear import MAX_MAGNITUDE, get_linear_form, is_exact_float
from .representatives import MAX_STRING_LENGTH
from .value_types import COMPUTED, COMPUTED_BOOLEAN, COMPUTED_NUMBER, NATURAL_NUMBER, ValueType

_BOOLEAN_NODES = (Compare, Not, Predicate, TextTruth, CounterIsPositive, PreviousLocationIn)
_RESULT_TYPES = {
    "length": NATURAL_NUMBER._replace(is_independent=False),
    "int": COMPUTED_NUMBER._replace(is_integer=True),
    "float": COMPUTED_NUMBER,
    **dict.fromkeys(("string", "lower", "upper", "trim"), ValueType("string", is_independent=False)),
}
_PREDICATE_WITNESSES = {"none": None, "true": True, "false": False, "boolean": True, "string": "text", "number": 1}
_NEGATED_OPERATORS = {"!=": "==", "not in": "in", "is not": "is", ">=": "<", "<=": ">"}


class Abstraction:
    """The variables and counter caps of one transition system."""

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.solver = ConstraintSolver(self.variables)
        self.variables_by_path: dict[tuple[Any, ...], Variable] = {}
        # No guard distinguishes the values of a counter at or above its cap, so the counter saturates there.
        self.counter_caps: dict[str, int] = {}
        self._opaque_variables: dict[str, Variable] = {}
        self._nullable_operands: dict[int, list[Expression]] = {}  # by the variable of an opaque arithmetic operation
        self._domains: dict[Hashable, Domain | None] = {}

    def declare_variable(self, path: tuple[Any, ...], value_type: ValueType) -> VariableRef:
        """Return the variable named by the non-empty `path`. The first declaration sets its type."""
        if path not in self.variables_by_path:
            self.variables_by_path[path] = self._add_variable(path, value_type, frozenset([len(self.variables)]), False)
        return VariableRef(self.variables_by_path[path].index)

    def declare_counter(self, counter: str) -> CounterRef:
        self.counter_caps.setdefault(counter, 1)
        return CounterRef(counter)

    def _add_variable(
        self, path: tuple[Any, ...], value_type: ValueType, sources: frozenset[int], is_volatile: bool
    ) -> Variable:
        self.variables.append(Variable(len(self.variables), path, value_type, sources, is_volatile, self._domains))
        return self.variables[-1]

    def make_opaque(self, node: Expression, value_type: ValueType = COMPUTED, is_volatile: bool = False) -> VariableRef:
        """Return the variable that replaces `node`, whose operands are already abstracted."""
        is_nondeterministic = contains_node(node, Nondeterministic)
        key = str(len(self.variables)) if is_nondeterministic else repr(node)
        if key not in self._opaque_variables:
            inputs = [self.variables[index] for index in collect_variables(node)]
            is_volatile |= is_nondeterministic or depends_on_history(node)
            is_volatile |= any(variable.is_volatile for variable in inputs)
            sources = frozenset[int]().union(*(variable.sources for variable in inputs))
            self._opaque_variables[key] = self._add_variable((), value_type, sources, is_volatile)
        return VariableRef(self._opaque_variables[key].index)

    def build_condition(self, node: Expression) -> Condition:
        """Return the condition for the abstracted `node`, and record its parts that read only one variable."""
        condition = Condition(node, self.variables)
        if condition.shape is not None:
            if (unary_guards := self.variables[condition.variables[0]].unary_guards) is not None:
                unary_guards[condition.shape] = node
        elif condition.variables and isinstance(node, (And, Or, Not, Conditional)):
            for operand in node.operands:
                self.build_condition(operand)
        else:
            for index in condition.variables:
                self.variables[index].unary_guards = None
        return condition

    def build_comparison(self, node: Expression, operator: str, literal: object) -> Condition:
        return self.build_condition(self.abstract_comparison(Compare(node, Constant(literal), operator)))

    def abstract_tree(self, root: Expression) -> Expression:
        return self.abstract_node(root.replace_operands([self.abstract_tree(operand) for operand in root.operands]))

    def abstract_node(self, node: Expression) -> Expression:
        """Abstract the root of `node`, whose operands are already abstracted."""
        match node:
            case Constant() | VariableRef() | PreviousLocationIn():
                return node
            case CounterRef(counter) | CounterIsPositive(counter):
                self.declare_counter(counter)
                return node
            case And() | Or() | Not() | Conditional():
                return fold_constants(node)
            case TextTruth():
                for variable in self.list_carried_variables(node.operand):
                    variable.usage.false_strings = node.false_strings
                return fold_constants(node)
            case Compare():
                return self._distribute_operation(node) or self.abstract_comparison(node)
            case Arithmetic():
                return self._distribute_operation(node) or self._abstract_arithmetic(node)
            case FunctionCall():
                return self._distribute_operation(node) or self._abstract_call(node)
            case Predicate():
                return self._distribute_operation(node) or self._abstract_predicate(node)
            case Default():
                return self._distribute_operation(node) or self._abstract_default(node)
        return self.make_opaque(node)

    def _distribute_operation(self, node: Expression) -> Expression | None:
        """Rewrite `f(a if c else b)` to `f(a) if c else f(b)` if a branch is a counter, which must stay linear."""
        match [operand for operand in node.operands if not isinstance(operand, Constant)]:
            case [Conditional() as conditional] if _carries_counter(conditional):
                branches = [
                    node.replace_operands([branch if operand is conditional else operand for operand in node.operands])
                    for branch in (conditional.if_true, conditional.if_false)
                ]
                return Conditional(conditional.test, *map(self.abstract_node, branches))
        return None

    def list_carried_variables(self, node: Expression) -> list[Variable]:
        """Return the variables whose values, and not only their truth, can reach the value of `node`."""
        return [self.variables[part.index] for part, _ in _find_carriers(node) if isinstance(part, VariableRef)]

    def is_boolean(self, node: Expression) -> bool:
        for part, _ in _find_carriers(node):
            if isinstance(part, VariableRef):
                value_type = self.variables[part.index].value_type
                if value_type.kind != "boolean" or value_type.is_nullable:
                    return False
            elif isinstance(part, Constant):
                if not isinstance(part.value, bool):
                    return False
            elif not isinstance(part, (And, Or, Conditional)):
                return False
        return True

    def abstract_comparison(self, node: Compare) -> Expression:
        if self._register_comparison(node):
            return self._require_numbers(self._list_inner_nullables(node.operands), fold_constants(node))
        # Normalize to `==`, `in`, `is` or `<`, so that a comparison and its negation share one opaque variable.
        operator = _NEGATED_OPERATORS.get(node.operator, node.operator)
        atom = Compare(node.right, node.left, "<") if operator == ">" else Compare(node.left, node.right, operator)
        variable = self.make_opaque(atom, COMPUTED_BOOLEAN)
        nullables = self._list_inner_nullables(node.operands)
        if node.operator[0] in "<>":
            nullables += filter(self._is_nullable_number, node.operands)
        return self._require_numbers(nullables, variable if operator == node.operator else Not(variable))

    def _is_nullable_number(self, node: Expression) -> bool:
        if not isinstance(node, VariableRef):
            return False
        variable = self.variables[node.index]
        return variable.is_strictly_typed and variable.value_type.kind == "number" and variable.value_type.is_nullable

    def _list_inner_nullables(self, operands: Sequence[Expression]) -> list[Expression]:
        """Return the nullable numbers on which the opaque arithmetic among `operands` raises."""
        indices = [operand.index for operand in operands if isinstance(operand, VariableRef)]
        return [nullable for index in indices for nullable in self._nullable_operands.get(index, ())]

    def _require_numbers(self, nullables: Sequence[Expression], result: Expression) -> Expression:
        """Return `result`, which is opaque and so never raises, after a tautology that raises on each null."""
        for nullable in nullables:
            is_negative = self.abstract_comparison(Compare(nullable, Constant(0), "<"))
            result = And(Or(is_negative, Not(is_negative)), result)
        return result

    def _register_comparison(self, node: Compare) -> bool:
        """Extend the representatives or counter caps so that they decide `node`. Return False if they cannot."""
        if self._is_enumerable(node.left) and self._is_enumerable(node.right):
            return True
        subject, literals = split_literal_comparison(node)
        if "is" not in node.operator and contains_node(node, *COUNTER_NODES):
            subtrahends = [node.right] if literals is None else list(map(Constant, literals))
            operator = node.operator if subject is node.left else "=="
            if all(self._raise_counter_cap(Arithmetic(subject, other, "-"), operator) for other in subtrahends):
                return True
        if literals is None:
            return False
        orders_strings = node.operator[0] in "<>" and isinstance(literals[0], str)
        if orders_strings and not self._is_number_variable(unwrap_nullable_access(subject)):
            return False
        return self._register_literals(subject, literals)

    def _is_number_variable(self, node: Expression) -> bool:
        return isinstance(node, VariableRef) and self.variables[node.index].value_type.kind == "number"

    def _is_enumerable(self, node: Expression) -> bool:
        """Return whether the representatives give every value that `node` can have."""
        if any(_is_summary_value(part) for part, _ in _find_carriers(node)):
            return False
        return all(variable.is_finite for variable in self.list_carried_variables(node))

    def _register_literals(self, subject: Expression, literals: Sequence[Any]) -> bool:
        if _carries_counter(subject) or any(isinstance(literal, list) and literal for literal in literals):
            return False
        scalars = [literal for literal in literals if isinstance(literal, (str, int, float))]
        lengths = [literal for literal in scalars if not isinstance(literal, str) and abs(literal) < MAX_MAGNITUDE]
        for part, functions in _find_carriers(subject):
            if not isinstance(part, VariableRef):
                continue
            variable = self.variables[part.index]
            if "length" not in functions:
                variable.usage.literals += scalars
            elif variable.value_type.kind in (None, "string") and max(lengths, default=0) > MAX_STRING_LENGTH:
                return False
            else:
                variable.usage.lengths += lengths
        return True

    def _raise_counter_cap(self, difference: Expression, operator: str = "==") -> bool:
        """Raise the cap to where `difference OPERATOR 0` stops changing. Return False if it is not linear."""
        form = get_linear_form(difference)
        if form and form.counter and form.factor:
            cap = math.floor(-form.offset / form.factor) + 1
            if not (is_exact_float(form.factor) and is_exact_float(form.offset)):
                cap += 1  # rounding can move the root
            if operator in ("<", ">=") and form.factor == 1 and form.offset % 1 == 0:
                cap -= 1  # the result changes at the root, not after it
            self.counter_caps[form.counter] = max(self.counter_caps[form.counter], cap)
        return form is not None

    def _abstract_arithmetic(self, node: Arithmetic) -> Expression:
        if node.operator in OPERATORS and self._raise_counter_cap(node):
            return fold_constants(node)
        # +, * and % also apply to strings and lists.
        result = self.make_opaque(node, COMPUTED if node.operator in ("+", "*", "%") else COMPUTED_NUMBER)
        numeric_operands = node.operands[:1] if node.operator == "%" else node.operands
        nullables = *self._list_inner_nullables(node.operands), *filter(self._is_nullable_number, numeric_operands)
        self._nullable_operands[result.index] = list({repr(nullable): nullable for nullable in nullables}.values())
        return result

    def _abstract_call(self, node: FunctionCall) -> Expression:
        if node.function in ("int", "float") and _is_integer_counter_form(node.operand):
            return node.operand
        for part, functions in _find_carriers(node):
            is_uncovered = isinstance(part, VariableRef) and not self.variables[part.index].request_projection(
                functions
            )
            if is_uncovered or _is_summary_value(part):
                return self.make_opaque(node, _RESULT_TYPES[node.function])
        return fold_constants(node)

    def _abstract_default(self, node: Default) -> Expression:
        if not node.replaces_falsy and _is_integer_counter_form(node.left):
            return node.left
        if isinstance(node.right, VariableRef) and not self.variables[node.right.index].path:
            return self.make_opaque(node)
        for variable in self.list_carried_variables(node.left):
            variable.usage.is_presence_tested = True
        return fold_constants(node)

    def _abstract_predicate(self, node: Predicate) -> Expression:
        if isinstance(node.operand, CounterRef):
            return Constant(PREDICATES[node.name](1))
        for variable in self.list_carried_variables(node.operand):
            variable.usage.is_presence_tested = True
            if not variable.value_type.is_enforced and node.name in _PREDICATE_WITNESSES:
                variable.usage.literals.append(_PREDICATE_WITNESSES[node.name])
        return fold_constants(node)


def split_literal_comparison(node: Compare) -> tuple[Expression, list[Any] | None]:
    """Return the operand that `node` compares with literals and those literals, or `node.left` and None."""
    if "in" in node.operator:
        has_literals = isinstance(node.right, Constant) and isinstance(node.right.value, list)
        return node.left, node.right.value if isinstance(node.right, Constant) and has_literals else None
    subject, other = (node.right, node.left) if isinstance(node.left, Constant) else (node.left, node.right)
    return (subject, [other.value]) if isinstance(other, Constant) else (node.left, None)


def _find_carriers(node: Expression, functions: tuple[str, ...] = ()) -> Iterator[tuple[Expression, tuple[str, ...]]]:
    """Yield each node whose value can reach the value of `node`, with the functions applied to it, innermost first."""
    if isinstance(node, _BOOLEAN_NODES):
        return
    yield node, functions
    if isinstance(node, FunctionCall):
        functions = (node.function, *functions)
    for operand in (node.if_true, node.if_false) if isinstance(node, Conditional) else node.operands:
        yield from _find_carriers(operand, functions)


def _carries_counter(node: Expression) -> bool:
    return any(isinstance(part, CounterRef) for part, _ in _find_carriers(node))


def _is_summary_value(node: Expression) -> bool:
    """Return whether `node` stands for several concrete values that an operation could distinguish."""
    return isinstance(node, CounterRef) or (isinstance(node, Constant) and isinstance(node.value, SizedValue))


def _is_integer_counter_form(node: Expression) -> bool:
    form = get_linear_form(node)
    return form is not None and form.counter is not None and form.factor % 1 == form.offset % 1 == 0
