"""ktrace bench beside triton.testing.do_bench, on the very same cubins.

    do_bench.py KTRACE RESULT...

Triton launches each through the result's kernel_lib.so, whose output is checked against PyTorch.
"""
import ctypes
import json
import statistics
import subprocess
import sys

import torch
from triton.testing import do_bench

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
ROUNDS = 3


def compare(ktrace, result):
    with open(f"{result}/params.json") as file:
        arguments = json.load(file)["arguments"]
    a, b, c = (torch.empty(each["shape"], dtype=TYPES[each["type"]], device="cuda").uniform_(-1, 1)
               for each in arguments if each["kind"] == "tensor")
    call = ctypes.CDLL(f"{result}/kernel_lib.so").call
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (a, b, c)]
    assert call(*pointers, None) == 0
    torch.testing.assert_close(c, a @ b.T, atol=0.05, rtol=0.02)

    ours, theirs = [], []
    for _ in range(ROUNDS):
        row = json.loads(subprocess.check_output([ktrace, "bench", result, "-f", "json"]))[0]
        ours.append(row["median_ms"] * 1e3)
        theirs.append(do_bench(lambda: call(*pointers, None), return_mode="median") * 1e3)
    difference = statistics.median(ours) / statistics.median(theirs) - 1
    print(f"{row['kernel']} {list(c.shape)}: ktrace", *(f"{us:.1f}" for us in ours),
          "us; do_bench", *(f"{us:.1f}" for us in theirs), f"us; {difference:+.1%}", flush=True)


for directory in sys.argv[2:]:
    compare(sys.argv[1], directory)
