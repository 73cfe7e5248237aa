import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from clusters import command, head_on_loopback, wait_for
from PIL import Image
from support import pictures

from driftsieve import cluster
from driftsieve.bench.results import figure, read_results
from driftsieve.bench.sweep.grid import read_sweep
from driftsieve.bench.sweep.tables import tables

SWEEP = """
title = "Small & quick"
scenarios = ["digits-p1"]
methods = ["er epochs=2"]
noise = ["sym:0.2"]
seeds = 2
[options]
lr = [0.01, 0.1]
stream = {{ encoder = "{encoder}", image_size = 16, train_rows = 100, test_rows = 30, batch_size = 100 }}
[published.digits-p1]
"er epochs=2 lr=0.1" = [67.44]
"""


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, image_encoder):
    path = tmp_path_factory.mktemp("sweep") / "small.toml"
    path.write_text(SWEEP.format(encoder=image_encoder))
    return path


def outcomes(folder):
    return {key: (run["accuracy"], run["history"]) for key, run in read_results(Path(folder, "results.jsonl")).items()}


@pytest.fixture(scope="module")
def serial(sweep, data):
    """A sweep that is killed after its first run, and then repeated."""
    arguments = command("sweep", sweep, "--data", data, "--out", folder := sweep.parent / "serial")
    process = psutil.Popen(arguments)
    wait_for(lambda: outcomes(folder) or process.poll() is not None)
    children = process.children(recursive=True)
    process.kill()
    process.wait()
    wait_for(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))
    with (folder / "results.jsonl").open("a") as file:
        file.write('{"key": "cut sh')
    kept = len(outcomes(folder))
    assert (
        f"made, {kept} kept, 0 failed" in subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    )
    return folder


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("sweeps/*.toml")), ids=lambda path: path.stem)
def test_each_committed_sweep_is_valid_and_its_published_figures_have_cells(path):
    asked = read_sweep(path, {})
    assert set(asked.published) <= {(cell.scenario, cell.label, cell.noise) for cell in asked.cells} and asked.plans


@pytest.mark.parametrize(
    ("second", "rows"),
    [
        ("seeds = [1]", [["er", "15.0 ± 7.1"]]),
        ("seeds = [1, 2]", [["er", "20.0 ± 10.0"]]),
        ("options.lr = 0.5", [["er", "15.0 ± 7.1"], ["er (grid 2)", "10.0"]]),
        (
            "options.buffer_size = [200]",
            [["er", "15.0 ± 7.1"], ["er buffer_size=200", "10.0"]],
        ),  # the preset's own size
    ],
)
def test_grids_that_overlap_lose_no_run_from_the_table(tmp_path, second, rows):
    path = tmp_path / "overlap.toml"
    path.write_text(f'scenarios = ["pacs"]\nmethods = ["er"]\n[[grid]]\nseeds = 2\n[[grid]]\n{second}\n')
    asked = read_sweep(path, {})
    (table,) = tables(asked, {plan.key: {"accuracy": (plan.seed + 1) / 10} for plan in asked.plans})
    assert table.rows == rows


@pytest.mark.slow
def test_a_killed_sweep_goes_on_and_writes_tables_and_plots(serial):
    assert len(outcomes(serial)) == 4
    row = (serial / "table.md").read_text().splitlines()[-1]
    assert row.startswith("| `er epochs=2 lr=0.1` | ") and " ± " in row and row.endswith("(67.4) |")
    assert "Small \\& quick" in (tex := (serial / "table.tex").read_text()) and "$\\pm$" in tex
    assert all(np.asarray(Image.open(serial / name)).std() > 0 for name in ("accuracy.png", "sensitivity.png"))


@pytest.mark.slow
def test_flags_choose_rows_and_are_merged_into_the_files_options(cli, sweep, serial, data):
    flags = ["--method", "er epochs=2", "--set", "lr=0.1", "--out", shutil.copytree(serial, "copy")]
    again = cli("sweep", sweep, "--data", data, *flags)
    assert "0 runs made, 2 kept" in again.err and again.out.count("| `er") == 1


@pytest.mark.slow
def test_runs_that_are_made_at_once_give_the_serial_results(cli, sweep, serial, data):
    cli("sweep", sweep, "--data", data, "--jobs", 2, "--out", "together")
    assert outcomes("together") == outcomes(serial)


