import subprocess
import sys

SERVING = """
import sys
import numpy as np
import vouchline_services.gateway.server
from vouchline.plugin import compiled
from vouchline.settings import Settings
from vouchline_services.serving.warm_up import rehearse

rehearse(Settings.model_construct(), "decide")
print(sorted({"scipy", "torch"} & set(sys.modules)))

@compiled()
def product(first, second):
    return np.dot(first, second)

print(product(np.ones(3), np.ones(3)))
"""


def test_serving_loads_no_scipy_until_a_plugins_loop_needs_blas(tmp_path):
    (tmp_path / "serving.py").write_text(SERVING)
    printed = subprocess.check_output([sys.executable, tmp_path / "serving.py"], text=True)
    assert printed.split() == ["[]", "3.0"]
