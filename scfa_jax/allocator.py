"""glibc's allocator, set for a process that frees hundreds of megabytes after every step."""

import ctypes
import os
import platform
import sys

HUGE_PAGES = "glibc.malloc.hugetlb=1"


def keep_freed_memory() -> None:
    """Up to 32 MB. Keeping the largest buffers too would fragment the heap several times over."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option, value in ((trim_threshold, 2**28), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, value)


def restart_with_huge_pages() -> None:
    """Spares most page faults of the largest buffers. glibc reads this only as a program starts."""
    is_the_program = sys.argv[1:] == sys.orig_argv[1 - len(sys.argv) :]  # And not a notebook.
    if platform.libc_ver()[0] == "glibc" and is_the_program and "GLIBC_TUNABLES" not in os.environ:
        environment = os.environ | {"GLIBC_TUNABLES": HUGE_PAGES}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
