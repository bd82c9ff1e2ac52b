"""The FMA chain of overhead_kernels.cu as a Triton kernel, timed with Proton off and on."""

import os
import sys
import tempfile
import time

import torch
import triton
import triton.language as tl
import triton.profiler as proton
import triton.profiler.language as pl

TURNS = 2000
pl.enable_semantic("triton")


@triton.jit
def dependent_fmas(value, factor):
    for _ in tl.static_range(32):
        value = tl.inline_asm_elementwise(
            "fma.rn.f32 $0, $1, $2, $2;", "=f,f,f", [value, factor], tl.float32, False, 1)
    return value


@triton.jit
def clock_after(value):
    return tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r,f", [value], tl.int32, False, 1)


@triton.jit
def chain(out, cycles, turns, factor, THREADS: tl.constexpr):
    place = tl.program_id(0) * THREADS + tl.arange(0, THREADS)
    value = place.to(tl.float32)
    factors = tl.zeros([THREADS], tl.float32) + factor
    start = clock_after(value)
    for _ in tl.range(turns, loop_unroll_factor=1):
        pl.enter_scope("range")
        value = dependent_fmas(value, factors)
        pl.exit_scope("range")
        value = dependent_fmas(value, factors)
    tl.store(cycles + place, clock_after(value) - start)
    tl.store(out + place, value)


def measure(warps):
    """Returns the cycles from one event to the next, and the kernel's registers."""
    shape = (torch.cuda.get_device_properties(0).multi_processor_count, warps * 32)
    out = torch.empty(shape, device="cuda")
    cycles = torch.empty(shape, device="cuda", dtype=torch.int32)
    for _ in range(2):
        kernel = chain[shape[:1]](out, cycles, TURNS, 0.5, shape[1], num_warps=warps)
    return cycles.cpu().amax(1).double().mean().item() / (2 * TURNS), kernel.n_regs


def main(modes):
    bare = {warps: measure(warps) for warps in (1, 16)}
    for mode in modes:
        path = os.path.join(tempfile.mkdtemp(), "chain")
        options = proton.mode.Default(optimizations=mode.replace("default", ""), buffer_size=4096)
        proton.start(path, data="trace", backend="instrumentation", mode=options)
        chain.device_caches.clear()
        for warps, (bare_cycles, bare_registers) in bare.items():
            cycles, registers = measure(warps)
            print(f"Proton {mode}: {cycles - bare_cycles:.1f} cycles an event at {warps} warps"
                  f" an SM, registers {bare_registers} -> {registers}")
        start = time.perf_counter()
        proton.finalize()
        seconds = time.perf_counter() - start
        with open(path + ".chrome_trace") as trace:
            ranges = trace.read().count('"ph":"X"')
        os.remove(path + ".chrome_trace")
        print(f"Proton {mode}: finalize wrote {ranges / seconds:,.0f} ranges a second")


if __name__ == "__main__":
    main(sys.argv[1:] or ["default"])
