"""What the back end has to know from TorchDynamo beyond the graph. None of it is public, so each
question may go unanswered."""

import contextlib
import re

import torch


def traced_modules() -> list[torch.nn.Module] | None:
    """Those that the frame being compiled has used. From here on, it is compiled again when the
    mode of one changes; TorchDynamo itself sees to that only where the mode is read."""
    with contextlib.suppress(ImportError, AttributeError):
        from torch._dynamo.guards import GuardBuilder, install_guard
        from torch._dynamo.source import AttrSource
        from torch._dynamo.symbolic_convert import InstructionTranslator

        modules = []
        tracked = InstructionTranslator.current_tx().output.side_effects.id_to_variable
        for variable in tracked.values():
            module = vars(variable).get("value")
            if isinstance(module, torch.nn.Module) and variable.source is not None:
                mode = AttrSource(variable.source, "training")
                install_guard(mode.make_guard(GuardBuilder.CONSTANT_MATCH))
                modules.append(module)
        return modules
    return None


def is_recompiling() -> bool:
    """Whether the frame has been compiled before, as for another size."""
    with contextlib.suppress(AttributeError):
        current = torch._guards.CompileContext.current_compile_id()
        return current is not None and bool(current.frame_compile_id)
    return False


def module_path(node: torch.fx.Node) -> str:
    """As "layers.0" for "L['self']._modules['layers'][0]"."""
    sources = [source for source, _ in node.meta.get("nn_module_stack", {}).values()]
    words = re.findall(r"\w+", sources[-1])[2:] if sources else []
    return ".".join(word for word in words if word != "_modules")
