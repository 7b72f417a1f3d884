"""What the suites and tests run on: servers, processes and outside programs."""
