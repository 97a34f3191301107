"""State schemas: their channels, reducers and defaults."""

import ast
from typing import Any

from ..model import Channel, Reducer, Schema
from ..syntax.interpreter import Interpreter
from ..syntax.terms import list_alternatives
from ..syntax.values import (
    Arguments,
    Class,
    Constant,
    External,
    Function,
    GenericAlias,
    Operation,
    Origin,
    Provenance,
    Unknown,
    Value,
)

_MANAGED_TYPES = frozenset({"RemainingSteps", "IsLastStep"})
_WRAPPER_TYPES = frozenset({"Required", "NotRequired", "ReadOnly"})
_LIBRARY_STATES = frozenset({"MessagesState", "AgentState"})
_COMPLETE_BASES = frozenset({"TypedDict", "MessagesState", "BaseModel"})
_CONSTRUCTOR_HOOKS = frozenset({"__init__", "__post_init__", "model_post_init"})
_ADDING_FUNCTIONS = frozenset({"operator.add", "operator.concat", "operator.iadd", "_operator.add"})


class SchemaParser:
    """Its methods must run within `Interpreter.run_builder_code`."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._schemas: dict[Class, Schema] = {}

    def parse_schema(self, value: Value | None, origin: Origin) -> Schema:
        """Return the schema of the class `value`. One that cannot be read is incomplete and has no channels."""
        if isinstance(value, Class):
            if value not in self._schemas:
                self._schemas[value] = self._parse_class(value)
            return self._schemas[value]
        name = value.last_name if isinstance(value, External) else getattr(value, "name", "")
        if name in _LIBRARY_STATES:
            return Schema(name, origin, {"messages": Channel("messages", origin, "other")}, name in _COMPLETE_BASES)
        return Schema(name, origin, is_complete=False, is_plain_dict=name in ("dict", "Dict"))

    def parse_annotated_schema(self, function: Function | None, skipped_count: int) -> Schema | None:
        """Return the schema that annotates the first parameter of `function` after `skipped_count`, if one does."""
        parameters = [*function.node.args.posonlyargs, *function.node.args.args][skipped_count:] if function else []
        if function is None or not parameters:
            return None
        annotation = self._interpreter.evaluate_annotation(parameters[0].annotation, function.scope)
        origin = Origin(function.scope.source, parameters[0])
        is_standard_type = isinstance(annotation, External) and annotation.name.startswith(("builtins.", "typing"))
        if annotation is None or is_standard_type or isinstance(annotation, (GenericAlias, Constant)):
            return None
        schema = self.parse_schema(annotation, origin)
        return schema if schema.channels or not schema.is_complete else None

    def _parse_class(self, owner: Class) -> Schema:
        bases, ancestors = owner.list_external_bases(), owner.ancestors
        schema = Schema(owner.name, owner.origin, is_complete=_COMPLETE_BASES.issuperset(bases))
        if "BaseModel" in bases or any(ancestor.is_dataclass for ancestor in ancestors) or not bases:
            schema.state_class = owner
        if not _LIBRARY_STATES.isdisjoint(bases):
            schema.channels["messages"] = Channel("messages", owner.origin, "other")
        for ancestor in reversed(ancestors):
            for key, declaration in ancestor.annotations.items():
                is_statement = isinstance(declaration, ast.AnnAssign)
                origin = Origin(ancestor.scope.source, declaration.target) if is_statement else owner.origin  # type: ignore[union-attr]
                channel = schema.channels[key] = Channel(key, origin)
                self._apply_annotation(channel, self._interpreter.get_field_annotation(ancestor, key))
                if schema.state_class:
                    channel.default = self._interpreter.get_field_default(owner, key, origin)
        hook_names = _list_names_in_hooks(owner) if schema.state_class else set()
        for key, channel in schema.channels.items():
            channel.is_transformed = key in hook_names or "*" in hook_names
        return schema

    def _apply_annotation(self, channel: Channel, annotation: Value | None) -> None:
        while isinstance(annotation, GenericAlias) and annotation.name in _WRAPPER_TYPES:
            annotation = annotation.arguments[0]
        if isinstance(annotation, GenericAlias) and annotation.name == "Annotated":
            channel.reducer = self._classify_reducer(annotation.arguments[-1], channel.origin)
            annotation = annotation.arguments[0]
        elif isinstance(annotation, Unknown):
            channel.reducer = "other"  # an alias that was not read could hold one
        if isinstance(annotation, External):
            channel.is_managed = annotation.last_name in _MANAGED_TYPES
        channel.domain = get_domain(annotation)
        if isinstance(annotation, GenericAlias) and annotation.name == "Optional":
            annotation = annotation.arguments[0]
        if isinstance(annotation, External) and annotation.name.startswith("builtins."):
            channel.type_name = annotation.last_name

    def _classify_reducer(self, metadata: Value, origin: Origin) -> Reducer | None:
        if isinstance(metadata, External):
            return "add" if metadata.name in _ADDING_FUNCTIONS else "other"
        if isinstance(metadata, Constant) or getattr(metadata, "kind", "") == "Field":
            return None
        if not isinstance(metadata, Function):
            return "other"
        old, new = Unknown(Provenance.EXTERNAL), Unknown(Provenance.EXTERNAL)
        match list_alternatives(self._interpreter.call_value(metadata, Arguments([old, new], {}, origin))):
            case [result] if result is new:
                return "replace"
            case [Operation("+", operands)] if set(operands) == {old, new}:
                return "add"
        return "other"


def _list_names_in_hooks(owner: Class) -> set[object]:
    """Return the constants and assigned attributes of the methods that run whenever `owner` is instantiated."""
    names: set[object] = set()
    for member in (member for ancestor in owner.ancestors for member in ancestor.slots.values()):
        if not isinstance(member, Function):
            continue
        decorators = map(ast.unparse, getattr(member.node, "decorator_list", ()))
        if member.name in _CONSTRUCTOR_HOOKS or any("validator" in decorator for decorator in decorators):
            for node in ast.walk(member.node):
                if isinstance(node, ast.Constant):
                    names.add(node.value)
                elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                    names.add(node.attr)
    return names


def get_domain(annotation: Value | None) -> frozenset[Any] | None:
    """Return the values of a `Literal`, an enum or `bool`, leaving out None."""
    match annotation:
        case GenericAlias("Optional" | "Annotated", (inner, *_)):
            return get_domain(inner)
        case GenericAlias("Literal", members):
            return frozenset(member.value for member in members if isinstance(member, Constant)) - {None}
        case External("builtins.bool"):
            return frozenset({True, False})
        case Class() if any(base.endswith("Enum") for base in annotation.list_external_bases()):
            return frozenset(member.value for member in annotation.slots.values() if isinstance(member, Constant))
    return None
