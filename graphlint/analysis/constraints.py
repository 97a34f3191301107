"""Path conditions over the representatives of variables, and the solver that refines them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain, compress, product, repeat
from math import prod
from operator import getitem, is_, itemgetter
from typing import Any, NamedTuple

from graphlint.model.bit_masks import build_mask, iterate_ascending, iterate_descending

from .domains import Variable, select_distinct_types
from .evaluation import PREVIOUS_LOCATION, UNDEFINED, Environment, TruthValue, compile_truth
from .expressions import (
    COUNTER_NODES,
    And,
    Compare,
    Conditional,
    Constant,
    CounterIsPositive,
    CounterRef,
    Expression,
    Not,
    Or,
    PreviousLocationIn,
    VariableRef,
    contains_node,
    get_shape,
    walk_tree,
)

MAX_ROWS = 1024  # a condition with more cases takes both branches, and raises if one of its operands can
_MAX_CACHED_SPLITS = 32_768
_MAX_CACHED_TABLES = 256

type Row = tuple[int, ...]


class Relation(NamedTuple):
    """The combinations of representatives, by index, that `variables` can still have."""

    variables: tuple[int, ...]
    rows: frozenset[Row]


# A bit set of relations over disjoint variables, which `ConstraintSolver` numbers. A variable in no relation is
# unconstrained. The form is canonical, so states with equivalent path conditions compare equal.
type PathCondition = int
type VariableSet = int  # a bit set of variable indices
type CounterTest = Callable[[Environment], Hashable]
type Split = Mapping[TruthValue, PathCondition]

UNCONSTRAINED: PathCondition = 0
ALL_VARIABLES: VariableSet = -1
_EMPTY_RELATION = Relation((), frozenset([()]))


class Condition:
    """An abstracted expression that is used for its truth value. Build it with `Abstraction.build_condition`."""

    def __init__(self, expression: Expression, variables: Sequence[Variable]) -> None:
        self.expression = expression
        indices, counters = set[int](), set[str]()
        self.variable_set: VariableSet = 0
        self.reads_previous_location = False
        self.is_exact = True  # every result that the representatives give can occur
        for node in walk_tree(expression):
            if type(node) is VariableRef:
                indices.add(node.index)
                self.variable_set |= 1 << node.index
                self.is_exact &= variables[node.index].value_type.is_independent
            elif isinstance(node, COUNTER_NODES):
                counters.add(node.counter)
            elif type(node) is PreviousLocationIn:
                self.reads_previous_location = True
        self.variables, self.counters = tuple(sorted(indices)), tuple(sorted(counters))
        self.history_keys = (*self.counters, PREVIOUS_LOCATION) if self.reads_previous_location else self.counters
        # Set if it reads one variable and nothing else.
        self.shape = get_shape(expression) if len(indices) == 1 and not self.history_keys else None

    @cached_property
    def evaluate(self) -> Callable[[Environment], TruthValue]:
        return compile_truth(self.expression)


def compile_counter_tests(conditions: Iterable[Condition]) -> list[CounterTest]:
    """Return functions of the counters alone, whose results determine what the counters contribute to `conditions`."""
    tests: dict[Expression, CounterTest] = {}
    worklist = [condition.expression for condition in conditions if condition.counters]
    for node in worklist:
        if isinstance(node, CounterRef):
            tests[node] = itemgetter(node.counter)
        elif not isinstance(node, (Compare, CounterIsPositive)) or contains_node(node, VariableRef, PreviousLocationIn):
            worklist += node.operands
        elif node not in tests:
            tests[node] = compile_truth(node)
    return list(tests.values())


class _TruthTable(dict[Row, TruthValue]):
    """The result of `condition` for each row of its variables, which is evaluated on the first lookup."""

    def __init__(self, variables: Sequence[Variable], condition: Condition, *history: Any) -> None:
        self._condition = condition
        self._domains = [variables[index].representatives for index in condition.variables]
        self._environment: dict[Any, Any] = dict(zip(condition.history_keys, history, strict=True))

    def __missing__(self, row: Row) -> TruthValue:
        self._environment.update(
            zip(self._condition.variables, map(getitem, self._domains, row, strict=True), strict=True)
        )
        result = self[row] = self._condition.evaluate(self._environment)
        return result


class ConstraintSolver:
    """A path condition has a meaning only for the solver that returned it."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self._relations: list[Relation] = []
        self._relation_variables: list[VariableSet] = []
        self._relation_indices: dict[Relation, int] = {}
        # For a set of variables, the relations that have been tested against it, and those that constrain it.
        self._selections: dict[VariableSet, tuple[PathCondition, PathCondition]] = {}
        # A split depends only on the relations and counters that the condition reads, which recur across states.
        self._split_relations = lru_cache(_MAX_CACHED_SPLITS)(self._compute_split)
        self._get_truth_table = lru_cache(_MAX_CACHED_TABLES)(partial(_TruthTable, variables))
        self._get_operands = lru_cache(_MAX_CACHED_SPLITS)(self._list_operands)
        self._project_relations = lru_cache(_MAX_CACHED_SPLITS)(self._compute_projection)

    def _intern_relations(self, relations: Iterable[Relation]) -> PathCondition:
        path = UNCONSTRAINED
        for relation in relations:
            index = self._relation_indices.setdefault(relation, len(self._relations))
            if index == len(self._relations):
                self._relations.append(relation)
                self._relation_variables.append(build_mask(relation.variables))
            path |= 1 << index
        return path

    def _list_relations(self, path: PathCondition) -> list[Relation]:
        # The variables are disjoint, so the comparison never reaches `rows`.
        return sorted([self._relations[index] for index in iterate_descending(path)])

    def count_rows(self, path: PathCondition) -> int:
        """Return the rows of those relations in `path` that join several variables, which are the costly ones."""
        relations = map(self._relations.__getitem__, iterate_descending(path))
        return sum(len(rows) for variables, rows in relations if len(variables) > 1)

    def select_relations(self, path: PathCondition, variables: VariableSet) -> PathCondition:
        """Return the part of `path` that constrains one of `variables`."""
        if not path:
            return path
        tested, selected = self._selections.get(variables, (0, 0))
        if untested := path & ~tested:
            for index in iterate_descending(untested):
                if self._relation_variables[index] & variables:
                    selected |= 1 << index
            self._selections[variables] = tested | untested, selected
        return path & selected

    def split_path(self, path: PathCondition, condition: Condition, counters: Environment) -> Split:
        """Return `path` refined by each possible result of `condition`. The key None means that it raises."""
        return self.decide_condition(path, condition, counters)[0]

    def decide_condition(self, path: PathCondition, condition: Condition, counters: Environment) -> tuple[Split, bool]:
        """Return the result of `split_path`, and whether each of its results can occur in a real run.

        A value in `counters` may be a `range` of possible values.
        """
        related = self.select_relations(path, condition.variable_set)
        split, is_exact = self._split_relations(
            condition, related, *[counters.get(key, 0) for key in condition.history_keys]
        )
        if unrelated := path ^ related:
            split = {result: unrelated | relations for result, relations in split.items()}
        return split, is_exact

    def _compute_split(self, condition: Condition, related: PathCondition, *history: Any) -> tuple[Split, bool]:
        is_range = range in map(type, history)
        if not condition.variables and not is_range:
            return {condition.evaluate(dict(zip(condition.history_keys, history, strict=True))): related}, True
        tables = self._complete_relations(related, condition.variables)
        history_values = [value if isinstance(value, range) else (value,) for value in history]
        undecided: Split = {True: related, False: related}
        if prod([*(len(table.rows) for table in tables), *map(len, history_values)]) > MAX_ROWS:
            return {**undecided, **self._find_exception(condition, related, history)}, False
        indices = [index for table in tables for index in table.variables]
        rows = self._look_up_rows(condition, tables) or self._enumerate_rows(condition, tables, indices, history_values)
        exception: Split = {}
        if None in rows and not self._is_strictly_typed(condition):
            # Without an enforced type, values that would raise are assumed not to occur. Other operands still raise.
            del rows[None]
            exception = self._find_exception(condition, related, history)
        elif len(rows) == 1:
            return dict.fromkeys(rows, related), True
        split = {result: self._factorize_rows(indices, rows[result]) for result in rows} or undecided
        split = {**split, **exception}
        return split, len(split) == 1 or (condition.is_exact and not is_range)

    def _is_strictly_typed(self, condition: Condition) -> bool:
        return all(self.variables[index].is_strictly_typed for index in condition.variables)

    def _find_exception(self, condition: Condition, path: PathCondition, history: Sequence[Any]) -> Split:
        """Return `{None: refined_path}` for the first strictly typed operand of `condition` that can raise, or `{}`."""
        root = condition.expression
        if not isinstance(root, (And, Or, Not)):
            can_raise = self._is_strictly_typed(condition) and (
                contains_node(root, And, Or, Conditional) or self._has_invalid_types(condition, path, history)
            )
            return {None: path} if can_raise else {}
        counters, continuing_result = dict(zip(condition.history_keys, history, strict=True)), isinstance(root, And)
        operands = self._get_operands(condition)
        # These splits recur in every state, unlike those under `path`.
        if all(None not in self.split_path(UNCONSTRAINED, operand, counters) for operand in operands):
            return {}
        guarded_variables = set[int]()  # read by an earlier opaque operand, which may be a test for null
        for operand in operands:
            split = self.split_path(path, operand, counters)
            if None in split and guarded_variables.isdisjoint(operand.variables):
                return {None: split[None]}
            if continuing_result not in split:
                break
            path = split[continuing_result]
            variables = (self.variables[index] for index in operand.variables)
            guarded_variables.update(*(variable.sources for variable in variables if not variable.path))
        return {}

    def _list_operands(self, condition: Condition) -> list[Condition]:
        return [Condition(operand, self.variables) for operand in _flatten_operands(condition.expression)]

    def _has_invalid_types(self, condition: Condition, path: PathCondition, history: Sequence[Any]) -> bool:
        """Return whether `condition` can raise. It has no branches, so only types and truth values decide that."""
        indices, choices = list[int](), list[list[tuple[Any, ...]]]()
        for variables, rows in self._list_relations(path):
            domains = [self.variables[index].representatives for index in variables]
            indices += variables
            choices.append(select_distinct_types(tuple(map(getitem, domains, row, strict=True)) for row in rows))
        for index in sorted(set(condition.variables).difference(indices)):
            indices.append(index)
            choices.append(self.variables[index].type_examples)
        if prod(map(len, choices)) > MAX_ROWS:
            return True
        keys = [*indices, *condition.history_keys]
        history = [value[-1] if isinstance(value, range) else value for value in history]
        environments = (dict(zip(keys, chain(*values, history), strict=True)) for values in product(*choices))
        return None in map(condition.evaluate, environments)

    def _look_up_rows(self, condition: Condition, tables: list[Relation]) -> dict[TruthValue, Iterable[Row]]:
        """Decide a condition on one independent variable from what its domain has recorded, or else return no rows."""
        if condition.shape is None or len(tables[0].variables) > 1:
            return {}
        variable, rows = self.variables[condition.variables[0]], tables[0].rows
        if variable.domain and (results := variable.domain.results.get(condition.shape)):
            rows_by_result: dict[TruthValue, list[Row]] = {}
            for row in rows:
                rows_by_result.setdefault(results[row[0]], []).append(row)
            return dict(rows_by_result)
        match condition.expression:
            # One block can have so many of these that the variable has no domain.
            case Compare(VariableRef(), Constant(str(literal)), "==") if UNDEFINED not in variable.rows_by_value:
                equal_rows = rows.intersection(variable.rows_by_value.get(literal, ()))
                return {result: subset for result, subset in ((True, equal_rows), (False, rows - equal_rows)) if subset}
        return {}

    def _enumerate_rows(
        self, condition: Condition, tables: list[Relation], indices: list[int], history_values: Sequence[Sequence[Any]]
    ) -> dict[TruthValue, Iterable[Row]]:
        rows: list[Row] = [()]
        for table in tables:
            rows = [prefix + suffix for prefix in rows for suffix in table.rows]
        own_rows = list(map(_make_projection(indices, condition.variables), rows))
        rows_by_result: dict[TruthValue, list[Row]] = {}
        for history in _list_distinct_histories(condition, history_values):
            results = list(map(self._get_truth_table(condition, *history).__getitem__, own_rows))
            for result in dict.fromkeys(results):
                rows_by_result.setdefault(result, []).extend(
                    compress(rows, map(is_, results, repeat(result), strict=False))
                )
        return dict(rows_by_result)

    def _complete_relations(self, related: PathCondition, indices: Sequence[int]) -> list[Relation]:
        """Return the relations of `related`, and a full one for each of `indices` that it leaves unconstrained."""
        tables = self._list_relations(related) if related else []
        for index in sorted(set(indices).difference(*[relation.variables for relation in tables])):
            row_count = min(len(self.variables[index].representatives), MAX_ROWS + 1)
            tables.append(Relation((index,), _make_full_rows(row_count)))
        return tables

    def _factorize_rows(self, indices: Sequence[int], rows: Iterable[Row]) -> PathCondition:
        """Split off each independent variable and omit unconstrained ones, which keeps path conditions canonical."""
        if len(indices) == 1:
            relation = Relation((indices[0],), frozenset(rows))
            is_constrained = len(relation.rows) < len(self.variables[indices[0]].representatives)
            return self._intern_relations([relation]) if is_constrained else UNCONSTRAINED
        variables = tuple(sorted(indices))
        remainder = Relation(variables, frozenset(map(_make_projection(indices, variables), rows)))
        factors = []
        for index, column in zip(variables, zip(*remainder.rows, strict=True), strict=True):
            values = set(column)
            # Each value of an independent variable is in the same number of rows.
            if column.count(column[0]) * len(values) != len(column):
                continue
            others = _project_relation(remainder, [other for other in remainder.variables if other != index])
            if len(values) * len(others.rows) == len(remainder.rows):
                remainder = others
                if len(values) < len(self.variables[index].representatives):
                    factors.append(Relation((index,), frozenset(zip(values))))
        if remainder.variables:
            factors.append(remainder)
        return self._intern_relations(factors)

    def remove_variables(self, path: PathCondition, variables: VariableSet) -> PathCondition:
        """Return `path` without its constraints on `variables`."""
        related = self.select_relations(path, variables)
        return path ^ related | self._project_relations(related, variables) if related else path

    def _compute_projection(self, path: PathCondition, removed_variables: VariableSet) -> PathCondition:
        result = UNCONSTRAINED
        for index in iterate_descending(path):
            if kept_variables := self._relation_variables[index] & ~removed_variables:
                indices = list(iterate_ascending(kept_variables))
                result |= self._factorize_rows(*_project_relation(self._relations[index], indices))
        return result

    def bind_value(self, path: PathCondition, index: int, value: Any) -> PathCondition:
        """Return `path` with the concrete `value` for the variable `index`, which it does not constrain."""
        return path | self._factorize_rows([index], zip(self.variables[index].find_equivalents(value)))

    def find_example(self, path: PathCondition, indices: Sequence[int]) -> dict[Variable, Any]:
        """Return the least uncertain values of the variables `indices` that satisfy `path`."""

        def get_uncertainty(assignment: dict[Variable, Any]) -> int:
            return max(variable.get_uncertainty(value) for variable, value in assignment.items())

        example: dict[Variable, Any] = {}
        for table in self._complete_relations(self.select_relations(path, build_mask(set(indices))), indices):
            variables = [self.variables[index] for index in table.variables]
            assignments = (
                {variable: variable.representatives[index] for variable, index in zip(variables, row, strict=True)}
                for row in sorted(table.rows)
            )
            example |= min(assignments, key=get_uncertainty)
        return {self.variables[index]: example[self.variables[index]] for index in indices}


