"""The ten largest classes of WebVision 1.0, whose training labels are noisy as they come."""

from collections import Counter
from pathlib import Path

from driftsieve.bench.sets.base import DataSet, check_count, codes, locate, one_domain, reading

N_CLASSES, TRAIN_ROWS = 10, 34_286


def _listed(path: Path, root: Path) -> list[tuple[Path, int]]:
    with reading(path, "a list of images and labels"):
        lines = (line.rsplit(maxsplit=1) for line in path.read_text().splitlines() if line.strip())
        return [(root / name, int(label)) for name, label in lines]


def webvision(folder: Path) -> DataSet:
    """`info/train_filelist_google.txt`, and `info/val_filelist.txt` for `val_images_256`. Flickr's part is not used."""
    info = locate(folder, "info/val_filelist.txt").parent
    train = _listed(info / "train_filelist_google.txt", info.parent)
    test = _listed(info / "val_filelist.txt", info.parent / "val_images_256")
    classes = sorted(label for label, _ in Counter(label for _, label in train).most_common(N_CLASSES))
    splits = []
    for rows in (train, test):
        kept = [row for row in rows if row[1] in classes]
        splits.append(one_domain([path for path, _ in kept], codes([label for _, label in kept], classes)))
    check_count("WebVision's training set", len(splits[0]), TRAIN_ROWS)
    note = "WebVision has no clean training labels, so the noise rate and buffer purity leave out its own noise."
    return DataSet(
        "image", [str(label) for label in classes], ["web"], splits[0], splits[1], classes_per_task=2, note=note
    )
