"""The figures of Ylioinas, Kannala, Hadid and Pietikäinen (CVPR Workshops 2015), Tables 1 to 5."""

# View 1, hard coding, raw: 256, 512, 1,024, 2,048 and 4,096 words.
TABLE_1 = {
    "pixels": ("pixels", [0.8157, 0.8237, 0.8325, 0.8397, 0.8463]),
    "natural": ("ICA-16, natural images", [0.8305, 0.8384, 0.8503, 0.8539, 0.8611]),
    "ica": ("ICA-16", [0.8291, 0.8398, 0.8513, 0.8600, 0.8699]),
    "rica32": ("RICA-32", [0.8266, 0.8428, 0.8522, 0.8618, 0.8662]),
    "rica48": ("RICA-48", [0.8272, 0.8416, 0.8507, 0.8612, 0.8676]),
}

# View 2: raw, WPCA-400, and both again flip-free.
TABLE_2 = {
    ("ica", "hard"): [0.8650, 0.8912, 0.8858, 0.9097],
    ("ica", "soft"): [0.8469, 0.9173, 0.8630, 0.9359],
    ("ica", "fasa"): [0.8251, 0.9088, 0.8412, 0.9251],
    ("rica", "hard"): [0.8693, 0.8912, 0.8906, 0.9095],
    ("rica", "soft"): [0.8372, 0.9189, 0.8513, 0.9368],
    ("rica", "fasa"): [0.8047, 0.9133, 0.8135, 0.9299],
    ("highdimlbp", "hard"): [0.7947, 0.9292],
    ("le", "hard"): [0.8064, 0.8905],
    ("lbp", "hard"): [0.7782, 0.8819],
}

# View 2: 400, 900 and 3,000 components, and all three again flip-free.
TABLE_3 = {
    ("rica", "soft"): [0.9189, 0.9259, 0.9263, 0.9368, 0.9425, 0.9462],
    ("10k", "soft"): [0.9189, 0.9264, 0.9325, 0.9372, 0.9436, 0.9480],
    ("highdimlbp", "hard"): [0.9292, 0.9338, 0.9350],
}

# BLUFR's verification rate at FAR 0.1% and 1%, and both again flip-free.
TABLE_4 = {
    ("ica", "hard"): [0.2571, 0.5313, 0.2895, 0.5521],
    ("ica", "soft"): [0.3843, 0.6469, 0.4133, 0.6609],
    ("ica", "fasa"): [0.3393, 0.6086, 0.3702, 0.6272],
    ("rica", "hard"): [0.2555, 0.5270, 0.2906, 0.5523],
    ("rica", "soft"): [0.3919, 0.6444, 0.4234, 0.6641],
    ("rica", "fasa"): [0.3529, 0.6130, 0.3839, 0.6332],
    ("highdimlbp", "hard"): [0.4166, 0.6585],
    ("le", "hard"): [0.2331, 0.4660],
    ("lbp", "hard"): [0.1418, 0.3139],
}

# BLUFR's detection and identification rate at FAR 1% and 10%, and both again flip-free.
TABLE_5 = {
    ("ica", "hard"): [0.0546, 0.1845, 0.0510, 0.2018],
    ("ica", "soft"): [0.1308, 0.2865, 0.1515, 0.3023],
    ("ica", "fasa"): [0.1108, 0.2486, 0.1073, 0.2690],
    ("rica", "hard"): [0.0556, 0.1843, 0.0541, 0.2034],
    ("rica", "soft"): [0.1514, 0.2899, 0.1622, 0.3337],
    ("rica", "fasa"): [0.1193, 0.2574, 0.1210, 0.2739],
    ("highdimlbp", "hard"): [0.1807, 0.3263],
    ("le", "hard"): [0.1126, 0.2073],
    ("lbp", "hard"): [0.0882, 0.1661],
}
