"""Real JupyterLab and the report, in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from pages import ROOT
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()


def test_the_report_opens_with_no_network(replay, page):
    page.context.set_offline(True)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((replay / "report.html").as_uri())
    expect(page.get_by_text("C10", exact=True)).to_be_visible()
    assert (
        page.evaluate("[...document.images].filter(image => image.naturalWidth && image.alt).length")
        == page.locator("img").count()
        > 15
    )
    assert all(url.startswith(("file:", "data:")) for url in asked)


@pytest.fixture
def notebook(page, tmp_path):
    """Opens a notebook alone in JupyterLab, runs all its cells, and scrolls to its widget."""
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--port=0"]
    command += [
        "--expose-app-in-browser",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    private = {name: str(tmp_path / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR")}

    def run(name):
        cells = nbformat.read(shutil.copy(ROOT / "notebooks" / name, tmp_path), 4).cells
        page.goto("{url}lab/tree/{name}?token={token}".format(**server, name=name))
        expect(page.get_by_text("| Idle")).to_be_visible(timeout=60_000)
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        at = next(i for i, cell in enumerate(cells) if "widgets." in cell.source)
        page.evaluate(f"window.jupyterapp.shell.currentWidget.content.scrollToItem({at})")
        view = page.locator(".widget-vbox .widget-html-content").last
        expect(view).to_contain_text("Question", timeout=120_000)
        return view

    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | private, stderr=subprocess.DEVNULL) as lab:
        try:
            while lab.poll() is None and not list(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.html")):
                time.sleep(0.2)
            server = json.loads(next(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")).read_text())
            yield run
        finally:
            lab.terminate()


def test_the_tree_explorer(notebook, page):
    view = notebook("02_simulation_search.ipynb")
    before = view.inner_text()
    page.locator(".widget-select select").select_option(index=2)
    expect(view).not_to_have_text(before, use_inner_text=True)
    step = page.locator(".widget-select option").nth(2).inner_text().lstrip("· \xa0").partition("(reward")[0]
    expect(view).to_contain_text(step.strip())


def test_the_playground(notebook, page, tmp_path):
    view, verify = notebook("07_judging.ipynb"), page.get_by_role("button", name="Verify", exact=True)
    first = view.locator("img").get_attribute("src")
    page.get_by_label("Solution", exact=True).fill("<b>12 + 9 = 987</b>\nThe answer is 987.")
    verify.click()
    expect(view).to_contain_text("<b>12 + 9 = 987</b>", timeout=60_000)
    expect(view).to_contain_text("Verdict: No")
    (tmp_path / "broken.png").write_text("not a picture")
    for path, outcome in (
        (tmp_path / "broken.png", "That did not work"),
        (ROOT / "data/example/images/cakes.png", "P(Yes)"),
    ):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name=re.compile("Picture")).click()
        chooser.value.set_files(path)
        page.wait_for_timeout(1000)
        verify.click()
        expect(view).to_contain_text(outcome, timeout=60_000)
    assert view.locator("img").get_attribute("src") != first


def test_the_case_browser(notebook, page):
    view = notebook("08_best_of_n.ipynb")
    page.get_by_role("button", name=re.compile("verifier broke")).click()
    expect(view).to_contain_text("verifier broke, case 1")
    first = view.locator("img").get_attribute("src")
    page.get_by_label("case", exact=True).fill("2")
    page.keyboard.press("Tab")
    expect(view).to_contain_text("verifier broke, case 2")
    assert view.locator("img").get_attribute("src") != first
