import gzip
import struct
import tracemalloc

import numpy as np
import pytest

import aner_db as ad
from aner_db.classifiers import epochs, network


@pytest.mark.parametrize("widths", [(4, 3), (4, 5, 3), (3, 6, 4, 2)])
def test_gradients_agree_with_finite_differences(widths):
    generator = np.random.default_rng(0)
    vector = generator.normal(size=network.parameter_count(widths))
    features, labels = generator.normal(size=(7, widths[0])), generator.integers(widths[-1], size=7)

    def loss(at):
        return -network.log_probabilities(network.layers_of(at, widths), features)[range(7), labels].mean()

    gradient = np.empty_like(vector)
    layers, gradients = network.layers_of(vector, widths), network.layers_of(gradient, widths)
    total = network.backpropagate(layers, features, labels, 7, gradients)

    assert total / 7 == pytest.approx(loss(vector))
    expected = [(loss(vector + step) - loss(vector - step)) / 2e-6 for step in np.eye(len(vector)) * 1e-6]
    np.testing.assert_allclose(gradient, expected, atol=1e-7)


def test_initial_weights_are_pinned():
    assert network.initial_parameters((2, 1, 2), 42).tolist() == [
        -0.48786671454669983,
        0.17367106261726314,
        0.0,
        0.903922027020295,
        0.441515296428359,
        0.0,
        0.0,
    ]


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_training_equals_a_textbook_loop_over_the_views_batches(split, optimizer):
    train, seed = split.train(), 2**64 - 2  # the third epoch's seed wraps to 0
    model = ad.Classifier(optimizer=optimizer, batch_size=25, seed=seed).fit(train, epochs=3)

    standardizer, widths = train.fit_standardizer(), (len(train.feature_names()), 3)
    weights = network.initial_parameters(widths, seed).reshape(-1, 3)  # the last row is the biases
    first, second, step = 0, 0, 0
    for epoch in range(3):
        loss = 0
        for batch in train.batches(25, seed=(seed + epoch) % 2**64):
            features = np.column_stack([standardizer.transform(batch), np.ones(len(batch))])
            chances = np.exp(features @ weights)
            chances /= chances.sum(axis=1, keepdims=True)
            loss -= (np.log(chances) * batch.one_hot()).sum()
            change = features.T @ (chances - batch.one_hot()) / len(batch)
            if optimizer == "adam":
                first, second, step = 0.9 * first + 0.1 * change, 0.999 * second + 0.001 * change**2, step + 1
                change = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
            weights -= 0.01 * change
        assert model.log[epoch] == {"epoch": epoch, "loss": pytest.approx(loss / len(train))}
    np.testing.assert_allclose(np.vstack(model.parameters()), weights, atol=1e-12)


def test_a_batch_taken_in_pieces_gives_the_same_model(split, monkeypatch):
    def models():
        made = ad.Classifier(hidden=[8], batch_size=50, seed=1), ad.FullBatchClassifier(hidden=[8], seed=1)
        return [model.fit(split.train(), epochs=3, validation=split.validation()) for model in made]

    wholes = models()
    monkeypatch.setattr(epochs, "_PIECE_ELEMENTS", 8 * 11)
    for whole, pieced in zip(wholes, models(), strict=True):
        np.testing.assert_allclose(whole.parameters()[0], pieced.parameters()[0], atol=1e-10)
        assert whole.log[-1] == pytest.approx(pieced.log[-1])


@pytest.mark.parametrize("catalogue", [ad.iris, ad.wine])
@pytest.mark.slow
def test_the_defaults_learn_iris_and_wine(catalogue, memory):
    data, scores = catalogue(registry=memory), []
    for seed in range(5):
        parts = data.split(test=0.2, seed=seed)
        scores.append(ad.Classifier(seed=seed).fit(parts.train(), epochs=100).evaluate(parts.test()).accuracy)
    assert np.mean(scores) >= 0.9


def test_a_hidden_layer_learns_what_no_line_separates(memory):
    points = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    view = ad.from_tensors(points, points.prod(axis=1) > 0, registry=memory)

    predicted = ad.Classifier(hidden=(16, 8), seed=0).fit(view, epochs=30).predict(points)

    assert predicted.dtype == bool
    assert (predicted == (points.prod(axis=1) > 0)).mean() > 0.95


@pytest.mark.parametrize("kind", [ad.Classifier, ad.FullBatchClassifier])
def test_pixels_are_never_all_widened(kind, memory):
    pixels = np.random.default_rng(0).integers(256, size=(12_000, 784), dtype=np.uint8)
    view = ad.from_tensors(pixels, pixels[:, 0] % 10, registry=memory)
    tracemalloc.start()
    try:
        model = kind(seed=0).fit(view, epochs=1)
        model.predict(view)
        model.predict(pixels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < pixels.size * 8 / 2


def test_the_real_mnist_test_set_is_evaluated_and_never_fitted(real_data, tmp_path, memory):
    digits = np.arange(60, dtype=np.uint8) % 10
    images = np.random.default_rng(0).integers(256, size=(60, 28, 28), dtype=np.uint8)
    header = struct.pack(">4I", 0x803, 60, 28, 28)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + images.tobytes()))
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 60) + digits.tobytes())
    parts = ad.mnist(tmp_path, "train", registry=memory).partition(validation=0.2, seed=0)
    test = ad.mnist(real_data / "mnist", "test")

    model = ad.Classifier(hidden=(8,), seed=0).fit(parts.train(), epochs=2, validation=parts.validation())
    result = model.evaluate(test)

    assert (result.rows, result.overlap, result.compared) == (10_000, 0, False)
    assert result.accuracy == (model.predict(test) == test.labels()).mean()
    with pytest.raises(ad.RoleError):
        model.fit(test, epochs=1)
