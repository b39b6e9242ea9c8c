"""A model as ONNX graphs: tracing it, quantising it, and running the result."""
