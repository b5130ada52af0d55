"""The programs in NumPy, CuPy, torch.compile and JAX, each in its library's own style with its fusion on.

A program takes the library and its size. Where users might write it in several ways it gives them all, and
the fastest counts. Inputs are resident, and equal to kiln's.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from libraries import COLUMNS, LENGTHS, Array, Function, Jax, Library, Torch, X, Y

Arrays = tuple[Array, ...]


@dataclass
class Case:
    ways: list[Function]
    make_inputs: Callable[[], Arrays]
    many_launches: bool = False


def vectors(lib: Library, n: int, *streams: int) -> Callable[[], Arrays]:
    return lambda: tuple(lib.stream(stream, n) for stream in streams)


def grid(lib: Library, *shape: int) -> Callable[[], Arrays]:
    return lambda: (lib.stream(X, int(np.prod(shape))).reshape(shape),)


# ---- Long vectors ----


def dot(lib: Library, n: int) -> Case:
    ways = [lib.xp.dot]
    if lib.compiles:
        ways.append(lib.jit(lambda a, b: (a * b).sum()))
    return Case(ways, vectors(lib, n, X, Y))


def black_scholes(lib: Library, n: int) -> Case:
    xp, erf = lib.xp, lib.special().erf

    def price(u: Array, v: Array) -> Arrays:
        s, t = 5 + 25 * u, 0.25 + 9.75 * v
        w = 0.3 * xp.sqrt(t)
        d1 = (xp.log(s * 0.05) + 0.065 * t) / w
        c1 = 0.5 + 0.5 * erf(d1 * 0.70710678)
        c2 = 0.5 + 0.5 * erf((d1 - w) * 0.70710678)
        k = 20 * xp.exp(-0.02 * t)
        return s * c1 - k * c2, k * (1 - c2) - s * (1 - c1)

    return Case([lib.jit(lib.fuse(price))], vectors(lib, n, X, Y))


def variance(lib: Library, a: Array, axis: int | None) -> Array:
    return a.var(axis, correction=0) if lib.name == "torch" else a.var(axis)


def stats(lib: Library, n: int) -> Case:
    def run(a: Array) -> Arrays:
        return a.mean(), variance(lib, a, None), a.min(), a.max(), a.argmax()

    return Case([lib.jit(run)], vectors(lib, n, X))


def filter_map(lib: Library, n: int) -> Case:
    xp = lib.xp
    ways: list[Function] = [lambda a: xp.sqrt(a[a > 0.5])]
    if lib.name == "numpy":
        ways = [lambda a: xp.sqrt(xp.compress(a > 0.5, a))]
    if lib.name == "jax":
        # A compiled function's sizes are fixed, so it packs to the front and the caller cuts.
        def packed(a: Array) -> Arrays:
            ends = xp.cumsum(a > 0.5)
            places = xp.where(a > 0.5, ends - 1, n)
            return xp.zeros_like(a).at[places].set(xp.sqrt(a), mode="drop"), ends[-1]

        pack = lib.jit(packed)

        def run(a: Array) -> Array:
            roots, count = pack(a)
            return roots[: int(count)]

        ways = [run]
    return Case(ways, vectors(lib, n, X))


def recurrence(lib: Library, n: int) -> Case:
    def compose(f: Arrays, g: Arrays) -> Arrays:
        return f[0] * g[0], g[0] * f[1] + g[1]

    def advance(h: Array, f: Arrays) -> Arrays:
        return (f[0] * h + f[1],) * 2

    if isinstance(lib, Jax) and lib.on_gpu:
        run = lib.jit(lambda a, b: lib.jax.lax.associative_scan(compose, (a, b))[1])
    elif isinstance(lib, Jax):
        run = lib.jit(lambda a, b: lib.jax.lax.scan(advance, np.float32(0), (a, b))[1])
    elif lib.name == "torch" and lib.on_gpu:
        module = importlib.import_module("torch._higher_order_ops.associative_scan")
        scan = module.associative_scan
        run = lib.jit(lambda a, b: scan(compose, (a, b), dim=0)[1])
    else:
        raise NotImplementedError("no compiled scan with a user's operator")
    return Case([run], vectors(lib, n, X, Y))


def histogram(lib: Library, n: int) -> Case:
    xp = lib.xp
    cube = lib.jit(lib.fuse(lambda a: a * a * a))

    def bins(a: Array) -> Array:
        return lib.cast(a * a * a * 256, "int32" if lib.name == "jax" else "uint8")

    compiled_bins = lib.jit(bins)
    ways: list[Function] = [lambda a: xp.bincount(compiled_bins(a), minlength=256)]
    if lib.name == "jax":
        ways = [lib.jit(lambda a: xp.bincount(bins(a), length=256))]
    elif lib.name == "torch":
        ways.append(lambda a: xp.histc(cube(a), 256, 0, 1))
    elif lib.name == "cupy":
        ways.append(lambda a: xp.histogram(cube(a), 256, (0, 1))[0])
    return Case(ways, vectors(lib, n, X))


def monte_carlo(lib: Library, n: int) -> Case:
    xp = lib.xp
    height = lib.fuse(lambda x, y: xp.exp(-x * x - y * y))
    if isinstance(lib, Jax):
        random = lib.jax.random

        def keyed(first: Array, second: Array) -> Array:
            x, y = random.uniform(first, (n,)), random.uniform(second, (n,))
            return height(x, y).mean()

        return Case([lib.jit(keyed)], lambda: (random.key(1), random.key(2)))
    if isinstance(lib, Torch):
        device = lib.device

        def draw() -> Array:
            return xp.rand(n, device=device)
    else:
        generator = xp.random.default_rng(1)

        def draw() -> Array:
            return generator.random(n, dtype=xp.float32)

    return Case([lib.jit(lambda: height(draw(), draw()).mean())], tuple)


# ---- A sparse matrix ----


def sparse_pattern(lib: Library, n: int) -> Arrays:
    """The entries' columns, and the rows' offsets; for JAX, each entry's row instead."""
    uniform = Library(None).stream(LENGTHS, n).astype(np.float64)
    lengths = np.minimum(((1 - uniform) ** (-1 / 1.3) - 1) * 12, 200000).astype(int)
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    columns = lib.bits(COLUMNS, int(offsets[-1])) % n
    if lib.name == "jax":
        return columns, lib.put(np.repeat(np.arange(n, dtype=np.int32), lengths))
    return columns, lib.put(offsets)


