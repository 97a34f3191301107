"""Expression trees, with one class for each node kind.

A dialect may subclass `Expression` for its own syntax. `Abstraction` treats an unknown subclass as opaque.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self


class Expression:
    """An immutable node. Its operands are its first fields.

    Comparison and `repr` are written here once, because generating them for each subclass slows the import.
    """

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__.values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{tuple(self.__dict__.values())}"

    @property
    def operands(self) -> tuple[Expression, ...]:
        return ()

    def replace_operands(self, operands: Sequence[Expression]) -> Self:
        return type(self)(*operands, *list(self.__dict__.values())[len(operands) :]) if operands else self


@dataclass(eq=False, repr=False)
class Unary(Expression):
    operand: Expression

    @property
    def operands(self) -> tuple[Expression, ...]:
        return (self.operand,)


@dataclass(eq=False, repr=False)
class Binary(Expression):
    left: Expression
    right: Expression

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.left, self.right


@dataclass(eq=False, repr=False)
class Variadic(Expression):
    arguments: tuple[Expression, ...]

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.arguments

    def replace_operands(self, operands: Sequence[Expression]) -> Self:
        return type(self)(tuple(operands), *list(self.__dict__.values())[1:])


@dataclass(eq=False, repr=False)
class Constant(Expression):
    value: Any


@dataclass(eq=False, repr=False)
class VariableRef(Expression):
    index: int


@dataclass(eq=False, repr=False)
class CounterRef(Expression):
    counter: str


@dataclass(eq=False, repr=False)
class CounterIsPositive(Expression):
    counter: str


@dataclass(eq=False, repr=False)
class PreviousLocationIn(Expression):
    """True if the block that ran last is at one of `locations`. It is valid only before a block's updates."""

    locations: frozenset[Hashable]


class Nondeterministic(Expression):
    """A value that may differ at each occurrence and at each evaluation."""


@dataclass(eq=False, repr=False)
class Opaque(Variadic):
    """An uninterpreted pure function: equal `name` and equal `arguments` give equal values."""

    name: str


class Not(Unary):
    pass


@dataclass(eq=False, repr=False)
class FunctionCall(Unary):
    function: str  # a key of `evaluation.FUNCTIONS`


@dataclass(eq=False, repr=False)
class Predicate(Unary):
    """A test that accepts an undefined operand."""

    name: str  # a key of `evaluation.PREDICATES`


@dataclass(eq=False, repr=False)
class TextTruth(Unary):
    """True unless `operand`, converted to a stripped lower-case string, is in `false_strings`."""

    false_strings: tuple[str, ...]


class And(Binary):
    """Short-circuits and returns an operand, as Python's `and` does."""


class Or(Binary):
    """Short-circuits and returns an operand, as Python's `or` does."""


@dataclass(eq=False, repr=False)
class Compare(Binary):
    operator: str  # ==, !=, <, <=, >, >=, in, not in, is, is not


@dataclass(eq=False, repr=False)
class Arithmetic(Binary):
    operator: str  # any operator other than +, - and * is opaque


@dataclass(eq=False, repr=False)
class Default(Binary):
    """`left`, or `right` if `left` is undefined."""

    replaces_none: bool = False
    replaces_falsy: bool = False


@dataclass(eq=False, repr=False)
class Conditional(Expression):
    test: Expression
    if_true: Expression
    if_false: Expression

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.test, self.if_true, self.if_false


class NullableAccess(Conditional):
    """A field read through a nullable parent: `test` is "the parent is null", and `if_false` is the field."""


COUNTER_NODES = (CounterRef, CounterIsPositive)
TRUE = Constant(True)
FALSE = Constant(False)
NONDETERMINISTIC = Nondeterministic()


def join_operands(node_type: type[And | Or], operands: Sequence[Expression]) -> Expression:
    """Join one or more `operands` in a balanced tree. `and` and `or` are associative, so the value is unchanged."""
    if len(operands) == 1:
        return operands[0]
    middle = len(operands) // 2
    return node_type(join_operands(node_type, operands[:middle]), join_operands(node_type, operands[middle:]))


def walk_tree(root: Expression) -> Iterator[Expression]:
    """Yield the nodes under `root` in pre-order."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += node.operands[::-1]


def get_shape(node: Expression) -> Hashable:
    """Return a value that is equal for abstracted expressions that differ only in the variables that they read."""
    if type(node) is VariableRef:
        return VariableRef
    # `True == 1`, so constants are compared by repr.
    return type(node), *[
        get_shape(item) if isinstance(item, Expression) else repr(item) for item in vars(node).values()
    ]


def collect_variables(root: Expression) -> tuple[int, ...]:
    return tuple(sorted({node.index for node in walk_tree(root) if isinstance(node, VariableRef)}))


def contains_node(root: Expression, *node_types: type[Expression]) -> bool:
    return any(isinstance(node, node_types) for node in walk_tree(root))


def depends_on_history(root: Expression) -> bool:
    return contains_node(root, *COUNTER_NODES, PreviousLocationIn)


def unwrap_nullable_access(node: Expression) -> Expression:
    return node.if_false if isinstance(node, NullableAccess) else node


def is_huge_integer(value: object) -> bool:
    """Return whether `value` is too large to convert to a float or to print. Such a literal is read as unknown."""
    return isinstance(value, int) and value.bit_length() > 256
