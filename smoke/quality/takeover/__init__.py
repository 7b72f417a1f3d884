"""The takeover benchmark. It imports none of the product's readers, so it can disagree."""
