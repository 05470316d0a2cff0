"""Importing this refuses a PyTorch that is missing or too old, before anything else trips on it."""

_NEEDED = "Tuneyard's Python API needs PyTorch 2.11 or later"

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(f"{_NEEDED}; run 'pip install torch'", name="torch") from None

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"{_NEEDED}, but this is {torch.__version__}; upgrade it")
