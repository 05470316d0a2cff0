"""Winners, in the files that Triton programs, vLLM and SGLang read without Tuneyard."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from tuneyard._settings import File
from tuneyard.errors import InputError
from tuneyard.functions._libraries import is_a
from tuneyard.functions._tuning import Winner

LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
MOE_PARAMETERS = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M")


def export_triton_configs(winners: Iterable[Winner]) -> str:
    """Python's text for a list of `triton.Config`, which has each configuration once."""
    lines = dict.fromkeys(map(_config_text, winners))
    if not lines:
        raise InputError("there are no winners to export")
    return "[\n" + "".join(f"    {each},\n" for each in lines) + "]\n"


def _config_text(winner: Winner) -> str:
    values = winner.configuration
    own = ", ".join(f"{k!r}: {_literal(v)}" for k, v in values.items() if k not in LAUNCH_OPTIONS)
    options = "".join(f", {k}={_literal(values[k])}" for k in LAUNCH_OPTIONS if k in values)
    return f"triton.Config({{{own}}}{options})"


def _literal(value: Any) -> str:
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    if type(value) is tuple:
        return f"({''.join(f'{_literal(each)}, ' for each in value)})"
    if is_a(value, "triton.language", "dtype"):
        return f"triton.language.dtype({value.name!r})"
    raise InputError(
        f"a configuration has a {type(value).__name__}, which cannot be written as text"
    )


def export_fused_moe(
    winners: Iterable[Winner],
    folder: File,
    *,
    experts: int,
    intermediate_size: int,
    tokens: str = "M",
    dtype: str | None = None,
    block_shape: Sequence[int] | None = None,
    server: Literal["vllm", "sglang"] = "vllm",
) -> list[Path]:
    """Writes a file for each model of device, from the size of the key that `tokens` names to the
    configuration. Entries that a file has for other numbers of tokens stay."""
    if server not in ("vllm", "sglang"):
        raise InputError(f"the server is {server!r}, but must be 'vllm' or 'sglang'")
    ending = f",dtype={dtype}" if dtype else ""
    if block_shape:
        ending += (
            f",block_shape=[{(',' if server == 'vllm' else ', ').join(map(str, block_shape))}]"
        )
    tables: dict[Path, dict[int, dict[str, Any]]] = {}
    for winner in winners:
        _check_for_moe(winner, tokens)
        device = _device_name(winner, server)
        name = f"E={experts},N={intermediate_size},device_name={device}{ending}.json"
        table = tables.setdefault(
            _folder_for(winner, Path(folder), server) / name.replace("/", "_"), {}
        )
        if table.setdefault(winner.sizes[tokens], winner.configuration) != winner.configuration:
            raise InputError(
                f"{winner.model} has several winners for {tokens}={winner.sizes[tokens]}; pass "
                "only those of one layer's sizes, types and hardware class"
            )
    if not tables:
        raise InputError("there are no winners to export")
    texts = {path: _merged(path, table) for path, table in tables.items()}
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}")
        draft.write_text(text)
        draft.replace(path)
    return list(tables)


def _check_for_moe(winner: Winner, tokens: str) -> None:
    if not isinstance(winner.sizes.get(tokens), int):
        known = ", ".join(winner.sizes) or "none"
        raise InputError(f"the winners' key has no number called '{tokens}'; it has {known}")
    if missing := [name for name in MOE_PARAMETERS if name not in winner.configuration]:
        raise InputError(f"a fused MoE's configuration needs {', '.join(missing)}")


def _device_name(winner: Winner, server: str) -> str:
    words = winner.model.split(" ")
    # vLLM has one name for the whole family.
    return "NVIDIA_H200" if server == "vllm" and "H200" in words else "_".join(words)


def _folder_for(winner: Winner, folder: Path, server: str) -> Path:
    if server == "vllm":
        return folder
    versions = dict(each.partition(" ")[::2] for each in winner.versions.split(", "))
    if "triton" not in versions:
        raise InputError(
            "SGLang files its configurations by Triton's version, and these winners have none"
        )
    return folder / "configs" / f"triton_{versions['triton'].replace('.', '_').replace('/', '_')}"


def _merged(path: Path, table: dict[int, dict[str, Any]]) -> str:
    try:
        earlier = json.loads(path.read_bytes()) if path.exists() else {}
        merged = {int(k): v for k, v in earlier.items() if k != "triton_version"} | table
    except (ValueError, AttributeError):
        raise InputError(f"{path} is not a table of configurations; move it away") from None
    return json.dumps({str(count): merged[count] for count in sorted(merged)}, indent=4) + "\n"
