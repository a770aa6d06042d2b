"""One module a command, each with a function `command`. They import their work lazily, to start fast."""
