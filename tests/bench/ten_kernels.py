"""Runs ten operations of PyTorch, from those that fill the tensor cores to those that fill DRAM.

Each has one main kernel, which runs four times between cudaProfilerStart and cudaProfilerStop.
"""

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

ROUNDS = 4

square = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
tall = torch.randn(65536, 4096, device="cuda", dtype=torch.float16)
narrow = torch.randn(4096, 128, device="cuda", dtype=torch.float16)
heads = torch.randn(4, 16, 4096, 64, device="cuda", dtype=torch.bfloat16)
rows = torch.randn(32768, 4096, device="cuda")


def attend(backend):
    with sdpa_kernel(backend):
        functional.scaled_dot_product_attention(heads, heads, heads)


operations = [
    lambda: square @ square,
    lambda: tall @ narrow,
    lambda: attend(SDPBackend.FLASH_ATTENTION),
    lambda: attend(SDPBackend.EFFICIENT_ATTENTION),
    lambda: functional.layer_norm(rows, (4096,)),
    lambda: rows.softmax(1),
    lambda: rows.sum(1),
    lambda: rows + 1,
    lambda: functional.gelu(tall),
    lambda: rows.t().contiguous(),
]
for operation in operations:
    operation()
torch.cuda.synchronize()
torch.cuda.profiler.start()
for operation in operations:
    for _ in range(ROUNDS):
        operation()
    torch.cuda.synchronize()
torch.cuda.profiler.stop()
