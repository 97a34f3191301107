"""Random damage to text and to JSON values."""

import json
import os
import re

from tests.examples import CASES

SEEDS = int(os.environ.get("GRAPHLINT_FUZZ_SEEDS", 600))
UNUSUAL_TOKENS = (
    *("null", "true", "0", "-1", "1.5", "1e999", "9" * 30, '""', '" "', "[]", "{}", "[[]]", "[null]", '{"a": 1}'),
    *('"é\U0001f600"', '"\\ud800"', '"\\u0000"', '"../x"', '"__handoff"', '"$end"', '"{{"', ".nan", "*a", "&a b"),
)
SCALAR = re.compile(r""""[^"\n]*"|'[^'\n]*'|\[[^][\n]*\]|\{[^{}\n]*\}|[\w$.-]+""")
UNUSUAL_VALUES = (
    *(None, True, False, 0, 1, -1, 2.5, 1e-320, 1e15, 1e308, 2**63, 10**400, float("nan"), float("inf")),
    *("", " ", "x", "-", "*", "::", "a:b", "a|b", "$end", "../x", "/", "[", "!", "\\", "\0", "\n", "\x1b[31m"),
    *("é\U0001f600", "\ud800", "²", "9" * 5000, [], [[]], [{}], [None], ["x"], [1], {}, {"id": {}}, {"": ""}),
)


def damage_text(text, random):
    if not text:
        return text
    lines = text.splitlines(keepends=True)
    line, other, offset = random.randrange(len(lines)), random.randrange(len(lines)), random.randrange(len(text))
    scalars = list(SCALAR.finditer(text))
    match random.randrange(12):
        case 0:
            return text[:offset]
        case 1:
            return (
                text[:offset]
                + random.choice("\"'`[]{}()<>|:,#-*&\\\t\r\n\0\u2028")
                + text[offset + random.randrange(2) :]
            )
        case 2 | 3:
            del lines[line : line + random.choice((1, 1, 2, 5))]
        case 4:
            lines[line:line] = lines[line : line + random.choice((1, 2, 5))]
        case 5:
            lines[line], lines[other] = lines[other], lines[line]
        case choice if scalars:
            start, end = random.choice(scalars).span()
            return (
                text[:start] + (random.choice(scalars)[0] if choice < 9 else random.choice(UNUSUAL_TOKENS)) + text[end:]
            )
    return "".join(lines)


def iter_slots(value):
    """Yield each container in `value` with each of its keys or indices."""
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_slots(value[key])


def damage_json(data, random):
    """Return a copy of the list or dictionary `data` with one to three changes."""
    data = copy_json(data)
    for _ in range(random.choice((1, 1, 2, 3))):
        if slots := list(iter_slots(data)):
            damage_slot(*random.choice(slots), slots, random)
    return data


def damage_slot(container, key, slots, random):
    match random.randrange(10):
        case 0 | 1:
            del container[key]
        case 2 if isinstance(container, list):
            container.insert(random.randrange(len(container)), copy_json(container[key]))
        case 2:
            container[damage_text(key, random)] = container.pop(key)
        case 3 | 4:
            # A value from the same key elsewhere has the right type, so it reaches the code behind the validation.
            container[key] = copy_json(random.choice([other[key] for other, other_key in slots if other_key == key]))
        case 5 | 6 if isinstance(container[key], str):
            container[key] = damage_text(container[key], random)
        case _:
            container[key] = copy_json(random.choice(UNUSUAL_VALUES))


def copy_json(value):
    return json.loads(json.dumps(value))


def damage_document(data, random, serialize=json.dumps):
    """Return the text of `data`, with damage to either its values or its syntax."""
    if random.random() < 0.25:
        return damage_text(serialize(data), random)
    return serialize(damage_json(data, random))


def damage_files(files, random):
    files = dict(files)
    for _ in range(random.choice((1, 1, 2, 3))):
        name = random.choice(sorted(files))
        files[name] = damage_text(files[name], random)
    return files


def choose_case_files(random, cases=CASES):
    return random.choice([case for case in cases if any(case.files.values())]).files
