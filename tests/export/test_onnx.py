import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from support import blobs, flip, sentences

from driftsieve import DriftsieveWarning, InputError, StreamClassifier
from driftsieve.encoders.backbone import load
from driftsieve.export.terms import term_inputs


def mixed(n, seed):
    """Gaps, dates, booleans, single letters, accents, and more categories than have a feature of their own."""
    rng = np.random.default_rng(seed)
    size, colour = rng.lognormal(size=n), rng.choice(["Red", "dark GREEN", "Écru", "iPhone", "NA", "1.0", "a", "A"], n)
    frame = pl.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, size),
            "far": rng.normal(1e6 * (seed > 0), 1, n),
            "flat": np.ones(n),
            "when": (1.7e9 + rng.integers(0, 4e7, n)).astype("datetime64[s]").astype("datetime64[us]"),
            "colour": colour,
            "shop": [f"Shop{number}" for number in rng.integers(0, 150, n)],
            "account": rng.integers(-50, 10**6, 40)[rng.integers(0, 40, n)],
            "paid": rng.choice(["Yes", "no"], n),
        }
    )
    return frame, np.array(["=low", "mid", "high"])[flip((size > 1) + (colour == "Red").astype(int), 0.2, 3, seed)]


def feeds(frame):
    frame = frame.with_columns(pl.col("when").dt.epoch("s").cast(pl.Float64), pl.col("account").cast(pl.Float64))
    return {name: frame[name].to_numpy() for name in frame.columns}


def run(path, inputs):
    onnx.checker.check_model(path)
    return onnxruntime.InferenceSession(path).run(None, inputs)


@pytest.mark.parametrize(
    ("method", "choices"),
    [
        ("sieve", {"class_weight": "balanced"}),
        ("sieve", {"options": {"memory": "long"}}),
        ("sieve", {"options": {"neighbours": False}}),
        ("cnldd", {}),
        ("dividermix", {"options": {"epochs": 2}}),
    ],
)
def test_onnxruntime_gives_the_same_probabilities_and_names(method, choices, tmp_path):
    model = StreamClassifier(method, gate=False, **choices)  # so that the far range is learnt, and not held
    for seed in range(3):
        model.partial_fit(*mixed(300, seed))
    model.export(tmp_path / "model.onnx", with_rows=True)
    frame = mixed(400, 9)[0]
    scores, names = run(tmp_path / "model.onnx", feeds(frame))
    assert np.abs(scores - model.predict_proba(frame)).max() < 1e-4
    assert names.tolist() == model.predict(frame).tolist()
    assert __file__.partition("tests")[0].encode() not in (tmp_path / "model.onnx").read_bytes()


def test_stored_rows_stay_out_unless_asked_for_and_the_file_runs_without_driftsieve(cli):
    x, y = blobs(600)
    StreamClassifier(batch_size=200).fit(x, flip(y, 0.2)).save("model")
    refusal = cli("export", "model", "-o", "plain.onnx", expect=2).err
    assert "--with-rows" in refusal and "--set neighbours=false" in refusal
    rowless = StreamClassifier(batch_size=200, options={"neighbours": False}).fit(x, flip(y, 0.2))
    rowless.export("plain.onnx")
    cli("export", "model", "-o", "whole.onnx", "--with-rows")
    holds_rows = [
        any(600 in tensor.dims for tensor in onnx.load(name).graph.initializer) for name in ("plain.onnx", "whole.onnx")
    ]
    assert holds_rows == [False, True]
    np.save("x.npy", x.astype(float))
    script = (
        "import sys; sys.modules['driftsieve'] = None; import numpy, onnxruntime;"
        "feeds = {f'x{i}': column.copy() for i, column in enumerate(numpy.load('x.npy').T)};"
        "print(onnxruntime.InferenceSession('plain.onnx').run(['prediction'], feeds)[0].astype(int).tolist())"
    )
    predicted = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert predicted == rowless.predict(x).tolist()


def test_a_head_on_texts_takes_the_named_encoders_features(text_encoder, tmp_path):
    texts, labels = sentences(90)
    model = StreamClassifier(encoder=text_encoder).fit(texts, labels)
    with pytest.warns(DriftsieveWarning, match="takes the features of|n-grams too"):
        model.export(tmp_path / "head.onnx")
    features = load("text", text_encoder)[0].network.encode(list(texts))
    scores = run(tmp_path / "head.onnx", {"text": features} | term_inputs(texts))[0]
    assert np.abs(scores - model.predict_proba(texts)).max() < 1e-4
    with pytest.raises(ValueError, match="missing"):  # without them it would be another model
        run(tmp_path / "head.onnx", {"text": features})
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(tmp_path / "head.onnx").metadata_props}
    assert metadata["encoders"]["text"]["encoder"] == text_encoder and metadata["classes"] == model.classes_.tolist()


