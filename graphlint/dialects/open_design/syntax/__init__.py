"""The `until` language: its signals, its parser and its evaluation."""
