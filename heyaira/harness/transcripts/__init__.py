"""Reading a harness's own record of a thread."""
