"""Corrects each frame of a scan with its dark and flat fields, and saves the frames' radial profiles as one array."""

import argparse
from pathlib import Path

import h5py
import numpy as np

import pdlb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scan", help="an HDF5 file")
parser.add_argument("profiles", help="the .npy file to write")
parser.add_argument("--data", default="/entry/data", help="the dataset of frames")
parser.add_argument("--darks", default="/entry/dark", help="one dark field, or a stack of them")
parser.add_argument("--flats", default="/entry/flat", help="one flat field, or a stack of them")
parser.add_argument("--centre", type=int, nargs=2, metavar=("X", "Y"), help="by default the middle pixel")
arguments = parser.parse_args()

program = pdlb.Program.from_file(Path(__file__).with_name("detector.cl"), defines={"PIXEL": "float"})

with h5py.File(arguments.scan) as scan, pdlb.Pool() as pool:
    frames = scan[arguments.data]
    _, height, width = frames.shape
    x, y = arguments.centre or (width // 2, height // 2)
    rings = min(width, height) // 2

    def mean_field(name: str) -> pdlb.Shared:
        """It goes to each device once."""
        if scan[name].shape[-2:] != (height, width):
            parser.error(f"{name} must have the frames' shape")
        return pdlb.shared(scan[name][...].reshape(-1, height, width).mean(axis=0, dtype=np.float32))

    dark, flat = mean_field(arguments.darks), mean_field(arguments.flats)

    def job_for(index: int) -> pdlb.Job:
        job = pdlb.Job(program, name=f"frame-{index}")
        corrected = job.scratch((height, width), np.float32)
        job.launch("correct", height * width, pdlb.in_(frames[index].astype(np.float32)), dark, flat, corrected)
        return job.launch("average_rings", rings, corrected, width, height, x, y, pdlb.out(np.empty(rings, np.float32)))

    results = pool.map(map(job_for, range(len(frames))), progress=True, total=len(frames))
    np.save(arguments.profiles, [result.outputs[0] for result in results])
print(pool.report)
