"""The report, read as a browser would read it."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ConfigSpace import ConfigurationSpace
from matplotlib.image import imread

import hpo
from hpo.analysis.importance import study_importance
from hpo.analysis.report import Report
from hpo.analysis.subset_check import CheckedTrial, SubsetCheck
from hpo.analysis.tables import Ceiling
from hpo.report_files import build_report, write_figures, write_tables
from hpo.spaces.building import build_space
from hpo.spaces.kim_cnn import KIM_CNN
from hpo.study_file import StudyFile, read_study_file

MARKUP = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, tables):
        super().__init__()
        self.tags, self.links, self.words = [], [], []
        self.html = build_report(tables).page()
        self.feed(self.html)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.words += data.split()

    def after(self, heading):
        return self.text.partition(heading)[2]


@pytest.fixture(scope="module")
def study(simulate):
    return simulate(error=lambda trial, _: f"OSError: read {trial} bytes" if trial < 3 else None)


@pytest.fixture(scope="module")
def page(study):
    return Page(study)


def test_it_opens_with_the_answer(study, page):
    opening = page.text.partition("Optimum and importance")[0]
    assert "async-bohb" in opening
    assert f"{study.best_score:.1%} Trial {study.best_trial}, at 27 epochs" in opening
    assert "3 fresh draws" in opening
    assert "learning_rate matters most" in opening
    assert f"90 trials and {len(study.curves)} epochs" in opening
    assert f"embeddings {study.configs[study.best_trial]['embeddings']}" in opening


def test_it_is_one_file_with_a_chart_for_each_parameter(study, page):
    assert page.tags.count("svg") == 4 + len(study.space) + 3
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert not re.search(r"url\((?!#)|@import", page.html)


def test_the_same_study_gives_the_same_page(study, page):
    assert Page(study).html == page.html


def test_failures_that_differ_in_numbers_share_a_row(page):
    assert page.text.count("OSError") == 1
    assert "OSError: read 0 bytes 0, 1, 2 3" in page.text


def test_finalists_show_every_draw_and_the_mean(study, page):
    jobs = study.jobs.query("purpose == 'finalist' and trial == @study.best_trial")
    scores = " ".join(f"{score:.1%}" for score in [*jobs["score"], study.best_score])
    assert f"Mean trial {study.best_trial} {scores}" in page.after("Finalists")


def test_a_search_score_is_not_passed_off_as_a_rerun(simulate):
    tables = simulate(10, best_draws=(), entrants={}, comparisons={})
    text = Page(replace(tables, jobs=tables.jobs.query("purpose == 'search'"))).text
    assert "search score, not rerun" in text
    assert "Finalists" not in text


@pytest.mark.parametrize(("value", "flag"), [(1.1e-5, "low edge"), (1e-4, ""), (9e-3, "high edge")])
def test_edges_are_judged_on_the_parameters_own_scale(simulate, value, flag):
    tables = simulate(4)
    tables.configs[tables.best_trial]["learning_rate"] = value
    assert re.search(f"learning_rate {value:g} (\\w+ edge)?", Page(tables).text)[0].endswith(
        f"{value:g} {flag}"
    )


@pytest.mark.parametrize(("trials", "noise"), [(12, 0.01), (60, 5.0)])
def test_an_unsupported_ranking_is_not_shown(simulate, trials, noise):
    page = Page(simulate(trials, noise=noise))
    assert re.search("Too few results|predict too little", page.text)
    assert "Share" not in page.text
    assert page.tags.count("svg") == 4


def test_an_empty_study(simulate):
    page = Page(simulate(0, state="running"))
    assert "No trial has a score" in page.text
    assert "svg" not in page.tags


def test_a_study_of_failures_shows_the_last_line_of_a_traceback(simulate):
    trace = "Traceback (most recent call last):\n  File 'a.py', line 3\nKeyError: 'rate'"
    text = Page(simulate(8, error=lambda *_: trace)).text
    assert "Every job failed" in text
    assert "Times KeyError: 'rate'" in text


def test_one_rung_and_no_curves(simulate):
    tables = simulate(50, rungs=(1,))
    page = Page(replace(tables, curves=tables.curves[:0]))
    assert "Learning curves" not in page.text
    assert "Each parameter's effect" in page.text


def test_minimising_with_huge_losses(simulate):
    def loss(config, budget):
        return 1e30 if config["x"] > 0.93 else config["x"] + 1 / budget

    space = ConfigurationSpace({"x": (0.0, 1.0), "y": (0.0, 1.0)})
    tables = simulate(space=space, score=loss, metric="loss", direction="minimize")
    page = Page(tables)
    top_rung = tables.jobs.query("purpose == 'search' and budget == 27")
    leader = top_rung.loc[top_rung["score"].idxmin()]
    assert f" {leader.trial} {leader.score:.4g} 27 " in page.after("are printed.")[:60]
    assert "off the chart" in page.text
    assert "x matters most" in page.text


def test_users_text_stays_text(simulate):
    space = ConfigurationSpace({f'"{MARKUP}': (0.0, 1.0), "$x$": ["<b>", "$\\no$", "特許"]})
    tables = simulate(
        50,
        space=space,
        score=lambda config, _: config[f'"{MARKUP}'],
        error=lambda trial, _: MARKUP if trial == 1 else None,
        folder=Path("<script>alert(1)"),
        facts={MARKUP: MARKUP},
    )
    page = Page(tables)
    assert page.tags.count("script") == 1 and MARKUP not in page.html
    assert MARKUP in page.after("Failures")
    assert "<b> $\\no$ 特許" in page.after("Each parameter's effect")


def test_a_large_study_makes_a_small_file(simulate):
    space = ConfigurationSpace({f"x{axis}": (0.0, 1.0) for axis in range(30)})
    tables = simulate(125, space=space, score=lambda config, _: config["x7"], rungs=(1, 3))
    copies = range(0, 10_000, 125)
    configs = {trial + shift: c for shift in copies for trial, c in tables.configs.items()}

    def repeated(table):
        many = table.loc[table.index.repeat(len(copies))]
        return many.assign(trial=many["trial"] + list(copies) * len(table))

    large = replace(
        tables, configs=configs, jobs=repeated(tables.jobs), curves=repeated(tables.curves)
    )
    html = Report(large, study_importance(tables)).page()
    assert "10,000 trials" in html
    assert html.count("<svg") == 4 + 12 + 3
    assert len(html) < 1_000_000


def test_a_baseline_that_wins_is_at_the_top_and_in_the_advice(simulate):
    references = {"default": (0.3, 0.31, 0.29), "baseline": (0.9, 0.91, 0.9)}
    opening = Page(simulate(6, references=references)).text.partition("Optimum and importance")[0]
    assert re.search(
        r"Gain over the default \+\d+\.\d points The default config scores 30.0%", opening
    )
    assert "The baseline (90.3%) beats the best config by" in opening
    assert "Use the baseline" in opening
    on_subsets = build_report(simulate(6, references=references, subset_fraction=0.2))
    assert on_subsets.advice[0].action == "Consider the baseline"


def test_rungs_that_mislead_are_called_poor(simulate):
    def score(config, budget):
        return config["x"] if budget == 1 else 1 - config["x"]

    tables = simulate(45, space=ConfigurationSpace({"x": (0.0, 1.0)}), score=score, noise=0)
    text = Page(tables).text
    assert re.search(r"1 → 3 15 -1.00 \(.*?\) poor 3 → 9 5 1.00", text)
    assert "Raise min_budget to 3" in text
    assert "matters most at 1 epoch" in text and "Narrow" not in text


def test_a_parameter_that_is_idle_only_at_first_is_not_fixed(simulate):
    space = ConfigurationSpace({"x": (0.0, 1.0), "dropout": (0.0, 1.0)})

    def advice(rungs):
        tables = simulate(45, space=space, score=lambda c, _: c["x"], noise=1e-4, rungs=rungs)
        return [each.action for each in build_report(tables).advice]

    assert "Fix dropout" in advice((1,)) and "Fix dropout" not in advice((1, 9))


@pytest.mark.parametrize(
    ("name", "value", "is_widened"), [("x", 1.0, True), ("idle", 1.0, False), ("hill", 0.1, False)]
)
def test_an_edge_is_widened_only_if_the_score_rises_towards_it(simulate, name, value, is_widened):
    def score(config, budget):
        return config["x"] - 5 * (config["hill"] - 0.6) ** 2

    space = ConfigurationSpace({"x": (-1.0, 1.0), "hill": (0.1, 1.5), "idle": (-1.0, 1.0)})
    tables = simulate(40, space=space, score=score, rungs=(1, 3), legal={name: (-9, 9)})
    tables.best_config[name] = value
    report = build_report(tables)
    assert report.importance.reliable
    assert (report.suggestions[name].change == "widened") == is_widened


@pytest.mark.parametrize(("others", "change"), [(0.7, "widened"), (0.3, "kept")])
def test_without_shares_an_edge_is_widened_if_all_the_leaders_are_near(simulate, others, change):
    tables = simulate(6)
    for trial, config in tables.configs.items():
        config["dropout"] = 0.8 if trial == tables.best_trial else others
    assert build_report(tables).suggestions["dropout"].change == change


def test_an_interrupted_study_is_first_to_be_finished(simulate):
    advice = [each.action for each in build_report(simulate(4, state="interrupted")).advice]
    assert advice[0] == "Finish the study" and "Run more trials" not in advice


def test_parameters_that_act_only_in_threes_are_not_fixed(simulate):
    def score(config, budget):
        return 20 * (config["a"] - 0.5) * (config["b"] - 0.5) * (config["c"] - 0.5)

    space = ConfigurationSpace(dict.fromkeys("abc", (0.0, 1.0)))
    report = build_report(simulate(100, space=space, score=score, noise=1e-3, rungs=(1,)))
    assert "three or more interact" in report.importance.verdict
    assert not any(each.action.startswith("Fix") for each in report.advice)


def study_file(data=(), **search):
    file = StudyFile(data={"train": ["a.csv"], **dict(data)}, search=search)
    return file.model_dump(exclude_none=True)


def test_the_best_score_says_what_it_was_trained_and_scored_on(simulate):
    tables = simulate(4, study_file=study_file({"validation": ["b.csv"]}), subset_fraction=0.2)
    check = SubsetCheck(
        trials={},
        failed=[],
        finished=False,
        winner=tables.best_trial,
        subset_epochs=1,
        metric="accuracy",
        training_documents=80,
        validation_documents=20,
    )
    begun = Page(replace(tables, check=check)).text
    assert "The same documents chose it" in begun and "Trained on 20% of the data." in begun
    assert "The check is not finished" in begun

    check = replace(check, trials={tables.best_trial: CheckedTrial({1: 0.2}, {1: 0.7})})
    text = Page(replace(tables, check=check, study_file=study_file())).text
    assert "on the full data it reaches 70.0%" in text and "The same documents" not in text
    assert "No rival was checked" in text and "lost nothing" not in text


def test_imported_trials_are_not_credited_to_the_optimiser(simulate):
    tables = simulate(4)
    tables.jobs["origin"] = "imported"
    assert "best so far imported Learning curves" in Page(tables).text


@pytest.mark.parametrize(
    ("optimizer", "warm_start"), [("async-bohb", ["/runs/patent-abstracts"]), ("bohb", None)]
)
def test_the_next_study_starts_from_this_one(simulate, tmp_path, optimizer, warm_start):
    file = study_file(optimizer=optimizer, warm_start="/runs/older", space="/spaces/a.json")
    (tmp_path / "next.toml").write_text(
        text := build_report(simulate(4, study_file=file)).next_study
    )
    assert read_study_file(tmp_path / "next.toml").search.warm_start == warm_start
    assert "a.json" not in text and "forbidden clauses" in text


def test_the_next_study_widens_narrows_and_fixes(simulate, tmp_path):
    def score(config, budget):
        rate = np.exp(-((np.log10(config["learning_rate"]) + 3) ** 2))
        return 0.5 * rate + 0.2 * config["dropout"] + 0.01 * budget

    parameters = {
        "learning_rate": {"low": 1e-5, "high": 0.1},
        "dropout": {"low": 0.1, "high": 0.8},
        "batch_size": {"choices": [32, 64]},
        "sequence_length": {"low": 500, "high": 900},
    }
    file = StudyFile(data={"train": ["a.csv"]}, workers={"listen": "secret:1"})
    fixed = {"region_size": 2, "region_count": 1, "filters": 8, "vocabulary_size": 99}
    space = build_space(KIM_CNN, parameters | fixed)
    tables = simulate(
        120,
        space=space.searched,
        score=score,
        noise=0.001,
        fixed=space.fixed,
        study_file=file.model_dump(exclude_none=True),
        ceilings={"sequence_length": Ceiling(400, "texts are short")},
        legal={"dropout": (0, 1)},
    )
    tables.best_config["dropout"] = 0.79
    report = Report(tables, study_importance(tables))
    (tmp_path / "next.toml").write_text(report.next_study)
    following = read_study_file(tmp_path / "next.toml")
    searched = build_space(KIM_CNN, following.overrides).searched
    assert set(searched) == {"learning_rate", "dropout"} and "secret" not in report.next_study
    assert 1e-4 < searched["learning_rate"].lower < 1e-3 < searched["learning_rate"].upper < 1e-2
    assert 0.8 < searched["dropout"].upper < 1
    assert following.search.max_epochs == 54  # the curves were still rising
    assert "could not matter" in report.page()


def test_figures_and_tables_as_files(simulate, tmp_path):
    space = ConfigurationSpace({"=x": (0.0, 1.0), "score": ["@a", "b"]})
    tables = simulate(30, space=space, score=lambda config, _: config["=x"], rungs=(1, 3))
    report = build_report(tables)
    pictures = write_figures(report, tmp_path, "png")
    assert {"importance", "effect-1", "pair-1", "timeline"} <= {each.stem for each in pictures}
    assert all(imread(each).std() > 0.02 for each in pictures)
    assert ">=x<" in report.charts["effect-1"].file("svg").decode()
    write_tables(report, tmp_path, "csv")
    tables.curves.loc[0, "score"] = np.inf
    write_tables(report, tmp_path, "json")
    assert json.loads((tmp_path / "curves.json").read_text())[0]["score"] is None
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert len(trials) == 30 and set(trials["config.score"]) == {"'@a", "b"} and "'=x" in trials
    shares = json.loads((tmp_path / "importance.json").read_text())
    assert report.importance.main["=x"] in [row["share"] for row in shares]

    (tmp_path / "mine.png").touch()
    unranked = build_report(simulate(1, rungs=(1,)))
    written = write_figures(unranked, tmp_path, "png") + write_tables(unranked, tmp_path, "csv")
    assert {*tmp_path.glob("*.png"), *tmp_path.glob("*.csv")} == {*written, tmp_path / "mine.png"}
    assert tmp_path / "importance.csv" not in written


@pytest.mark.parametrize("layers", [[(1, 2), (3, 4), (5, 6)], [8, (1, 2), (3, 4, 5), None]])
def test_choices_may_be_tuples(tmp_path, layers):
    def objective(job):
        return layers.index(job.config["layers"]) + job.config["x"]

    space = ConfigurationSpace({"layers": layers, "x": (0.0, 1.0)})
    settings = {"max_budget": 1, "optimizer": "random", "workers": 0, "directory": tmp_path}
    for study in hpo.optimize(objective, space, **settings), hpo.load_study(tmp_path):
        report = build_report(study.tables)
        assert "layers matters most" in report.page()
        assert write_tables(report, tmp_path, "json") and write_tables(report, tmp_path, "csv")


def test_a_study_shows_itself_in_a_notebook():
    space = ConfigurationSpace({MARKUP: (0.0, 1.0)})
    study = hpo.optimize(
        lambda job: job.config[MARKUP], space, max_budget=1, optimizer="random", workers=0
    )
    shown = study._repr_html_()
    assert f"from trial {study.best.trial}" in shown and "matters most" in shown
    assert "<script" not in shown


def test_the_cross_check_shows_the_fanova_packages_shares_or_how_to_get_it(study):
    if find_spec("fanova"):
        theirs = build_report(study, cross_checked=True).cross_check
        assert max(theirs, key=theirs.get) == "learning_rate"
    else:
        with pytest.raises(hpo.InputError, match="non-commercial"):
            build_report(study, cross_checked=True)
