"""Real JupyterLab and the report, in headless Chromium."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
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


def test_the_report_opens_with_no_network(smoke, page):
    page.context.set_offline(True)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((smoke / "report.html").as_uri())
    expect(page.get_by_text("C10", exact=True)).to_be_visible()
    assert (
        page.evaluate("[...document.images].filter(image => image.naturalWidth && image.alt).length")
        == page.locator("img").count()
        > 15
    )
    assert all(url.startswith(("file:", "data:")) for url in asked)


def test_the_case_browser_in_jupyterlab(smoke, page, tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "notebooks" / "08_best_of_n.ipynb", 4)
    notebook.cells[1].source = f"profile, out, settings, live = 'smoke', 'run', {{'reuse': [{str(smoke)!r}]}}, False"
    nbformat.write(notebook, tmp_path / "08.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        f"--port={port}",
        "--IdentityProvider.token=t",
    ]
    command += [
        "--expose-app-in-browser",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    private = {name: str(tmp_path / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR")}
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | private, stderr=subprocess.DEVNULL) as lab:
        try:
            while lab.poll() is None and not list(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")):
                time.sleep(0.2)
            page.goto(f"http://127.0.0.1:{port}/lab/tree/08.ipynb?token=t")
            expect(page.get_by_text("| Idle")).to_be_visible(timeout=60_000)
            page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
            at = next(i for i, cell in enumerate(notebook.cells) if "widgets.case_browser" in cell.source)
            page.evaluate(f"window.jupyterapp.shell.currentWidget.content.scrollToItem({at})")
            page.get_by_role("button", name="all (6)").click(timeout=60_000)
            view = page.locator(".widget-html-content").last
            expect(view).to_contain_text("all, case 1")
            first = view.locator("img").get_attribute("src")
            page.get_by_label("case", exact=True).fill("2")
            page.keyboard.press("Tab")
            expect(view).to_contain_text("all, case 2")
            assert view.locator("img").get_attribute("src") != first
        finally:
            lab.terminate()
