"""A report as one HTML file: figures inline, no scripts, nothing fetched, and all text escaped.

>>> page = Page("Resolution", "100 events")
>>> page.heading("By design")
>>> page.table(["Design", "%"], [["16+8", 19.5]])
>>> "<td" in page.html()
True
"""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from garlic_gpu.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEMPLATE = Path(__file__).with_name("page.html.jinja")
DOTS_PER_INCH = 120


def literal(text: str) -> str:
    """For a label that holds a user's words: Matplotlib reads `$` as maths and drops a legend entry led by `_`."""
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def _template() -> Any:
    return jinja2.Template(TEMPLATE.read_text(encoding="utf-8"), autoescape=True, trim_blocks=True)


def table_html(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table alone, for a notebook."""
    return str(_template().module.table({"header": header, "rows": rows, "left": 1}))


class Page:
    """Collects blocks in order. Every argument is plain text, never markup."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title, self._subtitle = title, subtitle
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        """Starts a section, which the list of contents links to."""
        self._blocks.append({"type": "heading", "text": text, "anchor": f"section-{len(self._blocks)}"})

    def text(self, text: str) -> None:
        self._blocks.append({"type": "text", "text": text})

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "", text_columns: int = 1
    ) -> None:
        """The first `text_columns` are aligned left and the rest right. None shows as a dash."""
        self._blocks.append(
            {"type": "table", "header": header, "rows": list(rows), "caption": caption, "left": text_columns}
        )

    def figure(self, figure: "Figure", caption: str) -> None:
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
        self._blocks.append({"type": "figure", "png": base64.b64encode(picture.getvalue()).decode(), "text": caption})

    def details(self, summary: str, text: str) -> None:
        """Preformatted text, folded away."""
        self._blocks.append({"type": "details", "summary": summary, "text": text})

    def html(self) -> str:
        return _template().render(title=self._title, subtitle=self._subtitle, blocks=self._blocks)

    def write(self, path: str | Path) -> None:
        with atomic_write(path) as draft:
            draft.write_text(self.html(), encoding="utf-8", errors="replace")
