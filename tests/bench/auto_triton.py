"""Times copies of a Triton matmul by torch.profiler.

    auto_triton.py traced    under `ktrace capture --auto --kernel traced`: what --auto costs
    auto_triton.py marked    under `ktrace capture`: what ktrace's scopes cost
    auto_triton.py proton    what the same scopes cost in Proton
"""

import sys
import tempfile

import ktrace
import triton
import triton.language as tl
import triton.profiler as proton
import triton.profiler.language as pl
from kernel_times import TWIN, microseconds
from triton_kernels import (MATMUL_OPTIONS, TILE_K, TILE_M, TILE_N, matmul, multiply_step,
                            random_tensors, tile_origin)

SIZE, ROUNDS = 4096, 21
pl.enable_semantic("triton")


@triton.jit
def traced(a, b, c, size: tl.constexpr):
    matmul(a, b, c, size)


@triton.jit
def marked(a, b, c, size: tl.constexpr):
    rows, columns = tile_origin(size)
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for k in range(0, size, TILE_K):
        with ktrace.scope("step"):
            sums = multiply_step(a, b, rows, columns, k, sums, size)
    with ktrace.scope("store"):
        tl.store(c + rows * size + columns, sums.to(tl.float16))


@triton.jit
def scoped(a, b, c, size: tl.constexpr):
    rows, columns = tile_origin(size)
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for k in range(0, size, TILE_K):
        with pl.scope("step"):
            sums = multiply_step(a, b, rows, columns, k, sums, size)
    with pl.scope("store"):
        tl.store(c + rows * size + columns, sums.to(tl.float16))


def main(mode):
    tensors = random_tensors(3, SIZE, SIZE)
    grid = (SIZE // TILE_M.value * SIZE // TILE_N.value,)

    def launch_of(kernel):
        return lambda: kernel[grid](*tensors, SIZE, **MATMUL_OPTIONS)

    if mode == "proton":
        plain, = microseconds({"matmul": launch_of(matmul)}, ROUNDS)
        with tempfile.TemporaryDirectory() as directory:
            proton.start(f"{directory}/matmul", backend="instrumentation")
            other, = microseconds({"scoped": launch_of(scoped)}, ROUNDS)
            proton.finalize()
    else:
        kernel = {"traced": traced, "marked": marked}[mode]
        plain, other = microseconds({"matmul": launch_of(matmul), mode + TWIN: launch_of(kernel)},
                                    ROUNDS)
    print(f"Triton matmul: {plain:.1f} us, {mode} {other:.1f} us, {other / plain - 1:+.2%}")


if __name__ == "__main__":
    main(sys.argv[1])
