"""Work-groups that share local memory and meet at barriers."""

from collections.abc import Iterator

from formula import N
from program import Dice, Program, reads, writes

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def tiled(_: Dice) -> Iterator[Program]:
    """Operands that pass through local memory a tile at a time."""
    for variant, kind, tile, fold in [
        ("distance-8", "float", 8, "sum += fabs(left[j][k] - right[k][i]);"),
        ("distance-16", "float", 16, "sum += (left[j][k] - right[i][k]) * (left[j][k] - right[i][k]);"),
        ("weighted-16", "double", 16, "sum += left[j][k] * right[k][i] + left[j][k];"),
    ]:
        body = f"""
            __local {kind} left[{tile}][{tile}], right[{tile}][{tile}];
            const int i = get_local_id(0), j = get_local_id(1);
            {kind} sum = 0.0f;
            for (int start = 0; start < n; start += {tile}) {{
                left[j][i] = a[min(y, n - 1) * n + min(start + i, n - 1)];
                right[j][i] = b[min(start + j, n - 1) * n + min(x, n - 1)];
                {BARRIER}
                for (int k = 0; k < {tile}; ++k) {fold}
                {BARRIER}
            }}
            if (x < n && y < n) out[y * n + x] = sum;"""
        buffers = {"a": reads(kind, N, N), "b": reads(kind, N, N), "out": writes(kind, N, N)}
        yield Program(variant, buffers, [N, N], [tile, tile], body, N * 2)
    body = f"""
        __local float4 tile[128];
        const float4 own = points[min(x, n - 1)];
        float sum = 0.0f;
        for (int start = 0; start < n; start += 128) {{
            tile[get_local_id(0)] = points[min(start + (int)get_local_id(0), n - 1)];
            {BARRIER}
            for (int k = 0; k < 128; ++k) sum += 1.0f / (dot(tile[k] - own, tile[k] - own) + 0.01f);
            {BARRIER}
        }}
        if (x < n) out[x] = sum;"""
    yield Program("potential", {"points": reads("float4", N), "out": writes("float", N)}, [N], [128], body, N * 3)


def halo(_: Dice) -> Iterator[Program]:
    """One tile for each work-group, loaded once with its border and read many times or across."""
    for variant, tile, radius, result, cost in [
        ("blur", 16, 2, "for (int k = 0; k < 25; ++k) sum += tile[j + k / 5][i + k % 5];", 40),
        ("flip", 16, 0, "sum = tile[i][j];", 5),
        ("block", 8, 0, "for (int k = 0; k < 8; ++k) sum += tile[j][k] * tile[k][i];", 12),
    ]:
        side = tile + 2 * radius
        body = f"""
            __local float tile[{side}][{side} + 1];
            const int i = get_local_id(0), j = get_local_id(1);
            for (int v = j; v < {side}; v += {tile})
                for (int u = i; u < {side}; u += {tile})
                    tile[v][u] = in[clamp(y - j + v - {radius}, 0, n - 1) * n + clamp(x - i + u - {radius}, 0, n - 1)];
            {BARRIER}
            float sum = 0.0f;
            {result}
            if (x < n && y < n) out[y * n + x] = sum;"""
        buffers = {"in": reads("float", N, N), "out": writes("float", N, N)}
        yield Program(variant, buffers, [N, N], [tile, tile], body, cost)


def _tree_sum(kind: str, size: int, gather: str) -> str:
    return f"""
        __local {kind} partial[{size}];
        const int i = get_local_id(0);
        {kind} sum = 0.0f;
        {gather}
        partial[i] = sum;
        {BARRIER}
        for (int gap = get_local_size(0) / 2; gap > 0; gap /= 2) {{
            if (i < gap) partial[i] += partial[i + gap];
            {BARRIER}
        }}
        if (i == 0) out[get_group_id(0)] = partial[0];"""


def tree(_: Dice) -> Iterator[Program]:
    """Sums by halving, after each work-item has gathered one element or many."""
    for kind, size in [("float", 256), ("double", 64)]:
        body = _tree_sum(kind, size, "if (x < n) sum = in[x];")
        buffers = {"in": reads(kind, N), "out": writes(kind, N.groups_of(size))}
        yield Program(f"{kind}-{size}", buffers, [N], [size], body, 10)
    body = _tree_sum("float", 256, "for (int k = x; k < n; k += width) sum += in[k] * in[k];")
    yield Program("grid", {"in": reads("float", N), "out": writes("float", 64)}, [64 * 256], [256], body, N * 0.0005)
    body = _tree_sum("float", 128, "for (int k = i; k < n; k += 128) sum += in[get_group_id(0) * n + k];")
    yield Program(
        "rows", {"in": reads("float", N, N), "out": writes("float", N)}, [N * 128], [128], body, N * 0.012 + 10
    )


def scan(_: Dice) -> Iterator[Program]:
    """Running sums within each work-group."""
    for kind, size in [("float", 256), ("uint", 64)]:
        body = f"""
            __local {kind} sums[{size}];
            const int i = get_local_id(0);
            sums[i] = x < n ? in[x] : 0;
            {BARRIER}
            for (int gap = 1; gap < {size}; gap *= 2) {{
                const {kind} earlier = i >= gap ? sums[i - gap] : 0;
                {BARRIER}
                sums[i] += earlier;
                {BARRIER}
            }}
            if (x < n) out[x] = sums[i];"""
        buffers = {"in": reads(kind, N, between=(1, 100)), "out": writes(kind, N)}
        yield Program(f"{kind}-{size}", buffers, [N], [size], body, 15)


def lockstep(_: Dice) -> Iterator[Program]:
    """A work-group for each of n small problems, which it iterates on in local memory."""
    for variant, size, rounds, active, value in [
        ("diffuse", 64, 100, "i > 0 && i < 63", "0.25f * (cell[i - 1] + cell[i + 1]) + 0.5f * cell[i]"),
        ("shrink", 200, 180, "i < 199 - k", "fmax(0.5f * (cell[i] + cell[i + 1]), 0.4f)"),
        ("ring", 256, 400, "true", "0.5f * (cell[i] + cell[(i + k) % 256])"),
        ("pivot", 32, 32, "i != k", "0.5f * cell[i] + sqrt(cell[k]) * 0.25f"),
    ]:
        body = f"""
            __local float cell[{size}];
            const int i = get_local_id(0);
            cell[i] = in[x];
            {BARRIER}
            for (int k = 0; k < {rounds}; ++k) {{
                float next = 0.0f;
                if ({active}) next = {value};
                {BARRIER}
                if ({active}) cell[i] = next;
                {BARRIER}
            }}
            out[x] = cell[i];"""
        buffers = {"in": reads("float", N, size), "out": writes("float", N, size)}
        yield Program(variant, buffers, [N * size], [size], body, rounds * 3)
