"""Any other instrumented program."""
