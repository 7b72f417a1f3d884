"""`heyaira journal`."""
