"""Whether memory helps, from the evidence on this machine."""
