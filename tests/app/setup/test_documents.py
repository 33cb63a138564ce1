"""Editing a settings file changes one value and nothing else."""

import json

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from buddyledger.app.setup import json_text, toml_text

GAPS = st.sampled_from(["", " ", "\n", "\n\t", "\r\n  ", ' // "a": {,\n', "/* }, */", "\n// x\n "])
KEYS = st.sampled_from(["a", "b", "c", "http://x", 'q"/*', "中"])
OBJECTS = st.recursive(
    st.sampled_from([1, None, "//", "*/", "\\", [1, {"a": 2}]]),
    lambda values: st.dictionaries(KEYS, values, max_size=3),
    max_leaves=5,
).filter(lambda value: isinstance(value, dict))


def spell(value, draw):
    if not isinstance(value, dict):
        return json.dumps(value)
    members = (
        "".join(draw(GAPS) + part for part in (json.dumps(key), ":", spell(item, draw), ""))
        for key, item in value.items()
    )
    return "{" + (",".join(members) or draw(GAPS)) + "}"


def comments(text):
    return [text.count(comment) for comment in ('// "a": {,', "/* }, */", "// x")]


@given(OBJECTS, KEYS, st.data())
@examples(max_examples=60)
def test_json_keeps_its_other_values_and_every_comment(value, key, data):
    text = data.draw(GAPS) + spell(value, data.draw) + data.draw(GAPS)
    if key not in value:
        added = json_text.put(text, (key,), {})
        added = json_text.put(added, (key, "new"), True)
        assert json_text.parse(added) == value | {key: {"new": True}}
        assert comments(added) == comments(text)
        text = json_text.remove(added, (key, "new"))
        assert json_text.parse(json_text.remove(text, (key,))) == value
    removed = json_text.remove(text, (key,))
    assert comments(removed) == comments(text)
    assert removed == text or json_text.parse(removed) == {k: value[k] for k in value if k != key}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{\n    "a": 1\n}\n', '{\n    "a": 1,\n    "b": 2\n}\n'),
        ('{\n\t"a": 1 // why\n}', '{\n\t"a": 1, // why\n\t"b": 2\n}'),
        ('{"a": 1}', '{"a": 1, "b": 2}'),
        ("{}", '{\n  "b": 2\n}'),
    ],
)
def test_json_follows_the_files_layout(text, expected):
    assert json_text.put(text, ("b",), 2) == expected
    assert json_text.remove(expected, ("b",)) == text


def test_a_comment_after_a_removed_toml_value_stays():
    text = "[otel]\na = 1\nb = 2 # mine\nc = 3\n"
    assert toml_text.remove(text, ("otel", "b")) == "[otel]\na = 1\n# mine\nc = 3\n"
