"""The pieces of names such as "P12_left_3.png" that could be a key."""

from __future__ import annotations

import re
from collections.abc import Iterator

from aner_db.audits.advice.values import Values
from aner_db.sources import arrays

_MARKS = "-_./ +:@"
_MARK, _WORD = f"[{_MARKS}]", f"[^{_MARKS}]"
_MOST_WORDS = 8
_LEAST_STEMS = 8  # among the examples


def stems(values: Values) -> Iterator[tuple[str, Values]]:
    """Each with its expression, which has one bracket and means the same to Python and to Arrow."""
    names = values.examples
    if not names or values.is_prose:
        return
    sizes = sorted(len(re.split(_MARK, name)) for name in names)
    words = min(sizes[len(sizes) // 2], _MOST_WORDS)
    expressions = [
        *(f"^(.*){(_MARK + _WORD + '*') * count}$" for count in range(1, min(words, 3))),  # all but the last
        *(f"^(?:{_WORD}*{_MARK}){{{place}}}({_WORD}+)" for place in range(words if words > 1 else 0)),
        *(f"^((?:{_WORD}*{_MARK}){{{count}}}{_WORD}*)" for count in range(1, words - 1)),  # the first
        "^([^0-9]*[0-9]+)",  # as in S01R03, which has no mark
    ]
    seen = {_shape(names)}
    for expression in expressions:
        found = [match and match[1] for match in map(re.compile(expression).search, names)]
        # Among a few examples, stems that are all distinct may still repeat, and each in its own way.
        mark = _shape(found) if len(set(found)) < 0.9 * len(names) else tuple(_varying(found))
        if len(set(found)) >= _LEAST_STEMS and mark not in seen and mark != tuple(_varying(names)):
            seen.add(mark)
            named = re.sub(r"\((?!\?)", "(?P<stem>", expression)
            [stem] = arrays.pc.extract_regex(values.texts, named).flatten()
            yield expression, Values(values.steps, [stem])


def _shape(texts: list) -> tuple:
    """Which of the texts are equal."""
    numbers: dict[str, int] = {}
    return tuple(numbers.setdefault(text, len(numbers)) for text in texts)


def _varying(texts: list) -> Iterator[tuple[str, ...]]:
    """The words of each text, without those that all have."""
    words = [re.split(_MARK, text or "") for text in texts]
    common = set.intersection(*map(set, words))
    return (tuple(word for word in own if word not in common) for own in words)
