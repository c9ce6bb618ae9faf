"""Running a job over many files, on several cores when that pays."""

import os
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress

from flake8_jax import collector
from flake8_jax.cli.job import Action, Job, Offers, Outcome
from flake8_jax.project.project import Project

# A worker must import libcst before it helps, which takes about as long as analysing this much.
_OUTDATED_BYTES_PER_WORKER = 75_000
_BYTES_PER_WORKER = 200_000  # of files that the cache may well answer for
# Neighbours import the same modules, which each worker reads once, so they travel together.
_BATCH = 16

_job: Job


def run(job: Job, paths: Sequence[str]) -> Generator[Outcome, None, None]:
    """One outcome for each path, in no particular order."""
    most = job.selection.jobs or _cores()
    workers = min(job.selection.jobs or _worthwhile_workers(paths), len(paths))
    importers: dict[str, int] = {}
    if workers < most:
        with suppress(Exception):  # The file's own check meets it again, and reports it.
            importers = job.outdated_importers(paths)
    helpers = min(sum(importers.values()) // _OUTDATED_BYTES_PER_WORKER, most, len(importers))
    with ExitStack() as stack:
        if max(workers, helpers) > 1 and not job.selection.settings.use_cache:
            import tempfile

            # Without a folder to share, each worker would analyse the same importers.
            with suppress(OSError):
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="flake8-jax-"))
                job = job._replace(project=Project(scratch))
        if helpers > max(workers, 1):
            # A commit changes few files, so most of its work is the analysis of their importers.
            offers = Offers.SHOWN if job.action is Action.FIX else job.offers
            list(_run(job._replace(action=Action.ANALYSE, offers=offers), [*importers], helpers))
        yield from _run(job, paths, workers)


def _run(job: Job, paths: Sequence[str], workers: int) -> Iterator[Outcome]:
    waiting = dict.fromkeys(paths)

    def finish(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            del waiting[outcome.path]
            yield outcome

    # Some sandboxes cannot start processes. Whatever is still waiting then runs here.
    with suppress(OSError, ImportError, NotImplementedError):
        while waiting and workers > 1:
            size = min(_BATCH, max(len(waiting) // (4 * workers), 1))
            yield from finish(_until_one_dies(job, list(waiting), workers, size))
            # If a worker died, go file by file through those in flight, to learn which killed it.
            if suspects := list(waiting)[: workers * size]:
                yield from finish(_until_one_dies(job, suspects, workers=1, size=1))
                if culprit := next((path for path in suspects if path in waiting), None):
                    yield from finish(iter([job.crashed(culprit, "the process checking it died")]))
    yield from map(job.run, waiting)


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Windows cannot wait for more than 61 processes.
    return min(cores or 1, 61) if os.name == "nt" else cores or 1


def _worthwhile_workers(paths: Sequence[str]) -> int:
    most, size = _cores(), 0
    for path in paths:
        with suppress(OSError):
            size += os.path.getsize(path)
        if size >= most * _BYTES_PER_WORKER:
            return most
    return size // _BYTES_PER_WORKER


def _until_one_dies(job: Job, paths: list[str], workers: int, size: int) -> Iterator[Outcome]:
    # Imported here, because a run of a few files would spend a tenth of its time on them.
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(job,))
    try:
        futures = []
        with suppress(BrokenExecutor):
            for start in range(0, len(paths), size):
                futures.append(pool.submit(_run_batch, paths[start : start + size]))
        for future in as_completed(futures):
            with suppress(BrokenExecutor):
                yield from future.result()
    except BaseException:
        # Workers write nothing, so they can be stopped at any moment.
        for process in multiprocessing.active_children():
            process.terminate()
        raise
    finally:
        pool.shutdown()


def _start_worker(job: Job) -> None:
    global _job
    _job = job
    collector.tune()
    # Ctrl-C reaches the whole process group, and only the parent should answer it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """An orphan would wait for work for ever, and hold a CI job's output open."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_batch(paths: list[str]) -> list[Outcome]:
    return [_job.run(path) for path in paths]
