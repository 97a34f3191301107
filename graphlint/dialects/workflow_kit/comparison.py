"""The changes to an AI Workflow Kit plan that `graphlint compare` accepts without review."""

# `verify` is not prose: it is the acceptance criterion of a node.
PROSE_KEYS = ("nodes.*.description",)
