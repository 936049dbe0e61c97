"""The λ explorer, in real browsers, opened from a file."""

import json
import re
import shutil
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

import sweep
from sweep.analysis.paths import parameters
from sweep.analysis.selection import select
from sweep.cli.summary import summary
from sweep.cli.table_commands import described
from sweep.plots.choices import metrics
from sweep.spec import load
from tests.analysis.test_agreement import random_cube
from tests.analysis.test_tuning import AIC_STUDY
from tests.support import ROOT, gaussian, in_memory, outliers, random_table, shops, small

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def visit():
    """Open a page in Chromium. It must log no error and request nothing but itself."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)

        def visit(path, width=1200):
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.on("pageerror", faults.append)
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r.url))
            page.goto(path.as_uri())
            return settled(page)

        yield visit
    assert not faults


@pytest.fixture(scope="module")
def lecture_page(lecture_path, tmp_path_factory):
    sweep.open(lecture_path).sweep.report(path := tmp_path_factory.mktemp("page") / "page.html")
    return path


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def texts_in_place(page):
    """Every text, with the charts' by where they stand. Vega's own order follows their history."""
    in_charts = (
        settled(page)
        .locator("svg text")
        .evaluate_all(
            "all => all.map(each => [each.parentNode.getAttribute('class'), "
            "each.getAttribute('transform'), each.textContent])"
        )
    )
    return sorted(page.inner_text("main").splitlines()), sorted(in_charts)


def numbers(page, selector):
    return [float(text) for text in page.locator(selector).all_inner_texts()]


def assert_states(text, value, error=None):
    """A text such as "0.44 ± 0.12" is right to its last digit, which is finer than the error."""
    parts = text.split(" ± ")
    if not np.isfinite(value):
        assert text in ("-", "infinite", "inf")
        return
    for part, true in zip(parts, [value, error], strict=False):
        last_digit = 10.0 ** Decimal(part).as_tuple().exponent
        assert true is None or abs(float(part) - true) <= 0.501 * last_digit, text
    if len(parts) == 1:
        assert float(text) == pytest.approx(float(value), rel=1e-5)
    elif "e" not in text:
        assert last_digit <= float(parts[1])


def rows_of(page, title):
    """The rows in sight of one table of results, by their headings."""
    section = settled(page).locator(".results", has=page.get_by_role("heading", name=title))
    headings = section.locator("th").all_text_contents()
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    rows = section.locator("tbody tr:visible").evaluate_all(cells)
    return [dict(zip(headings, row, strict=True)) for row in rows]


def picked(page):
    return dict(page.locator("select").evaluate_all("all => all.map(s => [s.name, s.value])"))


def assert_has_the_librarys_answers(page, ds):
    """In the setting that is picked: the sentence, the way to the best, and each table's rows."""
    over = [axis for axis in ("regularizer", "degree", *parameters(ds)) if axis in ds.dims]
    ds = select(ds, {axis: v for axis, v in picked(settled(page)).items() if axis not in over})
    best, answer = ds.sweep.best(*over).squeeze(), page.inner_text("#answer")
    if best.eout.isnull():
        assert "no trial is done yet" in answer
        return
    assert re.search(rf"best (so far )?is {best.best_regularizer.item()}\b", answer)
    assert_states(re.search(r"Eout of ([\d.e+-]*\d( ± [\d.e+-]*\d)?)", answer)[1], best.eout)
    assert ("edge" in answer, "unreliable" in answer) == (best.at_edge, ~best.reliable)
    if page.is_visible("#to-leader"):
        page.press("#to-leader", "Enter")
    assert picked(settled(page))["regularizer"] == best.best_regularizer.item()
    if best.lam_opt.notnull():
        assert f"λ = {best.lam_opt.item():.4g}," in answer
        assert numbers(page, "#lam-value") == pytest.approx([best.lam_opt.item()], rel=1e-3)

    def cell(found, row):
        own = {axis: row[axis] for axis in found.dims if row.get(axis, "-") != "-"}
        return select(found, own).isel(dict.fromkeys(found.dims, 0))

    optima, rows = ds.sweep.best(), rows_of(page, re.compile("Optima|Results"))
    assert_states(rows[0]["Eout"], best.eout, best.eout_se)
    for row in rows:
        assert_states(row["Eout"], cell(optima, row).eout)
        if len(rows) > 1:
            assert ("the best" in row["note"]) == cell(best[["contender"]], row).contender
        assert set(metrics(ds)) <= set(row)
    if "rule" in ds.dims:
        regret, rows = ds.sweep.regret(), rows_of(page, "As the rules choose")
        assert len(rows) == regret.regret.size
        for row in rows:
            assert_states(row["regret"], cell(regret, row).regret, cell(regret, row).regret_se)
            for name in metrics(ds):
                assert_states(row[name], cell(ds[[f"rule_{name}"]], row)[f"rule_{name}"])