def row_sums(lib: Jax, entries: Array, rows: Array, n: int) -> Array:
    return lib.jax.ops.segment_sum(entries, rows, n, indices_are_sorted=True)


def spmv(lib: Library, n: int) -> Case:
    def inputs() -> Arrays:
        columns, rows = sparse_pattern(lib, n)
        matrix = lib.stream(X, len(columns)), columns, rows
        return *(matrix if lib.name == "jax" else [lib.csr(*matrix)]), lib.stream(Y, n)

    if isinstance(lib, Jax):
        return Case([lib.jit(lambda a, c, r, v: row_sums(lib, a * v[c], r, n))], inputs)
    return Case([lambda matrix, v: matrix @ v], inputs)


def pagerank(lib: Library, n: int) -> Case:
    xp = lib.xp

    def inputs() -> Arrays:
        columns, rows = sparse_pattern(lib, n)
        links_out = lib.cast(xp.bincount(columns, minlength=n).clip(1), "float32")
        ranks = xp.ones_like(links_out)
        if lib.name == "jax":
            return ranks, links_out, columns, rows
        ones = lib.cast(xp.ones_like(columns), "float32")
        return ranks, links_out, lib.csr(ones, columns, rows)

    if isinstance(lib, Jax):

        def step(rank: Array, links_out: Array, columns: Array, rows: Array) -> Arrays:
            received = row_sums(lib, (rank / links_out)[columns], rows, n)
            return 0.15 + 0.85 * received, links_out, columns, rows

        return Case([lib.repeat(step, 10)], inputs)

    def run(rank: Array, links_out: Array, matrix: Array) -> Array:
        for _ in range(10):
            rank = 0.15 + 0.85 * (matrix @ (rank / links_out))
        return rank

    return Case([run], inputs)


# ---- Grids ----


def correlation(lib: Library, weights: Array, mode: str) -> Function:
    """CuPy's own stencil, which is one kernel."""
    ndimage, on_device = (
        importlib.import_module("cupyx.scipy.ndimage"),
        lib.put(weights),
    )
    return lambda u: ndimage.correlate(u, on_device, mode=mode)


def heat(lib: Library, n: int, rank: int, steps: int) -> Case:
    centre = 1 - 0.2 * rank
    inside = (slice(1, -1),) * rank
    neighbours = [
        (*inside[:axis], side, *inside[axis + 1 :])
        for axis in range(rank)
        for side in (slice(0, -2), slice(2, None))
    ]

    def spread(u: Array) -> Array:
        padded = lib.pad(u, "edge")
        around = padded[neighbours[0]]
        for neighbour in neighbours[1:]:
            around = around + padded[neighbour]
        return centre * u + 0.1 * around

    step: Function = spread
    if lib.name == "cupy":
        weights = np.zeros((3,) * rank, np.float32)
        for neighbour in neighbours:
            weights[neighbour] = 0.1
        weights[inside] = centre
        step = correlation(lib, weights, "nearest")
    run = lib.repeat(lambda u: (step(u),), steps, 2 if lib.name == "jax" else 1)
    return Case([run], grid(lib, *(n,) * rank), many_launches=True)


