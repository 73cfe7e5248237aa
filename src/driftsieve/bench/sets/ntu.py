"""NTU RGB+D 60: actions as sequences of Kinect skeletons, split by performer."""

import re
from pathlib import Path

import numpy as np

from driftsieve.bench.sets.base import DataSet, check_count, codes, locate, one_domain, search
from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, warn

FRAMES, JOINTS, BODIES = 64, 25, 2
TRAINING_PERFORMERS = (1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38)
ROWS = 56_880 - 302
IGNORED = ("NTU_RGBD_samples_with_missing_skeletons.txt", "samples_with_missing_skeletons.txt")
"""The names under which the publisher has listed the 302 files whose skeletons are missing or incomplete."""
_NAME = re.compile(r"S\d{3}C\d{3}P(\d{3})R\d{3}A(\d{3})")


def read_skeleton(path: Path) -> Array | None:
    """Coordinates shaped (3, frames, joints, bodies), about the first body's first spine; None if nobody is in it.

    The file gives the number of frames; for each frame the number of bodies; and for each body a line that starts
    with its id, the number of joints, and a line a joint that starts with x, y and z. The two bodies that move most
    are kept, since Kinect also reports furniture. A body with a coordinate that is NaN is absent from that frame.
    """
    lines = iter(path.read_text(errors="replace").splitlines())
    tracks: dict[str, dict[int, Array]] = {}
    try:
        for frame in range(int(next(lines))):
            for _ in range(int(next(lines))):
                body = next(lines).split()[0]
                joints = [next(lines).split()[:3] for _ in range(int(next(lines)))]
                if np.isfinite(pose := np.array(joints, np.float32).reshape(JOINTS, 3)).all():
                    tracks.setdefault(body, {})[frame] = pose
    except (StopIteration, ValueError, IndexError):
        raise InputError(f"{path} is not a whole .skeleton file. Download it again, or remove it.") from None
    if not tracks:
        return None
    kept = sorted(tracks.values(), key=lambda track: -np.std(list(track.values()), axis=0).sum())[:BODIES]
    seen = sorted(set().union(*kept))
    origin, clip = next(iter(kept[0].values()))[1], np.zeros((3, FRAMES, JOINTS, BODIES), np.float32)
    for position, index in enumerate(np.linspace(0, len(seen) - 1, FRAMES).round().astype(int)):
        for place, track in enumerate(kept):
            if seen[index] in track:
                clip[:, position, :, place] = (track[seen[index]] - origin).T
    return clip


def _ignored(folder: Path) -> set[str]:
    if listed := next(filter(None, (search(folder, name) for name in IGNORED)), None):
        return {name[0] for name in _NAME.finditer(listed.read_text(errors="replace"))}
    warn(
        f"{folder} holds no {IGNORED[0]}, so files with incomplete skeletons are used. "
        "Copy it there from the Matlab folder of github.com/shahroudy/NTURGB-D."
    )
    return set()


def ntu60(folder: Path) -> DataSet:
    rows, paths, ignored = [], locate(folder, "S*.skeleton").parent.glob("*.skeleton"), _ignored(folder)
    for path in sorted(path for path in paths if path.stem not in ignored):
        if (name := _NAME.fullmatch(path.stem)) and int(name[2]) <= 60 and (clip := read_skeleton(path)) is not None:
            rows.append((int(name[1]) in TRAINING_PERFORMERS, int(name[2]), clip))
    check_count("NTU RGB+D", len(rows), ROWS)
    actions = sorted({action for _, action, _ in rows})
    splits = []
    for training in (True, False):
        kept = [row for row in rows if row[0] == training]
        splits.append(one_domain([clip for *_, clip in kept], codes([action for _, action, _ in kept], actions)))
    return DataSet(
        "skeleton", [f"A{action:03d}" for action in actions], ["ntu"], splits[0], splits[1], classes_per_task=10
    )
