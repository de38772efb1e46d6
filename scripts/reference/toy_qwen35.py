"""What the toy Qwen3.5 needs beyond the other toys. It takes transformers 5."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
import transformers as hf

THOUGHT_TOKENS = ["<think>", "</think>"]
# As from 4B up, a thought is opened unless it is switched off.
THINKING_SWITCH = (
    "{% if add_generation_prompt %}{{ '<think>\\n' }}"
    "{% if enable_thinking is false %}{{ '\\n</think>\\n\\n' }}{% endif %}{% endif %}"
)


def build_qwen35(moe: bool, text: dict[str, Any], vision: dict[str, Any], ids: dict[str, int]) -> hf.PreTrainedModel:
    rope = dict(rope_type="default", rope_theta=10000.0, mrope_section=[3, 3, 2], partial_rotary_factor=0.5)
    # Two layers of full attention, where the real pattern would give four layers only one, and that the last.
    own = dict(
        vocab_size=512, hidden_size=64, num_hidden_layers=4, layer_types=["linear_attention", "full_attention"] * 2,
        num_attention_heads=4, num_key_value_heads=2, head_dim=32, rope_parameters=rope, initializer_range=0.06,
        linear_num_key_heads=4, linear_num_value_heads=12, linear_key_head_dim=16, linear_value_head_dim=8,
        tie_word_embeddings=not moe, eos_token_id=ids.pop("end"))
    if moe:
        own |= dict(num_experts=8, num_experts_per_tok=2, moe_intermediate_size=24, shared_expert_intermediate_size=192)
        kind, config = hf.Qwen3_5MoeForConditionalGeneration, hf.Qwen3_5MoeConfig
    else:
        own |= dict(intermediate_size=192)
        kind, config = hf.Qwen3_5ForConditionalGeneration, hf.Qwen3_5Config
    own |= text
    return kind(config(text_config=own, vision_config=dict(num_position_embeddings=64) | vision,
                       tie_word_embeddings=own["tie_word_embeddings"], **ids))


def branch_after_prompt(model: hf.PreTrainedModel, branches: int, length: int) -> None:
    """A mask keeps the branches of a training row apart in attention, but not in a recurrence. This does."""
    for layer in model.model.language_model.layers:
        if hasattr(layer, "linear_attn"):
            layer.linear_attn.forward = partial(_branching_forward, layer.linear_attn, branches, length)


def _branching_forward(layer: torch.nn.Module, branches: int, length: int, hidden_states: torch.Tensor,
                       **_: object) -> torch.Tensor:
    rows, total, width = hidden_states.shape
    prompt, tails = hidden_states.split([total - branches * length, branches * length], 1)
    head, inputs, state = _advance(layer, prompt, torch.zeros(rows, 3, layer.conv_dim), None)
    forked = (part.repeat_interleave(branches, 0) for part in (inputs, state))
    tail, _, _ = _advance(layer, tails.reshape(-1, length, width), *forked)
    return torch.cat([head, tail.view(rows, -1, width)], 1)


def _advance(layer: torch.nn.Module, hidden: torch.Tensor, earlier: torch.Tensor,
             state: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    from transformers.models.qwen3_5.modeling_qwen3_5 import torch_chunk_gated_delta_rule

    inputs = torch.cat([earlier, layer.in_proj_qkv(hidden)], 1)
    taps = layer.conv1d.weight[:, 0].unbind(1)
    mixed = F.silu(sum(inputs[:, at : at + hidden.shape[1]] * tap for at, tap in enumerate(taps)))
    query, key, value = mixed.split([layer.key_dim, layer.key_dim, layer.value_dim], -1)
    decay = -layer.A_log.exp() * F.softplus(layer.in_proj_a(hidden) + layer.dt_bias)
    output, state = torch_chunk_gated_delta_rule(
        query.unflatten(-1, (layer.num_k_heads, -1)), key.unflatten(-1, (layer.num_k_heads, -1)),
        value.unflatten(-1, (layer.num_v_heads, -1)), decay, layer.in_proj_b(hidden).sigmoid(), chunk_size=16,
        initial_state=state, output_final_state=True, use_qk_l2norm_in_kernel=True)
    return layer.out_proj(layer.norm(output, layer.in_proj_z(hidden).view_as(output)).flatten(2)), inputs[:, -3:], state


@torch.no_grad()
def start_from(model: hf.PreTrainedModel, folder: str) -> None:
    """Takes a Qwen3-VL toy's vision tower, or all of the dense Qwen3.5 toy, whose MLP becomes the shared expert."""
    known = hf.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32).state_dict()
    whole = any("linear_attn" in name for name in known)
    for name, weight in model.named_parameters():
        source = name.replace("shared_expert.", "")
        if source in known and (whole or "visual" in name):
            weight.copy_(known[source] * (2 if "shared_expert.down" in name else 1))  # its gate starts at a half
        elif name.endswith("A_log"):  # slow decays too, so that an answer depends on the prefix's state
            weight.copy_(torch.linspace(-6, 0, len(weight)))
