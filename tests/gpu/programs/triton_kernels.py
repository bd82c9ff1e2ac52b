"""Triton kernels for the tests of --auto.

    triton_kernels.py matmul|attention|marked|model    runs one, and prints a digest of its result
    triton_kernels.py compile                          fills Triton's cache, and needs no GPU
"""

import hashlib
import sys

import ktrace
import triton
import triton.language as tl

TILE_M, TILE_N, TILE_K = tl.constexpr(128), tl.constexpr(256), tl.constexpr(64)
HEAD, QUERIES, KEYS = tl.constexpr(64), tl.constexpr(128), tl.constexpr(64)
MATMUL_OPTIONS = {"num_warps": 8, "num_stages": 3}


@triton.jit
def tile_origin(size: tl.constexpr):
    band = tl.program_id(0) // (8 * size // TILE_N)
    place = tl.program_id(0) % (8 * size // TILE_N)
    rows = (band * 8 + place % 8) * TILE_M + tl.arange(0, TILE_M)
    return rows[:, None], (place // 8 * TILE_N + tl.arange(0, TILE_N))[None, :]


@triton.jit
def multiply_step(a, b, rows, columns, k, sums, size: tl.constexpr):
    steps = k + tl.arange(0, TILE_K)
    return tl.dot(tl.load(a + rows * size + steps[None, :]),
                  tl.load(b + steps[:, None] * size + columns), sums)


@triton.jit
def matmul(a, b, c, size: tl.constexpr):
    rows, columns = tile_origin(size)
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for k in range(0, size, TILE_K):
        sums = multiply_step(a, b, rows, columns, k, sums, size)
    tl.store(c + rows * size + columns, sums.to(tl.float16))


@triton.jit
def marked(a, b, c, size: tl.constexpr):
    ktrace.role("worker")
    rows, columns = tile_origin(size)
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    with ktrace.scope("main loop", tl.program_id(0)):
        for k in range(0, size, TILE_K):
            ktrace.range_push("step")
            sums = multiply_step(a, b, rows, columns, k, sums, size)
            ktrace.range_pop()
    ktrace.mark('summed "$1" {µ}', -2.5)
    tl.store(c + rows * size + columns, sums.to(tl.float16))


@triton.jit
def attention(q, k, v, out, size: tl.constexpr):
    head = tl.program_id(1) * size * HEAD + tl.arange(0, HEAD)[None, :]
    rows = head + (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None] * HEAD
    queries = tl.load(q + rows)
    peak = tl.full((QUERIES,), -1e30, tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, HEAD), tl.float32)
    for first in range(0, size, KEYS):
        keys = head + (first + tl.arange(0, KEYS))[:, None] * HEAD
        scores = tl.dot(queries, tl.trans(tl.load(k + keys))) * 0.125
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = total * fade + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + keys), sums * fade[:, None])
        peak = new_peak
    tl.store(out + rows, (sums / total[:, None]).to(tl.float16))


def compile_all():
    from triton.backends.compiler import GPUTarget

    for kernel, options in (matmul, MATMUL_OPTIONS), (marked, MATMUL_OPTIONS), (attention, {}):
        pointers = kernel.arg_names[:-1]
        signature = {**{name: "*fp16" for name in pointers}, "size": "constexpr"}
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(pointers))}
        source = triton.compiler.ASTSource(kernel, signature, {"size": 1024}, aligned)
        triton.compile(source, GPUTarget("cuda", 90, 32), options)


def random_tensors(count, *shape):
    import torch

    torch.manual_seed(1)
    return [torch.randn(*shape, device="cuda", dtype=torch.float16) for _ in range(count)]


def run_matmul(kernel, size=1024):
    a, b, c = random_tensors(3, size, size)
    kernel[(size // TILE_M.value * size // TILE_N.value,)](a, b, c, size, **MATMUL_OPTIONS)
    assert c.allclose(a @ b, atol=0.25, rtol=0.01)
    return c


def run_attention(size=1024, heads=8):
    q, k, v, out = random_tensors(4, heads, size, HEAD.value)
    attention[(size // QUERIES.value, heads)](q, k, v, out, size)
    assert out.allclose((q @ k.mT * 0.125).softmax(-1) @ v, atol=0.01)
    return out


def run_model():
    import torch

    x, = random_tensors(1, 64, 2048)
    layers = torch.nn.Linear(2048, 2048), torch.nn.GELU(), torch.nn.LayerNorm(2048)
    with torch.no_grad():
        return torch.compile(torch.nn.Sequential(*layers).cuda().half())(x)


if __name__ == "__main__":
    if sys.argv[1] == "compile":
        compile_all()
    else:
        result = {"matmul": lambda: run_matmul(matmul), "marked": lambda: run_matmul(marked),
                  "attention": run_attention, "model": run_model}[sys.argv[1]]()
        print(hashlib.sha256(result.cpu().numpy().tobytes()).hexdigest())
