"""Loaders, on the real sets at hand and on small files in the other publishers' layouts."""

import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat

from driftsieve import InputError
from driftsieve.bench.sets import base, cifar, digits, drifting, ntu, pacs, webvision
from driftsieve.core.errors import DriftsieveWarning
from driftsieve.data import images

pytestmark = pytest.mark.filterwarnings("ignore:.* in the paper, so")


def save(path, shade):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (9, 7), (shade,) * 3).save(path)


def shades(split):
    return [int(images.pixels(item, 4).mean()) for item in split.items]


@pytest.fixture(scope="module")
def whole_pacs(data):
    return pacs.pacs(data)


@pytest.mark.slow
def test_pacs_has_forty_timesteps_from_sketches_to_photos(whole_pacs):
    assert whole_pacs.domains == ["sketch", "cartoon", "art_painting", "photo"] and len(whole_pacs.classes) == 7
    assert np.bincount(whole_pacs.train.domains).tolist() == [3143, 1875, 1638, 1336]
    assert len(whole_pacs.train) + len(whole_pacs.test) == 9991


@pytest.mark.slow
def test_a_subset_of_data_sorted_by_class_has_every_class_in_every_domain_and_is_always_the_same(whole_pacs):
    subset = base.sample(whole_pacs.train, 200)
    assert np.bincount(subset.domains).tolist() == [200] * 4
    assert len(set(zip(subset.domains, subset.labels, strict=True))) == 4 * 7
    assert subset.items == base.sample(whole_pacs.train, 200).items


@pytest.mark.slow
def test_the_rare_stream_ends_in_sketches_and_the_swapped_one_renames_two_pairs_halfway(whole_pacs, monkeypatch):
    monkeypatch.setattr(pacs, "pacs", lambda folder: whole_pacs)
    rare, swap = pacs.pacs_rare(Path()), pacs.pacs_swap(Path())
    assert dict(zip(rare.domains, np.bincount(rare.train.domains), strict=True)) == {
        "photo": 200, "art_painting": 200, "cartoon": 200, "sketch": 3000,
    }  # fmt: skip
    assert np.bincount(rare.test.domains).tolist() == np.bincount(whole_pacs.test.domains).tolist()[::-1]
    usual = {id(item): label for item, label in zip(whole_pacs.train.items, whole_pacs.train.labels, strict=True)}
    pairs = [(usual[id(item)], label) for item, label in zip(swap.train.items, swap.train.labels, strict=True)]
    swapped = {(0, 1), (1, 0), (2, 3), (3, 2), (4, 4), (5, 5), (6, 6)}
    assert all(old == new for old, new in pairs[:1600]) and set(pairs[1600:]) == swapped
    assert set(zip(whole_pacs.test.labels, swap.test.labels, strict=True)) == swapped


@pytest.mark.parametrize("packed", [True, False])
def test_pacs_passes_over_derived_and_broken_images_and_says_that_its_count_differs(packed, tmp_path):
    root = tmp_path / "PACS"
    for style in pacs.PACS_STYLES:
        for index in range(5):
            save(root / "pacs_data" / "pacs_data" / style / "dog" / f"{index}.png", 50)
            save(root / "dct2_images" / "dct2_images" / style / "dog" / f"{index}.png", 200)
    (root / "pacs_data" / "pacs_data" / "sketch" / "dog" / "broken.png").write_bytes(b"")
    if packed:
        with zipfile.ZipFile(tmp_path / "PACS.ZIP", "w") as archive:
            for path in root.rglob("*.png"):
                archive.write(path, path.relative_to(tmp_path))
    with pytest.warns(DriftsieveWarning) as caught:
        loaded = pacs.pacs(tmp_path)
    assert shades(loaded.train) + shades(loaded.test) == [50] * 20
    assert "sketch/dog/broken.png" in str(caught[0].message) and "20 rows here and 9,991" in str(caught[1].message)


@pytest.mark.parametrize(
    ("scenario", "names"),
    [
        ("pacs", ["pacs.zip"]),
        ("digits-p1", ["mnist.npz", "mnist_m.npz", "usps.npz", "optdigits.npz"]),
        ("fmow", ["rgb_metadata.csv"]),
        ("ag-news", ["noisy_ag_news/train.csv.gz", "noisy_ag_news/test.csv.gz"]),
        ("seq-cifar10", ["cifar10n/images.tar.gz", "cifar10n/train.csv.gz", "cifar10n/test.csv.gz"]),
        ("seq-cifar10", ["data_batch_1", "test_batch"]),
        ("seq-cifar100", ["train.bin", "test.bin"]),
        ("seq-webvision", ["info/val_filelist.txt", "info/train_filelist_google.txt"]),
    ],
)
def test_a_web_page_in_place_of_a_download_gets_one_line(cli, scenario, names):
    for name in names:
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text("<html><body>Sign in to download this file</body></html>")
    message = cli("bench", scenario, "--data", "data", expect=2).err
    assert "Download it again" in message and message.count("\n") == 1


