"""The contract between the `input_mapping` of a call and the inputs of its sub-workflow."""

from collections.abc import Iterator

from graphlint.analysis.expressions import And, Compare, Conditional, Constant, Expression, Not, Opaque, Or
from graphlint.analysis.value_types import ValueType
from graphlint.model import Fix, Problem, Related
from graphlint.source import Edit, Place, find_closest_match, format_list, quote_value
lazy from graphlint.source.editing import replace_value

from ..lowering.symbols import SymbolTable
from ..model import SubworkflowCall, TemplateSite, get_known_string
from ..proof.arguments import SpecializedCallee, convert_argument
from ..proof.contracts import InputContract, get_input_contract
from ..syntax.nodes import DEFAULT_FILTERS, Body, Filter, IsTest, ListLiteral, MethodCall, ParseError, PathRead, RawText
lazy from . import edits

_NON_STRING_KINDS = ("boolean", "number", "array", "object")
# These filters keep the Python literal that their operand renders as.
_TRANSPARENT_FILTERS = (*DEFAULT_FILTERS, "list", "sort", "string", "trim", "select", "reject", "unique", "reverse")
_EXAMPLE_STRINGS = {"boolean": "False", "array": "['a']", "object": "{'a': 1}"}


def _iter_contracts(symbols: SymbolTable) -> Iterator[tuple[SubworkflowCall, Place, InputContract]]:
    for call in symbols.workflow.calls:
        mapping = call.step.definition["input_mapping"]
        if call.file and isinstance(mapping.value, dict | None) and (contract := get_input_contract(call.file)):
            yield call, mapping, contract


def _find_unknown_arguments(mapping: Place, contract: InputContract) -> dict[str, str | None]:
    """Return each key of `mapping` that the callee does not know, with the omitted input that it resembles."""
    omitted_names = [name for name in contract.names if not mapping[name].exists]
    intended_names = {}
    for key, _ in mapping.entries():
        if key not in contract.names:
            intended_names[key] = name = find_closest_match(str(key), omitted_names)
            if name:
                omitted_names.remove(name)  # renaming a second key to it would make a duplicate
    return intended_names


def _find_failing_reads(symbols: SymbolTable, mapping: Place, contract: InputContract) -> dict[str, TemplateSite]:
    """Return a read of each omitted input, unless the constant arguments of `mapping` rule all of them out."""
    is_forwarding = mapping.value is None
    arguments = symbols.workflow.header["input"] if is_forwarding else mapping
    callees: dict[int, SpecializedCallee] = {}  # by id of the summary
    sites = {}
    for name, reads in contract.required_reads.items():
        for summary, read in () if arguments[name].exists else reads:
            if id(summary) not in callees:
                callees[id(summary)] = SpecializedCallee(summary, arguments, is_forwarding)
            if callees[id(summary)].may_evaluate(read):
                sites[name] = read.site
                break
    return sites


def find_missing_arguments(symbols: SymbolTable) -> Iterator[Problem]:
    for call, mapping, contract in _iter_contracts(symbols):
        is_forwarding = mapping.value is None
        missing_names = _find_failing_reads(symbols, mapping, contract)
        for key, intended_name in _find_unknown_arguments(mapping, contract).items():
            if intended_name in missing_names:
                site = missing_names.pop(intended_name)
                message = f"{quote_value(call.name)} requires the input {quote_value(intended_name)}"
                problem = _explain_misspelling(mapping[key], f"{message}; got {quote_value(key)}", intended_name)
                yield problem._replace(related=[Related(site.find_position(), "it is read here")])
        if not missing_names:
            continue
        names, related = (
            format_list(missing_names),
            [Related(next(iter(missing_names.values())).find_position(), "it is read here")],
        )
        message = f"this call does not pass {names}, which {quote_value(call.name)} requires and reads"
        if is_forwarding:
            help = f"declare {names} under 'workflow.input', which a call forwards, or add an 'input_mapping'"
            yield Problem(call.step.definition["workflow"], message, help, "warning", related=related)
        else:
            yield Problem(mapping.at_key(), message, f"add {names} to 'input_mapping'", related=related)


def find_unknown_arguments(symbols: SymbolTable) -> Iterator[Problem]:
    for call, mapping, contract in _iter_contracts(symbols):
        missing_names = _find_failing_reads(symbols, mapping, contract)
        for key, intended_name in _find_unknown_arguments(mapping, contract).items():
            message = f"{quote_value(call.name)} neither declares nor reads the input {quote_value(key)}"
            if contract.is_open or intended_name in missing_names:
                continue
            if intended_name:
                yield _explain_misspelling(mapping[key], message, intended_name)
            else:
                inputs = f"the inputs are {format_list(contract.names)}" if contract.names else "it has no inputs"
                yield Problem(mapping[key].at_key(), message, f"read it there, or remove it; {inputs}")


def _explain_misspelling(argument: Place, message: str, intended_name: str) -> Problem:
    key, fix = argument.at_key(), None
    if edits.is_editable(argument) and intended_name.isidentifier():
        fix = Fix(f"rename it to {quote_value(intended_name)}", lambda: [Edit(key.span(), intended_name)], safe=False)
    return Problem(key, message, f"did you mean {quote_value(intended_name)}?", fix=fix)


