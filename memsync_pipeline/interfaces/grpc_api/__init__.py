"""The gRPC API. After a change to memsync.proto, write the stubs again from the repository's root:

python -m grpc_tools.protoc -I . --python_out=. --pyi_out=. --grpc_python_out=. \\
    memsync_pipeline/interfaces/grpc_api/memsync.proto
"""
