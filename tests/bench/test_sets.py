"""Loaders, on the real sets at hand and on small files in the other publishers' layouts."""

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from driftsieve import InputError
from driftsieve.bench.sets import cifar, digits, drifting, ntu, webvision
from driftsieve.data import images


def save(path, shade):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (9, 7), (shade,) * 3).save(path)


def shades(split):
    return [int(images.pixels(item, 4).mean()) for item in split.items]


def test_pacs_has_forty_timesteps_from_sketches_to_photos(data):
    pacs = drifting.pacs(data)
    assert pacs.domains == ["sketch", "cartoon", "art_painting", "photo"] and len(pacs.classes) == 7
    assert np.bincount(pacs.train.domains).tolist() == [3143, 1875, 1638, 1336]
    assert len(pacs.train) + len(pacs.test) == 9991


def test_human_labels_have_their_published_error_rates(data):
    news, tiny = drifting.ag_news(data).train, cifar.cifar10(data).train
    assert (news.human["noisy_label"] != news.labels).mean() == pytest.approx(0.1975)
    assert (tiny.human["worse_label"] != tiny.labels).mean() == pytest.approx(0.4021, abs=1e-4)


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


def test_yearbook_is_a_domain_a_year_from_1930(tmp_path):
    for year in (1905, 1930, 2013):
        for index in range(5):
            for label, shade in (("F", 0), ("M", 100)):
                save(tmp_path / "faces" / label / f"{year}_Ohio_Akron_Central_{index}-1.png", shade)
    loaded = drifting.yearbook(tmp_path)
    assert (loaded.domains, len(loaded.train), len(loaded.test)) == (["1930", "2013"], 16, 4)
    assert shades(loaded.train) == (100 * loaded.train.labels).tolist()


def test_fmow_keeps_its_ten_largest_classes_and_finds_images_by_row(tmp_path):
    rows = ["seq,c00,2002-01-01T00:00:00Z", "train,rare,2002-01-01T00:00:00Z"]
    rows += [f"train,c{label:02},{year}-05-01T10:00:00Z" for label in range(10) for year in (2017, 2002)]
    (tmp_path / "rgb_metadata.csv").write_text("\n".join(["split,category,timestamp", *rows]))
    for row in range(2, 22):
        save(tmp_path / "images" / f"rgb_img_{row}.png", (row - 2) // 2)
    loaded = drifting.fmow(tmp_path)
    assert loaded.domains == ["2002", "2017"] and "rare" not in loaded.classes
    assert shades(loaded.train) == loaded.train.labels.tolist() and len(loaded.train) == 16


def test_cifar_reads_the_publishers_binary_files(tmp_path):
    def write(name, labels):
        np.array([[*label, *[label[-1]] * 3072] for label in labels], np.uint8).tofile(tmp_path / name)

    for name in ("data_batch_1.bin", "test_batch.bin"):
        write(name, [[3], [9]])
    for name in ("train.bin", "test.bin"):
        write(name, [[1, 0], [0, 4]])
    assert shades(cifar.cifar10(tmp_path).train) == cifar.cifar10(tmp_path).train.labels.tolist() == [3, 9]
    assert cifar.cifar100(tmp_path).train.labels.tolist() == [1, 0]


def test_webvision_keeps_its_ten_largest_classes(tmp_path):
    train = [(f"google/q{label:04}/{index}.png", label) for label in range(12) for index in range(1 + (label > 1))]
    test = [(f"val{label:06}.png", label) for label in range(12)]
    (tmp_path / "info").mkdir()
    for name, root, rows in (("train_filelist_google", ".", train), ("val_filelist", "val_images_256", test)):
        (tmp_path / "info" / f"{name}.txt").write_text("".join(f"{path} {label}\n" for path, label in rows))
        for path, label in rows:
            save(tmp_path / root / path, label)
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
