"""The one decorator that compiles kernels, and the cache that makes it happen once an install.

Numba's own cache is replaced for three reasons: it misses changes in the files that a kernel calls into, its
shared index can pair one process's signature with another's code, and a hit imports all of Numba's
implementations (and SciPy's linear algebra), which takes longer than a whole search.
"""

import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, runtime, serialize

Kernel = Callable[..., Any]


def kernel(function: Kernel | None = None, /, **options: Any) -> Kernel:
    """Compile `function` on first use, for each set of argument types, and keep the code on disk.

    The kernel releases the GIL, and divides by zero as NumPy does. `options` go to `numba.njit`. A kernel
    made inside a factory is cached for each value of the variables that it closes over, which must be plain
    data with a steady `repr`, or functions that close over the same.
    """
    if function is None:
        return partial(kernel, **options)
    # Machine code is linked by name, so two closures must never share one.
    function.__qualname__ = f"{function.__name__}_{_digest(_identity(function))}"
    dispatcher: Any = numba.njit(
        **{"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    )(function)
    dispatcher._cache = _Cache(function)
    compiled: Kernel = dispatcher
    return compiled


class _Cache:
    """One file for each specialisation, replaced in a single step, so that processes need no lock."""

    def __init__(self, function: Kernel) -> None:
        self.function = function
        self.sources = _sources(function.__code__.co_filename)

    @property
    def cache_path(self) -> str | None:
        """The first that can be written of NUMBA_CACHE_DIR, `__pycache__` and the user's cache folder."""
        for kind in (
            caching.UserProvidedCacheLocator,
            caching.InTreeCacheLocator,
            caching.UserWideCacheLocator,
        ):
            if locator := kind.from_function(self.function, self.function.__code__.co_filename):
                return str(locator.get_cache_path())
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        with (
            suppress(OSError, EOFError, pickle.UnpicklingError),
            self._file(signature, context).open("rb") as file,
        ):
            if pickle.load(file) == self.sources:
                runtime.rtsys.initialize(context)
                return compiler.CompileResult._rebuild(context, *pickle.load(file))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses in this process mean nothing to the next
            return
        with suppress(OSError):  # a full or read-only disk costs time, not the result
            file = self._file(signature, result.target_context)
            draft = file.with_suffix(f".{uuid.uuid4().hex}")
            try:
                draft.write_bytes(pickle.dumps(self.sources) + serialize.dumps(result._reduce()))
                os.replace(draft, file)
            finally:
                draft.unlink(missing_ok=True)

    def _file(self, signature: Any, context: Any) -> Path:
        if (folder := self.cache_path) is None:
            raise OSError("no folder to keep compiled code in")
        machine = context.codegen().magic_tuple(), sys.implementation.cache_tag, numba.config.BOUNDSCHECK
        return Path(folder, f"{self.function.__qualname__}-{_digest((str(signature), machine))}.kernel")


@cache
def _announce() -> None:
    logging.getLogger("lmep").info(
        "Compiling kernels for this machine. This happens once for each kind of work."
    )


@cache
def _sources(home: str) -> str:
    """A fingerprint of all that decides the code of a kernel that is defined in the file `home`."""
    return _digest((numba.__version__, _package(), Path(home).read_bytes() if os.path.exists(home) else None))


@cache
def _package() -> str:
    return _digest([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])


def _identity(value: Any) -> object:
    """What tells `value` from others of its kind, the same in every process."""
    value = getattr(value, "py_func", value)
    value = getattr(value, "__wrapped__", value)
    if hasattr(value, "__code__"):
        cells = [_identity(cell.cell_contents) for cell in value.__closure__ or ()]
        return value.__module__, value.__qualname__, value.__code__.co_firstlineno, cells
    if isinstance(value, tuple | list):
        return [_identity(item) for item in value]
    return (value.dtype, value.tolist()) if hasattr(value, "tolist") and not callable(value) else value


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
