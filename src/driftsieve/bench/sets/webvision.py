"""The ten largest classes of WebVision 1.0, whose training labels are noisy as they come."""

from collections import Counter
from pathlib import Path

from driftsieve.bench.sets.base import DataSet, codes, locate, one_domain

N_CLASSES = 10


def _listed(lists: list[Path], root: Path) -> list[tuple[Path, int]]:
    lines = (line.rsplit(maxsplit=1) for path in lists for line in path.read_text().splitlines() if line.strip())
    return [(root / name, int(label)) for name, label in lines]


def webvision(folder: Path) -> DataSet:
    """`info/train_filelist_{google,flickr}.txt`, and `info/val_filelist.txt` for `val_images_256`."""
    info = locate(folder, "info/val_filelist.txt").parent
    sources = [name for name in ("google", "flickr") if (info.parent / name).is_dir()]
    train = _listed([info / f"train_filelist_{name}.txt" for name in sources or ["google"]], info.parent)
    test = _listed([info / "val_filelist.txt"], info.parent / "val_images_256")
    classes = sorted(label for label, _ in Counter(label for _, label in train).most_common(N_CLASSES))
    splits = []
    for rows in (train, test):
        kept = [row for row in rows if row[1] in classes]
        splits.append(one_domain([path for path, _ in kept], codes([label for _, label in kept], classes)))
    note = "WebVision has no clean training labels, so the noise rate and buffer purity leave out its own noise."
    return DataSet(
        "image", [str(label) for label in classes], ["web"], splits[0], splits[1], classes_per_task=2, note=note
    )
