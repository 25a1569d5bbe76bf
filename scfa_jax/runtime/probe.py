"""`python -m scfa_jax.runtime.probe PLATFORM` fails unless that platform's devices can compute.

JAX lists a GPU that cuDNN does not support, and only the first convolution then fails.
"""

import sys

import jax
import numpy as np


def probe(platform: str) -> None:
    images, kernel = np.ones((2, 8, 16, 16), np.float32), np.ones((8, 8, 3, 3), np.float32)
    # Asked for by name, since JAX_PLATFORMS alone lets a missing GPU pass.
    for device in (devices := jax.local_devices(backend=platform)):
        x, weights = jax.device_put((images, kernel), device)
        sums = jax.lax.conv(x, weights, (1, 1), "VALID")
        np.testing.assert_allclose(sums, kernel[0].size, rtol=0.01, err_msg=f"On {device}")
    print(devices)


if __name__ == "__main__":
    probe(sys.argv[1])
