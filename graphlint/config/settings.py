"""The resolved settings of one file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from graphlint.model import LEVELS, Level
lazy from graphlint.model import Policy

# Each name is a rule, a settings key and a flag; with underscores it is a field of `Settings` and `RunOptions`.
BUDGET_RULES = ("max-steps", "max-unattended", "max-cost")
POLICY_RULES = ("policy-violation", "policy-undecided", "invalid-policy")
SETTINGS_FILE_NAMES = ("graphlint.toml", "pyproject.toml")  # in order of precedence

# A `NamedTuple` evaluates its annotations, but not the value of an alias, so the import stays lazy.
type Policies = Sequence[Policy]


def to_field_name(key: str) -> str:
    return key.replace("-", "_")


class Settings(NamedTuple):
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    levels: Mapping[str, Level] = frozendict()
    max_steps: int | None = None
    max_unattended: int | None = None
    max_cost: float | None = None  # in USD
    probabilities: Mapping[str, float] = frozendict()  # by `NODE:MOVE`
    costs: Mapping[str, Mapping[str, float]] = frozendict()  # by node, and then by unit
    policies: Policies = ()
    dialects: Sequence[str] = ()
    baseline: Path | None = None
    fail_on: Level = "warning"
    options: Mapping[str, Any] = frozendict()
    enforced: Sequence[str] = ()  # the budget rules set on the command line, which no setting can weaken

    def enables(self, rule: str) -> bool:
        """Return whether `rule` is reported. Neither `select` nor `ignore` hides a budget or a policy that is set."""
        is_selected = not self.select or rule in self.select
        return (is_selected and rule not in self.ignore) or self.is_requested(rule)

    def is_enforced(self, rule: str) -> bool:
        """Return whether no setting can disable `rule` or lower its level."""
        return rule in self.enforced or self.has_policy_rule(rule)

    def is_requested(self, rule: str) -> bool:
        """Return whether `rule` checks a budget or a policy that is set."""
        return self.has_budget(rule) or self.has_policy_rule(rule)

    def has_policy_rule(self, rule: str) -> bool:
        return bool(self.policies) and rule in POLICY_RULES

    def has_budget(self, rule: str) -> bool:
        return rule in BUDGET_RULES and getattr(self, to_field_name(rule)) is not None

    def get_level(self, rule: str, default: Level) -> Level:
        return default if self.is_enforced(rule) else self.levels.get(rule, default)

    def is_failing(self, level: Level) -> bool:
        return LEVELS.index(level) <= LEVELS.index(self.fail_on)

    def apply_changes(self, changes: Mapping[str, Any]) -> Settings:
        """Merge `ignore` and the tables, and replace the other fields. `select` cancels an earlier ignore."""
        still_ignored = [rule for rule in self.ignore if rule not in changes.get("select", ())]
        return self._replace(**changes)._replace(
            ignore=(*still_ignored, *changes.get("ignore", ())),
            levels={**self.levels, **changes.get("levels", {})},
            probabilities={**self.probabilities, **changes.get("probabilities", {})},
            costs={**self.costs, **changes.get("costs", {})},
            options={**self.options, **changes.get("options", {})},
        )
