"""The key-value caches of Hugging Face's transformers, among a model's arguments and results."""

import sys
from typing import Any

from torch.utils import _pytree as pytree

from tuneyard.errors import InputError


def has_cache(call: tuple[tuple[Any, ...], Any]) -> bool:
    """Among the arguments themselves."""
    kinds = _cache_types()
    return bool(kinds) and any(isinstance(x, kinds) for x in (*call[0], *call[1].values()))


def is_of_a_cache(owner: object) -> bool:
    """Whether it is one, or a layer of one."""
    return isinstance(owner, _cache_types())


def opened(leaf: Any) -> Any:
    """A cache as a container, which pytree takes apart and puts together as the cache again."""
    kinds = _cache_types()
    if isinstance(leaf, kinds):
        return _Opened(type(leaf), pytree.tree_map(opened, vars(leaf)))
    return _Opened(leaf, None) if isinstance(leaf, type) and issubclass(leaf, kinds) else leaf


def _cache_types() -> tuple[type, ...]:
    module = sys.modules.get("transformers.cache_utils")
    if module is None:
        return ()
    return tuple(
        vars(module)[name] for name in ("Cache", "CacheLayerMixin") if name in vars(module)
    )


class _Opened:
    def __init__(self, kind: type, attributes: dict[str, Any] | None) -> None:
        """With no attributes, it stands for the class."""
        self.kind, self.attributes = kind, attributes


def _flatten(it: _Opened) -> tuple[list[Any], Any]:
    return [it.attributes], (it.kind.__module__, it.kind.__qualname__)


def _close(children: Any, context: Any) -> Any:
    (attributes,), (module, name) = children, context
    kind: Any = getattr(sys.modules.get(module), name, None)
    if not (isinstance(kind, type) and issubclass(kind, _cache_types())):
        raise InputError(f"the model returns a {module}.{name}; import that before calling it")
    if attributes is None:
        return kind
    made = object.__new__(kind)
    vars(made).update(attributes)
    return made


pytree.register_pytree_node(_Opened, _flatten, _close, serialized_type_name="tuneyard.Cache")
