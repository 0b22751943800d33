"""The report as Chromium draws it."""

import html
import json
import re
import subprocess
from pathlib import Path

import pytest

from support.command import animals, run

MARKUP = "<img src=x><script>document.title='run'</script>"
FRAME = """<!DOCTYPE html><pre></pre><iframe src="report.html" width="%d" height="800" onload="
const page = this.contentDocument, root = page.documentElement;
document.querySelector('pre').textContent = JSON.stringify({
  title: page.title,
  text: page.body.innerText,
  scripts: page.scripts.length,
  pictures: [...page.images].map(image => image.naturalWidth),
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  overflow: root.scrollWidth - root.clientWidth,
})"></iframe>"""


@pytest.mark.parametrize("width", [380, 1200])
def test_the_page_is_whole_and_the_datas_markup_stays_text(chromium, width, tmp_path):
    table = animals(150).rename(columns={"length": MARKUP}).replace({"café": MARKUP})
    table.to_csv("data.csv", index=False)
    run("report data.csv --label species --max-candidates 1 --form linear -o report.html")
    Path("frame.html").write_text(FRAME % width)
    flags = (
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    )
    command = [*chromium, *flags, (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
    assert seen["title"] == "data.csv: similearn report"
    assert MARKUP in seen["text"]
    assert len(seen["pictures"]) >= 5
    assert min(seen["pictures"]) > 300
    assert (seen["scripts"], seen["fetched"], seen["overflow"]) == (0, 0, 0)
