"""Three threads that share nothing but HeyAira and Git. See docs/experiment.md."""
