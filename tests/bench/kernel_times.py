"""Times kernels by torch.profiler, which reads the GPU's own record of each launch."""

import collections
import statistics
import time

import torch

# Ends the name of the kernel that runs in place of one to which a capture has added probes.
TWIN = "$ktrace"


def microseconds(launches, rounds):
    """Calls the launches in turn, and returns the median time of each.

    `launches` maps the name of the kernel that must run to a function that launches it. So a launch
    that ran without probes is never taken for one whose probes cost nothing.
    """
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA],
                                acc_events=True) as profile:
        for launch in list(launches.values()) * rounds:
            launch()
            torch.cuda.synchronize()
            time.sleep(0.01)
    times = collections.defaultdict(list)
    for event in profile.events():
        times[event.name].append(event.device_time)
    for name in launches:
        if name not in times:
            raise RuntimeError(f"{name} never ran; the profiler saw {', '.join(times)}")
        if len(times[name]) != rounds:
            print(f"{name} was seen in only {len(times[name])} of {rounds} rounds")
    return [statistics.median(times[name]) for name in launches]
