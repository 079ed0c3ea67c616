from groundlens_ops.cli import main

main(prog_name="groundlens-ops")
