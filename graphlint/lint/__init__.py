"""Loading files, running rules on them, and applying suppressions, baselines and fixes."""
