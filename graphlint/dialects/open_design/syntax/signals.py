"""The signals that an `until` can read. A plugin cannot add to them."""

# None is an absent signal, for which every comparison is false.
type Value = float | bool | None
type SignalValues = tuple[tuple[str, Value], ...]

ITERATIONS = "iterations"
SCORE = "critique.score"
CONFIRMED = "user.confirmed"
MIN_SCORE, MAX_SCORE = 0, 5

# The signals that a pass can report, each with its value if no atom of the stage emits it.
DEFAULT_VALUES: frozendict[str, Value] = frozendict(
    {SCORE: 4, "preview.ok": True, CONFIRMED: True, "build.passing": None, "tests.passing": None}
)
SIGNALS = (*DEFAULT_VALUES, ITERATIONS)
BOOLEAN_SIGNALS = frozenset(DEFAULT_VALUES) - {SCORE}
VERSION_DEPENDENT_SIGNALS = ("a11y.passing", "a11y.violations")
# The daemon looks up a signal with JavaScript's `in`, so these parse as numeric signals that are always absent.
PROTOTYPE_NAMES = frozenset(
    {
        *("constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString"),
        *("valueOf", "__defineGetter__", "__defineSetter__", "__lookupGetter__", "__lookupSetter__", "__proto__"),
    }
)
