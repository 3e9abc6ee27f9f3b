"""Open every page of the built site in headless Chromium, with no network, and list what is wrong.

    python tools/check_site.py _docs [--screenshots FOLDER]

It also moves every slider, types a few searches, and checks which page comes first.
It uses the browser that CHROMIUM names, or else a Chromium or Chrome on PATH.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit, urlunsplit

from playwright.sync_api import Page, Route, sync_playwright
from playwright.sync_api import TimeoutError as TimedOut

ORIGIN = "http://localhost"  # requests are answered from the folder, and no server runs
WIDTHS = {"wide": 1400, "narrow": 400}
SEARCHES = {  # what a visitor types, and where the first result must lead
    "read csv": "guides/your_own_files.html",
    "read a CSV": "guides/your_own_files.html",
    "missing data": "guides/synthetic_tables.html",
    "rule syntax": "guides/synthetic_tables.html",
    "train risk model": "guides/risk_model.html",
    "cross-validation": "guides/risk_model.html",
    "Verdicts": "reproduce/verdicts.html",
    "Table 4": "reproduce/similarity.html",
    "CoDi.sample": "reference/api/03_synthesizer.html#CoDi.sample",
    "read_events": "reference/api/01_data.html#read_events",
}

INSPECT = r"""() => {
  const main = document.querySelector("main") ?? document.body;
  const all = (s, root = document) => [...root.querySelectorAll(s)];
  const prose = main.cloneNode(true);
  all("pre, code, math, script, style", prose).forEach(element => element.remove());
  const found = (what, text, pattern) => (text.match(pattern) ?? []).map(match => `${what}: ${match.slice(0, 60)}`);
  return {
    links: all("a[href]:not([href^='data:image/'])").map(a => a.href),
    ids: all("[id]").map(element => element.id),
    problems: [
      ...all("img").filter(image => !image.naturalWidth).map(image => `missing image: ${image.src.slice(0, 80)}`),
      ...all("img", main).filter(image => !image.alt.trim()).map(image => `no alt text: ${image.src.slice(0, 80)}`),
      ...all("main img").filter(image => !image.closest("a")).map(image => `doesn't enlarge: ${image.alt}`),
      ...found("a notebook's module name", main.textContent, /__main__\.(?!py\b)\w+/g),
      ...found("a signature from show_doc", main.textContent, /^\)->\w+/gm),
      ...all("merror").map(element => `unrendered maths: ${element.textContent}`),
      ...all("mover > mo").filter(mark => mark.textContent === "\u0302").map(() => "a hat that may not be drawn"),
      ...found("unrendered maths", prose.textContent, /\$[^$\s][^$\n]*\$|\\[a-zA-Z]{2,}|\\[(\[]/g),
      ...found("unrendered markup", prose.textContent, /:::|\]\{[.#]|\]\([^)\s]+\)/g),
      ...all(".cell-output-error").map(() => "traceback"),
      ...found("traceback", main.textContent, /Traceback \(most recent call last\)/g),
      ...found("progress bar", main.textContent, /\d+%\|.*\|/g),
    ],
  };
}"""


def find_browser() -> str | None:
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def _file(site: Path, url: str) -> Path:
    path = site / unquote(urlsplit(url).path).lstrip("/")
    return path / "index.html" if path.is_dir() else path


def _watch(page: Page, site: Path, problems: list[str]) -> None:
    """Serve `site` and nothing else, and note every complaint of the browser."""

    def answer(route: Route) -> None:
        url = route.request.url
        if url.startswith(f"{ORIGIN}/") and _file(site, url).is_file():
            route.fulfill(path=_file(site, url))
        else:
            problems.append(f"{'missing file' if url.startswith(f'{ORIGIN}/') else 'needs the network'}: {url}")
            route.abort()

    page.route("**/*", answer)
    page.on("console", lambda line: problems.append(f"console error: {line.text}") if line.type == "error" else None)
    page.on("pageerror", lambda error: problems.append(f"console error: {error.message}"))


def _broken(site: Path, links: list[str], ids: dict[Path, set[str]]) -> Iterator[str]:
    for link in dict.fromkeys(links):
        if link.startswith(f"{ORIGIN}/"):
            target, fragment = _file(site, link), unquote(urlsplit(link).fragment)
            if not target.is_file() or (fragment and target in ids and fragment not in ids[target]):
                yield f"broken link: {link.removeprefix(ORIGIN)}"
        elif not link.startswith("https://"):
            yield f"broken link: {link}"


def _slider_problems(page: Page) -> Iterator[str]:
    """Move each slider from one end to the other, which must change what the page says."""
    for slider in page.locator("input[type=range]").all():
        slider.press("Home")
        before = page.inner_text("body")
        slider.press("End")
        if page.inner_text("body") == before:
            yield "a slider that does nothing"


def _first_result(page: Page, query: str) -> str | None:
    """Type `query` in the front page's search box. The answer is the first result's page and anchor."""
    page.goto(f"{ORIGIN}/index.html")
    page.click("#quarto-search")
    page.fill(".aa-Input", query)
    try:  # until the index has loaded, the page says that nothing was found
        link = urlsplit(page.locator(".search-result-link").first.evaluate("element => element.href"))
    except TimedOut:
        return None
    return urlunsplit(("", "", link.path.lstrip("/"), "", link.fragment))


def check(
    site: Path, browser: str, screenshots: Path | None = None, searches: Mapping[str, str] = SEARCHES
) -> dict[str, list[str]]:
    """Each page's problems. Links to other sites can't be followed, and are passed."""
    found: dict[Path, list[str]] = {}
    links, ids = {}, {}
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=browser, args=flags).new_page()
        _watch(page, site, problems := [])
        for path in sorted(site.rglob("*.html")):
            name = path.relative_to(site).as_posix()
            page.goto(f"{ORIGIN}/{name}")
            seen = page.evaluate(INSPECT)
            for label, width in WIDTHS.items():
                page.set_viewport_size({"width": width, "height": 900})
                if page.evaluate("document.documentElement.scrollWidth") > width + 1:
                    problems.append(f"wider than a {label} window")
                if screenshots:
                    page.screenshot(path=screenshots / label / f"{name}.png", full_page=True)
            problems.extend(_slider_problems(page))
            found[path], links[path], ids[path] = problems + seen["problems"], seen["links"], set(seen["ids"])
            problems.clear()
        for query, wanted in searches.items():
            first = _first_result(page, query)
            if first is None or wanted not in (first, first.partition("#")[0]):
                found[site / "index.html"].append(f"search: {query!r} finds {first} first, and not {wanted}")
    return {path.relative_to(site).as_posix(): [*found[path], *_broken(site, links[path], ids)] for path in found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("site", type=Path)
    parser.add_argument("--screenshots", type=Path, help="also save every page here, wide and narrow")
    options = parser.parse_args()
    if not (options.site / "index.html").is_file():
        sys.exit(f"There is no site in {options.site}. Run make docs.")
    browser = find_browser() or sys.exit("This needs Chromium or Chrome. Install one, or name it in CHROMIUM.")
    pages = check(options.site, browser, options.screenshots)
    problems = [f"{name}: {problem}" for name, listed in pages.items() for problem in listed]
    print(*problems, f"{len(pages)} pages, {len(problems)} problems.", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
