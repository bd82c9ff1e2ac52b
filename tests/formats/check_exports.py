"""Reads the text exports in a directory as users' scripts do, and prints what each one holds."""

import csv
import json
import sys
from decimal import Decimal
from pathlib import Path


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


def load(path):
    return json.loads(path.read_text("utf-8"), parse_float=Decimal, parse_constant=refuse)


def iket_ranges(path):
    trace = load(path)
    for launch in trace["launches"]:
        living = {lifetime["locIdx"] for lifetime in launch["warpLifetimes"]}
        for span in launch["ranges"]:
            first, last = span["internalEvents"]
            assert (first["timestamp"], last["timestamp"]) == (span["startTs"], span["endTs"])
            assert last["eventId"] == {1: first["eventId"], 2: 31}[span["rangeType"]]
            assert span.get("payloadVal") == first.get("payloadVal")
            location, same = span["warpLocIdxs"]
            assert location == same and location in living
            assert len(trace["locationTable"][location]["ctaId"]) == 3
            yield trace["stringTable"][span["rangeNameIdx"]], span["startTs"], span["endTs"]


def chrome_ranges(path):
    for event in load(path)["traceEvents"]:
        if event["ph"] == "X" and "cat" not in event and "unmeasured" not in event["args"]:
            yield event["name"], int(event["ts"] * 1000), int((event["ts"] + event["dur"]) * 1000)


def csv_ranges(path):
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, strict=True):
            assert None not in row and None not in row.values()
            if row["duration_ns"]:
                yield row["name"], int(row["start_ns"]), int(row["end_ns"])


def main(directory):
    for label, read, pattern in [("iket", iket_ranges, "iket_pid_0x*.trace.json"),
                                 ("chrome", chrome_ranges, "trace.chrome.json"),
                                 ("csv", csv_ranges, "trace.csv")]:
        for path in Path(directory).glob(pattern):
            for name, start, end in read(path):
                print(label, ascii(name), start, end)


if __name__ == "__main__":
    main(sys.argv[1])
