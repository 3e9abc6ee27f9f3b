"""Take the remote scripts out of the built site and the internals out of its search, and search by words.

Quarto adds jQuery and RequireJS to any page with an HTML output, in case it is a widget. Ours are only tables.
"""

import json
import re
import sys
from pathlib import Path

REMOTE = re.compile(
    r'<script src="https://[^"]*/(?:jquery|require)\.min\.js".*?</script>|<script[^>]*>define\(.jquery.*?</script>'
)
INTERNALS = "library/"
# Left to itself, Quarto's Fuse.js looks for the whole query as one phrase. With this option it looks for every word.
FUSE_OPTIONS = "const kFuseIndexOptions = {"
BY_WORDS = "useExtendedSearch: true,"


def finish(site: Path) -> None:
    for page in site.rglob("*.html"):
        page.write_text(REMOTE.sub("", page.read_text(encoding="utf-8")), encoding="utf-8")
    index = site / "search.json"
    sections = json.loads(index.read_text(encoding="utf-8"))
    searched = [section for section in sections if not section["href"].startswith(INTERNALS)]
    index.write_text(json.dumps(searched), encoding="utf-8")
    for script in site.rglob("quarto-search.js"):
        code = script.read_text(encoding="utf-8")
        script.write_text(code.replace(FUSE_OPTIONS, FUSE_OPTIONS + BY_WORDS), encoding="utf-8")


if __name__ == "__main__":
    finish(Path(sys.argv[1]))
