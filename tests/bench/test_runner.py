import dataclasses
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import METHODS, blobs, driver, quick, same

from driftsieve.bench import metrics, published, runner
from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.gallery import stream_figure
from driftsieve.bench.plans import PRESETS, make_plans
from driftsieve.bench.scenarios import LOADERS, Scenario, StreamConfig
from driftsieve.core.errors import DriftsieveError
from driftsieve.methods.driver import Driver

SMALL = {"stream.train_rows": 150, "stream.test_rows": 50, "stream.batch_size": 100, "stream.image_size": 12}
SMALL_FLAGS = [part for name, value in SMALL.items() for part in ("--set", f"{name}={value}")]


def play(plan, scenario, stream):
    return runner.play(published.Published(plan, scenario, stream, "cpu"))


def test_forgetting_is_the_mean_drop_from_the_best_earlier_accuracy():
    accuracies = np.array([[0.9, 0.0, 0.0], [0.6, 0.5, 0.0], [0.4, 0.7, 0.8]])
    assert metrics.final_forgetting(accuracies) == pytest.approx((0.5 - 0.2) / 2)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_configures_every_scenario_and_method(preset):
    keys = {plan.key for name in LOADERS for plan in make_plans(name, preset, METHODS, "sym:0.4", [0], {})}
    assert len(keys) == len(LOADERS) * len(METHODS)


