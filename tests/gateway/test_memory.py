import platform
import subprocess
import sys

import pytest

SCRIPT = """
import numba, psutil
from vouchline_services.serving.memory import settle

def compiler_bytes():
    return sum(m.rss for m in psutil.Process().memory_maps() if "libllvmlite" in m.path)

early = numba.njit(lambda x: x + 1)
early(0)
before = compiler_bytes()
settle()
print(compiler_bytes() < before / 4, early(1), numba.njit(lambda x: x * 3)(2))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is done only with glibc")
def test_a_settled_process_gives_back_the_compilers_pages_and_can_still_compile():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "2", "6"], done.stderr
