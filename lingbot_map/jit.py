"""How the hot loops are compiled and cached."""

import operator
import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=type)

# Sums may be reordered so that loops vectorise. NaN and infinity keep their meaning, unlike with `fastmath=True`.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
LEAN: Any = {**OPTIONS, "_nrt": False}


def _cache_folder() -> Path:
    """A folder named after all the sources, because numba itself watches only a kernel's own file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "lingbot_map" / sha256(sources).hexdigest()[:16]


os.environ.setdefault("NUMBA_CACHE_DIR", str(_cache_folder()))
numba.core.config.reload_config()


def has_compiled(package: str) -> bool:
    """Whether the cache holds any kernel of this subpackage."""
    return any(Path(os.environ["NUMBA_CACHE_DIR"]).glob(f"{package}_*/*.nbi"))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It checks no bounds, and division by zero gives inf or NaN."""
    return cast(Function, numba.njit(cache=True, **OPTIONS)(function))


def background_kernel(function: Function) -> Function:
    """A kernel that may take seconds, and so lets other threads run meanwhile."""
    return cast(Function, numba.njit(cache=True, nogil=True, **OPTIONS)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and so can do without reference counting."""
    return cast(Function, numba.njit(cache=True, **LEAN)(function))


def step(function: Function) -> Function:
    """Compile a lean step into the kernels that call it. Called from Python, it stays Python.

    Left as a function of its own, it would round one way in the run that compiles it and another from the cache.
    """
    return register_jitable(forceinline=True, **LEAN)(function)


def with_operators(record: Record) -> Record:
    """Let kernels use the arithmetic methods of a named tuple. `a += b` means `a = a + b`."""

    def register(function: Any, method: Any) -> None:
        @overload(function, jit_options=LEAN, strict=False)
        def choose(*operands: Any) -> Any:
            return method if getattr(operands[0], "instance_class", None) is record else None

    methods = vars(record)
    for name in ("add", "sub", "mul", "matmul"):
        if method := methods.get(f"__{name}__"):
            register(getattr(operator, name), method)
            register(getattr(operator, f"i{name}"), method)
    if method := methods.get("__neg__"):
        register(operator.neg, method)
    return record