def test_further_columns_hold_shares_lists_and_a_stages_milliseconds():
    runs = [
        {"stage_mean": 0.5, "buffer_rows": [10, 0], "ratio_wrong": 0.1, "stage_seconds": {"buffer": 0.002}},
        {"stage_mean": 0.7, "buffer_rows": [20, 4], "ratio_wrong": 0.2, "stage_seconds": {"buffer": 0.004}},
    ]
    columns = [figure(runs, name) for name in ("stage_mean", "buffer_rows", "ratio_wrong", "buffer_ms", "noise_ms")]
    assert columns == ["60.0 ± 14.1", "15 / 2", "0.15", "3", "–"]


@pytest.mark.slow
def test_failed_runs_are_listed_and_marked(cli, sweep, data):
    failed = cli("sweep", sweep, "--data", data, "--noise", "human:absent", "--seeds", 1, expect=1)
    assert failed.err.count("has no human labels") == 2 and failed.out.count("| failed |") == 2
    assert all("error" in json.loads(line) for line in Path("results/small/results.jsonl").read_text().splitlines())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scenarios = [", "not a TOML file"),
        ('scenarios = ["pacs"]\nmethods = ["er"]\nseed = 3', "seeds"),
        ('scenarios = ["pacs"]\nmethods = ["er"]\noptions.lr = [0.1, "fast"]', "lr cannot be"),
        ('scenarios = ["pacs"]\nmethods = ["er"]', "--data"),
    ],
)
def test_a_bad_sweep_file_is_refused_before_any_run(cli, text, message):
    Path("bad.toml").write_text(text)
    assert message in cli("sweep", "bad.toml", expect=2).err and not Path("results").exists()


@pytest.mark.slow
def test_a_cluster_whose_worker_is_killed_gives_the_serial_results(sweep, serial, data, tmp_path):
    with head_on_loopback() as nodes:
        worker = nodes.add_node(num_cpus=1, **cluster.node_resources())
        process = subprocess.Popen(command("sweep", sweep, "--data", data, "--out", tmp_path, "--ray", nodes.address))
        try:
            wait_for(lambda: outcomes(tmp_path) or process.poll() is not None)
            nodes.remove_node(worker, allow_graceful=False)
            assert len(outcomes(tmp_path)) < 4
            nodes.add_node(num_cpus=1, **cluster.node_resources())
            assert process.wait(300) == 0
        finally:
            process.kill()
    assert outcomes(tmp_path) == outcomes(serial)


@pytest.mark.slow
def test_images_encoded_by_local_ray_give_the_same_model(cli, image_encoder, monkeypatch):
    monkeypatch.setenv("DRIFTSIEVE_CACHE", "")
    for number, (image, label) in enumerate(zip(*pictures(70), strict=True)):
        Path("images", label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"images/{label}/{number}.png")
    Path("images/red/broken.png").write_text("no image")
    learn = command("learn", "spread", "images", "--encoder", image_encoder, "--ray", "local")
    assert "Skipped 1 broken image" in subprocess.run(learn, capture_output=True, text=True, check=True).stderr
    cli("learn", "alone", "images", "--encoder", image_encoder)
    spread, alone = (
        [float(row["confidence"]) for row in cli("predict", name, "images").rows] for name in ("spread", "alone")
    )
    assert spread == pytest.approx(alone, abs=1e-4)


def test_an_address_without_a_port_is_refused(cli):
    Path("rows.csv").write_text("x,label\n1,a\n2,b\n")
    assert "HOST:PORT" in cli("learn", "model", "rows.csv", "--target", "label", "--ray", "localhost", expect=2).err


@pytest.mark.slow
def test_auto_reserves_a_gpu_whose_worker_lives_on_between_calls():
    """The node only declares a GPU. Ray hands it out by name, and no call touches it."""

    def where():
        import os

        return os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES")

    with cluster.private_ray() as ray:
        ray.init("local", num_cpus=1, log_to_driver=False, **cluster.node_resources(gpus=1))
        try:
            places = [place for _, place in cluster.Cluster(ray).spread(where, [()] * 3, device="auto")]
        finally:
            ray.shutdown()
    assert len(set(places)) == 1 and places[0][1] == "0"
