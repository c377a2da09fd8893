import csv
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aner_db as ad
from aner_db.examples import Example, build_examples

BOS, EOS, A, B = 1, 2, 10, 11


def documents(*ids, **options):
    return ad.load({"tokens": list(ids)}, **options)


def test_the_worked_fixture(fixtures):
    with (fixtures / "next_token_examples.csv").open() as file:
        expected = [
            Example(
                name, int(position), tuple(map(int, context.split())), int(start), int(length), int(target)
            )
            for name, position, context, start, length, target in list(csv.reader(file))[1:]
        ]
    assert build_examples("doc-1", [BOS, A, B, EOS], 2, bos=BOS, eos=EOS) == expected and len(expected) == 3


def test_short_documents():
    assert build_examples("d", [], 3, bos=BOS, eos=EOS) == []
    assert [(e.context, e.target) for e in build_examples("d", [BOS, A, EOS], 3)] == [
        ((BOS,), A),
        ((BOS, A), EOS),
    ]
    with pytest.raises(ad.InputError, match='"d" has one ID'):
        build_examples("d", [BOS], 3)


@pytest.mark.parametrize(
    ("width", "context"), [(2, (A, A)), (3, (BOS, A, A)), (4, (BOS, A, A)), (10**30, (BOS, A, A))]
)
def test_position_bounds_a_context_and_equality_does_not(width, context):
    ids = [BOS, A, A, A, EOS]
    assert build_examples(0, ids, width)[2] == Example(0, 3, context, 3 - len(context), len(context), A)
    assert documents(ids).examples("tokens", width=width)[2].context == context and ids == [BOS, A, A, A, EOS]


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        ([A, B, EOS], {"bos": BOS}, "does not start"),
        ([BOS, A, B], {"eos": EOS}, "does not end"),
        ([BOS, A, BOS, EOS], {"bos": BOS}, "away from its place.\n.*position 2"),
        ([EOS, A, EOS], {"eos": EOS}, "away from its place"),
        ([BOS, BOS, BOS], {"bos": BOS, "eos": BOS}, "away from its place"),
        ([1, -2], {}, "outside"),
        ([1, 2**63], {}, "64-bit|outside"),
        ([1, 2.5], {}, "integers"),
        ([1, True], {}, "integers"),
        ("ab", {}, "integers"),
        ([[1], [2, 3]], {}, "integers"),
        ([1, 2], {"width": 0}, "width"),
        ([1, 2], {"bos": "<s>"}, "bos"),
    ],
)
def test_bad_documents(ids, options, message):
    with pytest.raises(ad.InputError, match=message):
        build_examples("d", ids, **{"width": 2, **options})


def test_one_id_may_be_both_boundaries():
    assert len(build_examples("d", [0, A, 0], 2, bos=0, eos=0)) == 2


def test_no_context_crosses_a_document():
    examples = documents([1, 2, 3, 4], [5, 6, 7]).examples("tokens", width=2)
    assert len(examples) == 5 and examples[3] == examples[-2] == Example(1, 1, (5,), 0, 1, 6)
    with pytest.raises(IndexError):
        examples[5]


@pytest.mark.parametrize("ids", [[5, 65535, 65536, 70000], [5, 2**31, 2**63 - 1, 0]])
def test_large_ids_read_back_unchanged(ids):
    examples = documents(ids).examples("tokens", width=3)
    tokens, offsets, targets = examples.arrays()
    assert [*examples[2].context, examples[2].target] == [*tokens[offsets[2] :], targets[2]] == ids


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.integers(0, 9), max_size=30).filter(lambda ids: len(ids) != 1), min_size=1, max_size=6
    ),
    st.integers(1, 12),
    st.integers(1, 40),
)
def test_lazy_examples_and_their_batches_equal_plain_slices(ids, width, size):
    expected = [
        Example(f"d{d}", t, tuple(doc[max(0, t - width) : t]), max(0, t - width), min(t, width), doc[t])
        for d, doc in enumerate(ids)
        for t in range(1, len(doc))
    ]
    examples = documents(*ids, id=[f"d{d}" for d in range(len(ids))]).examples("tokens", width=width)
    assert (
        list(examples)
        == expected
        == [e for d, doc in enumerate(ids) for e in build_examples(f"d{d}", doc, width)]
    )
    assert examples.to_arrow().to_pylist() == [asdict(e) | {"context": list(e.context)} for e in expected]
    seen = []
    for batch in examples.batches(size, seed=3):
        tokens, offsets, targets = batch.arrays()
        contexts = [tuple(part.tolist()) for part in np.split(tokens, offsets[1:-1])]
        assert list(zip(contexts, targets, strict=True)) == [(e.context, e.target) for e in batch]
        seen += batch
    assert sorted(seen, key=lambda e: (e.document_id, e.target_position)) == expected


