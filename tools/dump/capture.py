"""Writes the graphs of the benchmark's models into a folder, for dump-code."""

import json
import sys
from pathlib import Path

import torch
from models import WEIGHTS
from published import MODELS, load

from tuneyard.models._capture import capture
from tuneyard.models._compile import call_of
from tuneyard.models._dry_run import warmed_up


def main(folder: Path) -> None:
    graphs = {}
    for name in MODELS:
        model, inputs = load(name)
        call = call_of(inputs)
        with torch.no_grad(), warmed_up(model, call):
            graphs[Path(name).name] = capture(model, call).graph
    # Only now, since ./dev takes a folder that exists for a complete one.
    folder.mkdir(parents=True, exist_ok=True)
    for name, graph in graphs.items():
        for weights, is_frozen in WEIGHTS.items():
            text = json.dumps(graph | {"frozen": is_frozen})
            (folder / f"{name}-{weights}.json").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
