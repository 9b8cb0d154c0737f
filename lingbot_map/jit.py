"""How the hot loops are compiled and cached."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise. NaN and infinity keep their meaning, unlike with `fastmath=True`.
OPTIONS: dict[str, Any] = {"cache": True, "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def _cache_folder() -> Path:
    """A folder named after all the sources, because numba itself watches only a kernel's own file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "lingbot_map" / sha256(sources).hexdigest()[:16]


os.environ.setdefault("NUMBA_CACHE_DIR", str(_cache_folder()))
numba.core.config.reload_config()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It checks no bounds, and division by zero gives inf or NaN."""
    return cast(Function, numba.njit(**OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile a step of a kernel, which must not allocate or return arrays.

    Without reference counting, a call that passes a record of arrays costs nothing.
    """
    options: dict[str, Any] = {**OPTIONS, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))
