"""The λ explorer, in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import sweep
from tests.support import outliers, small

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def visit():
    """Open a page. It must log no error and request nothing but itself."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)

        def visit(path, width=1200):
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.on("pageerror", faults.append)
            page.on("console", lambda message: faults.append(message.text))
            page.on(
                "request",
                lambda request: request.url == path.as_uri() or faults.append(request.url),
            )
            page.goto(path.as_uri())
            return settled(page)

        yield visit
    assert not faults


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def numbers(page, selector):
    return [float(text) for text in page.locator(selector).all_inner_texts()]


@pytest.mark.system
def test_the_slider_and_selectors_show_the_librarys_numbers(visit, lecture, run, tmp_path):
    lecture.sweep.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert numbers(page, "#lam-value") == [0.631]
    page.get_by_label("Regularizer").select_option("lasso")
    page.get_by_label("Target order").select_option("30")
    cell, drawn = {"regularizer": "lasso", "qf": 30, "sigma2": 0.25}, set()
    page.locator("#lam").focus()
    for key, place in ("End", 46), ("ArrowLeft", 45), ("Home", 0), ("ArrowRight", 1):
        page.keyboard.press(key)
        settled(page)
        lam = lecture.lam.values[place]
        trial = lecture.sweep.replay(1, lam=lam, **cell)
        assert numbers(page, "#lam-value") == pytest.approx([lam], rel=1e-3)
        assert numbers(page, ".ein")[-1] == pytest.approx(trial.ein.item(), rel=1e-3)
        assert numbers(page, ".penalty")[-1] == pytest.approx(
            lam / 30 * trial.omega.item(), rel=1e-3
        )
        shown = page.inner_text("#readings b").replace("infinite", "inf")
        assert float(shown) == pytest.approx(lecture.eout.sel(cell).sel(lam=lam).item(), rel=1e-3)
        drawn.add(
            tuple(
                page.locator(part).last.inner_html()
                for part in (".fit-chart", ".cost-chart", "#eout")
            )
        )
    assert all(len(set(charts)) == 4 for charts in zip(*drawn, strict=True))
    lower = run(small(16, degree=2, n=30, lam=lam, **cell)).sweep.replay(1)
    assert numbers(page, ".ein")[0] == pytest.approx(lower.ein.item(), rel=1e-3)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert numbers(settled(page), "#lam-value") == [1.359]
    assert page.locator("tbody tr").count() == 18
    assert "3.05" in page.inner_text("#surface")


@pytest.mark.system
def test_it_fits_a_phone_and_keeps_names_as_text(visit, run, client, tmp_path):
    name = '</script><img src=x onerror=alert(1)>\\"{{7*7}}'
    ds = run(
        small(tables={"regularizers": {name: {"kind": "ridge"}}}, regularizer=[name, "lasso"], qf=4)
    )
    ds.sweep.report(tmp_path / "cube.html")
    x = np.random.default_rng(0).normal(size=(30, 2))
    sweep.fit(pd.DataFrame(x, columns=[name, name + "y"]), name + "y", client=client).report(
        tmp_path / "fit.html"
    )
    for file, where in ("cube.html", "[name=regularizer]"), ("fit.html", ".fit-chart"):
        page = visit(tmp_path / file, width=360)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("img").count() == 0
        assert name[:25] in page.text_content(where)


@pytest.mark.system
def test_a_users_problem_has_a_page(visit, run, tmp_path):
    ds = run(outliers(256))
    ds.sweep.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.get_by_label("Share").select_option("0")
    page.locator("#lam").press("End")
    cell = ds.sel(regularizer="ridge", n=40, share=0, lam=100)
    assert numbers(settled(page), "#readings b") == pytest.approx([cell.eout.item()], rel=1e-3)
    assert page.is_visible("#no-code")


def test_a_large_cube_stays_under_ten_megabytes_and_says_what_it_left_out(run, tmp_path):
    lam = {"start": 1e-3, "stop": 10, "num": 200, "log": True}
    grid = {
        "degree": [2, 20, 30, 40, 60],
        "n": 1500,
        "qf": range(1, 100, 4),
        "sigma2": range(12),
        "lam": lam,
    }
    run(small(16, regularizer="ridge", **grid)).sweep.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 10**7
    assert "of the 25 values of qf" in (tmp_path / "page.html").read_text()
