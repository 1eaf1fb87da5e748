"""Face descriptors learnt without labels from your own gallery."""
