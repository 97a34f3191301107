"""Seeded fuzz tests of every parser and reader. `GRAPHLINT_FUZZ_SEEDS=20000` makes a long run."""