# What each preset's first figure shows, by the words of its description
FIRST_FIGURES = {
    "bias-variance": "Squared bias.* Variance",
    "classification": "Error rate against Inputs",
    "double-descent": "against Training points",
    "elastic-net-study": "Excess.* against Scenario",
    "flexibility": "Squared bias.* Variance",
    "optimal-lambda": "Stochastic noise. Expected Eout against Regularization",
    "overfit": "Stochastic noise. Noise variance",
    "regularizers": "ridge.* l0",
    "rules": "Regret.* against Rule",
    "scad-study": "against Scenario",
    "sparse": "Relative risk against Signal-to-noise",
}


@pytest.mark.system
@pytest.mark.parametrize("preset", sorted(f.stem for f in ROOT.glob("sweep/spec/presets/*.toml")))
def test_a_presets_first_screen_has_its_answer(visit, tmp_path, preset):
    ds = in_memory(replace(load(preset), trials=64).prepared())
    ds.sweep.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", width=360)
    figure = page.locator("#answering img").first
    assert re.search(FIRST_FIGURES[preset], figure.get_attribute("alt"))
    assert figure.evaluate("i => i.naturalWidth && i.getBoundingClientRect().bottom") < 900
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".scroll").evaluate_all("all => all.every(t => t.scrollWidth <= 360)")
    if page.is_visible("#overview"):
        assert summary(ds, "cube", None).split("\n\n")[0].split() == (
            page.inner_text("#overview").split()
        )
    assert page.is_visible("#left-out") == (preset == "overfit")
    assert_has_the_librarys_answers(page, ds)


@pytest.mark.system
@pytest.mark.parametrize("seed", range(4))
def test_a_random_cubes_page_has_the_librarys_answers(visit, run, path, seed):
    ds, _ = random_cube(seed, run, path)
    ds.sweep.report(file := path.with_name("page.html"))
    page = visit(file)
    assert page.is_visible("text=the run is unfinished") == (ds.trials == 0).any()
    assert "no trial is done" not in page.inner_text("#answer")
    for n in ds.n.values:
        page.select_option("[name=n]", str(n))
        assert_has_the_librarys_answers(page, ds.load())


@pytest.mark.system
def test_an_axis_can_be_one_methods_slider_and_anothers_picker(visit, tmp_path):
    own = {"estimator": "sklearn.linear_model.Ridge", "tune": {"gamma": "alpha"}}
    grid = {"regularizer": ["relaxed_lasso", "own"], "gamma": [0.25, 0.5, 1]}
    in_memory(gaussian(16, 0, {"regularizers": {"own": own}}, **grid)).sweep.report(
        file := tmp_path / "page.html"
    )
    page = visit(file)
    for gamma in "0.25", "1":
        page.goto(f"{file.as_uri()}#regularizer=own&gamma={gamma}")
        expect(page.locator("#lam-value")).to_have_text(gamma)
    assert page.is_disabled("[name=gamma]")
    page.select_option("[name=regularizer]", "relaxed_lasso")
    assert settled(page).is_enabled("[name=gamma]")


@pytest.mark.system
def test_an_address_that_the_page_lacks_gets_a_message(visit, lecture_page):
    page = visit(lecture_page)
    for address, lacking in {
        "qf=31&sigma2=0.5&lam=1": "no qf = 31,",
        "qf=30&lam=500": "no lam = 500,",
        "noise=<b>&lam=x": "no noise = <b> and no lam = x,",
        "qf=30&n=30&lam=1": "",
    }.items():
        page.goto(f"{lecture_page.as_uri()}#{address}")
        expect(page.locator("#not-found")).to_be_visible(visible=bool(lacking))
        expect(page.locator("#not-found")).to_contain_text(lacking)


