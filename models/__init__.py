"""The networks, their ONNX runners and the shipped weights."""
