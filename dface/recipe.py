"""One frozen, validated description of a descriptor, with the presets."""

# (rows, columns) of the paper's window, and of the canvas that is stored around it with the same centre.
WINDOW = (150, 81)
CANVAS = (180, 145)
# The LFW-a frame, and the (row, column) in it of the canvas's first pixel.
LFW_FRAME = (250, 250)
CANVAS_CORNER = (35, 53)