@pytest.mark.system
def test_the_slider_and_selectors_show_the_librarys_numbers(visit, lecture, lecture_page, run):
    page = visit(lecture_page)
    assert numbers(page, "#lam-value") == [0.592]
    assert "the best is ridge with λ = 0.592" in page.inner_text("#answer")
    page.get_by_label("Regularizer").first.select_option("lasso")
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
        penalty = lam / 30 * trial.omega.item()
        assert numbers(page, ".penalty")[-1] == pytest.approx(penalty, rel=1e-3)
        shown = page.inner_text("#readings b")
        assert_states(shown, lecture.eout.sel(cell).sel(lam=lam).item())
        charts = ".fit-chart", ".cost-chart", "#eout"
        drawn.add(tuple(page.locator(part).last.inner_html() for part in charts))
    assert all(len(set(charts)) == 4 for charts in zip(*drawn, strict=True))
    lower = run(small(16, degree=2, n=30, lam=lam, **cell)).sweep.replay(1)
    assert numbers(page, ".ein")[0] == pytest.approx(lower.ein.item(), rel=1e-3)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    best = lecture.sel(cell).sweep.optimal_lambda()
    assert numbers(settled(page), "#lam-value") == pytest.approx([best.lam_opt.item()], rel=1e-3)
    assert_states(page.inner_text("#readings b"), best.eout.item(), best.eout_se.item())
    assert page.locator("#further img").count() == 2


@pytest.mark.system
def test_the_table_and_the_address_follow_the_pickers(visit, lecture_page):
    page = visit(lecture_page)
    page.get_by_label("Target order").select_option("100")
    page.locator("#lam").press("Home")
    rows = settled(page).locator("tbody tr:visible").all_inner_texts()
    assert [row.split("\t")[:3] for row in rows] == [[r, "100", "0.25"] for r in ("ridge", "lasso")]
    assert "the best" in rows[0]
    assert "“Infinite” means" in page.inner_text("#reading-words")
    page.locator("#lam").press("ArrowRight")
    before, shown = texts_in_place(page), page.inner_text("main")
    assert "above the chart" in shown or "“Unreliable” means" in shown
    page.reload()
    assert texts_in_place(page) == before
    page.get_by_label("Show every setting").check()
    assert page.locator("tbody tr:visible").count() == 18


@pytest.mark.system
def test_it_works_in_firefox(lecture_page):
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.binary_location = shutil.which("firefox")
    options.set_preference("network.dns.disabled", True)  # Its own services stay unreached.
    service = webdriver.FirefoxService(shutil.which("geckodriver"))
    with webdriver.Firefox(options, service) as browser:

        def text(name):
            WebDriverWait(browser, 60).until(
                lambda b: b.find_elements("css selector", "[aria-busy=false]")
            )
            return browser.find_element("id", name).text

        browser.get(f"{lecture_page.as_uri()}#qf=30&sigma2=0.5&lam=1")
        assert (text("lam-value"), "Qf = 30, σ² = 0.5" in text("answer")) == ("1", True)
        Select(browser.find_element("name", "regularizer")).select_by_visible_text("lasso")
        shown = text("readings")
        browser.refresh()
        assert text("readings") == shown
        assert browser.find_elements("css selector", "#rivals svg .mark-line path")


@pytest.mark.system
def test_it_goes_to_the_best_degree_which_comes_first_on_a_phone(visit, tmp_path):
    lam = np.geomspace(0.01, 30, 15)
    ds = in_memory(small(256, regularizer="ridge", degree=[3, 9], qf=3, sigma2=0.5, lam=lam))
    ds.sweep.report(tmp_path / "page.html")
    page, best = visit(tmp_path / "page.html", width=360), ds.sweep.best("degree")
    assert numbers(page, "#lam-value") == pytest.approx([best.lam_opt.item()], rel=1e-3)
    titles = sorted(page.locator("h3").all(), key=lambda title: title.bounding_box()["y"])
    assert [title.inner_text()[:8] for title in titles] == ["Degree 3", "Degree 9", "Degree 2"]


@pytest.mark.system
def test_each_setting_shows_its_own_best_of_all_the_degrees(visit, tmp_path):
    grid = {"degree": range(1, 13), "n": 30, "qf": [3, 5, 8], "sigma2": 0.1}
    ds = in_memory(small(1024, **grid, lam=np.geomspace(0.003, 30, 17)))
    ds.sweep.report(tmp_path / "page.html")
    page, optima = visit(tmp_path / "page.html"), ds.sweep.optimal_lambda()
    for qf in grid["qf"]:
        best = ds.sel(qf=qf).sweep.best("regularizer", "degree")
        name, degree = best.best_regularizer.item(), best.best_degree.item()
        page.get_by_label("Target order").select_option(str(qf))
        page.get_by_label("Regularizer").first.select_option(name)
        assert f"the best is {name} at degree {degree} with" in settled(page).inner_text("#answer")
        assert page.inner_text(".focus h3") == f"Degree {degree}"
        assert f"degree {degree}:" in page.inner_text("#readings")
        assert numbers(page, "#lam-value") == pytest.approx([best.lam_opt.item()], rel=1e-3)
        assert page.locator("tbody tr:visible").count() == 24
        assert page.locator("tbody tr.current").count() == 12
        rivals = page.evaluate("JSON.parse(document.getElementById('data').textContent).rivals")
        lowest = [curve["best"][1] for curve in rivals[grid["qf"].index(qf)]["curves"]]
        assert lowest == pytest.approx(optima.eout.sel(qf=qf).min("degree").values.ravel(), 1e-5)


