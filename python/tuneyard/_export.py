"""`python -m tuneyard._export FILE.pt2 OUT.json` writes the graph of an exported program. The
command line runs it."""

import json
import logging
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

from tuneyard.errors import InputError

BAD_INPUT = 2


def graph_in(file: Path) -> dict[str, Any]:
    """Its dynamic dimensions become sizes. As for `compile`, the weights are not frozen."""
    if not file.is_file():
        raise InputError("there is no such file")
    if not zipfile.is_zipfile(file):
        raise InputError("torch.export.save has not written it")
    # Importing PyTorch takes seconds, which a wrong name need not wait for.
    import torch
    from torch.utils import _pytree as pytree

    from tuneyard.models._capture import capture, capturing, make_functional, module_of
    from tuneyard.models._graph import graph_of
    from tuneyard.models._symbols import varying_in
    from tuneyard.models._trees import Call

    with file.open("rb") as stream:
        try:
            program = torch.export.load(stream)
        except Exception as error:
            raise InputError(f"PyTorch {torch.__version__} finds no program in it") from error
    leaves = pytree.tree_leaves(program.example_inputs)
    with capturing("its program"):
        examples = [each for each in leaves if isinstance(each, torch.Tensor)]
        if program.range_constraints and program.example_inputs is not None:
            # A saved program has its bounds, but not the conditions that a trace finds.
            call = Call(*program.example_inputs)
            graph = capture(module_of(program), call, varying_in(program, call)).graph
            return graph | {"name": file.stem, "frozen": False}
        return graph_of(make_functional(program), file.stem, examples)[0] | {"frozen": False}


def main(arguments: list[str]) -> int:
    if len(arguments) != 2:
        print("usage: python -m tuneyard._export FILE.pt2 OUT.json", file=sys.stderr)
        return BAD_INPUT
    # PyTorch logs whole tracebacks for a bad file, and the caller shows one line.
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            Path(arguments[1]).write_text(json.dumps(graph_in(Path(arguments[0]))))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        print(f"cannot read {arguments[0]}: {reason}", file=sys.stderr)
        return BAD_INPUT
    finally:
        logging.disable(logging.NOTSET)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