def test_a_sparse_matrix_is_one_input(tmp_path):
    x = sparse.random_array((300, 5000), density=0.01, random_state=0, dtype=np.float32, format="csr")
    model = StreamClassifier(batch_size=100).fit(x, x[:, :2500].sum(1) > x[:, 2500:].sum(1))
    model.export(tmp_path / "model.onnx", with_rows=True)
    name = onnx.load(tmp_path / "model.onnx").graph.input[0].name
    assert np.abs(run(tmp_path / "model.onnx", {name: x.toarray()})[0] - model.predict_proba(x)).max() < 1e-4


@pytest.mark.slow
def test_a_whole_network_takes_pixels(tmp_path):
    digits = load_digits()
    pixels = np.repeat((digits.images[:60, None] * 15).astype(np.uint8), 3, axis=1)
    options = {"network": "resnet18", "width": 4, "epochs": 1}
    model = StreamClassifier("er", options=options, image_size=8).fit(pixels, digits.target[:60])
    model.export(tmp_path / "net.onnx")
    assert np.abs(run(tmp_path / "net.onnx", {"image": pixels})[0] - model.predict_proba(pixels)).max() < 1e-4


@pytest.mark.parametrize("method", ["sieve", "er"])
def test_every_learnt_spelling_gets_the_models_answer_and_the_file_holds_no_name(method, tmp_path):
    streets = ["Hauptstraße", "HAUPTSTRASSE", "Zu\u0308rich", "ΟΔΌΣ", " İzmir ", "high.", "None", "", "Ann Onlyonce"]
    streets += [f"Große Straße {number}" for number in range(90)]  # more than have a feature of their own
    rng = np.random.default_rng(0)
    chosen = np.append(rng.choice(np.delete(np.arange(len(streets)), 8), 799), 8)
    sizes = np.where(chosen % 5 == 0, "ÄGNOSTOΣ", chosen.astype(str))
    frame = pl.DataFrame({"street": np.array(streets)[chosen], "size": sizes})
    options = {"neighbours": False} if method == "sieve" else {}
    model = StreamClassifier(method, options=options, column_types={"street": "category", "size": "number-codes"})
    model.fit(frame[::-1], chosen[::-1] % 3).export(tmp_path / "model.onnx")
    inputs = {
        "street": frame["street"].to_numpy(),
        "size": np.where(chosen % 5 == 0, np.nan, chosen),
        "size.code": np.where(chosen % 5 == 0, sizes, "").astype(object),
    }
    assert np.abs(run(tmp_path / "model.onnx", inputs)[0] - model.predict_proba(frame)).max() < 1e-4
    content = (tmp_path / "model.onnx").read_bytes().lower()
    assert b"onlyonce" not in content and b"hauptstra" not in content


def test_the_name_of_a_class_of_few_rows_is_exported_only_with_rows(tmp_path):
    x, y = blobs(90)
    labels = np.array(["a", "b", "c"], object)[y]
    labels[0] = "Ann Onlyonce"
    model = StreamClassifier(options={"neighbours": False}).fit(x, labels)
    with pytest.raises(InputError, match=r"Ann Onlyonce.*--with-rows"):
        model.export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_tags", [20, 400])
def test_tags_are_one_padded_input(n_tags, tmp_path):
    rng = np.random.default_rng(0)
    lists = [[f"Größe {tag}" for tag in rng.choice(n_tags, rng.integers(0, 5), replace=False)] for _ in range(400)]
    frame = pl.DataFrame({"tags": lists})
    model = StreamClassifier(options={"neighbours": False}, column_types={"tags": "tags"})
    model.fit(frame, [any(tag.endswith("1") for tag in row) for row in lists]).export(tmp_path / "model.onnx")
    padded = np.array([row + [""] * (4 - len(row)) for row in lists], object)
    assert np.abs(run(tmp_path / "model.onnx", {"tags": padded})[0] - model.predict_proba(frame)).max() < 1e-4
    assert b"sse 1" not in (tmp_path / "model.onnx").read_bytes()


def test_a_dropped_column_is_no_input(tmp_path):
    frame, labels = mixed(300, 0)
    model = StreamClassifier(options={"neighbours": False}).fit(frame, labels)
    model.set_params(ignore=["shop"]).partial_fit(*mixed(300, 1))
    model.export(tmp_path / "model.onnx")
    rest = frame.drop("shop")
    assert np.abs(run(tmp_path / "model.onnx", feeds(rest))[0] - model.predict_proba(rest)).max() < 1e-4
