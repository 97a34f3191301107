"""The built-in readers. They are registered through the hook `graphlint_readers`."""

from ..model import Reader
from . import conductor, neutral, otlp, workflow_kit

BUILT_IN_READERS = (
    Reader("conductor", conductor.detect_format, conductor.read_runs),
    Reader("otlp", otlp.detect_format, otlp.read_runs),
    Reader("workflow-kit", workflow_kit.detect_format, workflow_kit.read_runs),
    Reader("neutral", neutral.detect_format, neutral.read_runs),
)
