"""ONNX and TensorFlow, in and out. Their quirks stay here, and each library loads on first use."""