@pytest.fixture(scope="module")
def scenario(data, image_encoder):
    config = StreamConfig(frozen=True, encoder=image_encoder, image_size=16, batch_size=30, train_rows=30, test_rows=10)
    return Scenario("digits-p1", data, config, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_scrambling_the_truth_and_the_test_set_changes_no_methods_state(method, scenario, monkeypatch):
    drivers = []
    monkeypatch.setattr(published, "Driver", lambda *arguments: drivers.append(Driver(*arguments)) or drivers[-1])
    (plan,) = make_plans("digits-p1", "frozen", [method], "sym:0.4", [0], quick(method))
    stream = scenario.stream(NoiseSpec.parse("sym:0.4"), 0)
    scrambled = dataclasses.replace(
        stream, truth=stream.truth[::-1], test_x=-stream.test_x, test_truth=0 * stream.test_truth
    )
    results = [play(plan, scenario, each) for each in (stream, scrambled)]
    assert same(drivers[0].state(), drivers[1].state())
    assert results[0]["history"] != results[1]["history"]


@pytest.mark.slow
def test_an_end_to_end_run_records_its_setup_and_the_bounds_terms_and_resumes(cli, data):
    command = ["bench", "digits-p1", "--data", data, "--preset", "cpu", "--noise", "inst:0.2", *SMALL_FLAGS]
    command += ["--set", "epochs=4", "--method", "cnldd,er", "--results", "runs.jsonl", "--json"]
    first = cli(*command)
    cnldd, er = first.lines
    assert "SVHN" in first.err and cnldd["stages"] == ["mnist", "mnist_m", "usps", "optdigits"]
    assert (cnldd["noise_rate"], cnldd["data_hash"]) == (er["noise_rate"], er["data_hash"])
    assert er["purity"] == pytest.approx(1 - er["noise_rate"])
    assert cnldd["best_of_last_five"] >= cnldd["accuracy"] == pytest.approx(np.mean(cnldd["stage_accuracy"]))
    assert min(cnldd["accuracy"], er["accuracy"]) > 0.3
    assert all(cnldd["history"][-1][term] > 0 for term in ("buffer_loss", "new_loss", "discrepancy"))
    assert sum(cnldd["buffer_rows"]) == 600 and er["buffer_rows"] == [150] * 4
    assert cnldd["ratio_right"] > cnldd["ratio_wrong"] and er["ratio_right"] is None
    assert {"noise", "density", "clusters", "discrepancy", "network", "weights", "buffer"} <= set(
        cnldd["stage_seconds"]
    )
    lines = Path("runs.jsonl").read_text().splitlines()
    Path("runs.jsonl").write_text(lines[0] + "\n" + lines[1][:50])
    again = cli(*command).lines
    assert again[0] == cnldd and again[1]["accuracy"] == er["accuracy"] and again[1]["seconds"] != er["seconds"]


@pytest.mark.slow
def test_tasks_are_cut_by_the_noisy_label_and_aer_keeps_a_purer_buffer_than_er(data):
    sets = {"stream.train_rows": 1500, "stream.test_rows": 200, "stream.image_size": 8, "network": "convnet"}
    sets |= {"buffer_size": 200, "fit_epochs": 1, "optimiser": "adam", "lr": 0.003}
    purity = {}
    for method, own in (("aer", {"epochs": 12, "alpha": 0.9}), ("er", {"epochs": 1})):  # er's purity needs no training
        plans = make_plans("seq-cifar10", "cpu", [method], "sym:0.4", range(3), sets | own)
        runs = [runner.run(plan, data) for plan in plans]
        purity[method] = np.mean([run["purity"] for run in runs])
        assert len(runs[0]["stage_accuracy"]) == len(runs[0]["history"]) == 5
    assert purity["aer"] > purity["er"] + 0.03
    loaded = published.load_scenario("seq-cifar10", data, StreamConfig(**plans[0].stream), "cpu")
    stream = loaded.stream(NoiseSpec.parse("sym:0.4"), 0)
    second = slice(*stream.stages[:2])
    assert set(stream.observed[second]) == {2, 3} and len(set(stream.truth[second])) == 10


def test_only_co_teaching_is_told_the_noise_rate_and_the_paper_preset_follows_the_noise():
    def options(noise, **sets):
        return make_plans("seq-cifar10", "paper", ["er"], noise, [0], sets)[0].options

    assert options("sym:0.4", robust="co-teaching")["noise_rate"] == 0.4
    assert options("sym:0.4", robust="dividemix")["noise_rate"] is None
    assert [options(noise, robust="co-teaching")["lr"] for noise in ("sym:0.2", "sym:0.4")] == [0.1, 0.03]


def test_a_run_whose_scores_are_not_finite_fails(scenario):
    (plan,) = make_plans("digits-p1", "frozen", ["er"], "none", [0], quick("er"))
    stream = scenario.stream(NoiseSpec.parse("none"), 0)
    stream.x[0] = np.nan
    with pytest.raises(DriftsieveError, match="not finite"):
        play(plan, scenario, stream)


def test_cnlls_purity_leaves_out_its_noisy_store(scenario, monkeypatch):
    drivers = []
    monkeypatch.setattr(published, "Driver", lambda *arguments: drivers.append(Driver(*arguments)) or drivers[-1])
    (plan,) = make_plans("digits-p1", "frozen", ["cnll"], "sym:0.4", [0], quick("cnll"))
    stream = scenario.stream(NoiseSpec.parse("sym:0.4"), 0)
    result, method = play(plan, scenario, stream), drivers[0].method
    assert len(method.noisy) and sum(result["buffer_rows"]) == len(method.buffer)
    assert result["purity"] == np.mean(method.buffer.y == stream.truth[method.buffer.ids])


@pytest.mark.slow
def test_a_network_memorises_the_buffers_wrong_labels_if_it_trains_on_them_long_enough(scenario):
    def memorised(noise, epochs):
        options = {"network": "mlp", "lr": 0.01, "epochs": epochs, "buffer_size": 120}
        (plan,) = make_plans("digits-p1", "frozen", ["er"], noise, [0], options)
        return play(plan, scenario, scenario.stream(NoiseSpec.parse(noise), 0))["memorised"]

    assert memorised("sym:0.4", 1) < 0.5 and memorised("sym:0.4", 100) > 0.8
    assert memorised("none", 1) is None


def test_buffer_rows_are_counted_by_the_domain_that_their_position_falls_in():
    assert metrics.rows_by_stage(np.array([0, 9, 10, 39, 39]), [10, 20, 30, 40]) == [2, 1, 0, 2]


@pytest.mark.parametrize("preset", PRESETS)
def test_spr_passes_once_over_a_drifting_batch(preset):
    plans = [make_plans(name, preset, ["spr"], "none", [0], {})[0] for name in ("pacs", "digits-p1", "fmow")]
    assert {plan.options["epochs"] for plan in plans} == {1}


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_run_the_published_algorithms(preset):
    options = make_plans("pacs", preset, ["cnldd"], "none", [0], {})[0].options
    assert not options["filter_cover"] and not options["refresh_ratio"]
    assert make_plans("seq-cifar10", preset, ["aer"], "none", [0], {"aer": False})[0].options["rollback"]


def test_a_task_method_has_a_row_for_every_class_and_predicts_only_those_so_far():
    scenario = SimpleNamespace(data=SimpleNamespace(classes=list("abcdef"), classes_per_task=2))
    run = driver("aer", 6)
    published.announce_classes(run.context, scenario, np.array([0, 1, 3]), run.method.config)
    assert (run.context.n_classes, run.context.future_classes) == (6, 2)
    run.method.net.module.head.bias.data[5] = 100
    assert published.predictions(run, blobs(20)[0]).max() < 4


@pytest.mark.slow
def test_a_drawn_stream_marks_wrong_labels_in_red_and_names_its_domains(cli, data):
    def titles(noise):
        figure = stream_figure(make_plans("digits-p1", "cpu", ["er"], noise, [0], SMALL)[0], data)
        assert [axes.get_xlabel().split()[-1] for axes in figure.axes[-12::3]] == [
            "mnist",
            "mnist_m",
            "usps",
            "optdigits",
        ]
        return [axes.title.get_color() for axes in figure.axes]

    assert set(titles("none")) == {"black"} and 6 <= titles("sym:0.4").count("red") <= 24
    cli("bench", "digits-p1", "--data", data, *SMALL_FLAGS, "--draw", "stream.png")
    assert Path("stream.png").read_bytes().startswith(b"\x89PNG")
    assert "images" in cli("bench", "ag-news", "--data", data, "--draw", "stream.png", expect=2).err
