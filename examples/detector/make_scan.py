"""Writes a simulated scan: rings that widen from frame to frame, seen by an uneven detector with dead pixels."""

import sys

import h5py
import numpy as np

FRAMES, HEIGHT, WIDTH = 60, 256, 320

random = np.random.default_rng(1)
y, x = np.ogrid[:HEIGHT, :WIDTH]
radius = np.hypot(x - WIDTH // 2, y - HEIGHT // 2)
offset = random.normal(400, 30, radius.shape)
gain = 3000 * random.normal(1, 0.1, radius.shape) * (1.3 - x / WIDTH * 0.6) * (random.random(radius.shape) > 0.002)

with h5py.File(sys.argv[1], "x") as file:
    file["entry/dark"] = np.stack([offset] * 4).astype(np.uint16)
    file["entry/flat"] = (offset + random.poisson(gain, (4, HEIGHT, WIDTH))).astype(np.uint16)
    data = file.create_dataset("entry/data", (FRAMES, HEIGHT, WIDTH), "u2", chunks=(1, HEIGHT, WIDTH), compression=1)
    for frame in range(FRAMES):
        rings = sum(np.exp(-((radius - first * (1 + frame / 150)) ** 2) / 8) for first in (30, 55, 80))
        data[frame] = offset + random.poisson(gain * (0.05 + 0.8 * rings))
