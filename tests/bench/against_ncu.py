"""Sets --counters beside Nsight Compute on ten kernels: python3 against_ncu.py KTRACE"""

import csv
import pathlib
import statistics
import subprocess
import sys
import tempfile

PROGRAM = [sys.executable, str(pathlib.Path(__file__).with_name("ten_kernels.py"))]
OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
METRICS = {
    "tensor": "sm__pipe_tensor_cycles_active" + OF_PEAK,
    "DRAM": "dram__throughput" + OF_PEAK,
}
TIME_LIMIT = 120


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True,
                          timeout=TIME_LIMIT).stdout.splitlines()


def read_ncu():
    """Each unit's median use, by symbol. Clocks and caches are left as the program has them."""
    lines = run("ncu", "--csv", "--profile-from-start", "off", "--clock-control", "none",
                "--cache-control", "none", "--print-kernel-base", "mangled",
                "--metrics", ",".join(METRICS.values()), *PROGRAM)
    readings = {}
    for row in csv.DictReader(line for line in lines if line.startswith('"')):
        of_kernel = readings.setdefault(row["Kernel Name"], {})
        of_kernel.setdefault(row["Metric Name"], []).append(float(row["Metric Value"]))
    return {symbol: {unit: statistics.median(of_kernel[metric]) for unit, metric in METRICS.items()}
            for symbol, of_kernel in readings.items()}


def read_ktrace(ktrace):
    """Each kernel's name and units, by symbol."""
    with tempfile.TemporaryDirectory() as work:
        run(ktrace, "capture", "--counters", "--start-paused", "-o", work, "--", *PROGRAM)
        kernels, counters = (
            list(csv.DictReader(run(ktrace, "stats", work, "--report", report, "--format", "csv")))
            for report in ("kernels", "counters"))
    symbols = {row["kernel"]: row["symbol"] for row in kernels}
    return {symbols[row["kernel"]]: {
        "name": row["kernel"],
        "tensor": float(row["tensor_percent"]),
        "DRAM": float(row["dram_read_percent"]) + float(row["dram_write_percent"]),
    } for row in counters if int(row["samples"])}


def main():
    ours = read_ktrace(sys.argv[1])
    theirs = read_ncu()
    worst = 0.0
    for symbol, units in theirs.items():
        if symbol not in ours:
            print(f"{symbol[:50]:50}  has no samples")
            continue
        pairs = (f"{unit} {ours[symbol][unit]:5.1f}, ncu {units[unit]:5.1f}" for unit in METRICS)
        print(f"{ours[symbol]['name'][:50]:50} ", ";  ".join(pairs))
        worst = max(worst, *(abs(ours[symbol][unit] - units[unit]) for unit in METRICS))
    print(f"the largest difference is {worst:.1f} points")


main()
