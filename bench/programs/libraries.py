"""What differs between the peers: moving data, waiting, compiling and looping. This base class is NumPy."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
Function = Callable[..., Any]

X, Y, COLUMNS, LENGTHS = range(4)


def hashed(h: Array) -> Array:
    """The 24 bits behind programs.h's datum(). PyTorch has no unsigned arithmetic, hence the masks."""
    h *= 0x61C88647
    h ^= (h >> 16) & 0xFFFF
    h *= 0x21F0AAAD
    h ^= (h >> 15) & 0x1FFFF
    h *= 0x735A2D97
    h >>= 8
    h &= 0xFFFFFF
    return h


class Library:
    name = "numpy"
    compiles = False

    def __init__(self, gpu: int | None) -> None:
        self.on_gpu = gpu is not None
        self.xp: Any = np

    def put(self, a: Array) -> Array:
        return self.xp.asarray(a)

    def wait(self, result: Any) -> None:
        pass

    def free_cached_memory(self) -> None:
        pass

    def jit(self, f: Function) -> Function:
        """Compiles a whole array function."""
        return f

    def fuse(self, f: Function) -> Function:
        """Fuses a function that works element by element, where there is no jit."""
        return f

    def replayed(self, run: Function, inputs: tuple[Array, ...]) -> Function | None:
        """`run` as a CUDA graph, where users would record one by hand."""
        return None

    def special(self) -> Any:
        return importlib.import_module("scipy.special")

    def csr(self, values: Array, columns: Array, offsets: Array) -> Any:
        n = len(offsets) - 1
        module = importlib.import_module(
            "cupyx.scipy.sparse" if self.on_gpu else "scipy.sparse"
        )
        matrix = module.csr_matrix((values, columns, offsets), (n, n))
        if self.on_gpu:
            matrix.sum_duplicates()  # or the first product would
        return matrix

    def cast(self, a: Array, dtype: str) -> Array:
        return a.astype(dtype)

    def pad(self, a: Array, mode: str) -> Array:
        return self.xp.pad(a, 1, mode=mode)

    def rsqrt(self, a: Array) -> Array:
        return 1 / self.xp.sqrt(a)

    def positions(self, count: int) -> Array:
        return self.xp.arange(count, dtype=self.xp.int32)

    def bits(self, stream: int, count: int, first: int = 0) -> Array:
        h = self.positions(count)
        h += (stream << 28) + first + 1
        return hashed(h)

    def stream(self, stream: int, count: int, first: int = 0) -> Array:
        return self.cast(self.bits(stream, count, first), "float32") / 16777216

    def repeat(self, step: Function, times: int, unroll: int = 1) -> Function:
        """Applies `step` to a tuple of arrays `times` times, and gives the first of them."""

        def several(*state: Array) -> tuple[Array, ...]:
            for _ in range(unroll):
                state = step(*state)
            return state

        body = self.jit(several)

        def run(*state: Array) -> Array:
            for _ in range(times // unroll):
                state = body(*state)
            return state[0]

        return run


class CuPy(Library):
    name = "cupy"

    def __init__(self, gpu: int | None) -> None:
        super().__init__(gpu)
        self.xp = importlib.import_module("cupy")
        self.device = self.xp.cuda.Device(gpu)
        self.device.use()

    def wait(self, result: Any) -> None:
        self.device.synchronize()

    def free_cached_memory(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()

    def fuse(self, f: Function) -> Function:
        return self.xp.fuse(kernel_name="fused")(f)

    def special(self) -> Any:
        return importlib.import_module("cupyx.scipy.special")


class Torch(Library):
    name = "torch"
    compiles = True

    def __init__(self, gpu: int | None) -> None:
        super().__init__(gpu)
        self.xp = importlib.import_module("torch")
        self.device = "cpu" if gpu is None else f"cuda:{gpu}"
        if self.on_gpu:
            self.xp.cuda.set_device(gpu)
        # Programs share helper functions, each use of which counts as a recompile.
        importlib.import_module("torch._dynamo").config.cache_size_limit = 128

    def put(self, a: Array) -> Array:
        return self.xp.from_numpy(a).to(self.device)

    def wait(self, result: Any) -> None:
        if self.on_gpu:
            self.xp.cuda.synchronize()

    def free_cached_memory(self) -> None:
        if self.on_gpu:
            self.xp.cuda.empty_cache()

    def jit(self, f: Function) -> Function:
        return self.xp.compile(f, dynamic=False, fullgraph=True)

    def replayed(self, run: Function, inputs: tuple[Array, ...]) -> Function | None:
        if not self.on_gpu:
            return None
        cuda = self.xp.cuda
        graph = cuda.CUDAGraph()
        cuda.synchronize()
        with cuda.stream(cuda.Stream()):
            graph.capture_begin()
            try:
                result = run(*inputs)
            finally:
                graph.capture_end()

        def replay(*_: Array) -> Any:
            graph.replay()
            return result

        return replay

    def special(self) -> Any:
        return self.xp.special

    def csr(self, values: Array, columns: Array, offsets: Array) -> Any:
        n = len(offsets) - 1
        return self.xp.sparse_csr_tensor(offsets, columns, values, (n, n))

    def cast(self, a: Array, dtype: str) -> Array:
        return a.to(getattr(self.xp, dtype))

    def pad(self, a: Array, mode: str) -> Array:
        mode = "replicate" if mode == "edge" else "circular"
        return self.xp.nn.functional.pad(a[None], (1, 1) * a.ndim, mode=mode)[0]

    def rsqrt(self, a: Array) -> Array:
        return self.xp.rsqrt(a)

    def positions(self, count: int) -> Array:
        return self.xp.arange(count, dtype=self.xp.int32, device=self.device)


class Jax(Library):
    name = "jax"
    compiles = True

    def __init__(self, gpu: int | None) -> None:
        super().__init__(gpu)
        self.jax: Any = importlib.import_module("jax")
        self.xp = self.jax.numpy
        self.jax.config.update("jax_platforms", "cuda" if self.on_gpu else "cpu")
        if gpu:
            self.jax.config.update("jax_default_device", self.jax.devices()[gpu])
        self.whole_stream = self.jax.jit(super().stream, static_argnums=(0, 1, 2))

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def jit(self, f: Function) -> Function:
        return self.jax.jit(f)

    def special(self) -> Any:
        return importlib.import_module("jax.scipy.special")

    def rsqrt(self, a: Array) -> Array:
        return self.jax.lax.rsqrt(a)

    def stream(self, stream: int, count: int, first: int = 0) -> Array:
        return self.whole_stream(stream, count, first)

    def repeat(self, step: Function, times: int, unroll: int = 1) -> Function:
        def run(*state: Array) -> Array:
            return self.jax.lax.fori_loop(
                0, times, lambda _, s: step(*s), state, unroll=unroll
            )[0]

        return self.jit(run)


LIBRARIES = {library.name: library for library in (Library, CuPy, Torch, Jax)}