@pytest.mark.system
def test_the_page_of_a_rule_has_the_rules_winner(visit, tmp_path):
    in_memory(AIC_STUDY).sel(rule="aic").sweep.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.inner_text("#answer").startswith("The best is ridge tuned by aic,")
    assert page.locator("tbody tr", has_text="the best").inner_text().startswith("ridge")
    assert not page.is_visible("#rivals")


@pytest.mark.system
@pytest.mark.parametrize(
    "options", [{"degree": [1, 2], "one_se": True}, {"regularizer": "l0", "budget": 2}]
)
def test_a_tables_page_opens_at_exactly_its_model(visit, tmp_path, options):
    model = sweep.fit(random_table(100, 5), "y", cross_validate=True, **options)
    model.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert f"{model.regularizer} at degree {model.degree}" in page.inner_text("#answer")
    assert numbers(page, "#lam-value") == pytest.approx([model.budget or model.lam], rel=1e-3)
    assert numbers(page, ".focus .ein") == pytest.approx([model.ein], rel=1e-3)

    def coefficients():
        rows = page.locator("#weight-rows .weight").all_inner_texts()
        return {row.split()[0]: float(row.split()[-1]) for row in rows}

    opening = coefficients()
    assert opening == pytest.approx(model.coefficients, rel=1e-3)
    page.locator("#lam").press("Home")
    settled(page)
    assert all(coefficients().values())
    assert coefficients() != opening
    page.get_by_role("button", name="Back to the chosen model").press("Enter")
    settled(page)
    assert coefficients() == opening
    assert re.search("within one standard error|budget was given", page.inner_text(".lead"))


@pytest.mark.system
def test_a_page_of_few_groups_says_what_the_terminal_does_and_has_curves(visit, tmp_path):
    frame, long = shops(240), "a long name, which differs only at its end: " * 3
    frame = frame.assign(shop=np.repeat([*"abcdefgh"], 30), y=frame.y + (frame.price - 3) ** 2)
    frame = frame.rename(columns={"price": f"{long}1", "urban": f"{long}2"})
    model = sweep.fit(frame, "y", group="shop", degree=[1, 2, 3, 4, 5], test=frame[10:50])
    model.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", width=360)
    text = " ".join(page.inner_text("main").split())
    _, _, *errors = described(model).split("\n\n")[1].splitlines()
    assert all(" ".join(line.split()) in text for line in [*model.notes, *errors])
    assert "8 groups of shop" in page.inner_text(".lead")
    assert not re.search("Eout|sweep report|order|size of model", text)
    for chart in "#eout", "#rivals":
        lines = page.locator(f"{chart} .mark-line path").evaluate_all(
            "all => all.map(each => each.getTotalLength())"
        )
        assert max(lines) > 100
    sides = page.locator("#weight-rows .weight").evaluate_all(
        "all => all.map(row => [row.firstChild.textContent, row.querySelector('i').style])"
        ".map(([name, { left, width }]) => [name, parseFloat(width) && parseFloat(left) - 49.9999])"
    )
    assert {name: np.sign(side) for name, side in sides[1:]} == {
        name: np.sign(value) for name, value in model.coefficients.items() if name != "intercept"
    }


@pytest.mark.system
def test_a_wide_tables_page_has_its_largest_terms(visit, tmp_path):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 200))).add_prefix("x")
    frame = x.assign(y=x.iloc[:, 3::25].sum(axis=1) + x.x0 / 9)
    model = sweep.fit(frame, "y", regularizer="lasso")
    model.report(tmp_path / "page.html")
    rows = visit(tmp_path / "page.html").locator("#weight-rows .weight:not(.zero) > :first-child")
    sizes = (pd.Series(model.coefficients).drop("intercept") * x.std()).abs()
    assert set(sizes[sizes > 0].nlargest(25).index) <= set(rows.all_inner_texts())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:kind alone")
