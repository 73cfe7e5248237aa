import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from support import blobs, flip

from driftsieve import DriftsieveWarning, StreamClassifier
from driftsieve.encoders.backbone import DEFAULTS, load


def streamed(batches, **options):
    model = StreamClassifier(options=options)
    for x, y in batches:
        model.partial_fit(x, y)
    return model


@pytest.mark.parametrize(("noise", "n"), [(0, 40), (0.2, 200), (0.4, 200)])
def test_two_classes_are_still_known_after_twenty_batches_of_three_others(noise, n):
    batches = [blobs(n, (0, 1) if step < 20 else (2, 3, 4), step) for step in range(40)]
    model = streamed((x, flip(y, noise, 5, step)) for step, (x, y) in enumerate(batches))
    assert model.score(*blobs(400, (0, 1), 99)) >= 0.9
    assert model.score(*blobs(400, (2, 3, 4), 99)) >= 0.9


def test_it_follows_an_abrupt_change_that_the_long_memory_alone_does_not():
    batches = [(x, y if step < 12 else (y + 1) % 3) for step in range(15) for x, y in [blobs(300, seed=step)]]
    x, y = blobs(300, seed=99)
    assert streamed(batches).score(x, (y + 1) % 3) > 0.95
    assert streamed(batches, memory="long").score(x, y) > 0.95


def test_probabilities_are_calibrated_for_the_clean_labels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9000, 4))
    chance = expit(4 * x[:, 0] - 2 * x[:, 1])
    y = (rng.random(9000) < chance).astype(int)
    model = StreamClassifier().fit(x[:7000], flip(y, 0.3, 2)[:7000])
    scores = model.predict_proba(x[7000:])
    assert scores.max(1).mean() == pytest.approx((scores.argmax(1) == y[7000:]).mean(), abs=0.04)
    assert scores.max(1).mean() > 0.8  # the noisy labels alone justify 0.7 at most


@pytest.mark.parametrize("memory", ["mixed", "long"])
def test_one_sided_noise_is_undone(memory):
    x, y = blobs(6000, (0, 1), spread=1.6)
    noisy = np.where(np.random.default_rng(0).random(6000) < 0.4, 0, y)
    corrected, plain = (streamed([(x, noisy)], memory=memory, correct_noise=on) for on in (True, False))
    test = blobs(3000, (0, 1), 99, spread=1.6)
    assert corrected.score(*test) > plain.score(*test) + 0.04
    assert corrected.noise_matrix_ == pytest.approx(np.array([[1, 0], [0.4, 0.6]]), abs=0.08)


def test_it_finds_a_rule_of_thresholds_among_idle_columns():
    x = np.random.default_rng(0).random((5000, 10))
    y = (x[:, 0] > 0.7) ^ ((x[:, 1] > 0.2) & (x[:, 1] < 0.5))
    assert StreamClassifier().fit(x[:4000], y[:4000]).score(x[4000:], y[4000:]) > 0.95


def test_a_row_among_many_equal_ones_is_scored_the_same_alone():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (1500, 4)).astype(float)
    model = StreamClassifier().fit(x, flip(x[:, 0].astype(int), 0.3, 2))
    alone = np.concatenate([model.predict_proba(x[row : row + 1]) for row in range(12)])
    assert alone == pytest.approx(model.predict_proba(x)[:12], abs=1e-9)


def test_it_takes_more_classes_than_its_forest_does():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(150, 12)), np.concatenate([rng.integers(50, size=500), rng.integers(150, size=2500)])
    x = centres[y] + rng.normal(0, 0.1, (3000, 12))
    assert StreamClassifier(batch_size=500).fit(x, y).score(centres, np.arange(150)) > 0.95


@pytest.mark.slow
def test_it_beats_the_best_peer_on_a_real_noisy_stream(data, cli):
    pl.read_csv(data / "outdoor" / "outdoor.csv.gz").write_parquet("outdoor.parquet")
    runs = cli("evaluate", "outdoor.parquet", "--target", "label", "--noise", "sym:0.4", "--batch-size", 100, "--json")
    assert runs.lines[0]["accuracy"] > 0.58  # a windowed random forest reaches 0.546


def test_three_hundred_classes_are_told_apart_about_as_well_as_by_their_centroids():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(300, 20)), rng.permutation(4500) % 300
    x = centres[y] + rng.normal(size=(4500, 20))
    peer = NearestCentroid().fit(x[:3000], y[:3000]).score(x[3000:], y[3000:])
    assert StreamClassifier().fit(x[:3000], y[:3000]).score(x[3000:], y[3000:]) > peer - 0.01


