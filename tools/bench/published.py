"""The benchmark's models, with their published weights, and inputs for them."""

from typing import Any

import torch
from torch import nn

TOKENS = 128
RESNET, DISTILBERT = "timm/resnet18.a1_in1k", "distilbert/distilbert-base-uncased"

Loaded = tuple[nn.Module, dict[str, Any]]


def pretrained(kind: str, name: str) -> Any:
    """`kind` is a class of transformers'."""
    import transformers

    # Eager is to be PyTorch's own operators, not kernels from the hub.
    return getattr(transformers, kind).from_pretrained(name, use_kernels=False)


def mlp(_name: str) -> Loaded:
    model = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512))
    return model, {"input": torch.randn(16, 512)}


def from_timm(name: str) -> Loaded:
    import timm

    return timm.create_model(f"hf_hub:{name}", pretrained=True), {"x": torch.randn(1, 3, 224, 224)}


def bert(name: str) -> Loaded:
    model = pretrained("AutoModel", name)
    ids = torch.randint(model.config.vocab_size, (1, TOKENS))
    return model, {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def gpt(name: str) -> Loaded:
    model = pretrained("AutoModelForCausalLM", name)
    ids = torch.randint(model.config.vocab_size, (1, TOKENS))
    return model, {"input_ids": ids, "use_cache": False}


def vit(name: str) -> Loaded:
    model = pretrained("AutoModelForImageClassification", name)
    return model, {"pixel_values": torch.randn(1, 3, 224, 224)}


def whisper_encoder(name: str) -> Loaded:
    return pretrained("AutoModel", name).encoder, {"input_features": torch.randn(1, 80, 3000)}


MODELS = {
    "mlp": mlp,
    RESNET: from_timm,
    "timm/mobilenetv3_large_100.ra_in1k": from_timm,
    DISTILBERT: bert,
    "distilbert/distilgpt2": gpt,
    "google/vit-base-patch16-224": vit,
    "openai/whisper-tiny": whisper_encoder,
}


def load(name: str) -> Loaded:
    torch.manual_seed(0)
    model, inputs = MODELS[name](name)
    return model.eval(), inputs
