"""Attention whose heads share keys and values. With a mask, transformers copies those for each
head, and so the whole cache for each token."""

from tuneyard.models._operators import Json


def read_shared_heads_in_place(graph: Json) -> None:
    """The copies are left with no reader. On a GPU, LibTorch's fast kernels need them."""
    values = graph["values"]
    copied = {
        node["outputs"][0]: node["arguments"]["self"]["value"]
        for node in graph["nodes"]
        if node["op"] == "aten::clone"
    }
    for node in graph["nodes"]:
        if node["op"] != "aten::scaled_dot_product_attention":
            continue
        arguments = node["arguments"]
        query, key, value = (values[arguments[x]["value"]] for x in ("query", "key", "value"))
        shared = [_before_repeating(each, values, copied) for each in (key, value)]
        if not (shared[0] and shared[1] and shared[0]["shape"][:2] == shared[1]["shape"][:2]):
            continue
        if (
            query["device"] == "cpu"
            and len(query["shape"]) == 4
            and query["shape"][:2] == key["shape"][:2]
        ):
            arguments |= {
                "key": {"value": len(values)},
                "value": {"value": len(values) + 1},
                "enable_gqa": True,
            }
            values += shared


def _before_repeating(view: Json, values: list[Json], copied: dict[int, int]) -> Json | None:
    """If `view` is `x[:, :, None].expand(-1, -1, n, -1, -1).flatten(1, 2)`, a view that is `x`."""
    if view["kind"] != "view" or view["base"] not in copied or view.get("offset", 0) != 0:
        return None
    copy, source = values[view["base"]], values[copied[view["base"]]]
    if len(copy["shape"]) != 5 or source["kind"] != "view" or source["strides"][2] != 0:
        return None
    batch, heads, repeats, *rest = copy["shape"]
    if not (
        type(heads) is type(repeats) is int and view["shape"] == [batch, heads * repeats, *rest]
    ):
        return None
    # A root has no gaps, so these being equal leaves its two axes of heads no other place.
    kept = [1, 2, 3] if batch == 1 else [0, 1, 2, 3]
    if repeats == 1 or any(view["strides"][i] != copy["strides"][i + (i > 0)] for i in kept):
        return None
    shape, strides = ([*source[x][:2], *source[x][3:]] for x in ("shape", "strides"))
    return source | {"shape": shape, "strides": strides}
