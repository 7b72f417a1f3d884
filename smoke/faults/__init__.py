"""What survives kills, full disks and large input."""
