"""One person's machines: pairing them, and keeping their memories the same through a carrier that can read nothing."""
