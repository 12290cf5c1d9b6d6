"""Draws radial profiles, one row for each frame. Usage: plot.py PROFILES.npy|FOLDER PICTURE.png"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

source, picture = map(Path, sys.argv[1:])
if source.is_dir():
    profiles = np.stack([np.load(path) for path in sorted(source.glob("*.npy"), key=lambda path: int(path.stem))])
else:
    profiles = np.load(source)

figure = Figure(figsize=(8, 4.5), layout="constrained")
axes = figure.subplots()
figure.colorbar(axes.imshow(profiles, aspect="auto", origin="lower"), label="fraction of the flat field")
axes.set(xlabel="distance from the centre, in pixels", ylabel="frame")
figure.savefig(picture)
print(f"{picture} shows {len(profiles)} profiles")