@pytest.mark.slow
def test_human_labels_have_their_published_error_rates(data):
    news, tiny = drifting.ag_news(data).train, cifar.cifar10(data).train
    assert (news.human["noisy_label"] != news.labels).mean() == pytest.approx(0.1975)
    assert (tiny.human["worse_label"] != tiny.labels).mean() == pytest.approx(0.4021, abs=1e-4)


@pytest.mark.slow
def test_cifar100_tasks_are_whole_superclasses_and_confusions_stay_inside_one(data):
    loaded = cifar.cifar100(data)
    assert loaded.classes[:5] == ["beaver", "dolphin", "otter", "seal", "whale"]
    assert loaded.confusions[:7].tolist() == [1, 2, 3, 4, 0, 6, 7]


def test_digits_say_when_other_domains_stand_in(data):
    loaded = digits.digits(data, reverse=True)
    assert loaded.domains == ["optdigits", "usps", "mnist_m", "mnist"] and "SVHN" in loaded.note


def test_digits_take_svhn_and_syn_from_matlab_files(tmp_path):
    for name in ("mnist", "mnist_m"):
        x, y = np.zeros((2, 28, 28), np.uint8), np.zeros(2, int)
        np.savez(tmp_path / name, x_train=x, y_train=y, x_test=x, y_test=y)
    for part in ("train", "test"):
        pixels = np.full((32, 32, 3, 2), [10, 70], np.uint8)
        savemat(tmp_path / f"{part}_32x32.mat", {"X": pixels, "y": [[10], [7]]})
        savemat(tmp_path / f"synth_{part}_32x32.mat", {"X": pixels, "y": [[0], [7]]})
    loaded = digits.digits(tmp_path, reverse=False)
    assert (loaded.domains, loaded.note) == (["mnist", "mnist_m", "syn", "svhn"], "")
    assert sorted(zip(shades(loaded.train)[4:], loaded.train.labels[4:], strict=True)) == [(10, 0)] * 2 + [(70, 7)] * 2


def test_yearbook_is_nine_tenths_of_each_year_from_1930_with_a_fifth_of_those_held_out(tmp_path):
    for year in (1905, 1930, 2013):
        for index in range(14):
            for label, shade in (("F", 0), ("M", 100)):
                save(tmp_path / "faces" / label / f"{year}_Ohio_Akron_Central_{index}-1.png", shade)
    with pytest.warns(DriftsieveWarning, match="50 rows here and 33,431"):
        loaded = drifting.yearbook(tmp_path)
    assert (loaded.domains, len(loaded.train), len(loaded.test)) == (["1930", "2013"], 40, 10)
    assert shades(loaded.train) == (100 * loaded.train.labels).tolist()


def test_fmow_keeps_the_ten_largest_classes_of_wilds_splits_in_their_years_and_finds_images_by_row(tmp_path):
    masked = [("seq", 2002), ("train", 2013), ("val", 2012), ("val", 2016), ("test", 2015)]
    rows = [f"{split},rare,{year}-01-01T00:00:00Z" for split, year in [*masked, ("train", 2002)]]
    used = [("test", 2016), ("val", 2013), ("train", 2012)]
    rows += [f"{split},c{label:02},{year}-05-01T10:00:00Z" for label in range(10) for split, year in used]
    (tmp_path / "rgb_metadata.csv").write_text("\n".join(["split,category,timestamp", *rows]))
    for row in range(6, 36):
        save(tmp_path / "images" / f"rgb_img_{row}.png", (row - 6) // 3)
    with pytest.warns(DriftsieveWarning, match="27 rows here and 51,946"):
        loaded = drifting.fmow(tmp_path)
    assert loaded.domains == ["2012", "2013", "2016"] and "rare" not in loaded.classes
    assert shades(loaded.train) == loaded.train.labels.tolist() and len(loaded.test) == 3


def test_cifar_reads_the_publishers_binary_files(tmp_path):
    def write(name, labels):
        np.array([[*label, *[label[-1]] * 3072] for label in labels], np.uint8).tofile(tmp_path / name)

    for name in ("data_batch_1.bin", "test_batch.bin"):
        write(name, [[3], [9]])
    for name in ("train.bin", "test.bin"):
        write(name, [[1, 0], [0, 4]])
    assert shades(cifar.cifar10(tmp_path).train) == cifar.cifar10(tmp_path).train.labels.tolist() == [3, 9]
    assert cifar.cifar100(tmp_path).train.labels.tolist() == [1, 0]


@pytest.mark.parametrize("zipped", [True, False], ids=["torch-zip", "torch-legacy"])
def test_cifar_reads_the_python_version_and_the_human_labels_of_cifar_n(zipped, tmp_path):
    def write(name, **labels):
        pixels = np.repeat(np.array([[30], [90]], np.uint8), 3072, axis=1)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(pickle.dumps({"data": pixels, "filenames": ["a", "b"]} | labels, protocol=2))

    def people(name, **columns):
        arrays = {column: np.array(labels) for column, labels in columns.items()}
        torch.save(arrays, tmp_path / name, _use_new_zipfile_serialization=zipped)

    for name in ("data_batch_1", "test_batch"):
        write(f"cifar-10-batches-py/{name}", labels=[3, 9])
    for name in ("train", "test"):
        write(f"cifar-100-python/{name}", coarse_labels=[1, 0], fine_labels=[0, 4])
    people("CIFAR-10_human.pt", clean_label=[3, 9], worse_label=[5, 9])
    people("CIFAR-100_human.pt", clean_label=[0, 4], noisy_label=[4, 4], noisy_coarse_label=[0, 0])
    ten, hundred = cifar.cifar10(tmp_path).train, cifar.cifar100(tmp_path).train
    assert (shades(ten), ten.labels.tolist(), ten.human["worse_label"].tolist()) == ([30, 90], [3, 9], [5, 9])
    assert (hundred.labels.tolist(), hundred.human["noisy_label"].tolist()) == ([1, 0], [0, 0])
    people("CIFAR-10_human.pt", clean_label=[9, 3], worse_label=[9, 5])
    with pytest.raises(InputError, match="not those of the images"):
        cifar.cifar10(tmp_path)


def test_a_pickle_that_names_a_function_is_refused_and_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "data_batch_1").write_bytes(pickle.dumps({"data": MakesAFolder(), "labels": []}))
    with pytest.raises(InputError, match="only plain arrays"):
        cifar.cifar10(tmp_path)
    assert not (tmp_path / "made").exists()


