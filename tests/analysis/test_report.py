"""The report, read as a browser would read it."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from ConfigSpace import ConfigurationSpace

from hpo.analysis.importance import study_importance
from hpo.analysis.report import render_report

MARKUP = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, tables):
        super().__init__()
        self.tags, self.links, self.words = [], [], []
        self.html = render_report(tables, study_importance(tables))
        self.feed(self.html)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if self.lasttag != "style":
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
    opening = page.text.partition("Progress over time")[0]
    assert "async-bohb" in opening
    assert f"{study.best_score:.1%} Trial {study.best_trial}, at 27 epochs" in opening
    assert "3 fresh draws" in opening
    assert "learning_rate matters most" in opening
    assert f"90 trials and {len(study.curves)} epochs" in opening
    assert f"embeddings {study.configs[study.best_trial]['embeddings']}" in opening


def test_it_is_one_file_with_a_chart_for_each_parameter(study, page):
    assert page.tags.count("svg") == 2 + len(study.space)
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
    assert f"Mean {study.best_trial} {scores}" in page.after("Finalists")


def test_a_search_score_is_not_passed_off_as_a_rerun(simulate):
    tables = simulate(10, best_draws=())
    text = Page(replace(tables, jobs=tables.jobs.query("purpose == 'search'"))).text
    assert "search score, not rerun" in text
    assert "Finalists" not in text


@pytest.mark.parametrize(
    ("value", "flag"), [(1.1e-5, "low edge"), (1e-4, "1e-05 to"), (9e-3, "high edge")]
)
def test_edges_are_judged_on_the_parameters_own_scale(simulate, value, flag):
    tables = simulate(4)
    tables.configs[tables.best_trial]["learning_rate"] = value
    assert f"learning_rate {value:g} {flag}" in Page(tables).text


@pytest.mark.parametrize(("trials", "noise"), [(12, 0.01), (60, 5.0)])
def test_an_unsupported_ranking_is_not_shown(simulate, trials, noise):
    page = Page(simulate(trials, noise=noise))
    assert re.search("Too few results|predict too little", page.text)
    assert "Share" not in page.text
    assert page.tags.count("svg") == 2


def test_an_empty_study(simulate):
    page = Page(simulate(0, state="running"))
    assert "No trial has a score" in page.text
    assert "svg" not in page.tags


def test_a_study_of_failures_shows_the_last_line_of_a_traceback(simulate):
    trace = "Traceback (most recent call last):\n  File 'a.py', line 3\nKeyError: 'rate'"
    text = Page(simulate(8, error=lambda *_: trace)).text
    assert "Every job failed" in text
    assert "Jobs KeyError: 'rate'" in text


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
    assert f" {leader.trial} {leader.score:.4g} 27 " in page.after("Best trials")[:130]
    assert "off the chart" in page.text
    assert "x matters most" in page.text


def test_users_text_stays_text(simulate):
    space = ConfigurationSpace({f'"{MARKUP}': (0.0, 1.0), "$x$": ["<b>", "$\\no$", "特許"]})
    tables = simulate(
        50,
        space=space,
        score=lambda config, _: config[f'"{MARKUP}'],
        error=lambda trial, _: MARKUP if trial == 1 else None,
        name=MARKUP,
        facts={MARKUP: MARKUP},
    )
    page = Page(tables)
    assert "script" not in page.tags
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
    html = render_report(large, study_importance(tables))
    assert "10,000 trials" in html
    assert html.count("<svg") == 32
    assert len(html) < 700_000


@pytest.mark.system
def test_it_fits_a_phone(page, tmp_path):
    (tmp_path / "report.html").write_text(page.html, encoding="utf-8")
    (tmp_path / "phone.html").write_text(
        '<iframe src="report.html" width="360" onload="const page = contentDocument'
        ".documentElement; document.title = 'overflow ' + (page.scrollWidth - page.clientWidth)\">"
        "</iframe>"
    )
    chromium = shutil.which("chromium")
    assert chromium, "Install chromium."
    flags = ["--headless", "--disable-background-networking", "--allow-file-access-from-files"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [chromium, *flags, "--dump-dom", (tmp_path / "phone.html").as_uri()]
    assert "<title>overflow 0</title>" in subprocess.check_output(command, text=True, timeout=60)
