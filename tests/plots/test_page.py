import base64
from html.parser import HTMLParser

from matplotlib.figure import Figure

from garlic_gpu.plots.page import Page, literal

AWKWARD_NAME = "</td><b>\"R&D\" {{ 6 * 7 }} γ 'x'"  # noqa: RUF001


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def filled(text):
    page = Page(text, text)
    page.heading(text)
    page.text(text)
    page.table([text], [[text], [None]], text)
    page.figure(Figure(figsize=(1, 1)), text)
    page.details(text, text)
    return page


def test_text_stays_text_everywhere(tmp_path):
    filled(AWKWARD_NAME).write(tmp_path / "page.html")
    page, plain = Parsed((tmp_path / "page.html").read_text("utf-8")), Parsed(filled("plain").html())
    assert [tag for tag, _ in page.tags] == [tag for tag, _ in plain.tags]
    assert page.texts.count(AWKWARD_NAME) == plain.texts.count("plain") == 12
    assert dict(page.tags)["img"]["alt"] == AWKWARD_NAME


def test_the_page_needs_no_other_file():
    tags = Parsed(filled("plain").html()).tags
    (source,) = (attributes["src"] for _, attributes in tags if "src" in attributes)
    assert base64.b64decode(source.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    assert [attributes["href"] for _, attributes in tags if "href" in attributes] == ["#" + dict(tags)["h2"]["id"]]


def test_a_literal_label_is_drawn_as_typed():
    figure = Figure()
    axes = figure.subplots()
    for name in ("_draft", r"$\nosuchsymbol$"):
        axes.plot([0], label=literal(name))
    legend = axes.legend()
    figure.draw_without_rendering()
    assert len(legend.get_texts()) == 2
