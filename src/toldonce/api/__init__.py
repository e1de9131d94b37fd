"""The registry of operations, and the ways to run one: here, in the daemon, or as an agent's tool."""
