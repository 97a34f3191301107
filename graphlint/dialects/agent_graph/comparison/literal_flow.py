"""Whether a literal is used for nothing but the keys whose values `compare` may accept.

The analysis goes by name: all variables, parameters and properties of one name, in all modules, count as one.
That can only add uses. A use in any form that is not recognised here counts as another purpose.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from tree_sitter import Node

_NAME_TYPES = ("identifier", "property_identifier", "shorthand_property_identifier")
_WRAPPER_TYPES = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
# For each node type that binds a name: the field with the name. Its field `value` holds what is bound.
_NAME_FIELDS = frozendict(
    pair="key",
    variable_declarator="name",
    required_parameter="pattern",
    optional_parameter="pattern",
    property_signature="name",
)
_SPECIFIER_TYPES = ("import_specifier", "export_specifier")


def get_text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


class LiteralFlow:
    def __init__(self, roots: Iterable[Node], exempt_keys: Collection[str]) -> None:
        self._exempt_keys = exempt_keys
        self._uses: defaultdict[str, list[Node]] = defaultdict(list)
        self._parameter_lists: defaultdict[str, list[Node]] = defaultdict(list)  # by function name
        self._verdicts: dict[str, bool] = {}
        worklist = list(roots)
        while worklist:
            node = worklist.pop()
            worklist += node.named_children
            if node.type in _NAME_TYPES and not _is_declaration(node):
                self._uses[get_text(node)].append(node)
            elif node.type == "formal_parameters" and (function := node.parent):
                owner = function if function.type == "function_declaration" else function.parent
                self._parameter_lists[get_text(owner and owner.child_by_field_name("name"))].append(node)

    def is_confined(self, literal: Node) -> bool:
        name = self._find_receiver(literal)
        if name not in self._verdicts:
            self._verdicts[name] = self._reaches_only_exempt_keys(name)
        return self._verdicts[name]

    def _reaches_only_exempt_keys(self, first_name: str) -> bool:
        """A name with no use may be read by code that is not in the project, unless it is an exempt key."""
        names, visited = [first_name], {first_name}
        for name in names:
            if not self._uses[name] and name not in self._exempt_keys:
                return False
            receivers = set(map(self._find_receiver, self._uses[name])) - visited
            visited |= receivers
            names += receivers
        return True

    def _find_receiver(self, node: Node) -> str:
        """Return the name that the value of `node` is bound to, or an empty string if it is used in another way."""
        if node.type == "shorthand_property_identifier":
            return get_text(node) if get_text(node) in self._exempt_keys else ""
        while (parent := node.parent) and (
            parent.type in _WRAPPER_TYPES or parent.child_by_field_name("property") == node
        ):
            node = parent
        if parent is None:
            return ""
        if parent.type in _NAME_FIELDS and parent.child_by_field_name("value") == node:
            return get_text(parent.child_by_field_name(_NAME_FIELDS[parent.type])).strip("'\"")
        if parent.type == "arguments" and parent.parent:
            return self._find_parameter(parent.parent, _list_items(parent), node)
        return ""

    def _find_parameter(self, call: Node, arguments: list[Node], argument: Node) -> str:
        parameter_lists = self._parameter_lists.get(get_text(call.child_by_field_name("function")), [])
        if (
            call.type != "call_expression"
            or len(parameter_lists) != 1
            or any(item.type == "spread_element" for item in arguments)
        ):
            return ""
        parameters, index = _list_items(parameter_lists[0]), arguments.index(argument)
        return get_text(parameters[index].child_by_field_name("pattern")) if index < len(parameters) else ""


def _is_declaration(name: Node) -> bool:
    """An import or an export without `as` keeps the name, so it is no use either."""
    parent = name.parent
    if parent and parent.type in _SPECIFIER_TYPES:
        return parent.child_by_field_name("alias") is None
    return bool(
        parent and parent.type in _NAME_FIELDS and parent.child_by_field_name(_NAME_FIELDS[parent.type]) == name
    )


def _list_items(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]
