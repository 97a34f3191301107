"""Classification of the step references in a SKILL.md, so that each defect is reported once, at its cause."""

from collections import Counter

from ..model import AUDITOR, COMPILER, INGESTER, DependencyItem, SkillPlan, normalize_reference, slugify_name
from ..syntax.sections import StepReference


class ReferenceClassifier:
    def __init__(self, plan: SkillPlan) -> None:
        self._plan = plan
        self._ingester_title_counts = Counter(slugify_name(section.title.text) for section in plan.sections[INGESTER])
        self._compiler_name_counts = Counter(section.name for section in plan.sections[COMPILER])
        # By reader: the names that it fails to resolve only because of a defective heading, with that heading's offset.
        self._lost_names: dict[str, dict[str, int]] = {AUDITOR: {}, INGESTER: {}, COMPILER: {}}
        corrupted_offsets = {section.offset for section in plan.compiled.corrupting_annotations}
        # The compiler ends a list in brackets at the inner `]`, and keeps the outer one in the step's name.
        for section in plan.compiled.sections:
            if section.dependency_list and section.dependency_list.text.startswith("["):
                corrupted_offsets.add(section.offset)
        for heading in plan.headings:
            readers = plan.list_losing_readers(heading)
            if heading.offset in corrupted_offsets:
                readers.append(COMPILER)
            for reader in readers:
                self._lost_names[reader].update(dict.fromkeys(heading.list_reference_keys(), heading.offset))

    def classify_references(self) -> None:
        """Fill in the unresolved, ambiguous and punctuation items of the plan."""
        plan = self._plan
        for item in self._collect_items():
            references = item.references.items()
            failing_readers = [reader for reader, reference in references if self._is_unknown_name(reader, reference)]
            if failing_readers:
                plan.unresolved_items.append((item, failing_readers))
            elif self._is_ambiguous(item):
                plan.ambiguous_items.append(item)
        for section in plan.sections[plan.reader]:
            if section.on_reject and self._is_unknown_name(plan.reader, section.on_reject):
                plan.unresolved_reject_targets.append(section.on_reject.token)

    def _collect_items(self) -> list[DependencyItem]:
        by_offset: dict[int, DependencyItem] = {}
        for reader in self._plan.readers:
            for section in self._plan.sections[reader]:
                for reference in section.references:
                    item = by_offset.setdefault(reference.token.start, DependencyItem(reference.token, {}))
                    item.references[reader] = reference
        return [by_offset[offset] for offset in sorted(by_offset)]

    def _is_unknown_name(self, reader: str, reference: StepReference) -> bool:
        """Return whether `reference` is unresolved with no other cause. Another cause is recorded in the plan."""
        if reference.target:
            return False
        text = reference.token.text
        if reader != COMPILER and "\n#" in text:
            return False  # an unclosed list, which extends over the next heading
        lost_offset = self._lost_names[reader].get(normalize_reference(text))
        if reader == INGESTER:
            return text.lower() != "none" and lost_offset is None
        if reader == COMPILER and (text.lower() in ("", "none") or text.startswith("[")):
            self._plan.punctuation_items.append(reference.token)
            return False
        if lost_offset is not None:
            self._plan.referenced_lost_offsets.add(lost_offset)
        return lost_offset is None

    def _is_ambiguous(self, item: DependencyItem) -> bool:
        if len({target.offset for target in item.targets}) > 1:
            return True
        for reader, (_, target, is_by_name) in item.references.items():
            if not (target and is_by_name):
                continue
            if reader == INGESTER and self._ingester_title_counts[slugify_name(target.title.text)] > 1:
                return True
            if reader == COMPILER and self._compiler_name_counts[target.id] > 1:
                return True
        return False