def _flatten_operands(root: Expression) -> Iterator[Expression]:
    """Yield the operands of a chain of one operator in evaluation order."""
    for operand in root.operands:
        if type(operand) is type(root) and not isinstance(root, Not):
            yield from _flatten_operands(operand)
        else:
            yield operand


def _list_distinct_histories(condition: Condition, history_values: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Return one of the combinations of `history_values` for each result of the counter tests of `condition`."""
    histories = list(product(*history_values))
    if len(histories) == 1:
        return histories
    tests = compile_counter_tests([condition])
    environments = (dict(zip(condition.history_keys, history, strict=True)) for history in histories)
    results = (tuple([test(environment) for test in tests]) for environment in environments)
    return list(dict(zip(results, histories, strict=True)).values())


@lru_cache(maxsize=64)
def _make_full_rows(row_count: int) -> frozenset[Row]:
    return frozenset(zip(range(row_count)))


def _make_projection(variables: Sequence[int], kept_variables: Sequence[int]) -> Callable[[Row], Row]:
    """Return a function from a row of `variables` to the row of `kept_variables`."""
    columns = list(map(variables.index, kept_variables))
    if len(columns) > 1:
        return itemgetter(*columns)
    return itemgetter(slice(columns[0], columns[0] + 1) if columns else slice(0))


def _project_relation(relation: Relation, indices: Sequence[int]) -> Relation:
    if not indices:
        return _EMPTY_RELATION
    return Relation(tuple(indices), frozenset(map(_make_projection(relation.variables, indices), relation.rows)))