@pytest.mark.parametrize("largest", [255, 2**16, 2**63 - 1])
@pytest.mark.parametrize(("length", "width"), [(200, 3), (200, 300), (700, 256)])
def test_narrow_storage_changes_no_id_or_length(largest, length, width):
    ids = [largest - place % 200 for place in range(length)]
    tokens, offsets, targets = documents(ids, ids).examples("tokens", width=width).arrays()
    contexts = [ids[max(0, t - width) : t] for t in range(1, length)] * 2
    assert [part.tolist() for part in np.split(tokens, offsets[1:-1])] == contexts
    assert targets.tolist() == ids[1:] * 2 and tokens.dtype == offsets.dtype == targets.dtype == np.int64


def test_columns_that_hold_no_ids():
    for view, options, message in [
        (documents("text"), {}, "encode="),
        (documents([1.5, 2]), {}, "not lists of integer"),
        (documents([1, 2], None), {}, "document 1 has missing"),
        (documents([1, 2], [3]), {}, "document 1 has one ID"),
        (documents([1, 2]), {"encode": "gpt2"}, "must be a function"),
        (documents("text"), {"encode": str.split}, "integers"),
    ]:
        with pytest.raises(ad.InputError, match=message):
            view.examples("tokens", width=2, **options)


def test_encode_gets_a_cell_of_chat_messages():
    chats = [[{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}], None]
    cells = []

    def encode(messages):
        cells.append(messages)
        return [BOS, *(len(message["content"]) for message in messages), EOS]

    examples = documents(*chats).examples("tokens", width=2, encode=encode)
    assert cells == [chats[0], []] and [example.target for example in examples] == [2, 5, EOS, EOS]


def test_examples_carry_the_role_of_their_documents_into_a_history():
    db = ad.connect()
    parts = documents("ab", "cde", "fg", "hi", registry=db).partition(test=0.5, seed=1)
    train, test = (
        part.examples("tokens", width=2, encode=lambda text: list(text.encode()))
        for part in (parts.train(), parts.test())
    )
    assert train.require_training() is train and test.batches(1, seed=0).batch(0).role() == "test"
    with pytest.raises(ad.RoleError):
        test.require_training()
    history = db.history("language model")
    assert history.record_fit(train).fingerprint == parts.train().fingerprint()
    assert history.record_test(test.batches(1, seed=0).batch(0)).rows == 1
    ad.require_disjoint(train, test)


def test_no_test_example_comes_from_a_training_president(real_data):
    data = ad.load(real_data / "text/sotu_1790_1860.jsonl", groups="president", id="id")
    parts, president = data.partition(test=0.2, seed=1), dict(zip(data.ids(), data.groups(), strict=True))
    words = sorted({word for text in parts.train().to_arrow()["text"].to_pylist() for word in text.split()})
    vocabulary = {word: number for number, word in enumerate(words, start=3)}

    def speakers(view):
        examples = view.examples(
            "text",
            width=4,
            bos=1,
            eos=2,
            encode=lambda text: [1, *(vocabulary.get(word, 0) for word in text.split()), 2],
        )
        assert len(examples) == sum(len(text.split()) + 1 for text in view.to_arrow()["text"].to_pylist())
        return {president[name] for name in examples.to_arrow()["document_id"].unique().to_pylist()}

    train, test = speakers(parts.train()), speakers(parts.test())
    assert not train & test and len(train | test) == 14