def diffusion(lib: Library, n: int) -> Case:
    return heat(lib, n, 2, 100)


def diffusion_3d(lib: Library, n: int) -> Case:
    return heat(lib, n, 3, 20)


def life(lib: Library, n: int) -> Case:
    xp = lib.xp

    def rule(block: Array, cells: Array) -> Array:
        return lib.cast(((block - cells) | cells) == 3, "uint8")

    def by_padding(cells: Array) -> Arrays:
        padded = lib.pad(cells, "wrap")
        rows = padded[:-2] + padded[1:-1] + padded[2:]
        return (rule(rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:], cells),)

    def by_rolling(cells: Array) -> Arrays:
        rows = cells + xp.roll(cells, 1, 0) + xp.roll(cells, -1, 0)
        return (rule(rows + xp.roll(rows, 1, 1) + xp.roll(rows, -1, 1), cells),)

    steps: list[Function] = [by_padding, by_rolling]
    if lib.name == "cupy":
        block_sum = correlation(lib, np.ones((3, 3), np.float32), "wrap")
        fused_rule = xp.ElementwiseKernel(
            "uint8 block, uint8 cell",
            "uint8 out",
            "out = ((block - cell) | cell) == 3",
            "life",
        )
        steps[1] = lambda cells: (fused_rule(block_sum(cells), cells),)
    return Case(
        [lib.repeat(step, 50, 2 if lib.name == "jax" else 1) for step in steps],
        lambda: (lib.cast(grid(lib, n, n)()[0] < 0.375, "uint8"),),
        many_launches=True,
    )


def mandelbrot(lib: Library, n: int) -> Case:
    xp = lib.xp

    def inputs() -> Arrays:
        line = 2.5 * np.arange(n) / (n - 1)
        re, im = np.meshgrid((line - 2).astype("f4"), (line - 1.25).astype("f4"))
        return lib.put(re), lib.put(im)

    def step(count: Array, a: Array, b: Array, re: Array, im: Array) -> Arrays:
        live = a * a + b * b < 4
        next_a = xp.where(live, a * a - b * b + re, a)
        return count + live, next_a, xp.where(live, 2 * a * b + im, b), re, im

    def with_masks(re: Array, im: Array) -> Array:
        return loop(*(xp.zeros_like(re) for _ in range(3)), re, im)

    def dropping_the_escaped(re: Array, im: Array) -> Array:
        c = (re + 1j * im).ravel()
        z, places, counts = np.zeros_like(c), np.arange(n * n), np.full(n * n, 256)
        for count in range(1, 256):
            z *= z
            z += c
            live = np.abs(z) < 2
            counts[places[~live]] = count
            z, c, places = z[live], c[live], places[live]
        return counts

    # torch.compile takes minutes over 16 steps for the CPU.
    loop = lib.repeat(step, 256, 4 if lib.name == "torch" and not lib.on_gpu else 16)
    if lib.compiles:
        return Case([with_masks], inputs, many_launches=True)
    if lib.name == "numpy":
        return Case([dropping_the_escaped], inputs)
    source = """
        float a = 0, b = 0, x = re, y = im;
        int count = 0;
        while (count < 256 && a * a + b * b < 4) {
            float next = a * a - b * b + x;
            b = 2 * a * b + y;
            a = next;
            count++;
        }
        out = count;"""
    kernel = xp.ElementwiseKernel("float32 re, float32 im", "int32 out", source)
    return Case([kernel], inputs)


def cg_small(lib: Library, n: int) -> Case:
    roll = lib.xp.roll
    laplacian = lib.fuse(lambda p, a, b, c, d: 4.001 * p - a - b - c - d)

    def inner(a: Array, b: Array) -> Array:
        return (a * b).sum() if lib.compiles else a.ravel().dot(b.ravel())

    def step(u: Array, r: Array, p: Array, rr: Array) -> Arrays:
        q = laplacian(p, roll(p, 1, 0), roll(p, -1, 0), roll(p, 1, 1), roll(p, -1, 1))
        alpha = rr / inner(p, q)
        u, r = u + alpha * p, r - alpha * q
        next_rr = inner(r, r)
        return u, r, r + next_rr / rr * p, next_rr

    def inputs() -> Arrays:
        b = grid(lib, n, n)()[0]
        return b * 0, b, b + 0, inner(b, b)

    return Case([lib.repeat(step, 200, 5)], inputs, many_launches=True)


# ---- Broadcasting, and folds along an axis ----


