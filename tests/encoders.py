"""Tiny random checkpoints of each family of encoders, made by `transformers`."""

from functools import cache

import pytest

_WAV2VEC2 = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_hidden_layers": 3,
    "conv_dim": (16,) * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}
_LARGE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
_WHISPER = {
    "d_model": 64,
    "encoder_ffn_dim": 64,
    "encoder_attention_heads": 4,
    "encoder_layers": 3,
    "decoder_layers": 1,
    "decoder_attention_heads": 4,
    "decoder_ffn_dim": 8,
    "vocab_size": 8,
    "max_target_positions": 4,
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0),
}
_BUCKETS = {"num_buckets": 16, "max_bucket_distance": 30}
FAMILIES = {
    "whisper": ("WhisperForConditionalGeneration", _WHISPER),
    "whisper-v3": ("WhisperModel", _WHISPER | {"num_mel_bins": 128}),
    "wav2vec2": ("Wav2Vec2ForCTC", _WAV2VEC2),
    "xls-r": ("Wav2Vec2ForPreTraining", _WAV2VEC2 | _LARGE),
    "mms": ("Wav2Vec2ForCTC", _WAV2VEC2 | _LARGE | {"adapter_attn_dim": 4}),
    "hubert": ("HubertModel", _WAV2VEC2),
    "distilhubert": (
        "HubertModel",
        _WAV2VEC2 | {"feat_proj_layer_norm": False, "num_conv_pos_embeddings": 15},
    ),
    "wavlm": ("WavLMModel", _WAV2VEC2 | _BUCKETS),
    "wavlm-large": ("WavLMForCTC", _WAV2VEC2 | _LARGE | _BUCKETS),
}


@cache
def random_model(family, shake=0.2, **changes):
    """No gain is 1 and no bias 0, so that each array shows in the output."""
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    name, settings = FAMILIES[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**settings | changes)).eval()
    for weights in model.parameters():
        weights.data += shake * torch.randn_like(weights)
    return model
