"""The page's charts as Vega-Lite specs. Its script fills their named data and parameters."""

import math
from typing import Any

import altair as alt

from sweep.trials import View

from ..choices import place_of_zero, spread
from ..style import GREY, OKABE_ITO
from .content import Content
from .sliders import Slider

BLUE, ORANGE = OKABE_ITO[:2]


def specs(content: Content) -> dict[str, Any]:
    """The charts of Eout are numbered, as the sliders are."""
    charts = {"cost": _cost()} | ({"fit": _fit(content.view)} if content.view else {})
    title = content.chosen.error_title if content.chosen else "Expected Eout"
    for number, slider in enumerate(content.sliders):
        charts[f"eout{number}"] = _eout(slider, title)
    return {name: _finished(chart) for name, chart in charts.items()}


def _finished(chart: Any) -> dict[str, Any]:
    labels = alt.param(name="labels", value=[""])
    spec = (
        chart.add_params(alt.param(name="range", value=[0, 1]), labels)
        .properties(
            width="container", autosize={"type": "fit-x", "contains": "padding", "resize": True}
        )
        # The page describes each chart in words. Vega's own would put users' text in expressions.
        .configure(aria=False, font="system-ui, sans-serif", background="transparent")
        .configure_view(stroke=None)
        .configure_axis(
            gridColor="#ececec",
            labelFontSize=11,
            titleFontSize=12,
            titleFontWeight="normal",
            labelColor=GREY,
        )
        .to_dict()
    )
    del spec["$schema"]
    return spec


def _data(name: str) -> Any:
    return alt.Chart(alt.NamedData(name))


def _range() -> Any:
    return alt.Scale(domain=alt.ExprRef("range"), nice=False, zero=False)


def _numbers(ticks: int) -> Any:
    """An axis on which years read 1990, and prices 800k."""
    label = "format(datum.value, abs(datum.value) >= 1e4 ? '.6~s' : '.6~g')"
    return alt.Axis(tickCount=ticks, labelExpr=label, labelOverlap=True, labelSeparation=8)


def _fit(view: View) -> Any:
    x = alt.X(
        "x:Q",
        title=view.labels[0][:60],
        scale=alt.Scale(zero=False, nice=False, padding=6),
        axis=_numbers(5),
    )
    y = alt.Y("y:Q", title=view.labels[1][:40], scale=_range(), axis=_numbers(5))
    line = _data("fit").mark_line(color=ORANGE, strokeWidth=2.5, clip=True)
    layers = [
        _data("target").mark_line(color=BLUE, strokeWidth=1.5, clip=True),
        _data("heldOut").mark_point(color=GREY, size=20, strokeWidth=1, clip=True),
        _data("points").mark_circle(color="black", size=26, opacity=0.8, clip=True),
        line if view.is_curve else _data("fit").mark_circle(color=ORANGE, size=26, clip=True),
    ]
    return alt.layer(*(layer.encode(x, y) for layer in layers)).properties(height=220)


def _cost() -> Any:
    bars = (
        _data("cost")
        .mark_bar(clip=True)
        .encode(
            alt.X("start:Q", title=None, scale=_range(), axis=_numbers(4)),
            alt.X2("end"),
            alt.Color("colour:N", scale=None),
        )
    )
    return bars.properties(height=20)


def _along_labels(slider: Slider) -> Any:
    """Labels stand at even steps. The script fills in their text."""
    count = len(slider.grid)
    axis = alt.Axis(values=spread(count, 12), labelExpr="labels[datum.value]", labelOverlap=True)
    scale = alt.Scale(domain=[-0.3, count - 0.7], nice=False)
    return alt.X("x:Q", title=slider.symbol[:40] or "no tuning axis", scale=scale, axis=axis)


def _along_lam(lam: list[float]) -> Any:
    """log10 λ, with a place of its own for 0."""
    zero = math.log10(place_of_zero(lam))
    low, high = math.log10(next(value for value in lam if value)), math.log10(lam[-1])
    decades = range(math.ceil(low - 1e-9), math.floor(high + 1e-9) + 1)
    ticks = [*decades[:: math.ceil(len(decades) / 6)]] if len(decades) > 1 else [low, high]
    form = "abs(datum.value) > 5 ? '.3~g' : ',.3~r'"
    axis = alt.Axis(
        values=[zero, *ticks] if lam[0] == 0 else ticks,
        labelExpr=f"datum.value < {(zero + low) / 2} ? '0' : format(pow(10, datum.value), {form})",
    )
    scale = alt.Scale(domain=[zero if lam[0] == 0 else low, high], nice=False, padding=10)
    return alt.X("x:Q", title="λ", scale=scale, axis=axis)


def _eout(slider: Slider, title: str) -> Any:
    x = _along_lam(slider.usual.tolist()) if slider.labels is None else _along_labels(slider)
    y = alt.Y("y:Q", title=title, scale=_range(), axis=_numbers(6))
    colour = alt.Color("colour:N", scale=None), alt.Detail("model:N")
    band = alt.Y("low:Q", title=title, scale=_range()), alt.Y2("high")
    return alt.layer(
        _data("curves").mark_area(opacity=0.18, clip=True).encode(x, *band, *colour),
        _data("curves").mark_line(strokeWidth=2, clip=True).encode(x, y, *colour),
        _data("doubted")
        .mark_line(strokeWidth=1.2, strokeDash=[2, 3], clip=True)
        .encode(x, y, *colour),
        _data("dots").mark_circle(size=30, opacity=1, clip=True).encode(x, y, *colour),
        _data("best")
        .mark_point(shape="diamond", filled=True, size=170, opacity=1, clip=True)
        .encode(x, y, *colour),
        _data("above")
        .mark_point(shape="triangle-up", filled=True, size=110, color=ORANGE, opacity=1)
        .encode(x, y),
        _data("rule").mark_rule(color=ORANGE, strokeDash=[3, 3]).encode(x),
        _data("marker")
        .mark_circle(size=110, opacity=1, stroke=ORANGE, strokeWidth=2.5, clip=True)
        .encode(x, y, *colour),
    ).properties(height=260)
