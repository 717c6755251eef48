"""The hidden states of pretrained speech encoders, as features. They run on ONNX Runtime."""
