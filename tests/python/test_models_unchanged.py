"""The proof that stands in for a walk of the guards fails whenever one of them could."""

import collections
import gc
import sys
import types
import weakref

import pytest
import torch
from test_models_common import in_library, mlp
from torch import nn

import tuneyard as tt
from tuneyard.models._unchanged import Unchanged, Unprovable

CAN_HOLD = sys.version_info < (3, 13)


def make():
    outside = [1]

    class Base:
        shared = 1

    class Thing(Base):
        computed = property(lambda _: outside[0])

    class Slotted:
        __slots__ = ("slot",)

    def function(a=1):
        return outside

    it = Thing()
    it.own, it.items, it.table, it.members = 1, [1, [2]], {"a": 1}, {1}
    it.ordered, it.slotted = collections.OrderedDict(a=1, b=2), Slotted()
    it.function, it.outside, it.module, it.slotted.slot = function, outside, nn.ReLU(), 1
    it.script = types.ModuleType("__main__")
    it.script.scale = 1
    return it


@pytest.mark.parametrize(
    ("kind", "path", "change"),
    [
        ("CONSTANT_MATCH", "it.own", "it.own = 2"),
        ("CONSTANT_MATCH", "it.own", "it.__dict__ = {'own': 2}"),
        ("CONSTANT_MATCH", "it.shared", "it.shared = 2"),
        ("CONSTANT_MATCH", "it.shared", "type(it).__base__.shared = 2"),
        ("CONSTANT_MATCH", "it.computed", "it.outside[0] = 2"),
        ("CONSTANT_MATCH", "it.slotted.slot", "it.slotted.slot = 2"),
        ("CONSTANT_MATCH", "it.table['a']", "it.table['a'] = 2"),
        ("CONSTANT_MATCH", "it.script.scale", "it.script.scale = 2"),
        ("CONSTANT_MATCH", "it.function.__defaults__[0]", "it.function.__defaults__ = (2,)"),
        ("EQUALS_MATCH", "it.items", "it.items[1][0] = 3"),
        ("SEQUENCE_LENGTH", "it.items", "it.items.extend(range(99))"),
        ("SET_CONTAINS", "it.members", "it.members.add(2)"),
        ("EQUALS_MATCH", "list(dict.keys(it.table))[0]", "it.table.clear()"),
        ("DICT_KEYS_MATCH", "it.ordered", "it.ordered.move_to_end('a')"),
        ("TYPE_MATCH", "it", "it.__class__ = type(it).__base__"),
        ("ID_MATCH", "dict(type(it).__dict__)['computed']", "type(it).computed = 2"),
        ("HASATTR", "hasattr(it.module, 'b')", "it.module.register_buffer('b', None)"),
        (
            "ID_MATCH",
            "it.function.__closure__[0].cell_contents",
            "it.function.__closure__[0].cell_contents = []",
        ),
    ],
)
def test_it_holds_until_something_on_the_path_changes(kind, path, change):
    it = make()
    proof = Unchanged([(kind, path)], {"it": it})
    it.script.turn = 1
    assert proof.holds() == CAN_HOLD
    exec(change, {"it": it})
    assert not proof.holds()


@pytest.mark.parametrize("kind", ["WEAKREF_ALIVE", "EQUALS_MATCH", "SEQUENCE_LENGTH"])
def test_there_is_none_for_what_python_does_not_count(kind):
    with pytest.raises(Unprovable):
        Unchanged([(kind, "it")], {"it": collections.deque()})


@torch.no_grad()
def test_a_model_has_one_again_after_a_change_that_makes_no_difference():
    model, x = mlp(), torch.randn(2, 8)
    compiled = tt.compile(model, (x,), in_library())
    model.note = 1
    (variant,) = compiled._plans.values()
    for _ in range(6):
        compiled(x)
    assert not CAN_HOLD or variant._proof.holds()
    handle = nn.modules.module.register_module_forward_hook(
        lambda module, _x, y: y + 1 if module is model else y
    )
    with handle, pytest.raises(tt.InputError, match="global hooks"):
        compiled(x)


def test_it_does_not_keep_an_object_that_has_it_alive():
    proof = Unchanged([("ID_MATCH", "it.items")], {"it": (it := make())})
    it.items.append(proof)
    alive = weakref.ref(it)
    del it, proof
    gc.collect()
    assert alive() is None
