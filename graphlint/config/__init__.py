"""Run options, settings files, plugins and path patterns."""
