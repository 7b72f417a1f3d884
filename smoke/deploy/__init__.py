"""The deployment, the protocol and the login, checked from outside."""
