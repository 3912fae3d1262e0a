"""Work on text alone: cleaning, masking, tokens, language, embeddings and the reader."""
