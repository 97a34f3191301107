"""What a workflow expects of the inputs that a caller passes."""

from dataclasses import dataclass, field

from graphlint.model import File

from ..lowering.input_reads import InputRead
from ..model import TemplateSite, WorkflowDefinition, parse_boolean
from .subworkflows import Summary, get_summary


@dataclass(eq=False, repr=False)
class InputContract:
    """It includes the workflows to which the inputs are forwarded, by calls with no `input_mapping`."""

    names: dict[str, None] = field(default_factory=dict)  # declared or read
    declared_kinds: dict[str, str | None] = field(default_factory=dict)
    # These fail if the input is omitted. Each is with the workflow that contains it.
    required_reads: dict[str, list[tuple[Summary, InputRead]]] = field(default_factory=dict)
    typed_reads: dict[str, TemplateSite] = field(default_factory=dict)  # these do not use the value as a string
    is_open: bool = False  # further names may be read


def get_input_contract(file: File) -> InputContract | None:
    """Return the contract of `file`, or None if the runtime refuses it."""
    if get_summary(file).workflow is None:
        return None
    return file.get_or_build(("conductor contract", file), lambda: _build_contract(file))


def _build_contract(file: File) -> InputContract:
    contract, visited, queue = InputContract(), {file}, [(file, frozenset[str]())]
    for callee, inherited_names in queue:
        summary = get_summary(callee)
        if (workflow := summary.workflow) is None:
            contract.is_open = True
            continue
        contract.is_open |= workflow.is_partial or workflow.header["input"].text is not None
        for name, declaration in workflow.header["input"].entries():
            contract.names[name] = None
            contract.declared_kinds.setdefault(name, declaration["type"].text)
        defaulted_names = inherited_names | _collect_defaulted_names(workflow)
        for read in (read for template in summary.input_templates for read in template.iter_reads()):
            if read.name is None:
                contract.is_open = True
                continue
            contract.names[read.name] = None
            # An undeclared name beside declared ones is a finding of the callee.
            is_known = read.name in contract.declared_kinds or not workflow.header["input"].value
            if read.is_required and is_known and read.name not in defaulted_names:
                contract.required_reads.setdefault(read.name, []).append((summary, read))
            if read.is_typed:
                contract.typed_reads.setdefault(read.name, read.site)
        for call in workflow.calls:
            if call.step.definition["input_mapping"].value is None:
                contract.is_open |= call.file is None
                if call.file and call.file not in visited:
                    visited.add(call.file)
                    queue.append((call.file, defaulted_names))
    return contract


def _collect_defaulted_names(workflow: WorkflowDefinition) -> set[str]:
    return {
        name
        for name, declaration in workflow.header["input"].entries()
        if declaration["default"].value is not None or not parse_boolean(declaration["required"], True)
    }
