"""Match a tenant's memories against its standing questions. See docs/trackers.md for the method.

Each tracker scores the tenant's first `SAMPLE` memories with the reader's embedding, and of the later ones those that
pass a gate on the static embedding. The vectors are kept, so fitting the matcher again reads no text.
"""
