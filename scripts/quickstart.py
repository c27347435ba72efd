"""Set up the environment and train `quickstart`. Arguments go on to `c3d train`."""

import sys

from environment import install, run

if __name__ == "__main__":
    install()
    run("c3d", "train", "quickstart", *sys.argv[1:])
