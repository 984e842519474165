"""How a result shows itself in a notebook."""

import html
from collections.abc import Iterable
from typing import Any

import awkward as ak

SHOWN_EVENTS = 10
COUNTED = ("photons", "electrons", "conversions", "pi0s")


def _row(cells: Iterable[object], tag: str = "td") -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


def result_html(result: ak.Array) -> str:
    """Totals, then a line for each of the first events."""
    counted = [name for name in COUNTED if name in result.fields]
    totals = ", ".join(f"{ak.sum(ak.num(result[name])):,} {name}" for name in counted)
    rows = [_row(["file", "entry", *counted, "energy of photons (GeV)", "hardest (GeV)"], "th")]
    for event in result[:SHOWN_EVENTS]:
        energies = event.photons.energy.tolist()
        hardest = ", ".join(f"{energy:.1f}" for energy in energies[:3])
        counts = [len(event[name]) for name in counted]
        rows.append(_row([event.file.rpartition("/")[2], event.entry, *counts, f"{sum(energies):.1f}", hardest]))
    hidden = f"<p>and {len(result) - SHOWN_EVENTS:,} more events</p>" if len(result) > SHOWN_EVENTS else ""
    fields = html.escape(", ".join(result.photons.fields))
    return (
        f"<p><b>{len(result):,} events</b>: {totals}</p><table>{''.join(rows)}</table>{hidden}"
        f"<p>Each photon has <code>{fields}</code>.</p>"
    )


class ResultArray(ak.Array):
    """An array of events with their photons."""

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        # Users may have masked events, nested them or dropped columns; awkward shows those best.
        is_table = self.ndim == 1 and not self.layout.is_option and {"file", "entry", "photons"} <= set(self.fields)
        if not is_table or "energy" not in self.photons.fields or ak.any(ak.is_none(self.photons)):
            return super()._repr_mimebundle_(include, exclude)
        return {"text/html": result_html(self), "text/plain": repr(self)}
