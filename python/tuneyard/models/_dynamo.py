"""What the back end has to know from TorchDynamo beyond the graph. None of it is public, so each
question may go unanswered."""

import contextlib
import re

import torch
from torch.utils import _pytree as pytree

from tuneyard.models._caches import is_of_a_cache
from tuneyard.models._history import History, history_of


def traced_modules() -> list[torch.nn.Module]:
    """Those that the frame being compiled has used. From here on, it is compiled again when the
    mode of one with parameters changes; TorchDynamo sees to that only where the mode is read."""
    with contextlib.suppress(ImportError, AttributeError):
        from torch._dynamo.guards import GuardBuilder, install_guard
        from torch._dynamo.source import AttrSource
        from torch._dynamo.symbolic_convert import InstructionTranslator

        modules = []
        tracked = InstructionTranslator.current_tx().output.side_effects.id_to_variable
        for variable in tracked.values():
            module = vars(variable).get("value")
            if isinstance(module, torch.nn.Module) and variable.source is not None:
                modules.append(module)
                if module._parameters:
                    mode = AttrSource(variable.source, "training")
                    install_guard(mode.make_guard(GuardBuilder.CONSTANT_MATCH))
        return modules
    return []


def stored_in_caches() -> dict[torch.fx.Node, object]:
    """The results that the frame assigns to a cache's attributes, with the `source_of` each."""
    with contextlib.suppress(ImportError, AttributeError):
        from torch._dynamo.source import AttrSource
        from torch._dynamo.symbolic_convert import InstructionTranslator

        stored: dict[torch.fx.Node, object] = {}
        effects = InstructionTranslator.current_tx().output.side_effects
        for owner, attributes in effects.store_attr_mutations.items():
            is_cache = is_of_a_cache(vars(owner).get("value"))
            for name, variable in attributes.items() if is_cache else ():
                if (proxy := vars(variable).get("proxy")) is not None:
                    stored[proxy.node] = None
                    # An object that the frame has made has a source with no name.
                    with contextlib.suppress(NotImplementedError):
                        stored[proxy.node] = owner.source and AttrSource(owner.source, name).name
        return stored
    return {}


def source_of(placeholder: torch.fx.Node) -> object:
    """Where the frame finds the argument."""
    with contextlib.suppress(KeyError, AttributeError):
        return placeholder.meta["grapharg"].source.name
    return placeholder


def history_of_outputs(graph: torch.fx.Graph) -> History:
    """Of those that are tensors. The guards are on all that decides it."""
    examples = map(_example_of, pytree.tree_leaves(graph.output_node().args))
    return history_of([each for each in examples if isinstance(each, torch.Tensor)])


def why_not_recomputable(graph: torch.fx.Graph) -> str:
    """Empty if running the graph again in the backward pass gives the gradients of a call."""
    recorded = [
        node for node in graph.nodes if getattr(_example_of(node), "grad_fn", None) is not None
    ]
    if not torch.is_grad_enabled():
        is_on = any(
            node.target is torch._C._set_grad_enabled and node.args[0] for node in graph.nodes
        )
        return "it turns gradients on" if is_on and recorded else ""
    if recorded and any(
        isinstance(node.target, torch._ops.HigherOrderOperator) or node.target == "register_hook"
        for node in graph.nodes
    ):
        return "its gradients pass through a higher-order operator, such as an autograd.Function"
    arguments = (node for node in recorded if node.op == "placeholder")
    if any(not node.meta["grapharg"].example.requires_grad for node in arguments):
        return "it stores a tensor that requires a gradient"
    return ""


def _example_of(node: object) -> object:
    """A fake, in the state that the end of the graph has left it in."""
    return node.meta.get("example_value") if isinstance(node, torch.fx.Node) else None


def is_recompiling() -> bool:
    """Whether the frame has been compiled before, as for another size."""
    with contextlib.suppress(AttributeError):
        current = torch._guards.CompileContext.current_compile_id()
        return current is not None and bool(current.frame_compile_id)
    return False


def module_path(node: torch.fx.Node) -> str:
    """As "layers.0" for "L['self']._modules['layers'][0]"."""
    sources = [source for source, _ in node.meta.get("nn_module_stack", {}).values()]
    source = sources[-1].replace("L['function'].__self__", "L['self']") if sources else ""
    words = re.findall(r"\w+", source)[2:]
    return ".".join(word for word in words if word != "_modules")
