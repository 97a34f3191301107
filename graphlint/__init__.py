"""A linter, prover and simulator for AI-agent workflow graphs.

This module, `graphlint.model`, `graphlint.source` and `graphlint.testing` are the public API.
The imports are lazy because pytest imports this package on every run, for its plugin.
"""

lazy from graphlint.auditing.model import Audit, Reader, RecordedRun, RecordedStep
lazy from graphlint.auditing.recording import Recording
lazy from graphlint.config.errors import UsageError
lazy from graphlint.config.plugins import hookimpl, rules_in
lazy from graphlint.config.settings import Settings
lazy from graphlint.estimate import Estimate
lazy from graphlint.lint.api import LoadError, check, find_workflows, fix, load, load_all
lazy from graphlint.lint.audits import audit
lazy from graphlint.lint.compiled import from_langgraph
lazy from graphlint.lint.results import Finding, GraphResult, Result
lazy from graphlint.lint.suppressions import Ignores
lazy from graphlint.lint.workflow import Workflow
lazy from graphlint.model import (
    Dialect,
    File,
    Fix,
    Graph,
    PluginError,
    Policy,
    Problem,
    Proof,
    Reading,
    Refused,
    Related,
    Rule,
    Scope,
    Step,
    Undecided,
    rule,
)
lazy from graphlint.policy import PolicyResult
lazy from graphlint.proof import StateSpace, explore
lazy from graphlint.simulate.run import Run
lazy from graphlint.source import Edit

__version__ = "0.2.0"

__all__ = [
    "Audit",
    "Dialect",
    "Edit",
    "Estimate",
    "File",
    "Finding",
    "Fix",
    "Graph",
    "GraphResult",
    "Ignores",
    "LoadError",
    "PluginError",
    "Policy",
    "PolicyResult",
    "Problem",
    "Proof",
    "Reader",
    "Reading",
    "RecordedRun",
    "RecordedStep",
    "Recording",
    "Refused",
    "Related",
    "Result",
    "Rule",
    "Run",
    "Scope",
    "Settings",
    "StateSpace",
    "Step",
    "Undecided",
    "UsageError",
    "Workflow",
    "audit",
    "check",
    "explore",
    "find_workflows",
    "fix",
    "from_langgraph",
    "hookimpl",
    "load",
    "load_all",
    "rule",
    "rules_in",
]
