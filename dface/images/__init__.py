"""From a folder or manifest to aligned grey canvases: listing, decoding and alignment."""