def test_webvision_keeps_the_ten_largest_classes_of_googles_images(tmp_path):
    train = [(f"google/q{label:04}/{index}.png", label) for label in range(12) for index in range(1 + (label > 1))]
    test = [(f"val{label:06}.png", label) for label in range(12)]
    (tmp_path / "info").mkdir()
    for name, root, rows in (("train_filelist_google", ".", train), ("val_filelist", "val_images_256", test)):
        (tmp_path / "info" / f"{name}.txt").write_text("".join(f"{path} {label}\n" for path, label in rows))
        for path, label in rows:
            save(tmp_path / root / path, label)
    save(tmp_path / "flickr" / "0.png", 0)
    (tmp_path / "info" / "train_filelist_flickr.txt").write_text("flickr/0.png 0\n" * 5)
    loaded = webvision.webvision(tmp_path)
    assert shades(loaded.test) == (loaded.test.labels + 2).tolist() == list(range(2, 12))
    assert len(loaded.train) == 20


def skeleton(speed, frames=5):
    """A person who rises at `speed`, after a still piece of furniture that Kinect took for one."""
    lines = [str(frames)]
    for frame in range(frames):
        lines.append("2")
        for body, height in (("77", 0), ("12", speed * frame)):
            lines += [
                f"{body} 0 1 1 1 1 0 0.1 0.1 2",
                "25",
                *(f"{joint / 25} {height} 3 {'0 ' * 8}2" for joint in range(25)),
            ]
    return "\r\n".join(lines)


def test_a_skeleton_is_centred_resampled_and_led_by_the_body_that_moves(tmp_path):
    path = tmp_path / "S001C001P001R001A001.skeleton"
    path.write_text(skeleton(0.5))
    clip = ntu.read_skeleton(path)
    assert clip.shape == (3, 64, 25, 2)
    assert clip[:, 0, 1, 0].tolist() == [0, 0, 0] and clip[1, -1, 1].tolist() == [2, 0]
    path.write_text(skeleton(0.5)[:300])
    with pytest.raises(InputError, match="not a whole"):
        ntu.read_skeleton(path)


def test_ntu_leaves_out_the_listed_files_and_frames_with_nan(tmp_path):
    names = [f"S001C001P00{performer}R00{take}A001" for performer in (1, 3) for take in (1, 2)]
    for name in names:
        (tmp_path / f"{name}.skeleton").write_text(skeleton(0.5).replace("0.0 1.0 3", "NaN NaN NaN"))
    with pytest.warns(DriftsieveWarning, match="missing_skeletons"):
        assert len(ntu.ntu60(tmp_path).train) == 2
    (tmp_path / ntu.IGNORED[0]).write_text(f"Please ignore these files.\n\n{names[0]}\n")
    loaded = ntu.ntu60(tmp_path)
    assert (len(loaded.train), len(loaded.test)) == (1, 2)
    assert np.isfinite(loaded.train.items[0]).all() and loaded.train.items[0][1, -1, 1, 0] == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* so files with incomplete skeletons")
def test_the_graph_network_learns_actions_split_by_performer(tmp_path, cli):
    for performer in (1, 2, 3):
        for take in range(6):
            for action, speed in ((1, 0.2), (2, -0.2)):
                path = tmp_path / f"S001C001P{performer:03}R{take:03}A{action:03}.skeleton"
                path.write_text(skeleton(speed * (1 + take / 10)))
    (tmp_path / "S001C001P001R009A001.skeleton").write_text("1\n0\n")
    assert (len(ntu.ntu60(tmp_path).train), len(ntu.ntu60(tmp_path).test)) == (24, 12)
    options = ["--set", "epochs=16", "--set", "minibatch=8", "--set", "width=4"]
    run = cli("bench", "seq-ntu60", "--data", ".", "--preset", "cpu", "--method", "finetune", *options, "--json")
    assert run.json["accuracy"] == 1
