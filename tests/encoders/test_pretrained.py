"""Deep images, and each encoder's own pooling, preprocessing, prompt and revision."""

import io
import shutil
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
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


def as_format_1(frozen):
    return Backbone(frozen.modality, frozen.name, frozen.fingerprint, frozen.size, frozen.dimension)


def test_twelve_bits_fill_the_range_and_a_dark_image_keeps_the_depth_of_its_column():
    def grey(level):
        Image.fromarray(np.full((4, 4), level, np.uint16)).save(file := io.BytesIO(), "TIFF")
        return file.getvalue()

    assert images.pixels(grey(4095), 4).min() == 255
    for brightest, level in ((4000, 200 * 255 / 4095), (60_000, 200 / 257)):
        whites = images.whites_of([grey(200), grey(brightest), b"broken"])
        assert images.pixels(grey(200), 4, whites=whites).min() == round(level)
    assert images.pixels(grey(4095), 4, whites=images.FORMAT_1_WHITES).min() == 16


def test_heic_is_read_and_any_other_file_in_the_folder_is_named(cli, image_encoder):
    import pillow_heif

    for index, (pixels, label) in enumerate(zip(*pictures(4, size=64), strict=True)):
        Path("day", label).mkdir(parents=True, exist_ok=True)
        pillow_heif.from_pillow(Image.fromarray(pixels)).save(f"day/{label}/{index}.HEIC")
    Path("day/red/raw.cr2").write_bytes(b"raw")
    learnt = cli("learn", "model", "day", "--encoder", image_encoder, "--image-size", 32)
    assert "Learnt 4 rows" in learnt.out and "raw.cr2" in learnt.err
    assert images.pixels(Path("day/red/0.HEIC"), 1).ravel() == pytest.approx([200, 30, 30], abs=8)


def saved(kind, folder):
    """A tiny network with random weights, and its processor."""
    import transformers as library

    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
        "patch_size": 8,
    }
    square = {"size": {"height": 32, "width": 32}}
    torch.manual_seed(0)
    if kind == "swin":
        config = library.SwinConfig(image_size=32, embed_dim=8, depths=[1], num_heads=[2], window_size=2)
        network, processor = library.SwinModel(config), library.ViTImageProcessor(**square, resample=2)
    elif kind == "siglip":
        network = library.SiglipVisionModel(library.SiglipVisionConfig(image_size=32, **sizes))
        processor = library.SiglipImageProcessor(**square, do_normalize=False)
    else:
        network = library.Dinov2Model(library.Dinov2Config(image_size=32, **sizes))
        processor = library.BitImageProcessor(size={"shortest_edge": 40}, crop_size={"height": 32, "width": 32})
    network.save_pretrained(folder), processor.save_pretrained(folder)
    return network.eval(), processor


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["swin", "siglip", "dinov2"])
def test_features_are_those_of_the_encoders_own_processor_and_pooling(kind, tmp_path):
    network, processor = saved(kind, tmp_path)
    photos = [Image.fromarray(pixels).resize((300, 200), images.BICUBIC) for pixels in pictures(2, size=5)[0]]
    with torch.no_grad():
        expected = network(**processor(photos, return_tensors="pt")).pooler_output.numpy()
    assert features(Backbone.named("image", str(tmp_path)), photos) == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_a_stored_model_keeps_the_first_token_whether_frozen_or_trained(tmp_path):
    network, photo = saved("swin", tmp_path)[0], pictures(1, size=32)[0][0]
    pixels = torch.tensor(photo).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        output = network(2 * pixels - 1)
        first, body = output.last_hidden_state[:, 0].numpy(), pretrained.image_body(str(tmp_path)).eval()
        assert features(as_format_1(Backbone.named("image", str(tmp_path))), [photo]) == pytest.approx(first, abs=1e-5)
        body.load_state_dict(weights := body.state_dict())
        assert body(pixels).numpy() == pytest.approx(output.pooler_output.numpy(), abs=1e-5)
        body.load_state_dict({name: value for name, value in weights.items() if name.startswith("network")})
        assert body(pixels).numpy() == pytest.approx(first, abs=1e-5)


@pytest.mark.slow
def test_a_text_encoders_prompt_is_used_by_new_models_alone(text_encoder, tmp_path):
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(text_encoder, prompts={"classification": "goal ", "query": "bank "}, device="cpu")
    network.save(str(tmp_path))
    frozen = Backbone.named("text", str(tmp_path))
    assert features(frozen, ["team"]) == pytest.approx(network.encode(["goal team"]), abs=1e-5)
    assert features(as_format_1(frozen), ["team"]) == pytest.approx(network.encode(["team"]), abs=1e-5)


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
