"""Set up the environment and train `quickstart`.

`--gpu` installs torch's CUDA build in place of its CPU build. Other arguments go on to `c3d train`.
"""

import sys

from environment import install, run

if __name__ == "__main__":
    install(gpu="--gpu" in sys.argv)
    run("c3d", "train", "quickstart", *(x for x in sys.argv[1:] if x != "--gpu"))
