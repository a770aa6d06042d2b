"""What the trials of `gpudoctor verify` showed."""
