import io
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from support import NEURAL, pictures, quick, same, sentences, unavailable

from driftsieve import InputError, ModelError, StreamClassifier
from driftsieve.bench.sets import drifting, pacs
from driftsieve.data import images
from driftsieve.encoders import backbone
from driftsieve.nn import inference


def write_folder(name, n, seed=0):
    rows = []
    for index, (pixels, label) in enumerate(zip(*pictures(n, seed), strict=True)):
        path = Path(name, label, f"{index}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((20 + index, 30)).convert(["RGB", "RGBA", "P"][index % 3]).save(path)
        rows.append({"file": path.relative_to(name).as_posix(), "label": label})
    return pl.DataFrame(rows)


def test_a_folder_is_learnt_and_a_broken_image_is_named_skipped_and_counted(cli, image_encoder):
    write_folder("day", 30)
    Path("day/red/cut.png").write_bytes(Path("day/red/0.png").read_bytes()[:100])
    learnt = cli("learn", "model", "day", "--encoder", image_encoder, "--image-size", 32)
    assert "cut.png" in learnt.err and "1 broken image" in learnt.err and "Learnt 30 rows" in learnt.out
    rows = cli("predict", "model", "day").rows
    assert len(rows) == 30 and all(row["id"].startswith(row["prediction"] + "/") for row in rows)
    assert "already learnt" in cli("learn", "model", "day").err


def test_a_path_is_found_beside_its_table_and_is_never_a_feature(cli, image_encoder):
    write_folder("day", 30).write_csv("day/rows.csv")
    cli("learn", "model", "day/rows.csv", "--target", "label", "--encoder", image_encoder, "--image-size", 32)
    shutil.copy("day/red/0.png", "day/blue/misfiled.png")
    Path("day/ask.csv").write_text("file\nred/0.png\nblue/misfiled.png\n")
    first, second = cli("predict", "model", "day/ask.csv").rows
    assert (first["prediction"], first["confidence"]) == ("red", second["confidence"])
    assert len(cli("predict", "model", "day").rows) == 31


def test_rotation_depth_and_transparency_are_honoured():
    def saved(image, **options):
        file = io.BytesIO()
        image.save(file, "PNG", **options)
        return file.getvalue()

    upright = Image.fromarray(pictures(1)[0][0])
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(images.pixels(saved(upright.rotate(90), exif=exif), 20), images.pixels(upright, 20))
    assert (images.pixels(saved(Image.fromarray(np.full((4, 4), 100 * 257, np.uint16))), 4) == 100).all()
    assert (images.pixels(saved(Image.new("RGBA", (4, 4))), 4) == 255).all()


def test_arrays_of_images_and_of_rows_are_read_from_numpy_files(cli, image_encoder):
    x, y = pictures(30)
    np.savez("set.npz", x_train=x[:20], y_train=y[:20], x_test=x[20:], y_test=y[20:])
    np.save("ask.npy", x[20:].transpose(0, 3, 1, 2) / 255)
    cli("learn", "model", "set.npz", "--target", "y_train", "--encoder", image_encoder, "--image-size", 32)
    for name in ("set.npz:x_test", "ask.npy"):
        assert [row["prediction"] for row in cli("predict", "model", name).rows] == y[20:].tolist()
    assert "set.npz:NAME" in cli("predict", "model", "set.npz", expect=2).err
    np.save("rows.npy", np.column_stack([x.mean((1, 2)), y == "red"]))
    cli("learn", "table", "rows.npy", "--target", "x3")
    assert [row["prediction"] for row in cli("predict", "table", "rows.npy").rows[:2]] == ["1.0", "0.0"]
    np.save("objects.npy", np.array([{}], dtype=object))
    assert "cannot be read" in cli("predict", "table", "objects.npy", expect=2).err


def test_a_text_column_works_alone_and_beside_other_columns(text_encoder):
    (texts, topics), urgent = sentences(400), np.arange(400) % 2
    assert StreamClassifier(encoder=text_encoder).fit(texts[:300], topics[:300]).score(texts[300:], topics[300:]) > 0.9
    frame, y = pl.DataFrame({"body": [None, *texts[1:]], "urgent": urgent}), np.where(urgent, "now", topics)
    assert StreamClassifier(encoder=text_encoder).fit(frame[:300], y[:300]).score(frame[300:], y[300:]) > 0.9


def test_cached_features_spare_the_network(image_encoder, monkeypatch):
    x, y = pictures(10, seed=5)
    model = StreamClassifier(encoder=image_encoder, image_size=32).fit([Image.fromarray(pixels) for pixels in x], y)
    monkeypatch.setattr(backbone, "load", None)
    assert model.score(x, y) == 1
    with pytest.raises(TypeError):
        model.predict(pictures(1, seed=6)[0])


def test_an_encoder_may_move_but_not_change(cli, image_encoder):
    from safetensors.torch import load_file, save_file

    write_folder("day", 6)
    for name in ("moved", "changed"):
        shutil.copytree(image_encoder, name)
    weights = load_file("moved/model.safetensors")
    save_file({name: 2 * value for name, value in weights.items()}, "changed/model.safetensors")
    cli("learn", "model", "day", "--encoder", image_encoder, "--image-size", 32)
    assert cli("predict", "model", "day", "--encoder", "moved").out == cli("predict", "model", "day").out
    assert "other weights" in cli("predict", "model", "day", "--encoder", "changed", expect=2).err


def test_a_missing_extra_or_missing_weights_say_what_to_do(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="give that folder as the encoder"):
        StreamClassifier(encoder=str(tmp_path)).fit(*sentences(5))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r'pip install "\.\[text\]"'):
        StreamClassifier(encoder="any").fit(*sentences(5))


