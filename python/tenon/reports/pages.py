"""What HTML reports share. A page is built as a tree, so that no name can become markup."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

from tenon.reports.charts import add
from tenon.reports.text import printable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 52rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { border-bottom: 2px solid #222; margin-top: 2.5rem }
h3 { margin: 2rem 0 0 }
p { margin: .25rem 0; color: #555 }
svg { width: 100%; height: auto }
table { border-collapse: collapse; width: 100%; font-size: 14px }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0;
         border-top: 1px solid #ddd }
th, td:first-child { white-space: nowrap }
td:first-child { font-family: monospace }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def new_page(title: str) -> tuple[Element, Element]:
    """The page, and its body."""
    page = Element("html", lang="en")
    head = add(page, "head")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", title)
    add(head, "style", _STYLE)
    body = add(page, "body")
    add(body, "h1", title)
    return page, body


def add_table(parent: Element, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = add(parent, "table")
    for tag, cells in [("th", header), *(("td", row) for row in rows)]:
        line = add(table, "tr")
        for cell in cells:
            add(line, tag, printable(cell))


def serialize(page: Element) -> str:
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"
