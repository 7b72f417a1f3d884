"""Pure logic shared by the server and the journal. No I/O."""
