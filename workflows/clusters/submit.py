"""Run `reco` on a cluster that lives as long as the job. Copy this file and edit your site's function.

    python submit.py local  files.txt -o photons/ --size 8
    python submit.py cuda   files.txt -o photons/ --size 16
    python submit.py slurm  files.txt -o photons/ --size 200
    python submit.py condor files.txt -o photons/ --size 200

If the job is stopped, the same command does what is missing. For the coffea processor, give the same
client to `DaskExecutor(client=client)`.
"""

import argparse
import logging
from contextlib import ExitStack, contextmanager

from distributed import Client, LocalCluster

from garlic_gpu.cli.progress import console, progress_bar
from garlic_gpu.run.files import reconstruct_files

# Workers retire before the batch system ends their jobs, and `adapt` replaces them.
RETIRE_IN_TIME = ["--lifetime", "110m", "--lifetime-stagger", "5m"]


def local(size):
    """`size` processes on this machine. `garlic-gpu reco --workers SIZE` does the same."""
    return LocalCluster(n_workers=size, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")


@contextmanager
def cuda(size):
    """One worker for each card, fed by `size` processes that only read. Needs dask-cuda."""
    from dask_cuda import LocalCUDACluster
    from distributed import Nanny

    with ExitStack() as stack:
        cards = stack.enter_context(
            LocalCUDACluster(resources={"GPU": 1}, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )
        reader = {"cls": Nanny, "options": {"nthreads": 1, "host": "127.0.0.1", "silence_logs": logging.WARNING}}
        cards.worker_spec.update({f"reader-{number}": reader for number in range(size)})
        cards.scale(len(cards.worker_spec))
        with Client(cards) as client:
            client.wait_for_workers(len(cards.worker_spec))
        yield cards


def slurm(size):
    """Up to `size` jobs of one core. Needs dask-jobqueue. Add your site's `queue`, `account` and `interface`."""
    from dask_jobqueue import SLURMCluster

    cluster = SLURMCluster(
        cores=1,
        memory="2GiB",
        walltime="02:00:00",
        worker_extra_args=RETIRE_IN_TIME,
        log_directory="dask-logs",
        security=True,  # TLS with keys made for this run: the scheduler is open to the site's network
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
    )
    cluster.adapt(minimum=1, maximum=size)
    return cluster


def condor(size):
    """Up to `size` jobs of one core. Needs dask-jobqueue, and this Python environment on a shared file system."""
    from dask_jobqueue import HTCondorCluster

    cluster = HTCondorCluster(
        cores=1,
        memory="2GiB",
        disk="1GiB",
        job_extra_directives={"+MaxRuntime": 7200},
        worker_extra_args=RETIRE_IN_TIME,
        log_directory="dask-logs",
        security=True,
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
    )
    cluster.adapt(minimum=1, maximum=size)
    return cluster


CLUSTERS = {recipe.__name__: recipe for recipe in (local, cuda, slurm, condor)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cluster", choices=CLUSTERS)
    parser.add_argument("inputs", nargs="+", metavar="INPUT")
    parser.add_argument("-o", "--output", required=True, metavar="OUT")
    parser.add_argument("--size", type=int, default=2, help="the number of CPU workers")
    parser.add_argument("--preset", choices=["best", "paper"])
    options = parser.parse_args()
    with CLUSTERS[options.cluster](options.size) as cluster, Client(cluster) as client, progress_bar("Events") as bar:
        summary = reconstruct_files(
            options.inputs, options.output, preset=options.preset, scheduler=client, progress=bar, notice=console.print
        )
    print(summary)


if __name__ == "__main__":
    main()
