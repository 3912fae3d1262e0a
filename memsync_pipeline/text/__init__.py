"""Work on text alone: cleaning, masking, tokens, language, embeddings and the reader."""

import os

# Before ONNX Runtime is imported, or it stores a device id and reports its use to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
