"""Kernels that are random compositions: a frame, which deals elements to work-items, around a few pieces of work.

A piece sees its element `i`, which is below `count`, and changes the running values `v` and `h`. It keeps the float `v`
within [0, 1] and away from denormals, so that pieces can follow each other in any order. The uint `h` is random.
"""

from .frames import compose

__all__ = ["compose"]
