"""Keeps a long-lived process's memory near what it uses."""

import ctypes
import gc
import logging
import os
import platform
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from mmap import MADV_DONTNEED
from pathlib import Path

from vouchline.settings import Settings

log = logging.getLogger(__name__)

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
TRIM_SECONDS = 5
# Callers seldom ring twice in five minutes. A miss costs 0.3 ms, or in a mesh several times that.
EMBEDDED_CACHE_MB, MESH_CACHE_MB = 3, 8
RESTARTED = "_VOUCHLINE_RESTARTED"  # so that a cache that keeps nothing cannot cause a loop
_COMPILER_PAGES = re.compile(
    rb"^(\w+)-(\w+) r-.p .*/libllvmlite\.so\n(?:.*\n)*?Anonymous: +(\d+)", re.MULTILINE
)


def conserve_memory(settings: Settings) -> Settings:
    """Call it before any thread starts. Returns the settings to serve with.

    glibc gives each thread a heap of its own, which stays as large as the largest enrolment that
    the thread has worked on. Python's threads take turns anyway, so they can share one. It is
    trimmed by the clock: handed back at once, a long recording's buffers would be paged in anew at
    every copy.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_ARENA_MAX, 1)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc allows
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)
        threading.Thread(target=_keep_trimming, args=[libc], daemon=True).start()
    if "memory_cache_mb" in settings.model_fields_set:
        return settings
    cache_mb = MESH_CACHE_MB if settings.broker else EMBEDDED_CACHE_MB
    return settings.model_copy(update={"memory_cache_mb": cache_mb})


@contextmanager
def restarting_after_first_start() -> Iterator[None]:
    """For a warm-up, before anything listens. The process keeps its id.

    One that has compiled the loops, or migrated the store, stays far larger than one that found
    that done.
    """
    from numba.core.event import install_recorder  # not before `compiling` has loaded numba

    with install_recorder("numba:compile") as compilations:
        yield
    if (compilations.buffer or "alembic" in sys.modules) and RESTARTED not in os.environ:
        log.info("restarting, to give back the memory that a first start takes")
        os.execve(sys.executable, sys.orig_argv, os.environ | {RESTARTED: "1"})


def settle() -> None:
    """After the warm-up. What is loaded stays out of garbage collections, which pause calls."""
    gc.collect()
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        _release_compiler()


def _release_compiler() -> None:
    """Loading the compiled loops reads 65 MB of LLVM in, which running them does not need.

    Only read-only pages that are as they are on disk go, so a later use just reads them again.
    """
    mappings = Path("/proc/self/smaps").read_bytes()
    for start, end, altered_kb in _COMPILER_PAGES.findall(mappings):
        if not int(altered_kb):
            address, size = int(start, 16), int(end, 16) - int(start, 16)
            ctypes.CDLL(None).madvise(
                ctypes.c_void_p(address), ctypes.c_size_t(size), MADV_DONTNEED
            )


def _keep_trimming(libc: ctypes.CDLL) -> None:
    while True:
        time.sleep(TRIM_SECONDS)
        libc.malloc_trim(0)
