"""The array type of the annotations. Docstrings give shapes, as in `[B, cells]`."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
