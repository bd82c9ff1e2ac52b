"""What --auto costs the Triton kernels that use TMA. Run it under `ktrace capture --kernel traced`.

    auto_tma.py matmul|attention

The shapes and tiles are of the kind that Triton's tutorials tune over. A result is checked after
its time is printed, and on the CPU, which spares the capture the loading of cuBLAS.
"""

import sys
import traceback

import torch
from kernel_times import TWIN, microseconds
from tma_kernels import attention, tma_matmul, traced_attention, traced_tma_matmul
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_kernels import random_tensors

ROUNDS = 11
SIZE, DEPTH, TILE_K = 8192, 512, 64
HEADS, LENGTH, QUERIES = 32, 4096, 128
CHECKED_ROWS = 128


def compare(title, plain, traced, launch, shape):
    """Times launch(kernel, result) with both kernels. Returns the result, which they must share."""
    without, probed = torch.empty(2, *shape, device="cuda", dtype=torch.float16)
    before, after = microseconds({plain.__name__: lambda: launch(plain, without),
                                  traced.__name__ + TWIN: lambda: launch(traced, probed)}, ROUNDS)
    print(f"{title}: {before:.1f} us, traced {after:.1f} us, {after / before - 1:+.2%}", flush=True)
    result = probed.cpu()
    assert torch.equal(without.cpu(), result), "the probes changed the result"
    return result


def time_matmul(tile_m, tile_n, warps, stages, persistent):
    a, b = random_tensors(2, SIZE, DEPTH)
    blocks = SIZE // tile_m * (SIZE // tile_n)
    title = f"TMA matmul, {tile_m}x{tile_n}x{TILE_K}, {warps} warps, {stages} stages"
    if persistent:
        blocks = torch.cuda.get_device_properties(0).multi_processor_count
        title += ", persistent"

    def launch(kernel, c):
        kernel[(blocks,)](TensorDescriptor.from_tensor(a, [tile_m, TILE_K]),
                          TensorDescriptor.from_tensor(b, [tile_n, TILE_K]),
                          TensorDescriptor.from_tensor(c, [tile_m, tile_n]),
                          SIZE, DEPTH, persistent, num_warps=warps, num_stages=stages)

    c = compare(title, tma_matmul, traced_tma_matmul, launch, (SIZE, SIZE))
    expected = a[-CHECKED_ROWS:].cpu().float() @ b.cpu().float().T
    torch.testing.assert_close(c[-CHECKED_ROWS:].float(), expected, atol=0.25, rtol=0.01)


def time_attention(head, keys, warps, stages, causal):
    q, k, v = random_tensors(3, HEADS * LENGTH, head)
    title = f"Attention, head {head}, {QUERIES}x{keys}, {warps} warps, {stages} stages"
    if causal:
        title += ", causal"

    def launch(kernel, out):
        kernel[(LENGTH // QUERIES, HEADS)](TensorDescriptor.from_tensor(q, [QUERIES, head]),
                                           TensorDescriptor.from_tensor(k, [keys, head]),
                                           TensorDescriptor.from_tensor(v, [keys, head]),
                                           TensorDescriptor.from_tensor(out, [QUERIES, head]),
                                           LENGTH, causal, num_warps=warps, num_stages=stages)

    out = compare(title, attention, traced_attention, launch, q.shape)
    scores = q[-CHECKED_ROWS:].cpu().float() @ k[-LENGTH:].cpu().float().T * head ** -0.5
    if causal:
        is_later = torch.arange(LENGTH) > torch.arange(LENGTH - CHECKED_ROWS, LENGTH)[:, None]
        scores[is_later] = -torch.inf
    expected = scores.softmax(1) @ v[-LENGTH:].cpu().float()
    torch.testing.assert_close(out[-CHECKED_ROWS:].float(), expected, atol=0.002, rtol=0.01)


BENCHMARKS = {
    "matmul": (time_matmul, [dict(tile_m=128, tile_n=256, warps=8, stages=3, persistent=False),
                             dict(tile_m=128, tile_n=128, warps=4, stages=3, persistent=False),
                             dict(tile_m=128, tile_n=256, warps=8, stages=3, persistent=True)]),
    "attention": (time_attention, [dict(head=64, keys=64, warps=4, stages=3, causal=True),
                                   dict(head=128, keys=64, warps=8, stages=3, causal=False)]),
}


def main(name):
    benchmark, configurations = BENCHMARKS[name]
    status = 0
    for configuration in configurations:
        try:
            benchmark(**configuration)
        except Exception:
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