def test_a_large_tables_picture_has_each_of_two_alternating_kinds(tmp_path):
    frame = random_table(3600, 2).assign(kind=["a", "b"] * 1800)
    sweep.fit(frame.assign(y=frame.y + 100 * (frame.kind == "b")), "y").report(tmp_path / "p.html")
    data = re.search(r'id="data".*?>(.*?)</script>', (tmp_path / "p.html").read_text("utf-8"))[1]
    measured = np.array(json.loads(data)["scenes"][0]["panels"][0]["along"])
    assert 0.4 < (measured > 60).mean() < 0.6


@pytest.mark.system
def test_a_classifiers_page_shows_its_scores_its_terms_and_its_warnings(visit, tmp_path):
    frame = random_table(100, 20)
    frame["y"] = pd.qcut(frame.y, 3, ["<b>low", "middle", "high"]).astype(str)
    model = sweep.fit(frame, "y", regularizer="lasso", lam=5, cross_validate=True)
    replace(model, warnings=["x0 gives y away"]).report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "x0 gives y away" in page.inner_text(".warning")
    rows = [row.split("\t") for row in page.locator("#facts tr:visible").all_inner_texts()]
    assert float(rows[1][-1]) == pytest.approx(model.scores["auc"], rel=1e-3)
    assert rows[2][:2] == ["always guessing the commonest class", "66%"]
    shown = page.locator("#weight-rows .weight:not(.zero) > :first-child").all_inner_texts()
    terms = ((k, name, v) for k, each in model.coefficients.items() for name, v in each.items())
    assert shown == [f"{k}: {name}" for k, name, v in terms if v]


@pytest.mark.system
def test_years_and_prices_are_easy_to_read(visit, tmp_path):
    year = np.arange(1980, 2020)
    price = 2e4 * (year - 1970) + 3e4 * np.random.default_rng(0).normal(size=40)
    sweep.fit(pd.DataFrame({"year": year, "price": price}), "price").report(tmp_path / "page.html")
    labels = visit(tmp_path / "page.html", 360).locator(".fit-chart text").all_text_contents()
    assert {"1990", "800k"} <= set(labels)


@pytest.mark.system
def test_it_fits_a_phone_and_keeps_names_as_text(visit, run, client, tmp_path):
    name = '</script><img src=x onerror=alert(1)>\\"{{7*7}}'
    variants = {"regularizers": {name: {"kind": "ridge"}}}
    run(small(tables=variants, regularizer=[name, "lasso"], qf=4)).sweep.report(
        tmp_path / "cube.html"
    )
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=[name, name + "y"])
    sweep.fit(frame, name + "y", client=client).report(tmp_path / "fit.html")
    for file, where in ("cube.html", "[name=regularizer]"), ("fit.html", ".fit-chart"):
        page = visit(tmp_path / file, width=360)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("img:not(.gallery img)").count() == 0
        assert name[:25] in page.text_content(where)


@pytest.mark.system
def test_a_users_problem_has_a_page(visit, run, tmp_path):
    ds = run(outliers(256))
    ds.sweep.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.get_by_label("Share").select_option("0")
    page.get_by_label("Regularizer").first.select_option("ridge")
    page.locator("#lam").press("End")
    cell = ds.sel(regularizer="ridge", n=40, share=0, lam=100)
    assert_states(settled(page).inner_text("#readings b"), cell.eout.item())
    assert page.is_visible("#no-code")


@pytest.mark.slow
def test_the_page_opens_with_the_answer(lecture_page):
    assert "At Qf = 15, σ² = 0.25, the best is ridge with λ = 0.592" in lecture_page.read_text(
        "utf-8"
    )


@pytest.mark.slow
def test_the_same_cube_gives_the_same_page(lecture_path, lecture_page, tmp_path):
    sweep.open(lecture_path).sweep.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == lecture_page.read_bytes()


@pytest.mark.slow
def test_a_large_cube_stays_under_ten_megabytes_and_says_what_it_left_out(run, tmp_path):
    lam = {"start": 1e-3, "stop": 10, "num": 200, "log": True}
    grid = {"degree": [2, 20, 30, 40, 60], "n": 1500, "qf": range(1, 100, 4), "sigma2": range(12)}
    run(small(16, regularizer="ridge", lam=lam, **grid)).sweep.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 10**7
    assert "of the 25 values of qf" in (tmp_path / "page.html").read_text()
