"""A small ctypes binding of kiln, as a model for bindings in any language.

It shows each convention of the ABI once: failures, structs by pointer, tagged arguments,
detached handles for a garbage collector, and DLPack both ways. $KILN_LIBRARY names libkiln.so
if it is not installed.
"""

from __future__ import annotations

import ctypes as c
import os
import weakref
from typing import Any

ALL = -(2**31)
READ, READ_WRITE = 1, 3
ARRAY, SIGNED, REAL = 1, 2, 4  # kiln_arg_kind
DL_CPU, DL_CUDA = 1, 2


class Shape(c.Structure):
    _fields_ = [("rank", c.c_int32), ("dims", c.c_int64 * 8)]


class Payload(c.Union):
    _fields_ = [("array", c.c_void_p), ("i", c.c_int64), ("real", c.c_double)]


class Arg(c.Structure):
    _fields_ = [("kind", c.c_uint32), ("size", c.c_uint32), ("value", Payload)]


# A struct that begins with its size may stop after the members that a binding needs.
class Grid(c.Structure):
    _fields_ = [("size", c.c_size_t), ("threads", c.c_int64 * 3)]


class Properties(c.Structure):
    _fields_ = [("size", c.c_size_t), ("name", c.c_char * 16)]


class Error(Exception):
    pass


lib = c.CDLL(os.environ.get("KILN_LIBRARY", "libkiln.so.0"))
P, TEXT, INT, SIZE = c.c_void_p, c.c_char_p, c.c_int, c.c_size_t


def check(result: Any, function: Any, _: Any) -> Any:
    """A call returns a status, of which zero is success, or something that is NULL on failure."""
    if bool(result) == (function.restype is INT):
        raise Error(lib.kiln_error().decode(errors="replace"))
    return result


for name, result, *parameters in [
    ("error", TEXT),
    ("open", P, TEXT),
    ("close", None, P),
    ("wait", INT, P),
    ("properties_of_v", INT, P, P),
    ("stream_wrap", P, P, P),
    ("stream_native", P, P, P),
    ("detach", P, P),
    ("release", None, P),
    ("shape_of_v", INT, P, P),
    ("type_of", TEXT, P),
    ("load_npy", P, P, TEXT),
    ("save_npy", INT, P, TEXT),
    ("map_v", P, TEXT, SIZE, P),
    ("fold_v", P, TEXT, P, P, INT),
    ("assign_v", INT, P, P),
    ("compile", P, P, TEXT, P),
    ("kernel_get", P, P, TEXT),
    ("program_release", None, P),
    ("launch_v", INT, P, P, SIZE, P),
    ("from_dlpack", P, P, P, P),
    ("from_dlpack_legacy", P, P, P, P),
    ("to_dlpack", P, P, INT, P),
    ("to_dlpack_legacy", P, P, INT, P),
]:
    function = getattr(lib, f"kiln_{name}")
    function.restype, function.argtypes = result, parameters
    if result and name not in ("error", "stream_native"):
        function.errcheck = check


def tag(value: Array | float) -> Arg:
    if isinstance(value, Array):
        return Arg(ARRAY, 0, Payload(array=value.handle))
    if not isinstance(value, int):
        return Arg(REAL, 0, Payload(real=value))
    if c.c_int64(value).value != value:
        raise OverflowError(f"{value} does not fit in 64 bits")
    return Arg(SIGNED, 0, Payload(i=value))


def tags(values: tuple[Array | float, ...]) -> tuple[int, Any]:
    return len(values), (Arg * len(values))(*map(tag, values))


# ---- Python's side of DLPack: a capsule holds the tensor, and is renamed by whoever takes it.


def capsule_function(name: str, result: Any, *parameters: Any) -> Any:
    return c.PYFUNCTYPE(result, *parameters)((f"PyCapsule_{name}", c.pythonapi))


capsule_new = capsule_function("New", c.py_object, P, TEXT, P)
capsule_is = capsule_function("IsValid", INT, P, TEXT)
capsule_pointer = capsule_function("GetPointer", P, P, TEXT)
capsule_rename = capsule_function("SetName", INT, P, TEXT)
VERSIONED, LEGACY = b"dltensor_versioned", b"dltensor"
USED = {VERSIONED: b"used_dltensor_versioned", LEGACY: b"used_dltensor"}
DELETER_OFFSET = {VERSIONED: 16, LEGACY: 56}


