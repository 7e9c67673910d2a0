"""Compile throughput of real workers on real variants, by the number of workers."""

import os
import random
import time
from dataclasses import replace

from tests.benchmarks import report
from tests.benchmarks.matmul import write_campaign
from tilewright.compiler.driver import search_space
from tilewright.compiler.records import Binary
from tilewright.compiler.targets import resolve_target
from tilewright.orchestrator.building import count_launches, plan_campaign
from tilewright.orchestrator.cluster import Cluster
from tilewright.orchestrator.cluster.dispatcher import compile_all
from tilewright.orchestrator.config import read_campaign
from tilewright.orchestrator.hosts import this_host
from tilewright.tuner.search import KernelSearch


def run(options):
    """The names are numbers of workers. Each worker compiles the same sample, with no cache."""
    os.environ["TILEWRIGHT_CACHE"] = str(options.folder / "cache")
    os.environ["TILEWRIGHT_CACHE_SIZE"] = "0"
    host = this_host(with_gpus=False)
    # Whole cores come first, and their second hardware threads only if those run out.
    cpus = [cpu for _, cpu in sorted(pair for core in host.cores for pair in enumerate(core))]
    counts = [int(name) for name in options.names] or [1, min(14, len(cpus))]
    sample = sample_of_variants(options.folder, 6 if options.quick else 30)
    print(f"{len(cpus)} processors on {len(host.cores)} cores; {len(sample)} variants a worker\n")
    report.row("workers", "variants", "wall s", "variants / s", "speed-up")
    rates = []
    for count in counts:
        cores = tuple((cpu,) for cpu in cpus[:count])
        jobs = sample * len(cores)
        random.Random(0).shuffle(jobs)
        seconds = time_compiling(replace(host, cores=cores), jobs)
        rates.append(len(jobs) / seconds)
        figures = (f"{seconds:.1f}", f"{rates[-1]:.1f}", f"{rates[-1] / rates[0]:.1f}x")
        report.row(str(len(cores)), len(jobs), *figures)


def sample_of_variants(folder, count):
    campaign = read_campaign(write_campaign(folder, "128x768x768"))
    (kernel,) = count_launches(plan_campaign(campaign).plans)
    target = resolve_target("cpu")
    search = KernelSearch(search_space(kernel, target), seed=0, sampler="random")
    return [(kernel, target, search.ask()) for _ in range(count)]


def time_compiling(host, jobs):
    # With no host's cores in common, Ray is not confined to the workers' own.
    with Cluster(host=replace(host, machine="")) as cluster:
        cluster.employ(())
        while not cluster.nodes or cluster.busy:
            cluster.wait(1)
        compile_all(cluster, jobs[:1] * len(host.cores))  # a worker's first compile is slower
        start = time.perf_counter()
        results = compile_all(cluster, jobs)
        seconds = time.perf_counter() - start
    failures = [result for result in results if not isinstance(result, Binary)]
    assert not failures, failures[0]
    return seconds
