"""Programs."""

import ctypes
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native as native
from ._native import Owned, StrPath, encode

Defines = Mapping[str, str | int | float]
Paths = StrPath | Iterable[StrPath]


class Program:
    """OpenCL C, read once with the files that it includes. Each device compiles it when a job first needs it."""

    def __init__(self, program: Owned) -> None:
        if not isinstance(program, Owned):
            raise TypeError("make a program with pdlb.Program.from_source(text) or pdlb.Program.from_file(path)")
        self._program = program

    @classmethod
    def from_file(
        cls, path: Paths, *, defines: Defines | None = None, include: Paths = (), options: str = ""
    ) -> "Program":
        """Reads a file, or several that are joined in order."""
        return cls._read(native.program_from_files, native.strings(path), defines, include, options)

    @classmethod
    def from_source(
        cls, text: str, *, defines: Defines | None = None, include: Paths = (), options: str = ""
    ) -> "Program":
        return cls._read(native.program_from_source, encode(text), defines, include, options)

    @classmethod
    def _read(
        cls, read: Callable[..., int], source: object, defines: Defines | None, include: Paths, options: str
    ) -> "Program":
        build = native.BuildOptions(
            defines=native.assignments(defines), include=native.strings(include), options=encode(options)
        )
        return cls(Owned.create(read, native.program_destroy, source, ctypes.byref(build)))

    def to_bytes(self) -> bytes:
        """The program with its headers and options, for a process that need not have its files."""
        pointer, size = ctypes.c_void_p(), ctypes.c_size_t()
        native.program_to_bytes(self._program, ctypes.byref(pointer), ctypes.byref(size))
        try:
            return ctypes.string_at(pointer, size.value)
        finally:
            native.free(pointer)

    @classmethod
    @functools.lru_cache(maxsize=64)  # Jobs that are pickled one by one then share their program again.
    def from_bytes(cls, saved: bytes) -> "Program":
        return cls(Owned.create(native.program_from_bytes, native.program_destroy, saved, len(saved)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Program.from_bytes, (self.to_bytes(),)
