"""Turns a panel into a Plotly figure. Plotly reads tags in its labels, so they are escaped."""

import re
from datetime import datetime, timedelta
from html import escape
from itertools import cycle
from math import isnan
from typing import Any

from rich.filesize import decimal

from headrace.report.panels import Panel

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
# On a date axis, so few days would get ticks within a day.
_FEW_DAYS = 7
_GREEN, _RED = "#3b9b6d", "#d1433f"
_COLOURS = [
    "#2f6db5",
    "#e39a2d",
    "#4aa3a2",
    "#8a63b8",
    "#9a7b5a",
    "#d97aa6",
    "#7c8794",
    "#a3b445",
    "#1d3f6b",
    "#b5542f",
    "#8fc1ec",
    "#f0d264",
    "#5b2f5e",
    "#2e6b3a",
]
_FIXED_COLOURS = {
    "SUCCESS": _GREEN,
    "FAILURE": _RED,
    "failed or cancelled": _RED,
    "saved against on-demand": "#c5d3e3",
}
_TICKS: dict[str, dict[str, str]] = {
    "bytes": {"exponentformat": "SI", "ticksuffix": "B"},
    "percent": {"ticksuffix": "%"},
}


def written(value: float, unit: str) -> str:
    if isnan(value):
        return "no rate"
    if unit == "bytes":
        return decimal(int(value))
    if unit == "US dollars":
        return f"${value:,.{2 if value >= 1 else 4}f}"
    if unit == "hours" and value >= 72:
        return f"{value / 24:,.0f} d"
    return {
        "seconds": "{:,.2f} s",
        "change": "{:+,.1f}%",
        "percent": "{:.1f}%",
        "hours": "{:.0f} h",
        "times": "{:.1f} x",
    }.get(unit, "{:,.0f}").format(value)


def _text(label: str) -> str:
    return escape(label, quote=False)


def colours_of(panel: Panel) -> dict[str, str]:
    given = dict(zip(dict.fromkeys([*panel.colours, *panel.series]), cycle(_COLOURS)))
    return {name: _FIXED_COLOURS.get(name, given[name]) for name in panel.series}


def _trace(panel: Panel, name: str, colour: str) -> dict[str, Any]:
    labels, values = list(map(_text, panel.series[name])), list(panel.series[name].values())
    common: dict[str, Any] = {
        "name": _text(name),
        "marker": {"color": colour},
        "text": [written(value, panel.unit) for value in values],
    }
    if panel.shape == "bars":
        outside = {"textposition": "outside", "cliponaxis": False, "hoverinfo": "y+text"}
        return common | outside | {"type": "bar", "orientation": "h", "x": values, "y": labels}
    upright = common | {
        "x": labels,
        "y": values,
        "hoverinfo": "x+text+name",
        "hoverlabel": {"namelength": -1},
    }
    if panel.shape == "dots":
        return upright | {"type": "scatter", "mode": "markers", "marker": common["marker"] | {"size": 9}}
    hatching = {"shape": ["/" if label in panel.unfinished else "" for label in panel.series[name]]}
    upright["y"] = [None if isnan(value) else value for value in values]
    return upright | {
        "type": "bar",
        "textposition": "none",
        "marker": common["marker"] | {"pattern": hatching},
    }


def _band_behind(day: str) -> dict[str, Any]:
    """An unfinished day's column may be too short for its hatching to show."""
    middle, half = datetime.fromisoformat(day), timedelta(hours=12)
    place = {"x0": str(middle - half), "x1": str(middle + half), "yref": "paper", "y0": 0, "y1": 1}
    return place | {"type": "rect", "layer": "below", "fillcolor": "#e8ecf1", "line": {"width": 0}}


def figure(panel: Panel) -> dict[str, Any]:
    values: dict[str, Any] = {
        "title": {"text": panel.unit},
        "rangemode": "tozero",
        "gridcolor": "#e8ecf1",
        "zerolinecolor": "#c9d1db",
    }
    values |= _TICKS.get(panel.unit, {})
    labels = {"type": "category", "categoryarray": list(map(_text, panel.labels)), "showgrid": False}
    is_daily = all(_DAY.fullmatch(label) for label in panel.labels) and len(panel.labels) > _FEW_DAYS
    days = {"type": "date", "tickformat": "%b %-d", "hoverformat": "%a %Y-%m-%d", "showgrid": False}
    downwards = {
        "type": "category",
        "ticks": "",
        "autorange": "reversed",
        "showgrid": False,
        "ticklabelstandoff": 6,
    }
    axes: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "columns": (days if is_daily else labels, values),
        "dots": ({"type": "date", "title": {"text": "UTC"}, "showgrid": False, "nticks": 6}, values),
        "bars": (values, labels | downwards | {"dtick": 1}),
    }
    across, up = axes[panel.shape]
    return {
        "data": [_trace(panel, *pair) for pair in colours_of(panel).items()],
        "layout": {
            "xaxis": across | {"automargin": True},
            "yaxis": up | {"automargin": True},
            "barmode": "stack",
            "shapes": [_band_behind(day) for day in sorted(panel.unfinished) if is_daily],
            # The page has its own legend, which wraps. Plotly's would take the room from the chart.
            "showlegend": False,
            "margin": {"l": 10, "r": 45 if panel.shape == "bars" else 10, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#3b4654"},
            "height": 300,
        },
        "config": {"displayModeBar": False, "responsive": True},
    }