def find_mistyped_arguments(symbols: SymbolTable) -> Iterator[Problem]:
    for call, mapping, contract in _iter_contracts(symbols):
        for name, argument in mapping.entries():
            if name in contract.typed_reads and get_known_string(argument):
                declared_kind, site = contract.declared_kinds.get(name), contract.typed_reads[name]
                if problem := _check_argument(argument, declared_kind, call, symbols):
                    yield problem._replace(
                        related=[Related(site.find_position(), "this use needs the value, not its string")]
                    )


def _check_argument(
    argument: Place, declared_kind: str | None, call: SubworkflowCall, symbols: SymbolTable
) -> Problem | None:
    """The runtime renders `argument`, and converts the string only if it is JSON."""
    try:
        root = symbols.parse_template(argument.value)
    except ParseError:
        return None
    subject = f"{quote_value(call.name)} receives {quote_value(argument.key)} as"
    if declared_kind in _NON_STRING_KINDS and (text := _find_mistyped_text(root, declared_kind)):
        message = f"{subject} {_describe_text(text)}; expected type {quote_value(declared_kind)}"
        if declared_kind == "boolean" and text.lower() in ("true", "false"):
            replacement = text.lower() if argument.value.strip() == text else None
            return _build_problem(argument, message, "write 'true' and 'false' in lower case", replacement)
        return Problem(argument, message, "write the value as JSON")
    kind = _infer_python_literal(root, symbols, call.stage.definition["as"].text)
    if kind is None or declared_kind not in (kind, None):
        return None
    message = f"{subject} a string such as {_EXAMPLE_STRINGS[kind]!r}"
    if kind == "boolean":
        message += ", which is true and is not '== false' (before Conductor 0.1.60)"
    else:
        message += f", which is not JSON; expected type {quote_value(kind)}"
    # `json` would put quotes around a string, so that it still arrives as one.
    has_string = _may_be_string(root)
    if has_string and kind != "boolean":
        return Problem(argument, message, "make no alternative a string, and render it as in '{{ (value) | json }}'")
    filter_name = "lower" if has_string else "json"
    expression = edits.extract_expression(argument.value)
    replacement = expression and f"{{{{ ({expression}) | {filter_name} }}}}"
    return _build_problem(
        argument, message, f"render it as JSON, as in '{{{{ (value) | {filter_name} }}}}'", replacement
    )


def _may_be_string(node: Expression) -> bool:
    match node:
        case Body():
            return any(map(_may_be_string, node.list_visible_parts()))
        case And() | Or() | Conditional():
            return any(map(_may_be_string, node.operands[-2:]))
        case Filter(operands, name) if name in DEFAULT_FILTERS:
            return any(map(_may_be_string, operands[:2]))
        case Filter(name="string" | "trim") | Constant(str()):
            return True
    return False


def _build_problem(argument: Place, message: str, help: str, replacement: str | None) -> Problem:
    fix = None
    if replacement and edits.is_editable_string(argument):
        fix = Fix(f"write {quote_value(replacement)}", lambda: [replace_value(argument, replacement)], safe=False)
    return Problem(argument, message, help, fix=fix)


def _describe_text(text: str) -> str:
    return (
        f"the string {quote_value(text)}" if convert_argument(text) is text else f"the JSON value {quote_value(text)}"
    )


def _find_mistyped_text(node: Expression, kind: str) -> str | None:
    """Return a literal string that `node` can render, and that does not convert to `kind` or to null."""
    match node:
        case Body() if len(parts := node.list_visible_parts()) == 1:
            return _find_mistyped_text(parts[0], kind)
        case Conditional():
            return _find_mistyped_text(node.if_true, kind) or _find_mistyped_text(node.if_false, kind)
        case RawText(text) | Constant(str(text)):
            value = convert_argument(text)
            is_bit = kind == "boolean" and value in (0, 1)
            return None if is_bit or ValueType(kind, is_nullable=True).accepts_value(value) else text.strip()
    return None


def _infer_python_literal(node: Expression, symbols: SymbolTable, item_name: str | None) -> str | None:
    """Return the type of `node` if it renders as a Python literal that is not JSON, such as `False` or `['a']`."""
    match node:
        case Body() if len(parts := node.list_visible_parts()) == 1:
            return _infer_python_literal(parts[0], symbols, item_name)
        case Compare() | Not() | IsTest() | Constant(bool()):
            return "boolean"
        case Or(And(_, value), fallback):  # `test and value or fallback` never renders `test`
            return _infer_python_literal(Or(value, fallback), symbols, item_name)
        case And() | Or() | Conditional():
            left, right = (_infer_python_literal(operand, symbols, item_name) for operand in node.operands[-2:])
            return right or left
        case Filter((operand, *_), name) if name in _TRANSPARENT_FILTERS:
            return _infer_python_literal(operand, symbols, item_name)
        case MethodCall(name="startswith" | "endswith"):
            return "boolean"
        case MethodCall(name="split"):
            return "array"
        case ListLiteral(items) if any(isinstance(item, Constant) and isinstance(item.value, str) for item in items):
            return "array"
        case Opaque(entries, "Dict") if entries:
            return "object"
        case PathRead(("workflow", "input", name)) if (
            symbols.workflow.header["input"][name]["items"]["type"].text == "number"
        ):
            return None
        case PathRead(path) if path[0] != item_name:
            value_type = symbols.get_type(path)
            has_number_items = value_type.item_type is not None and value_type.item_type.kind == "number"
            return value_type.kind if value_type.kind in _EXAMPLE_STRINGS and not has_number_items else None
    return None
