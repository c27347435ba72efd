"""c3d's version, which the package's metadata takes from here."""

__version__ = "0.2.0"
