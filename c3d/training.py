"""The package `c3d.training`, in a checkout that has no symbolic links, as is usual on Windows.

Its code is the repository's top folder `training/`. A wheel has that inside `c3d`, and other
checkouts reach it by the link beside this file, which Python prefers.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parents[1] / "training")]
