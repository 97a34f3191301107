# `always_run`: pre-commit never passes a deleted file, and the callers of a deleted graph must be checked.
# `stages`: without it, a hook runs again for each installed git hook, such as commit-msg.
- id: graphlint
  name: graphlint
  description: Lint AI-agent workflow graphs, and prove a bound on the length of a run.
  entry: graphlint check --hook
  args: [--]
  language: python
  language_version: python3.15
  types: []
  types_or: [file, symlink]
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
  always_run: true
  require_serial: true

- id: graphlint-fix
  name: graphlint (fix)
  description: Apply graphlint's safe fixes, then lint.
  entry: graphlint check --hook --fix
  args: [--]
  language: python
  language_version: python3.15
  types: []
  types_or: [file, symlink]
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
  always_run: true
  require_serial: true
