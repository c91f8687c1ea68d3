"""Importing PyTorch modules, by way of ONNX in memory."""
