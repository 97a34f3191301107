# The commands with their options, and the rules, of version 0.1.0. Each must keep its name.
options:
  check: [--format, --fix, --diff, --unsafe-fixes, --fail-on, --notes, --select, --ignore, --max-steps,
    --max-unattended, --baseline, --write-baseline, -j, --jobs, -q, --quiet, --statistics, --list-files, --hook,
    --exclude, --dialect, -p, --plugin, --list-length, --reader, --ceiling, --story, -h, --help]
  simulate: [--runs, --seed, --name, --replay, -i, --interactive, --watch, --format, --exclude, --dialect, -p, --plugin,
    --list-length, --reader, --ceiling, --story, -h, --help]
  render: [--format, -o, --output, --name, --exclude, --dialect, -p, --plugin, --list-length, --reader, --ceiling,
    --story, -h, --help]
  compare: [--format, --exclude, --dialect, -p, --plugin, --list-length, --reader, --ceiling, --story, -h, --help]
  new: [-h, --help]
  rules: [-p, --plugin, --dialect, --format, -h, --help]
  lsp: [--exclude, --dialect, -p, --plugin, --list-length, --reader, --ceiling, --story, -h, --help]
rules:
  graph-plan: [accidental-step, ambiguous-dependency, approval-not-gate, compiler-cycle, compiler-ignores-gate,
    every-branch-runs, execution-mismatch, field-as-task, front-matter, idle-on-reject, ignored-nesting, implicit-order,
    inert-field, malformed-dependency, malformed-heading, missing-execution-section, missing-id, misspelt-gate,
    name-unlike-folder, no-steps, prose-dependency, reject-branch-always-runs, rejected-heading,
    resume-undoes-rejection, skill-description, swallowed-heading, unknown-annotation, untitled-step,
    user-task-not-gate]
  agent-graph: [analysis-cap, deadline, default-cap, default-label, empty-budget, idle-node, incomplete-profile,
    invalid-analyst, invalid-check, invalid-delegation, invalid-directive, invalid-over, lenient-check, no-mission,
    no-root, no-spawn-grant, not-read, odd-cap, pool-below-caps, profile-name, run-options, slice-above-pool,
    too-few-slices, undelivered-finding, unknown-edge-kind, unusable-slice]
  workflow-kit: [approval-node, changed-evidence, changed-input, conditional-edge, coverage-not-checked, draft-story,
    duplicate-edge, futile-fix, gate-record, header-line, ignored-dependency, ineffective-setting, inventory-coverage,
    last-attempt, locked-run, missing-profile-file, no-writer, nominal-coverage, open-blocker, overlooked-id,
    repeated-header, repeated-run, reserved-id, run-fingerprint, run-graph, run-history, run-state, sections,
    shared-budget, stale-reader, story-ids, task-covers, task-too-long, unfilled-template, unordered-reader,
    unordered-writers, unusable-story, validation-input]
  open-design: [bound-above-ceiling, component-capability, component-path, dead-condition, empty-stage, failing-default,
    ignored-on-failure, incomplete-oauth, incomplete-surface, invalid-until, misplaced-pipeline, missing-number,
    missing-until, never-repeats, no-own-bound, repeated-atom, second-critique, short-timeout, stray-trigger,
    unawaited-confirmation, unmeasured-signal, unscored-edit, until-without-repeat, version-dependent-atom]
  conductor: [broken-condition, broken-sub-workflow, broken-template, constant-condition, dead-route, empty-is-true,
    ends-by-limit, ignored-routing, impossible-read, include, invalid-declaration, invalid-input, invalid-limit,
    invalid-member, invalid-step, iteration-is-not-rounds, limit-too-low, misplaced-key, misplaced-limit,
    missed-condition, needs-environment, read-before-run, recursive-workflow, reserved-name, stray-assumption,
    unattended-loop, undeclared-field, undeclared-input, undeclared-tool]
  atomic: [broken-interaction-promise, channel-never-filled, conflicting-bounds, confusable-label, duplicate-edge,
    duplicate-graph-name, fan-out, invalid-channel, inventory-coverage, key-order, malformed-edge, mermaid-syntax,
    missed-condition, missing-context-file, missing-metadata, no-output-contract, phase-on-no-edge, redundant-context,
    redundant-dependency, registry-entry, schema-path, stale-bound, too-many-constraints, uncounted-bound,
    unmentioned-label]
  common: [byte-order-mark, call-cycle, dependency-cycle, duplicate-id, invalid-field, max-steps, max-unattended,
    never-finishes, syntax, unbounded-loop, undecided, unknown-ignore, unknown-key, unknown-reference, unreachable,
    unused-ignore]
