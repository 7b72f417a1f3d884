"""What all tools share: arguments, scope and errors."""
