"""Compares the CPU time of the pass with that of ptxas.   pass_time.py KTRACE PTXAS FILE.ptx..."""

import os
import re
import resource
import statistics
import subprocess
import sys
from pathlib import Path


def seconds(*command):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    times = []
    for _ in range(5):
        before = used()
        subprocess.run([*command, "-o", os.devnull], check=True, stderr=subprocess.DEVNULL)
        times.append(used() - before)
    return statistics.median(times)


def main(ktrace, ptxas, *files):
    for file in map(Path, files):
        arch = re.search(r"\.target\s+(\w+)", file.read_text()).group(1)
        ours, theirs = seconds(ktrace, "instrument", file), seconds(ptxas, "-arch", arch, file)
        print(f"{file.name}: ktrace instrument {ours * 1e3:.1f} ms, ptxas {theirs * 1e3:.0f} ms,"
              f" {ours / theirs:.1%} (target: 10%)")


if __name__ == "__main__":
    main(*sys.argv[1:])
