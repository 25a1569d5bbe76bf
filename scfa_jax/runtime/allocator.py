"""glibc's allocator, set for a process that frees hundreds of megabytes after every step."""

import ctypes
import importlib.util
import os
import platform
import sys

HUGE_PAGES = "glibc.malloc.hugetlb=1"


def keep_freed_memory() -> None:
    """Makes glibc reuse freed buffers of up to 32 MB. Larger ones would fragment the heap."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option, value in ((trim_threshold, 2**28), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, value)


def restart_with_huge_pages() -> None:
    """Starts this program again with huge pages, if it will compute on the CPU.

    That spares most page faults of the largest buffers. glibc reads the option only at start-up.
    """
    if not will_use_cpu():
        return
    is_the_program = sys.argv[1:] == sys.orig_argv[1 - len(sys.argv) :]  # And not a notebook.
    if platform.libc_ver()[0] == "glibc" and is_the_program and "GLIBC_TUNABLES" not in os.environ:
        environment = os.environ | {"GLIBC_TUNABLES": HUGE_PAGES}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def will_use_cpu() -> bool:
    """Tells without importing JAX, which would take a second."""
    if platforms := os.environ.get("JAX_PLATFORMS"):
        return platforms.startswith("cpu")
    return not any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
