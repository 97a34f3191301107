"""The atoms and capabilities that the daemon knows. A plugin cannot add to them."""

from ..syntax.signals import SCORE

CRITIC = "critique-theater"
EDITING_ATOMS = ("patch-edit", "file-edit", "file-write")
ATOMS = (
    *("discovery-question-form", "direction-picker", "todo-write", "research-search", "connector"),
    *("file-read", *EDITING_ATOMS, "media-image", "media-video", "media-audio", "live-artifact", CRITIC),
    *("code-import", "design-extract", "figma-extract", "token-map", "rewrite-plan"),
    *("build-test", "diff-review", "handoff"),
)
# Differences between versions of the daemon.
ADDED_ATOMS = ("visual-validation", "a11y-audit")
REMOVED_ATOMS = ("direction-picker",)
# By atom. The usual source of each signal is first.
EMITTED_SIGNALS: frozendict[str, tuple[str, ...]] = frozendict(
    {
        CRITIC: (SCORE,),
        "live-artifact": ("preview.ok",),
        "build-test": ("build.passing", "tests.passing", SCORE),
        "visual-validation": ("preview.ok", SCORE),
    }
)

CAPABILITIES = ("prompt:inject", "fs:read", "fs:write", "mcp", "subprocess", "bash", "network", "connector")
# The daemon derives these, and `mcp:NAME`, from the rest of a manifest. Its loader warns if they are declared.
DERIVED_CAPABILITIES = (
    "pipeline:*",
    "genui:*",
    "genui:form",
    "genui:choice",
    "genui:confirmation",
    "genui:oauth-prompt",
)
COMPONENT_CAPABILITY = "genui:custom-component"
