"""What can become of an image: the values of a store's `status`."""

OK = "ok"
PENDING = "pending"
UNREADABLE = "unreadable"
UNALIGNED = "unaligned"
NO_FACE = "no face"
