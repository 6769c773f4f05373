"""Reads a report's page."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text, self.blocks = [], [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        self._start = len(self.text) if tag == "pre" else getattr(self, "_start", 0)

    def handle_endtag(self, tag):
        self.blocks += [self.text[self._start :]] * (tag == "pre")

    def handle_data(self, data):
        self.text += data
