"""Which dialect a file belongs to."""

from collections.abc import Sequence

from graphlint.config.resolver import SettingsResolver
from graphlint.model import Detection, Dialect, File

from .prefilter import KeywordPrefilter


class DialectDetector:
    def __init__(self, dialects: Sequence[Dialect], settings: SettingsResolver) -> None:
        self._dialects, self._settings = dialects, settings
        self.prefilter = KeywordPrefilter(dialects)
        self.suffixes = self.prefilter.suffixes
        self._detected: dict[File, Detection | None] = {}

    def detect_dialect(self, file: File) -> Detection | None:
        if file not in self._detected:
            self._detected[file] = self._find_claim(file)
        return self._detected[file]

    def _find_claim(self, file: File) -> Detection | None:
        """A format-specific claim takes precedence over a general one, which counts only for a named file."""
        general_claim = None
        for dialect in self._list_candidates(file):
            claim = dialect.claim(file)
            if claim and not claim.general:
                return Detection(dialect.name, claim)
            if claim and file.named and not general_claim:
                general_claim = Detection(dialect.name, claim)
        return general_claim

    def _list_candidates(self, file: File) -> list[Dialect]:
        candidates = self.prefilter.find_candidates(str(file.path), file.raw)
        if file.named:
            return candidates + [dialect for dialect in self._dialects if dialect not in candidates]
        enabled_names = self._settings.resolve(file.path).dialects
        return [dialect for dialect in candidates if not enabled_names or dialect.name in enabled_names]