@c.CFUNCTYPE(None, P)
def delete_untaken(capsule: int) -> None:
    try:
        # After a taker has failed, this raises its exception, which ctypes can only print.
        capsule_is(capsule, LEGACY)
    finally:
        for name, offset in DELETER_OFFSET.items():
            if capsule_is(capsule, name):
                tensor = capsule_pointer(capsule, name)
                c.CFUNCTYPE(None, P).from_address(tensor + offset)(tensor)


class Device:
    def __init__(self, name: str | None = None) -> None:
        self.handle = lib.kiln_open(name.encode() if name else None)
        weakref.finalize(self, lib.kiln_close, self.handle)
        properties = Properties(c.sizeof(Properties))
        lib.kiln_properties_of_v(self.handle, c.byref(properties))
        self.name: str = properties.name.decode()
        self.streams: dict[int, int] = {}

    def wait(self) -> None:
        lib.kiln_wait(self.handle)

    def load(self, path: str) -> Array:
        return Array(self, lib.kiln_load_npy(self.handle, os.fsencode(path)))

    def map(self, fn: str, *inputs: Array | float) -> Array:
        return Array(self, lib.kiln_map_v(fn.encode(), *tags(inputs)))

    def launch(
        self, source: str, name: str, threads: int, *args: Array | float
    ) -> None:
        program = lib.kiln_compile(self.handle, source.encode(), None)
        try:
            kernel = lib.kiln_kernel_get(program, name.encode())
            grid = Grid(c.sizeof(Grid), (threads, 1, 1))
            lib.kiln_launch_v(kernel, c.byref(grid), *tags(args))
        finally:
            lib.kiln_program_release(program)

    def from_dlpack(self, source: Any) -> Array:
        """The source's memory, with no copy. Given kiln's stream, the source orders its work."""
        stream = lib.kiln_stream_native(self.handle, None)
        try:
            capsule = source.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            capsule = source.__dlpack__(stream=stream)
        name = VERSIONED if capsule_is(id(capsule), VERSIONED) else LEGACY
        take = (
            lib.kiln_from_dlpack if name == VERSIONED else lib.kiln_from_dlpack_legacy
        )
        handle = take(self.handle, capsule_pointer(id(capsule), name), None)
        capsule_rename(id(capsule), USED[name])
        return Array(self, handle)

    def wrap_stream(self, native: int | None) -> int | None:
        """In DLPack, None is CUDA's default stream, and -1 asks for no ordering."""
        if self.name == "cpu" or native == -1:
            return None
        native = native or 0
        if native not in self.streams:
            self.streams[native] = lib.kiln_stream_wrap(self.handle, native)
        return self.streams[native]


class Array:
    # Set it to READ_WRITE to let the taker of a tensor write; kiln has it back once that is gone.
    access = READ

    def __init__(self, device: Device, handle: int) -> None:
        self.device = device
        # A detached handle belongs to no scope, and any thread may release it at any time.
        self.handle = lib.kiln_detach(handle)
        weakref.finalize(self, lib.kiln_release, self.handle)

    @property
    def type(self) -> str:
        return lib.kiln_type_of(self.handle).decode()

    @property
    def shape(self) -> tuple[int, ...]:
        shape = Shape()
        lib.kiln_shape_of_v(self.handle, c.byref(shape))
        return tuple(shape.dims[: shape.rank])

    def fold(self, fn: str, axis: int = ALL) -> Array:
        return Array(self.device, lib.kiln_fold_v(fn.encode(), None, self.handle, axis))

    def assign(self, value: Array | float) -> None:
        lib.kiln_assign_v(self.handle, c.byref(tag(value)))

    def save(self, path: str) -> None:
        lib.kiln_save_npy(self.handle, os.fsencode(path))

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, ordinal = self.device.name.partition(":")
        return (DL_CPU, 0) if kind == "cpu" else (DL_CUDA, int(ordinal))

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("this binding only lends an array where it is")
        name = VERSIONED if max_version and max_version[0] >= 1 else LEGACY
        lend = lib.kiln_to_dlpack if name == VERSIONED else lib.kiln_to_dlpack_legacy
        tensor = lend(self.handle, self.access, self.device.wrap_stream(stream))
        return capsule_new(tensor, name, delete_untaken)
