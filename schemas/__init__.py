"""The JSON Schemas of the built-in dialects. Editors can use the same files."""

from pathlib import Path

DIRECTORY = Path(__file__).parent