@pytest.mark.parametrize("kind", ["image", "text"])
@pytest.mark.parametrize("method", NEURAL)
@pytest.mark.slow
def test_every_neural_method_trains_a_whole_encoder_and_resumes(method, kind, request, tmp_path):
    encoder, make = request.getfixturevalue(f"{kind}_encoder"), pictures if kind == "image" else sentences
    options = (
        quick(method, network="encoder", fit_epochs=1)
        if "fit_epochs" in quick(method)
        else quick(method, network="encoder")
    )
    model = StreamClassifier(method, encoder=encoder, options=options).fit(*make(12))
    model.save(tmp_path)
    resumed, before = StreamClassifier.load(tmp_path), model.learner_.state()["driver"]["method"]["net"]["weights"]
    after, again = (each.partial_fit(*make(12, seed=1)).learner_.state() for each in (model, resumed))
    assert same(after, again)
    first = next(name for name in before if name.startswith("body") and name.endswith("weight"))
    assert not same(before[first], after["driver"]["method"]["net"]["weights"][first])


def test_a_users_own_module_is_trained_and_needed_again_to_load(tmp_path):
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    untouched = network[0].weight.clone()
    model = StreamClassifier("cnldd", network=network, options={"epochs": 20, "lr": 0.03}).fit(*pictures(60))
    model.save(tmp_path)
    assert torch.equal(network[0].weight, untouched)
    assert StreamClassifier.load(tmp_path, network=network).score(*pictures(20, seed=1)) == 1
    with pytest.raises(ModelError, match="network=module"):
        StreamClassifier.load(tmp_path)


def with_default_encoder(x, y):
    try:
        return StreamClassifier().fit(x, y)
    except InputError as error:
        if "cannot be loaded" not in str(error):
            raise
        return unavailable(f"the pretrained encoder cannot be downloaded: {error}")


@pytest.mark.slow
def test_the_default_encoders_learn_real_photos_and_news(data):
    art, news, scores = pacs.pacs(data), drifting.ag_news(data), []
    for start in range(3):  # each has only 28 photos to test on
        train, test = (split.take(np.flatnonzero(split.domains == 3)[start::12]) for split in (art.train, art.test))
        scores.append(with_default_encoder(train.items, train.labels).score(test.items, test.labels))
    assert np.mean(scores) > 0.85
    model = with_default_encoder(news.train.items[:300], news.train.human["noisy_label"][:300])
    assert model.score(news.test.items[:150], news.test.labels[:150]) > 0.68


@pytest.mark.slow
def test_many_images_go_through_onnx_runtime_and_get_the_same_features(image_encoder, monkeypatch):
    monkeypatch.setenv("DRIFTSIEVE_CACHE", "")
    frozen, items = backbone.Backbone.named("image", image_encoder, 32), list(pictures(40)[0])
    digests = list(map(images.digest, items))
    expected = frozen.embed(items, digests, "cpu")
    monkeypatch.setattr(backbone, "MANY_ITEMS", 10)
    monkeypatch.setattr(backbone, "CONVERTED", {frozen.name})
    monkeypatch.setattr(inference, "in_pytorch", None)
    assert np.allclose(frozen.embed(items, digests, "cpu"), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("prompt", [None, "query: "])
def test_many_texts_go_through_onnx_runtime_and_get_the_same_features(text_encoder, monkeypatch, prompt):
    monkeypatch.setenv("DRIFTSIEVE_CACHE", "")
    frozen, items = backbone.Backbone.named("text", text_encoder), list(dict.fromkeys(sentences(200)[0]))
    frozen.prompt, items = prompt, [*items, " ", "退款", " ".join(items)]
    digests = list(map(backbone.text_digest, items))
    expected = frozen.embed(items, digests, "cpu")
    monkeypatch.setattr(backbone, "MANY_ITEMS", 10)
    monkeypatch.setattr(backbone, "CONVERTED", {frozen.name})
    monkeypatch.setattr(inference, "texts_in_pytorch", None)
    assert np.allclose(frozen.embed(items, digests, "cpu"), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(backbone.CONVERTED))
def test_each_encoder_that_is_converted_gets_the_same_features_from_onnx_runtime(name, monkeypatch):
    monkeypatch.setenv("DRIFTSIEVE_CACHE", "")
    if name == backbone.DEFAULTS["image"]:
        modality, items = "image", list(pictures(3)[0])
    else:
        modality, items = "text", ["Two words", " Zürich, 退款 ", "a " * 600]
    try:
        frozen = backbone.Backbone.named(modality, name)
    except InputError as error:
        unavailable(f"the pretrained encoder cannot be downloaded: {error}")
    digests = [bytes([row]) for row in range(3)]
    expected = frozen.embed(items, digests, "cpu")
    monkeypatch.setattr(backbone, "MANY_ITEMS", 1)
    monkeypatch.setattr(inference, "in_pytorch", None)
    monkeypatch.setattr(inference, "texts_in_pytorch", None)
    assert np.allclose(frozen.embed(items, digests, "cpu"), expected, atol=1e-3 * np.abs(expected).mean())


def test_features_in_bfloat16_are_close_and_are_cached_apart(image_encoder, monkeypatch):
    frozen, items = backbone.Backbone.named("image", image_encoder, 32), list(pictures(8)[0])
    digests = list(map(images.digest, items))
    exact = np.array(frozen.embed(items, digests, "cpu"))
    monkeypatch.setenv("DRIFTSIEVE_BFLOAT16", "1")
    assert 0 < np.linalg.norm(frozen.embed(items, digests, "cpu") - exact) < 0.05 * np.linalg.norm(exact)
