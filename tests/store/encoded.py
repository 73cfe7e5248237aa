"""Stored models of images and texts, with their tiny encoders in the layout of the hub's cache.

With a release installed, `python tests/store/encoded.py FORMAT` adds its models.
"""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

WORDS = ["goal", "team", "match", "bank", "loan", "price"]
COMMIT = "a" * 40
WHOLE = {"network": "encoder", "epochs": 3, "lr": 0.01}
MODELS = {
    "swin": ("tiny/swin", None),
    "siglip": ("tiny/siglip", None),
    "dinov2": ("tiny/dinov2", None),
    "mobilevit": ("tiny/mobilevit", None),
    "efficientnet": ("tiny/efficientnet", None),
    "squash": ("timm/squash", None),
    "center-deep": ("timm/center", None),
    "text": ("tiny/text", None),
    "swin-whole": ("tiny/swin", WHOLE),
    "siglip-whole-deep": ("tiny/siglip", WHOLE),
    "efficientnet-whole": ("tiny/efficientnet", WHOLE),
    "center-whole": ("timm/center", WHOLE),
    "text-whole": ("tiny/text", WHOLE),
}
"""Each model's encoder, and its options if it trains that encoder. A deep one has images of 12 bits."""


def rows_for(name, day):
    """Made by arithmetic. The images are oblong and large enough to be cropped, and the labels are hard to learn."""
    row = np.arange(8) + 8 * day
    if "text" in name:
        return [" ".join(WORDS[number * step % 7 % 6] for step in (1, 2, 5)) for number in row], row % 2
    down, across, channel = np.indices((130, 170, 3))
    pixels = [(down * (number % 3) + across * (number % 5) // 3 + 60 * channel * number) % 256 for number in row]
    return [(16 * each).astype(np.uint16) if "deep" in name else each.astype(np.uint8) for each in pixels], row % 2


def write_encoders(hub):
    import tiny_encoders
    from sentence_transformers import SentenceTransformer

    for name in {encoder for encoder, _ in MODELS.values()}:
        owner, family = name.split("/")
        repository = hub / f"models--{owner}--{family}"
        (repository / "refs").mkdir(parents=True)
        (repository / "refs" / "main").write_text(COMMIT)
        folder = repository / "snapshots" / COMMIT
        if owner == "timm":
            tiny_encoders.save_timm(family, folder)
        elif family == "text":
            tiny_encoders.save_bert(WORDS, folder)
            network = SentenceTransformer(str(folder), prompts={"classification": "goal "}, device="cpu")
            network.save(str(folder), create_model_card=False)
        else:
            tiny_encoders.save_transformers(family, folder)


def write(version, scratch):
    os.environ.update(HF_HUB_CACHE=str(scratch / "hub"), HF_HUB_OFFLINE="1", DRIFTSIEVE_CACHE="")
    from driftsieve import StreamClassifier

    write_encoders(scratch / "hub")
    for name, (encoder, options) in MODELS.items():
        size = 32 if options else None
        model = StreamClassifier("er", encoder=encoder, image_size=size, options=options or {"lr": 0.03})
        model.partial_fit(*rows_for(name, 0)).save(scratch / name)
        np.save(scratch / f"{name}.npy", model.predict_proba(rows_for(name, 1)[0]))
    with tarfile.open(Path(__file__).with_name("saved") / f"encoded-{version}.tar.xz", "x:xz") as archive:
        archive.add(scratch, ".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    with tempfile.TemporaryDirectory() as folder:
        write(int(sys.argv[1]), Path(folder))
