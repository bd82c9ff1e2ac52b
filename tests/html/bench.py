"""The HTML export of a million synthetic ranges, all in view at once: bench.py KTRACE"""

import os
import random
import statistics
import subprocess
import sys
import tempfile

from browser import Browser

WARPS, RANGES = 32, 31250
# Taking a copy makes the canvas finish its work.
FRAME_MS = """(() => {
    const start = performance.now();
    timeline.draw();
    createImageBitmap(byId("canvas"));
    return performance.now() - start;
})()"""


def write_trace(path):
    chance = random.Random(1)
    with open(path, "w") as file:
        file.write("[")
        for warp in range(WARPS):
            now = 0
            for _ in range(RANGES):
                name, length = chance.choice(["load", "wait", "mma"]), chance.randint(1, 2000)
                file.write(f'{{"ph":"X","name":"{name}","pid":0,"tid":{warp},'
                           f'"ts":{now},"dur":{length}}},\n')
                now += length + chance.randint(0, 50)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        trace, html = scratch + "/trace.json", scratch + "/trace.html"
        write_trace(trace)
        subprocess.run([sys.argv[1], "export", trace, "--time-unit", "ns", "--html", "-o", html],
                       check=True, capture_output=True)
        page = Browser()
        try:
            page.open(html)
            shown = page.value("timeline.spans.site.length")
            print(f"html: {shown:,} ranges in {os.path.getsize(html) / 1e6:.1f} MB, "
                  f"first drawn after {page.value('performance.now()'):.0f} ms")
            for zoom in range(0, 12, 3):
                frames = [page.value(FRAME_MS) for _ in range(15)]
                print(f"html: {statistics.median(frames):.1f} ms a frame at {2 ** zoom}x")
                page.press(*"www")
        finally:
            page.close()


if __name__ == "__main__":
    main()