@pytest.mark.parametrize("n_classes", [251, 520])
def test_many_classes_of_several_clusters_are_told_apart_as_by_the_nearest_row(n_classes):
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(n_classes, 3, 8)), rng.integers(n_classes, size=12 * n_classes + 500)
    x = centres[y, rng.integers(3, size=len(y))] + rng.normal(0, 0.2, (len(y), 8))
    peer = KNeighborsClassifier(1).fit(x[500:], y[500:]).score(x[:500], y[:500])
    assert StreamClassifier().fit(x[500:], y[500:]).score(x[:500], y[:500]) > peer - 0.03


def test_a_buffer_size_that_is_given_holds_whatever_the_classes():
    x, y = np.random.default_rng(0).normal(size=(900, 2)), np.arange(900) % 300
    assert len(StreamClassifier(buffer_size=500).fit(x, y).learner_.driver.stored()) == 500


def test_one_telling_entry_among_thirty_is_found_as_by_logistic_regression():
    rng = np.random.default_rng(0)
    y, columns = rng.integers(4, size=5000), rng.integers(50_000, size=(5000, 30))
    columns[:, 0] = rng.choice(50_000, (4, 40), replace=False)[y, rng.integers(40, size=5000)]
    x = sparse.csr_array((np.ones(columns.size), (np.arange(columns.size) // 30, columns.ravel())), (5000, 50_000))
    peer = LogisticRegression().fit(x[:4000], y[:4000]).score(x[4000:], y[4000:])
    assert StreamClassifier().fit(x[:4000], y[:4000]).score(x[4000:], y[4000:]) > peer - 0.02


@pytest.mark.parametrize(("days", "n_classes"), [(1, 4), (6, 2)], ids=["a call a class", "a call a day and class"])
def test_classes_that_come_in_calls_of_their_own_do_as_well_as_mixed_ones(days, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=7000)
    x = np.eye(4)[y] * 1.5 + rng.normal(size=(7000, 4))
    each_day = np.split(np.arange(6000), days)
    split = streamed(
        (x[rows[y[rows] == own]], y[rows[y[rows] == own]]) for rows in each_day for own in range(n_classes)
    )
    assert split.score(x[6000:], y[6000:]) > streamed([(x[:6000], y[:6000])]).score(x[6000:], y[6000:]) - 0.02
    assert split.predict_proba(x[6000:]).max(1).mean() == pytest.approx(split.score(x[6000:], y[6000:]), abs=0.2)


@pytest.mark.parametrize("spelling", ["shop-{}", None], ids=["words", "whole numbers"])
def test_a_thousand_categories_keep_their_information(spelling):
    rng = np.random.default_rng(0)
    names, labels, drawn = rng.choice(10**6, 1000, False), rng.integers(2, size=1000), rng.integers(1000, size=6000)
    frame, y = pl.DataFrame({"shop": names[drawn], "idle": rng.normal(size=6000)}), labels[drawn]
    frame = frame.with_columns(shop=pl.format(spelling, "shop")) if spelling else frame
    assert StreamClassifier().fit(frame[:5000], y[:5000]).score(frame[5000:], y[5000:]) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    "texts", [["退款", "快递"], ["bank goal " * 200 + ending for ending in ("charged twice", "parcel late")]]
)
def test_texts_that_the_encoder_cannot_tell_apart_are_told_apart(text_encoder, texts):
    assert np.allclose(*load("text", text_encoder)[0].network.encode(texts), atol=1e-6)
    model = StreamClassifier(encoder=text_encoder).fit(texts * 15, ["billing", "delivery"] * 15)
    assert model.predict_proba(texts).diagonal().min() > 0.8


def test_one_wild_value_on_the_first_day_does_no_lasting_harm():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    x[:, 0] = rng.lognormal(4, 0.8, 2000) * (rng.random(2000) < 0.4)
    y, x[3, 0] = (x[:, 0] > 50) | (x[:, 1] > 1.3), 1e30
    assert StreamClassifier(batch_size=500).fit(x[:1500], y[:1500]).score(x[1500:], y[1500:]) > 0.97


@pytest.mark.slow
def test_only_the_default_encoder_is_said_not_to_know_a_script(text_encoder, monkeypatch, recwarn):
    chinese, french, labels = ["退款", "快递"] * 5, ["déjà payé", "où est-il"] * 5, ["billing", "delivery"] * 5
    StreamClassifier(encoder=text_encoder).fit(chinese, labels)
    monkeypatch.setitem(DEFAULTS, "text", text_encoder)
    StreamClassifier().fit(french, labels)
    assert not [warning for warning in recwarn if "script" in str(warning.message)]
    with pytest.warns(DriftsieveWarning, match="script .* --encoder .*multilingual"):
        StreamClassifier().fit(chinese, labels)
