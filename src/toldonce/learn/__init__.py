"""From conversations to episodes, corrections, failures and lessons."""
