"""DLPack and .npy files with real NumPy and PyTorch, through the binding in examples/python."""

import gc
import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
import unittest
import weakref
from pathlib import Path
from typing import Any

import kiln
import numpy as np
from numpy.testing import assert_array_equal

DTYPES = [
    "i1",
    "u1",
    "i2",
    "u2",
    "i4",
    "u4",
    "i8",
    "u8",
    "f2",
    "f4",
    "f8",
    "c8",
    "c16",
    "?",
]
HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.2.5"
DOUBLED = "float (float a) { return 2 * a; }"
cpu = kiln.Device("cpu")


def sample(dtype: str, shape: tuple[int, ...]) -> Any:
    values = np.random.default_rng(1).integers(0, 100, (2, *shape))
    kind = np.dtype(dtype).kind
    mixed = (
        values[0] + 1j * values[1]
        if kind == "c"
        else values[0] % (2 if kind == "b" else 100)
    )
    return np.asarray(mixed).astype(dtype)


class Legacy:
    """Speaks the protocol from before DLPack 1.0."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack__(self, stream: None = None) -> Any:
        return self.array.__dlpack__()

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()


class WithNumPy(unittest.TestCase):
    def test_the_demo(self) -> None:
        demo = Path(kiln.__file__).with_name("demo.py")
        lines = subprocess.check_output([sys.executable, demo], text=True).splitlines()
        self.assertEqual(len(lines), 2)
        for line in lines[: 2 if importlib.util.find_spec("torch") else 1]:
            self.assertIn("y = [1.0, 3.0, 5.0, 7.0, 9.0], widest gap 5.0", line)

    def test_each_type_goes_both_ways_without_a_copy(self) -> None:
        for dtype, shape in itertools.product(DTYPES, [(), (3, 0), (2, 3)]):
            if dtype == "?" and not HAS_VERSIONS:
                continue
            given = sample(dtype, shape)
            for back in [
                np.from_dlpack(cpu.from_dlpack(given)),
                np.from_dlpack(Legacy(cpu.from_dlpack(Legacy(given)))),
            ]:
                assert_array_equal(back, given, strict=True)
                self.assertTrue(given.size == 0 or np.shares_memory(back, given))

    def test_strides(self) -> None:
        a = sample("f4", (6, 8, 10))
        views = [
            a.T,
            a[1:, ::-2, 3:9],
            a[::2, 1, ::3],
            a[:, None, 2].swapaxes(0, 2),
            a.ravel()[1:],
        ]
        if HAS_VERSIONS:  # these two are read-only
            views += [np.broadcast_to(a[0, 0], (4, 10))]
            views += [np.lib.stride_tricks.sliding_window_view(a[0, 0], 3)]
        for view in views:
            assert_array_equal(
                np.from_dlpack(cpu.map(DOUBLED, cpu.from_dlpack(view))), 2 * view
            )

    def test_writes_reach_numpy(self) -> None:
        given = sample("f4", (100,))
        before = given.copy()
        a = cpu.from_dlpack(given)
        earlier = cpu.map(DOUBLED, a)
        a.assign(cpu.map("+", a, 1))
        assert_array_equal(given, before + 1)
        assert_array_equal(np.from_dlpack(earlier), 2 * before)
        with self.assertRaisesRegex(kiln.Error, "strided"):
            cpu.from_dlpack(given[::2]).assign(0)

    @unittest.skipUnless(HAS_VERSIONS, "this NumPy has no mark for read-only")
    def test_read_only_is_kept_both_ways(self) -> None:
        given = sample("f4", (4,))
        given.flags.writeable = False
        with self.assertRaisesRegex(kiln.Error, "read-only"):
            cpu.from_dlpack(given).assign(0)
        a = cpu.map(DOUBLED, cpu.from_dlpack(given))
        self.assertFalse(np.from_dlpack(a).flags.writeable)
        a.access = kiln.READ_WRITE
        np.from_dlpack(a)[:] = 3
        self.assertEqual(np.from_dlpack(a.fold("+")), 12)

    def test_each_side_keeps_the_others_memory_alive(self) -> None:
        dev = kiln.Device("cpu")
        given = np.ones(1 << 20, np.float32)
        alive = weakref.ref(given)
        lazy = dev.map(DOUBLED, dev.from_dlpack(given))
        del given
        dev.wait()
        self.assertIsNotNone(alive())
        result = np.from_dlpack(lazy)
        self.assertIsNone(alive())
        del lazy, dev
        gc.collect()
        self.assertEqual(result.sum(), 2 << 20)

    def test_a_capsule_that_nobody_takes_is_given_back(self) -> None:
        a = cpu.from_dlpack(np.ones(4, np.float32))
        a.access = kiln.READ_WRITE
        for version in [None, (1, 0)]:
            capsule = a.__dlpack__(max_version=version)
            self.assertRaisesRegex(kiln.Error, "borrowed for writing", a.fold, "+")
            del capsule
            self.assertEqual(np.from_dlpack(a.fold("+")), 4)


class Files(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.path = str(self.folder / "ä b.npy")

    def test_what_numpy_writes_comes_back_as_numpy_would_save_it(self) -> None:
        dev = kiln.Device()
        shapes = [(), (0,), (3, 0, 2), (7,), (70, 33), (2, 1, 3, 2, 1, 2, 50, 3)]
        for dtype, shape, byte_order, order, major in itertools.product(
            DTYPES, shapes, "<>", "CF", (1, 2, 3)
        ):
            given = sample(dtype, shape)
            stored = given.astype(given.dtype.newbyteorder(byte_order), order=order)
            with open(self.path, "wb") as file:
                np.lib.format.write_array(file, stored, (major, 0))
            dev.load(self.path).save(self.path)
            back = np.load(self.path)
            assert_array_equal(back, given, strict=True)
            self.assertTrue(back.flags.c_contiguous)

    def test_a_file_of_many_pieces(self) -> None:
        given = np.arange(5_000_001, dtype=np.int32)
        np.save(self.path, given)
        assert_array_equal(np.from_dlpack(cpu.load(self.path)), given)

    def test_a_vector_type_is_a_last_axis(self) -> None:
        a = cpu.from_dlpack(np.arange(2, dtype=np.int32))
        cpu.map("uchar3 (int i) { return make_uchar3(i, 5, 6); }", a).save(self.path)
        assert_array_equal(
            np.load(self.path), np.array([[0, 5, 6], [1, 5, 6]], "u1"), strict=True
        )

    def test_what_cannot_be_loaded_is_named(self) -> None:
        for dtype in ["U3", "S2", "O", "M8[s]", "longdouble", "i4,f4"]:
            np.save(self.path, np.zeros(2, dtype))
            self.assertRaisesRegex(kiln.Error, "unsupported", cpu.load, self.path)
        np.save(self.path, np.zeros(100))
        for size in (927, 128, 50, 3):
            os.truncate(self.path, size)
            self.assertRaisesRegex(
                kiln.Error, "ä b.npy is cut short", cpu.load, self.path
            )
        np.savez(self.folder / "many.npz", np.zeros(1))
        self.assertRaisesRegex(
            kiln.Error, "npz archive", cpu.load, str(self.folder / "many.npz")
        )
        self.assertRaisesRegex(kiln.Error, "No such file", cpu.load, self.path + "x")
        self.assertRaisesRegex(kiln.Error, "Is a directory", cpu.load, str(self.folder))

    def test_a_failed_save_leaves_the_file(self) -> None:
        given = sample("f4", (4,))
        np.save(self.path, given)
        for fn, words in [
            ("float (float a) { return nothing; }", "nothing"),
            (
                "bfloat16 (float a) { return a; }",
                "cannot hold elements of type bfloat16",
            ),
        ]:
            a = cpu.map(fn, cpu.load(self.path))
            self.assertRaisesRegex(kiln.Error, words, a.save, self.path)
        self.assertRaisesRegex(
            kiln.Error, "cannot write", cpu.load(self.path).save, self.path + "/x"
        )
        assert_array_equal(np.load(self.path), given)
        self.assertEqual(os.listdir(self.folder), ["ä b.npy"])


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class WithPyTorch(unittest.TestCase):
    def exchange(self, place: str) -> None:
        import torch

        dev = kiln.Device(place)
        for dtype in [
            torch.bool,
            torch.int16,
            torch.half,
            torch.bfloat16,
            torch.complex64,
        ]:
            given = torch.arange(6, device=place).reshape(2, 3).to(dtype)
            back = torch.from_dlpack(dev.from_dlpack(given))
            self.assertTrue(
                torch.equal(back, given) and back.data_ptr() == given.data_ptr()
            )
        # Each side has work in flight when the other takes over.
        x = torch.ones(512, 2048, device=place)
        for _ in range(10):
            x = torch.from_dlpack(dev.map(DOUBLED, dev.from_dlpack((x + 1).T)))
        self.assertTrue(torch.equal(x, torch.full_like(x, 3 * 2**10 - 2)))

    def test_on_the_cpu(self) -> None:
        self.exchange("cpu")

    def test_on_the_gpu(self) -> None:
        import torch

        if not torch.cuda.is_available():
            self.skipTest("PyTorch has no GPU")
        self.exchange("cuda")
        with torch.cuda.stream(torch.cuda.Stream()):
            self.exchange("cuda")


if __name__ == "__main__":
    print("NumPy", np.__version__, flush=True)
    unittest.main(verbosity=2)
