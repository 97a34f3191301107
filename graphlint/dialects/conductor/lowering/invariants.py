"""Invariants between the parts of a stage's output.

They mention only variables that some condition reads, so they are built after all conditions are compiled.
"""

from collections.abc import Iterator

from graphlint.analysis.constraints import Condition
from graphlint.analysis.expressions import And, Conditional, Expression, FunctionCall, Not, Or, Predicate, join_operands
from graphlint.analysis.linear import MAX_MAGNITUDE

from ..model import Stage
from ..syntax.nodes import Path
from .set_values import InliningCompiler


def build_postconditions(compiler: InliningCompiler, stage: Stage) -> list[Condition]:
    stored_booleans = compiler.stored_booleans.get(stage.id, {})
    invariants = [_make_equivalence(variable, value) for variable, value in stored_booleans.items()]
    if stage.kind == "parallel" and stage.continues_on_error:
        invariants += _build_member_invariants(compiler, stage)
    return list(map(compiler.build_condition, invariants))


def _build_member_invariants(compiler: InliningCompiler, group: Stage) -> Iterator[Expression]:
    """Each member of `group` is in exactly one of `outputs` and `errors`, and at least one has succeeded."""

    def test_defined(path: Path) -> Expression:
        return compiler.abstract_node(Predicate(compiler.declare_field(path), "defined"))

    read_paths, successes = compiler.variables_by_path, []
    for member in group.members:
        output_path, error_path = ((group.name, key, member.name) for key in ("outputs", "errors"))
        if output_path in read_paths or error_path in read_paths:
            successes.append(test_defined(output_path))
        if error_path in read_paths:
            yield _make_equivalence(test_defined(error_path), Not(successes[-1]))
            # An error is a nonempty mapping, and so is an output with a required field.
            yield Or(successes[-1], compiler.declare_field(error_path))
            if any(not field.is_optional for field in compiler.symbols.get_type(output_path).fields.values()):
                yield Or(Not(successes[-1]), compiler.declare_field(output_path))
    if not successes:
        return
    covers_all_members = len(successes) == len(group.members)
    if covers_all_members:
        yield join_operands(Or, successes)
    if (group.name, "errors") in read_paths:
        errors, all_succeeded = compiler.declare_field((group.name, "errors")), join_operands(And, successes)
        yield _make_equivalence(errors, Not(all_succeeded)) if covers_all_members else Or(errors, all_succeeded)


def _make_equivalence(left: Expression, right: Expression) -> Expression:
    return Conditional(right, left, Not(left))


def find_max_compared_length(compiler: InliningCompiler, group: Stage) -> int:
    """Return an item count above every one that a condition compares the for-each `group` with, or 0."""
    read_paths, lengths = compiler.variables_by_path, list[float]()
    for path in (group.source_path, (group.name, "outputs")):
        if path in read_paths:
            lengths += read_paths[path].usage.lengths
    if errors := read_paths.get((group.name, "errors")):
        lengths += [length + 1 for length in errors.usage.lengths]
    if count := read_paths.get((group.name, "count")):
        lengths += [literal for literal in count.usage.literals if isinstance(literal, (int, float))]
    return max((int(length) + 1 for length in lengths if abs(length) < MAX_MAGNITUDE), default=0)


def build_item_conditions(
    compiler: InliningCompiler, group: Stage, item_count: int
) -> tuple[list[Condition], list[Condition]]:
    """Return what `item_count` implies for the source of the for-each `group`, and for its output."""

    def compare_size(path: Path, operator: str, size: int) -> list[Condition]:
        if path not in compiler.variables_by_path:
            return []
        operand: Expression = compiler.declare_field(path)
        if path != (group.name, "count"):
            operand = compiler.abstract_node(FunctionCall(operand, "length"))
        return [compiler.build_comparison(operand, operator, size)]

    may_drop_items = group.continues_on_error or group.definition["key_by"].text
    postconditions = [
        *compare_size((group.name, "count"), "==", item_count),
        *compare_size((group.name, "errors"), "<", max(item_count, 1)),
        *compare_size((group.name, "outputs"), "<=" if may_drop_items else "==", item_count),
    ]
    is_array = compiler.symbols.get_type(group.source_path).kind == "array"
    return compare_size(group.source_path, "==", item_count) if is_array else [], postconditions
