"""Times the import of a large synthetic run-iket file against json.load, and times the exports of
the recorded captures. Usage: formats.py KTRACE [MEGABYTES]"""

import json
import os
import random
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path

NAMES = ["tile", "wait_full", "mma", "store"]
WARPS, WARPS_PER_BLOCK, TILES = 1056, 8, 64
RANGE = ('{{"endTs":{end},"internalEvents":[{{"eventId":{event},"timestamp":{start}}},'
         '{{"eventId":31,"timestamp":{end}}}],"rangeColor":4294967295,"rangeId":367608521,'
         '"rangeNameIdx":{name},"rangeScope":0,"rangeType":2,"startTs":{start},'
         '"warpLocIdxs":[{warp},{warp}]}}')


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def warp_ranges(warp, now):
    """Tiles, each around one range of every other name."""
    for _ in range(TILES):
        edges = list(accumulate((32 * random.randint(1, 20) for _ in NAMES), initial=now))[1:]
        now = edges[-1]
        yield RANGE.format(start=edges[0], end=edges[-1], event=1, name=0, warp=warp)
        for name in range(1, len(NAMES)):
            yield RANGE.format(start=edges[name - 1], end=edges[name], event=name + 1, name=name,
                               warp=warp)


def write_launch(file, number, size):
    """Stops once the file has the size. Returns how many ranges it wrote."""
    start = 1_786_588_958_000_000_000 + number * 10**6
    file.write('{"blockDimX":256,"blockDimY":1,"blockDimZ":1,"contextId":1,"gridDimX":132,'
               f'"gridDimY":1,"gridDimZ":1,"gridId":{number},"kernelName":"synthetic",'
               '"markers":[],"ranges":[')
    lifetimes = []
    while not lifetimes or (len(lifetimes) < WARPS and file.tell() < size):
        warp = len(lifetimes)
        file.write("," * bool(warp) + ",".join(warp_ranges(warp, start)))
        lifetimes.append({"endTs": start + 200_000, "locIdx": warp, "startTs": start})
    file.write(f'],"warpLifetimes":{compact(lifetimes)}}}')
    return len(lifetimes) * TILES * len(NAMES)


def write_trace(path, size):
    random.seed(1)
    locations = [{"ctaId": [warp // WARPS_PER_BLOCK, 0, 0], "gpcId": 0,
                  "smId": warp // WARPS_PER_BLOCK, "tpcId": 0, "warpId": warp % WARPS_PER_BLOCK}
                 for warp in range(WARPS)]
    counts = []
    with path.open("w") as file:
        file.write('{"graphLaunches":{},"launches":[')
        while file.tell() < size:
            file.write("," * bool(counts))
            counts.append(write_launch(file, len(counts), size))
        file.write(f'],"locationTable":{compact(locations)},"stringTable":{compact(NAMES)}}}')
    return sum(counts)


def measure(*command):
    """Returns the CPU seconds, the peak memory in MB and the output."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{command} ended with status {child.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output


def count_ranges(stats):
    header, *rows = [line.split("\t") for line in stats.decode().splitlines()]
    return sum(int(row[header.index("count")]) for row in rows
               if row[header.index("kind")] == "range")


def bench_import(ktrace, scratch, size):
    path = scratch / "synthetic.trace.json"
    ranges = write_trace(path, size)
    seconds, memory, stats = measure(ktrace, "stats", str(path), "--format", "tsv")
    assert count_ranges(stats) == ranges
    their_seconds, their_memory, _ = measure(
        sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", str(path))
    print(f"synthetic run-iket JSON, {path.stat().st_size / 1e6:.0f} MB, {ranges:,} ranges")
    print(f"  ktrace stats  {seconds:6.2f} s CPU {memory:6.0f} MB")
    print(f"  json.load     {their_seconds:6.2f} s CPU {their_memory:6.0f} MB")
    print(f"  {their_seconds / seconds:.1f} times as fast (target 3), "
          f"in 1/{their_memory / memory:.0f} of the memory (target 1/10)")


def bench_exports(ktrace, scratch):
    path = scratch / "export"
    print("exports of the recorded captures (target for gzipped Perfetto: 10 bytes a range)")
    for capture in sorted(Path("kernels/recorded").glob("*/")):
        ranges = count_ranges(measure(ktrace, "stats", str(capture), "--format", "tsv")[2])
        for options in ["--perfetto --gzip", "--json", "--chrome", "--csv"] if ranges else []:
            seconds, _, _ = measure(ktrace, "export", str(capture), *options.split(), "-o", path)
            print(f"  {capture.name:14} {ranges:9,} ranges  {options:18} {seconds:5.2f} s CPU "
                  f"{path.stat().st_size / ranges:6.1f} bytes a range")


def main(ktrace, megabytes="500"):
    with tempfile.TemporaryDirectory() as scratch:
        bench_import(ktrace, Path(scratch), int(megabytes) * 10**6)
        bench_exports(ktrace, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
