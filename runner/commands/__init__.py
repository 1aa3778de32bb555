"""One module per command, with `define(parser)` and `execute(arguments)`, the exit status."""
