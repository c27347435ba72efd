"""Measure c3d beside its peers, in turn, on the same cores. The peers are the extra `bench`.

Run it on a quiet machine. docs/results.md explains each figure.
"""

import argparse
import importlib
import json

import torch

SECTIONS = (
    "engine",
    "search",
    "thinking",
    "linenet",
    "boards",
    "cores",
    "sixteen_workers",
    "scaling",
    "waiting",
    "proofs",
    "rules_files",
    "own_games",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one flat object")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # as in training, where each core has a worker of its own
    figures: dict[str, float] = {}
    for section in arguments.only:
        try:
            module = importlib.import_module(f"benchmarks.{section}")
        except ModuleNotFoundError as error:
            parser.exit(1, f"{error}: install c3d with the extra [bench]\n")
        for key, figure in module.measure().items():
            figures[key] = round(figure, 3 if figure < 1000 else None)
            if not arguments.json:
                print(f"{key:<44}{figures[key]:>16,}", flush=True)
    if arguments.json:
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
