"""The proved figures of the graphs that scheduler 0.5.0 ships, for routers that launch them."""

from graphlint.model import UnattendedSegments, WithCalls


def _summarize_proved(max_steps: int, stretches: UnattendedSegments) -> WithCalls:
    return WithCalls("proved", max_steps, stretches.longest, True, segments=stretches)


def _summarize_gated(stretches: UnattendedSegments) -> WithCalls:
    return WithCalls("gated", None, stretches.longest, True, segments=stretches)


BUILT_IN_GRAPHS = frozendict(
    {
        "adopt-with-docs": _summarize_proved(2, UnattendedSegments(2, 2, 2, 2)),
        "arch-review": _summarize_proved(4, UnattendedSegments(4, 4, 4, 4)),
        "graph-generate": _summarize_proved(11, UnattendedSegments(7, 1, 7, None)),
        "graph-maintain": _summarize_proved(12, UnattendedSegments(7, 1, 7, None)),
        "openspec-apply": _summarize_proved(8, UnattendedSegments(8, 8, 8, 8)),
        "e2e-minimal": _summarize_gated(UnattendedSegments(1, 1, 1, None)),
        "estate-maintain": _summarize_gated(UnattendedSegments(5, 1, 5, None)),
        "release-prep": _summarize_gated(UnattendedSegments(1, 1, 1, None)),
        # The review loop of openspec-engineer has no bound, and the other three launch that graph.
        **dict.fromkeys(
            ("openspec-engineer", "spec-implement", "arch-review-loop", "first-principles-dev"), WithCalls("unbounded")
        ),
    }
)
