"""Text generation and transcription, against ONNX Runtime and llama.cpp."""
