"""PNG and the image workloads, from their definitions. Nothing here comes from libpng or from the kernels."""

import math
import struct
import zlib

import numpy as np

CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_of(samples, colour=None, depth=8, interlaced=False, chunks=b""):
    """`samples` is [height, width, channels]."""
    height, width, channels = samples.shape
    colour = {1: 0, 2: 4, 3: 2, 4: 6}[channels] if colour is None else colour
    data = b""
    for x, y, step_x, step_y in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in samples[y::step_y, x::step_x] if x < width else []:
            bits = np.unpackbits(row.astype(">u2").reshape(-1, 1).view(np.uint8), axis=1)[:, 16 - depth :]
            data += b"\0" + np.packbits(bits).tobytes()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + chunks + chunk(b"IDAT", zlib.compress(data)) + chunk(b"IEND", b"")


def samples_of(png):
    """Of a PNG of 8 or 16 bits that is not interlaced."""
    width, height, depth, colour = struct.unpack(">IIBB", png[16:26])
    data, at = b"", 8
    while at < len(png):
        (size,) = struct.unpack(">I", png[at : at + 4])
        data += png[at + 8 : at + 8 + size] if png[at + 4 : at + 8] == b"IDAT" else b""
        at += size + 12
    step = CHANNELS[colour] * depth // 8
    rows = [[0] * (step * (width + 1))]
    for kind, *filtered in np.frombuffer(zlib.decompress(data), np.uint8).reshape(height, -1).tolist():
        row = [0] * step
        for value, up, corner in zip(filtered, rows[-1][step:], rows[-1], strict=False):
            left = row[-step]
            paeth = min((abs(left + up - corner - near), at, near) for at, near in enumerate((left, up, corner)))[2]
            row.append((value + (0, left, up, (left + up) // 2, paeth)[kind]) % 256)
        rows.append(row)
    return np.array(rows, np.uint8)[1:, step:].copy().view(f">u{depth // 8}").reshape(height, width, -1)


def correlated(image, weights):
    weights = np.atleast_2d(weights)
    margins = [(extent // 2,) * 2 for extent in weights.shape] + [(0, 0)] * (image.ndim - 2)
    padded = np.pad(image.astype(float), margins, mode="edge")
    return sum(w * padded[y : y + image.shape[0], x : x + image.shape[1]] for (y, x), w in np.ndenumerate(weights))


def smoothed(image, sigma):
    line = np.exp(-(np.arange(-math.ceil(3 * sigma), math.ceil(3 * sigma) + 1) ** 2) / (2 * sigma**2))
    return correlated(image, np.outer(line, line) / line.sum() ** 2)


def gradients(image):
    across = np.outer([1, 2, 1], [-1, 0, 1])
    return correlated(image, across), correlated(image, across.T)


def sobel(image, scale):
    return np.minimum(scale * np.hypot(*gradients(image)), 255)


def weighted_by_alpha(image, operation):
    alpha = image[..., 3:].astype(float)
    mixed = operation(alpha)
    return np.dstack([operation(image[..., :3] * alpha) / np.where(mixed > 0, mixed, 1), mixed])


def gaussian_blur(image, sigma):
    return weighted_by_alpha(image, lambda planes: smoothed(planes, sigma))


def resize(image, width, height):
    def matrix(new, old):
        distance = np.abs((np.arange(new)[:, None] + 0.5) * old / new - (np.arange(old) + 0.5))
        weights = np.maximum(1 - distance / max(old / new, 1), 0)
        return weights / weights.sum(axis=1, keepdims=True)

    down, across = matrix(height, image.shape[0]), matrix(width, image.shape[1])
    return weighted_by_alpha(image, lambda planes: np.einsum("yj,jic,xi->yxc", down, planes, across, optimize=True))


def canny(image, sigma, low, high):
    across, down = gradients(smoothed(image, sigma))
    length = np.hypot(across, down)
    sector = np.rint(np.degrees(np.arctan2(down, across)) / 45).astype(int) % 4
    dx, dy = np.array([1, 1, 0, -1])[sector], np.array([0, 1, 1, 1])[sector]
    y, x = np.indices(image.shape) + 1
    padded = np.pad(length, 1)
    ridges = (length > padded[y - dy, x - dx]) & (length >= padded[y + dy, x + dx]) & (length > low)
    edges, grown = np.zeros_like(ridges), ridges & (length > high)
    while (grown != edges).any():
        edges, grown = grown, ridges & (correlated(grown, np.ones((3, 3))) > 0)
    return 255 * edges
