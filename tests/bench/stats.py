"""Times `ktrace stats` on synthetic traces, and exits with 1 if it misses a target.

Times are CPU seconds (user and system), the least of several runs.
"""
import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

MILLION = 1_000_000
PERFETTO = "scripts/perfetto-for-tests"


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def run_once(command: list[str]) -> Cost:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def measure(*command: str, runs: int = 5) -> Cost:
    return min(run_once(list(command)) for _ in range(runs))


def judge(what: str, figure: float, unit: str, met: bool, target: str) -> bool:
    print(f"  {what:<52}{figure:8.1f}{unit:<3} {'meets' if met else 'MISSES'} {target}")
    return met


def compare_with_perfetto(ktrace: str, trace: str, costs: dict[str, Cost]) -> bool:
    if subprocess.run([PERFETTO, "check"]).returncode:
        print(f"  not compared with Perfetto: '{PERFETTO} install' has not succeeded")
        return True
    export = trace + ".pftrace"
    run_once([ktrace, "export", trace, "--perfetto", "-o", export])
    perfetto = measure(PERFETTO, "query", export, "select count(*) from slice", runs=2).seconds
    print(f"  Perfetto loads the million ranges in {perfetto:.2f} s")
    return all([
        judge(f"stats --format {form} is faster by", perfetto / cost.seconds, "x",
              perfetto >= 100 * cost.seconds, "at least 100")
        for form, cost in costs.items()
    ])


def main(build: str, scratch: str) -> bool:
    ktrace = f"{build}/ktrace"

    def make(launches: int, ranges: int) -> str:
        path = f"{scratch}/{launches}x{ranges}.ktrace"
        run_once([f"{build}/tests/bench/synthetic_trace", path, str(launches), str(ranges)])
        return path

    def stats(path: str, form: str = "tsv") -> Cost:
        cost = measure(ktrace, "stats", path, "--format", form)
        print(f"  {os.path.basename(path):<20}{form:<6}{cost.seconds * 1000:7.0f} ms"
              f"{cost.peak_bytes / 2**20:7.0f} MiB")
        return cost

    print("ktrace stats on synthetic traces (launches x ranges; a range is two events)")
    trace = make(1, MILLION)
    one, table = stats(trace), stats(trace, "table")
    longer, more = stats(make(1, 10 * MILLION)), stats(make(10, MILLION))
    per_event = (longer.peak_bytes - one.peak_bytes) / (18 * MILLION)
    return all([
        judge("memory for each further event of a launch", per_event, " B", per_event <= 16,
              "at most 16"),
        judge("time for ten times the events, in one launch", longer.seconds / one.seconds, "x",
              longer.seconds <= 12 * one.seconds, "at most 12"),
        judge("time for ten times the events, in ten launches", more.seconds / one.seconds, "x",
              more.seconds <= 12 * one.seconds, "at most 12"),
        judge("memory for those ten launches", more.peak_bytes / one.peak_bytes, "x",
              more.peak_bytes <= 2 * one.peak_bytes, "at most 2"),
        compare_with_perfetto(ktrace, trace, {"tsv": one, "table": table}),
    ])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(0 if main(sys.argv[1], directory) else 1)
