"""Deep images, and each encoder's own pooling, preprocessing, prompt and revision."""

import io
import shutil
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import tiny_encoders
import torch
from PIL import Image
from support import pictures, sentences

from driftsieve import InputError, StreamClassifier
from driftsieve.data import images
from driftsieve.encoders import backbone
from driftsieve.encoders.backbone import Backbone
from driftsieve.nn import pretrained


def features(frozen, items):
    digest = images.digest if frozen.modality == "image" else backbone.text_digest
    return np.array(frozen.embed(items, list(map(digest, items)), "cpu"))


def test_twelve_bits_fill_the_range_and_a_dark_image_keeps_the_depth_of_its_column():
    def grey(level):
        Image.fromarray(np.full((4, 4), level, np.uint16)).save(file := io.BytesIO(), "TIFF")
        return file.getvalue()

    assert images.pixels(grey(4095), 4).min() == 255
    for brightest, level in ((4000, 200 * 255 / 4095), (60_000, 200 / 257)):
        whites = images.whites_of([grey(200), grey(brightest), b"broken"])
        assert images.pixels(grey(200), 4, whites=whites).min() == round(level)
    assert images.pixels(grey(4095), 4, whites=[255, 65535]).min() == 16


def test_heic_is_read_and_any_other_file_in_the_folder_is_named(cli, image_encoder):
    import pillow_heif

    for index, (pixels, label) in enumerate(zip(*pictures(4, size=64), strict=True)):
        Path("day", label).mkdir(parents=True, exist_ok=True)
        pillow_heif.from_pillow(Image.fromarray(pixels)).save(f"day/{label}/{index}.HEIC")
    Path("day/red/raw.cr2").write_bytes(b"raw")
    learnt = cli("learn", "model", "day", "--encoder", image_encoder, "--image-size", 32)
    assert "Learnt 4 rows" in learnt.out and "raw.cr2" in learnt.err
    assert images.pixels(Path("day/red/0.HEIC"), 1).ravel() == pytest.approx([200, 30, 30], abs=8)


def photos():
    """Large enough for the processor, wide and tall, and with other patterns in each colour."""
    patterns = np.random.default_rng(0).integers(256, size=(2, 6, 6, 3), dtype=np.uint8)
    return [Image.fromarray(each).resize(size) for each, size in zip(patterns, [(300, 200), (150, 400)], strict=True)]


FAMILIES = ["swin", "siglip", "dinov2", "mobilevit", "efficientnet"]


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_features_are_those_of_the_encoders_own_processor_and_pooling(family, tmp_path):
    network, processor = tiny_encoders.save_transformers(family, tmp_path)
    with torch.no_grad():
        expected = network(**processor(photos(), return_tensors="pt")).pooler_output.numpy()
    assert abs(expected[0] - expected[1]).max() > 1e-3 * abs(expected).max()
    assert features(Backbone.named("image", str(tmp_path)), photos()) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_stretched_images_and_a_trained_encoder_get_the_processors_colours(family, tmp_path):
    network, processor = tiny_encoders.save_transformers(family, tmp_path)
    squares = [photo.resize((32, 32)) for photo in photos()]
    inputs = processor(squares, do_resize=False, do_center_crop=False, return_tensors="pt")
    with torch.no_grad():
        expected = pytest.approx(network(**inputs).pooler_output.numpy(), rel=1e-4, abs=1e-5)
        trained = pretrained.image_body(str(tmp_path)).eval()
        assert trained(torch.tensor(np.array(squares)).permute(0, 3, 1, 2) / 255).numpy() == expected
    assert features(Backbone.named("image", str(tmp_path), 32), squares) == expected


@pytest.mark.slow
@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
def test_features_are_those_of_timms_own_transform(crop_mode, tmp_path):
    import timm

    network = tiny_encoders.save_timm(crop_mode, tmp_path)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        expected = network(torch.stack(list(map(transform, photos())))).numpy()
    assert features(Backbone.named("image", str(tmp_path)), photos()) == pytest.approx(expected, abs=1e-5)


def test_a_thin_strip_is_cut_to_its_middle_before_a_processor_enlarges_it():
    strip = Image.fromarray(np.arange(1000, dtype=np.uint16)[None])
    assert np.array_equal(images.bounded(strip), [np.arange(450, 550)])


@pytest.mark.slow
def test_encoders_that_differ_only_in_their_normalisation_do_not_share_cached_features(tmp_path):
    _, processor = tiny_encoders.save_transformers("dinov2", tmp_path)
    first = Backbone.named("image", str(tmp_path))
    before = features(first, photos())
    processor.image_mean = [0.9, 0.1, 0.9]
    processor.save_pretrained(tmp_path)
    backbone._LOADED.clear()
    second = Backbone.named("image", str(tmp_path))
    assert second == first
    assert abs(features(second, photos()) - before).max() > 1e-3


@pytest.mark.slow
def test_a_text_encoders_prompt_goes_before_each_text(text_encoder, tmp_path):
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(text_encoder, prompts={"classification": "goal ", "query": "bank "}, device="cpu")
    network.save(str(tmp_path))
    frozen = Backbone.named("text", str(tmp_path))
    assert features(frozen, ["team"]) == pytest.approx(network.encode(["goal team"]), abs=1e-5)
    assert features(replace(frozen, prompt=None), ["team"]) == pytest.approx(network.encode(["team"]), abs=1e-5)


@pytest.fixture
def failing_hub(tmp_path, monkeypatch):
    """An empty cache, and a hub that answers 503. Gives the list of requests."""
    from huggingface_hub import constants

    requests = []

    class Failing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(503)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Failing) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(backbone, "_LOADED", {})
        monkeypatch.setenv("DRIFTSIEVE_CACHE", "")
        yield requests
        server.shutdown()


def put_in_cache(folder, tmp_path, revision):
    repository = tmp_path / "hub" / "models--someone--tiny"
    shutil.copytree(folder, repository / "snapshots" / revision)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs" / "main").write_text(revision)
    return repository / "snapshots" / revision


def test_a_cached_encoder_is_loaded_once_at_its_recorded_revision_without_the_hub(
    image_encoder, failing_hub, tmp_path, monkeypatch
):
    loads, load, (x, y) = [], pretrained.image_body, pictures(8)
    monkeypatch.setattr(pretrained, "image_body", lambda *given: loads.append(given) or load(*given))
    put_in_cache(image_encoder, tmp_path, "a" * 40)
    model = StreamClassifier(encoder="someone/tiny", image_size=32).fit(x, y)
    assert model.score(x, y) == 1 and len(loads) == 1
    assert model.learner_.encoder.media[0].identity["revision"] == "a" * 40
    (put_in_cache(image_encoder, tmp_path, "b" * 40) / "model.safetensors").write_bytes(b"other weights")
    backbone._LOADED.clear()
    assert model.score(x, y) == 1 and not failing_hub


@pytest.mark.slow
def test_without_the_hub_a_cached_text_encoder_works_and_another_fails_at_once(text_encoder, failing_hub, tmp_path):
    put_in_cache(text_encoder, tmp_path, "a" * 40)
    assert StreamClassifier(encoder="someone/tiny").fit(*sentences(20)).score(*sentences(20)) > 0.9
    started, _ = time.perf_counter(), failing_hub.clear()
    with pytest.raises(InputError, match="hub cannot be reached"):
        StreamClassifier(encoder="someone/other").fit(*sentences(5))
    assert time.perf_counter() - started < 5 and len(failing_hub) == 1
