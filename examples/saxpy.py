"""Runs saxpy.cl once. Start it in this folder."""

import numpy as np

import pdlb

x = np.array([1, 2, 3, 4], dtype=np.float32)
y = np.full_like(x, 10)

with pdlb.Pool() as pool:
    job = pdlb.Job(pdlb.Program.from_file("saxpy.cl"))
    job.launch("saxpy", y.size, 2.0, pdlb.in_(x), pdlb.inout(y))
    result = pool.submit(job).result()

print(*(f"{value:g}" for value in y), "on", result.device)
