"""The languages that hold plans: Markdown, as each reader of a SKILL.md parses it, and XML."""
