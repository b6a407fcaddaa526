"""The report and the dashboard, in Chromium and over HTTP."""

import shutil
import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from commands import HPO, wait_for
from ConfigSpace import ConfigurationSpace

import hpo

MARKUP = "</script><script>document.title = 'run'</script><img src=x onerror=alert(1)>"
SPACE = ConfigurationSpace({MARKUP: (0.0, 1.0), "kind": ["<script>", "b"]})


def search(folder, total_budget):
    def objective(job):
        if job.trial == 2:
            raise ValueError(MARKUP)
        return job.config[MARKUP] * (1 + (job.config["kind"] == "b")) + 1 / job.budget

    settings = {"max_budget": 3, "workers": 0, "directory": folder, "finalists": 2}
    return hpo.optimize(objective, SPACE, total_budget=total_budget, **settings)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "<b>study"


@pytest.fixture
def dashboard(folder, processes):
    search(folder, 8)
    server = processes.start(*HPO, "dashboard", folder)
    server.link = wait_for(
        lambda: "Ctrl-C" in server.log.read_text() and server.log.read_text().split()[0]
    )
    return server


@pytest.fixture
def page():
    """Fails the test on any console error or dialog, and lists what the page asked for."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "Install chromium."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(90_000)
        faults, page.asked = [], []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: page.asked.append(request.url))
        yield page
    assert faults == []


def column(page, number):
    return page.locator(f"#trials td:nth-child({number})").all_inner_texts()


def assert_markup_stays_text(page):
    assert page.title() == "<b>study · study report" and not page.locator("img, h1 b").count()
    assert page.locator("code", has_text="ValueError").inner_text() == f"ValueError: {MARKUP}"
    assert "<script>" in page.locator("svg text").all_text_contents()
    assert MARKUP in page.locator("#trials th").all_inner_texts()


@pytest.mark.system
def test_the_report_draws_sorts_and_fits_a_phone_and_a_sheet_of_paper(page, folder):
    address = search(folder, 120).report().as_uri()
    page.goto(address)
    assert_markup_stays_text(page)
    drawn = page.locator("svg").evaluate_all("all => all.map(svg => svg.getBBox().height)")
    assert len(drawn) == 7 and min(drawn) > 40

    page.locator("#trials th").first.click()
    assert (numbers := [*map(int, column(page, 1))]) == list(range(len(numbers)))
    for descending in False, True:
        page.locator("#trials th").nth(1).click()
        *scores, last = column(page, 2)
        assert last == "failed" and scores == sorted(scores, key=float, reverse=descending)

    for media, width in ("screen", 360), ("print", 688):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    clipped = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).length"
    assert page.locator(".scroll").evaluate_all(clipped) == 0
    assert page.asked == [address]


@pytest.mark.system
def test_the_dashboard_follows_a_study_and_keeps_the_readers_sorting(page, folder, dashboard):
    page.goto(dashboard.link)
    assert "Too few results" in page.inner_text("main")
    page.locator("#trials th").first.click()
    trials = search(folder, 120).status()["trials"]
    page.locator("#trials tbody tr").nth(trials - 1).wait_for(state="attached")
    assert [*map(int, column(page, 1))] == list(range(trials))
    assert "matters most" in page.inner_text("main") and page.inner_text("#live") == "live"
    assert_markup_stays_text(page)
    assert all(address.startswith(dashboard.link) for address in page.asked)


def test_the_dashboard_is_read_only_on_loopback_and_needs_its_token(folder, dashboard):
    link = urlsplit(dashboard.link)
    before = (folder / "study.sqlite").read_bytes()

    def ask(target, method="GET"):
        with closing(HTTPConnection(link.netloc)) as connection:
            connection.request(method, target)
            reply = connection.getresponse()
            return reply.status, b"Best config" in reply.read()

    assert ask(f"/?{link.query}") == (200, True)
    for target in "/", "/?token=", "/?token=%C3%A9", f"/?{link.query[:-1]}":
        assert ask(target) == (403, False)
    assert ask(f"/study.sqlite?{link.query}") == (404, False)
    assert ask(f"/?{link.query}", "POST") == (501, False)
    listening = [c.laddr.ip for c in dashboard.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"] and (folder / "study.sqlite").read_bytes() == before
    dashboard.send_signal(signal.SIGINT)
    assert dashboard.wait() == 130 and "Traceback" not in dashboard.log.read_text()