def nbody(lib: Library, n: int) -> Case:
    def inputs() -> Arrays:
        return tuple(lib.stream(X, n, k * n) for k in range(4))

    def run(x: Array, y: Array, z: Array, mass: Array) -> Arrays:
        dx, dy, dz = (axis[None] - axis[:, None] for axis in (x, y, z))
        inverse = lib.rsqrt(0.01 + dx * dx + dy * dy + dz * dz)
        w = mass[None] * inverse * inverse * inverse
        return (dx * w).sum(1), (dy * w).sum(1), (dz * w).sum(1)

    if lib.name != "cupy":
        return Case([lib.jit(run)], inputs)
    source = """
        float xi = x[i], yi = y[i], zi = z[i], sx = 0, sy = 0, sz = 0;
        for (int j = 0; j < bodies; j++) {
            float dx = x[j] - xi, dy = y[j] - yi, dz = z[j] - zi;
            float inverse = rsqrtf(0.01f + dx * dx + dy * dy + dz * dz);
            float w = mass[j] * inverse * inverse * inverse;
            sx += dx * w; sy += dy * w; sz += dz * w;
        }
        fx = sx; fy = sy; fz = sz;"""
    kernel = lib.xp.ElementwiseKernel(
        "raw float32 x, raw float32 y, raw float32 z, raw float32 mass, int32 bodies",
        "float32 fx, float32 fy, float32 fz",
        source,
    )

    def launch(*bodies: Array) -> Arrays:
        pulls = tuple(lib.xp.empty(n, "float32") for _ in range(3))
        kernel(*bodies, np.int32(n), *pulls)
        return pulls

    return Case([launch], inputs)


def kmeans(lib: Library, n: int) -> Case:
    xp, centres = lib.xp, 16

    def nearest_unrolled(x: Array, y: Array, cx: Array, cy: Array) -> Array:
        least, nearest = (x - cx[0]) ** 2 + (y - cy[0]) ** 2, 0
        for j in range(1, centres):
            distance = (x - cx[j]) ** 2 + (y - cy[j]) ** 2
            nearest = xp.where(distance < least, j, nearest)
            least = xp.minimum(least, distance)
        return nearest

    find_nearest: Function = nearest_unrolled
    if lib.name == "cupy":
        source = f"""
            float least = 1e30f;
            for (int j = 0; j < {centres}; j++) {{
                float dx = x - cx[j], dy = y - cy[j], distance = dx * dx + dy * dy;
                if (distance < least) {{ least = distance; nearest = j; }}
            }}"""
        find_nearest = xp.ElementwiseKernel(
            "float32 x, float32 y, raw float32 cx, raw float32 cy",
            "int32 nearest",
            source,
        )

    def by_masks(x: Array, y: Array, cx: Array, cy: Array) -> Arrays:
        nearest = find_nearest(x, y, cx, cy)
        masks = [nearest == j for j in range(centres)]
        return tuple(
            xp.stack([(mask * axis).sum() / mask.sum() for mask in masks])
            for axis in (x, y)
        )

    def by_counting(x: Array, y: Array, cx: Array, cy: Array) -> Arrays:
        nearest = find_nearest(x, y, cx, cy)
        counts = xp.bincount(nearest, minlength=centres)
        return tuple(xp.bincount(nearest, axis, centres) / counts for axis in (x, y))

    def by_scatter(x: Array, y: Array, cx: Array, cy: Array) -> Arrays:
        bins = xp.zeros(centres).at[find_nearest(x, y, cx, cy)]
        return bins.add(x) / bins.add(1), bins.add(y) / bins.add(1)

    ways = [lib.jit(by_masks)] if lib.compiles else [by_counting]
    if lib.name == "jax" and not lib.on_gpu:
        ways.append(lib.jit(by_scatter))
    return Case(ways, lambda: vectors(lib, n, X, Y)() + vectors(lib, centres, X, Y)())


def softmax(lib: Library, n: int, columns: int) -> Case:
    xp = lib.xp
    power = lib.fuse(lambda v, most: xp.exp(v - most))

    def run(a: Array) -> Array:
        powers = power(a, a.max(1, keepdims=True))
        powers /= powers.sum(1, keepdims=True)
        return powers

    def built_in(a: Array) -> Array:
        return xp.softmax(a, 1)

    ways = [built_in, lib.jit(built_in)] if lib.name == "torch" else [lib.jit(run)]
    return Case(ways, grid(lib, n, columns))


def column_stats(lib: Library, n: int, columns: int) -> Case:
    def run(a: Array) -> Arrays:
        return a.mean(0), variance(lib, a, 0), lib.xp.amin(a, 0), lib.xp.amax(a, 0)

    return Case([lib.jit(run)], grid(lib, n, columns))
