"""The front matter of a SKILL.md. Upstream ends it at the second `---`, even in the middle of a line."""

from typing import NamedTuple

from graphlint.model import File
from graphlint.source import Document, Place, PositionNode, Source, SourceError, Span, read_yaml

DELIMITER = "---"


class FrontMatter(NamedTuple):
    root: Place
    closing_delimiter: Span | None = None
    error: SourceError | None = None


def find_body_start(text: str) -> int:
    """Return the offset after the front matter of `text`, or 0 if it has none."""
    if not text.startswith(DELIMITER):
        return 0
    closing_start = text.find(DELIMITER, len(DELIMITER))
    return 0 if closing_start < 0 else closing_start + len(DELIMITER)


def get_front_matter(file: File) -> FrontMatter:
    """Detection and parsing share the result. Raises `SourceError` as `File.source` does."""
    return file.get_or_build((read_front_matter, file), lambda: read_front_matter(file.source))


def read_front_matter(source: Source) -> FrontMatter:
    empty_root = Document(source, None, lambda: PositionNode(source, 0, len(source.text))).root
    body_start = find_body_start(source.text)
    if not body_start:
        return FrontMatter(empty_root)
    closing = Span(source, body_start - len(DELIMITER), body_start)
    try:
        document = read_yaml(source, len(DELIMITER), closing.start, merges=True, repeated_keys=True, legacy=True)
    except SourceError as error:
        return FrontMatter(empty_root, closing, error)
    return FrontMatter(empty_root if document.data is None else document.root, closing)
