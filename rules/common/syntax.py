"""Whether a file parses, and has the fields that its format asks for."""

from collections.abc import Iterator

from graphlint import Problem, Reading, Scope, rule
from graphlint.source import Span, find_closest_match, quote_value


@rule("syntax", "error", refuses=True)
def check_syntax(reading: Reading) -> Iterator[Problem]:
    """The file cannot be parsed.

    This covers broken YAML, JSON and XML, a repeated YAML key, a second YAML document, text that is not
    UTF-8, and input past graphlint's limits. Nothing else in the file is checked until it parses.
    """
    if error := reading.error:
        yield Problem(error.span, error.message, error.help, node="")


@rule("byte-order-mark", "error", refuses=True)
def check_byte_order_mark(reading: Reading) -> Iterator[Problem]:
    """The file starts with a byte-order mark, which its runtime does not skip.

    Some Windows editors add this invisible character when they save UTF-8. YAML readers skip it, and most
    JSON readers refuse the file.
    """
    if reading.refuses_bom and reading.file.source.bom:
        message = "this file starts with a byte-order mark, so the runtime refuses it"
        yield Problem(Span(reading.file.source, 0, 0), message, "save it as UTF-8 without a BOM", node="")


@rule("invalid-field", "error", refuses=True)
def check_fields(scope: Scope) -> Iterator[Problem]:
    """A field is missing, unknown or of the wrong type, so the runtime refuses the file.

    The shapes are those of the JSON Schemas in `schemas/`, which an editor can use too.
    """
    for violation in scope.schema_violations:
        yield Problem(
            violation.place, violation.message, violation.help, fix=scope.field_fixes.get(violation.place.path)
        )


@rule("unknown-key", "warning")
def check_keys(scope: Scope) -> Iterator[Problem]:
    """A key that the runtime ignores silently, such as `flows` for `flow`.

    Where a format leaves room for keys of your own, only near misses of known keys are reported.
    """
    for place, known, near_only, consequence in scope.key_sets:
        for key, value in place.entries():
            if key in known:
                continue
            suggestion = find_closest_match(key, known, 0.8)
            if suggestion and suggestion in place.value:
                help = f"move its content to {quote_value(suggestion)}, or remove it"
            elif suggestion:
                help = f"did you mean {quote_value(suggestion)}?"
            elif near_only:
                continue
            else:
                help = consequence.help or "remove it"
            message = f"unknown key {quote_value(key)}, {consequence.effect}"
            yield Problem(value.at_key(), message, help, consequence.level)
