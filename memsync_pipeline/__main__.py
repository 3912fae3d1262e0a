from memsync_pipeline.interfaces.cli import main

main()
