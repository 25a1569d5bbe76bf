import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import os, sys
from scfa_jax.runtime.allocator import restart_with_huge_pages
restart_with_huge_pages()
print(os.environ["GLIBC_TUNABLES"], sys.argv[1:], sys.stdin.read())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is tuned")
@pytest.mark.parametrize("own", ["", "glibc.malloc.check=0"])
def test_a_restart_keeps_the_arguments_the_input_and_the_users_own_tuning(own):
    environment = {key: value for key, value in os.environ.items() if key != "GLIBC_TUNABLES"}
    environment["JAX_PLATFORMS"] = "cpu"
    environment |= {"GLIBC_TUNABLES": own} if own else {}
    command = [sys.executable, "-c", PROGRAM, "a b", "$c"]
    output = subprocess.check_output(command, env=environment, input="in", text=True)
    assert output == f"{own or 'glibc.malloc.hugetlb=1'} ['a b', '$c'] in\n"
