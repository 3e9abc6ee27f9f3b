"""Take the remote scripts out of the built site.

Quarto adds jQuery and RequireJS to any page with an HTML output, in case it is a widget. Ours are only tables.
"""

import re
import sys
from pathlib import Path

REMOTE = re.compile(
    r'<script src="https://[^"]*/(?:jquery|require)\.min\.js".*?</script>|<script[^>]*>define\(.jquery.*?</script>'
)

if __name__ == "__main__":
    for page in Path(sys.argv[1]).rglob("*.html"):
        page.write_text(REMOTE.sub("", page.read_text(encoding="utf-8")), encoding="utf-8")
