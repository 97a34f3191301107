"""Reads of `workflow.input` that disagree with its declarations."""

from collections.abc import Iterator

from graphlint.analysis.expressions import Constant, Expression, walk_tree
from graphlint.analysis.value_types import ValueType
from graphlint.model import Fix, Problem, Related
from graphlint.source import Place, quote_value

from ..lowering.blocks import LoweredWorkflow
from ..model import TemplateSite, parse_boolean
from ..syntax.nodes import ListLiteral
lazy from . import edits

_ZERO_VALUES = {"string": "''", "number": "0", "boolean": "false", "array": "[]", "object": "{}"}


def find_reads_without_declarations(lowered: LoweredWorkflow) -> Iterator[Problem]:
    """Report the first unguarded read of each input, if the workflow declares none."""
    root, reported = lowered.workflow.root, set()
    # `invalid-field` reports declarations that are misplaced or misspelled.
    if lowered.workflow.header["input"].value or root["input"].exists or lowered.workflow.header["inputs"].exists:
        return
    for read in (read for template in lowered.input_templates for read in template.iter_reads()):
        if read.name and read.is_required and read.name not in reported:
            reported.add(read.name)
            message = f"{quote_value(read.name)} is not a declared input, so a run that omits it fails here"
            is_documented = f"--input {read.name}=" in root.document.source.text
            help = "declare it under 'workflow.input'"
            yield Problem(read.site.find_position(), message, help, "note" if is_documented else "warning")


def find_ineffective_defaults(lowered: LoweredWorkflow) -> Iterator[Problem]:
    fallbacks_by_name: dict[str, list[tuple[TemplateSite, Expression]]] = {}
    for template in lowered.input_templates:
        for read, fallback in template.iter_fallbacks():
            fallbacks_by_name.setdefault(read.path[2], []).append((template.get_site(read), fallback))
    templates = lowered.input_templates if fallbacks_by_name else ()
    tested_names = {read.name for item in templates for read in item.iter_reads() if read.is_required and read.is_typed}
    for name, fallbacks in fallbacks_by_name.items():
        declaration = lowered.workflow.header["input"][name]
        zero_value = _ZERO_VALUES.get(declaration["type"].text or "")
        if not zero_value or parse_boolean(declaration["required"], True) or declaration["default"].value is not None:
            continue
        ineffective = [(site, fallback) for site, fallback in fallbacks if not _is_empty(fallback, zero_value)]
        if not ineffective:
            continue
        site, fallback = ineffective[0]
        # A declared default is no template, and applies to every read, also to a test for an omitted input.
        is_literal = all(isinstance(node, (Constant, ListLiteral)) for node in walk_tree(fallback))
        if is_literal and name not in tested_names and all(other == fallback for _, other in fallbacks):
            help, fix = "put the fallback in the 'default' of the input", _build_default_fix(declaration, fallback)
        else:
            help, fix = f"write 'workflow.input.{name} or FALLBACK', which also replaces a given {zero_value}", None
        message = f"this fallback never applies: an omitted optional {quote_value(name)} is {zero_value}"
        related = [Related(declaration.at_key(), "declared here with no 'default'")]
        yield Problem(site.find_position(), message, help, related=related, fix=fix)


def _is_empty(fallback: Expression, zero_value: str) -> bool:
    if isinstance(fallback, Constant):
        return not fallback.value or str(fallback.value).lower() == zero_value
    is_empty_mapping = getattr(fallback, "name", None) == "Dict"
    return (isinstance(fallback, ListLiteral) or is_empty_mapping) and not fallback.operands


def _build_default_fix(declaration: Place, fallback: Expression) -> Fix | None:
    if not isinstance(fallback, Constant) or not ValueType(declaration["type"].text).accepts_value(fallback.value):
        return None
    if declaration["default"].exists or not edits.is_editable(declaration):
        return None
    return Fix(
        "declare it as the default", lambda: [edits.add_entry(declaration, "default", fallback.value)], safe=False
    )
