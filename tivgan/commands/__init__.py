"""One file a command. Each imports torch only once its arguments are parsed, so `--help` is quick."""
