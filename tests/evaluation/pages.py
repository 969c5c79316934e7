"""Opening a report or a comparison in a real browser."""

import os
import subprocess
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def in_a_browser(path, folder):
    """The page as Chromium has built it. A picture of it is left in `folder`, as page.png."""
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    quiet += ["--disable-component-update", "--disable-sync", f"--user-data-dir={folder}/profile"]
    browser = ["chromium", "--headless", *quiet, *["--no-sandbox"] * (os.geteuid() == 0), path.as_uri()]
    picture = [f"--screenshot={folder}/page.png", "--window-size=1100,2600"]
    return Page(subprocess.run([*browser, "--dump-dom", *picture], capture_output=True, text=True, check=True).stdout)
