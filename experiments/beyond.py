"""The tables and the plot of docs/results.md on the presets that go past the paper."""

from pathlib import Path
from typing import Any

from experiments.catalogue import OTHER_PRESETS
from experiments.figures import draw_speeds
from experiments.galleries import HAND_SET
from experiments.running import read
from experiments.tables import decimal, figure, table

_PAPER = {"components": 900, "flip": True}
_BEST = {"ridge": 2, "self_training": 3, "components": "auto"}
_PARTS: list[tuple[str, str, dict[str, Any]]] = [
    ("`paper`", "view1", _PAPER),
    ("residual coding of 16 whitened dimensions, stride 2, 1,000 components", "parts-1", {}),
    ("+ a wider window, and mirror images averaged before the projection", "parts-2", {}),
    ("+ position", "parts-3", {}),
    ("+ two sizes of patch", "parts-4", {}),
    ("+ straightening", "view1-best", {"ridge": 0, "self_training": 0, "components": 1000}),
    ("+ ridge", "view1-best", {"ridge": 2, "self_training": 0, "components": 1000}),
    ("+ self-training: `best`", "view1-best", _BEST),
    ("`fast`", "view1-fast", {}),
]
_VIEW_1 = {"AUC, 1,000 pairs": "auc", "AUC, all pairs": "all_pairs_auc", "TAR at FAR 0.1%": "all_pairs_tar"}
_GALLERIES = {"orl": "ORL", "famous": "LFW's 20 most photographed", "test": "View 1's test people"}


def _itself(name: str) -> list[str]:
    results = read(f"itself-{name}").set_index("components")
    auto, by_hand = results.loc["auto"], results.drop("auto")["all_pairs_auc"]
    return [
        _GALLERIES[name],
        *(f"{auto[count]:,}" for count in ("faces", "people", "width")),
        decimal(auto["all_pairs_auc"]),
        f"{decimal(by_hand.max())} with {by_hand.idxmax():,}",
    ]


def _with_and_without(name: str, **settings: Any) -> list[str]:
    return [
        figure(name, "all_pairs_auc", self_training=rounds, components=components, **settings)
        for rounds, components in [(0, 1000), (3, "auto")]
    ]


def _speeds(docs: Path) -> str:
    sources = {"paper": ("view1", _PAPER), "faiss": ("view1", _PAPER), "best": ("view1-best", _BEST)}
    sources |= {preset: (f"view1-{preset}", {}) for preset in OTHER_PRESETS}
    accuracy = {preset: float(figure(name, "all_pairs_auc", **own)) for preset, (name, own) in sources.items()}
    draw_speeds(accuracy, docs / "figures/speeds.png")
    return "![View 1 AUC against faces a second, for every preset](figures/speeds.png)"


def parts(docs: Path) -> dict[str, str]:
    rates = {"VR at 0.1%": "vr.0.001", "VR at 1%": "vr.0.01", "DIR at 1%": "dir.0.01", "DIR at 10%": "dir.0.1"}
    runs = {
        "in their folders": ("folders", 32),
        "renamed, in one folder": ("shuffled", 32),
        "the same, in 8 bits": ("shuffled", 8),
    }
    return {
        "headlines": table(
            ["preset", "View 2 AUC", *(f"BLUFR {rate}" for rate in rates)],
            [
                [f"`{preset}`", figure(f"view2-{name}", **view_2)]
                + ["" if blufr is None else figure(f"blufr-{name}", rate, **blufr) for rate in rates.values()]
                for preset, name, view_2, blufr in [
                    ("paper", "rica", _PAPER | {"coding": "soft"}, {"coding": "soft", "flip": True}),
                    ("best", "best", {}, {}),
                    ("fast", "fast", {}, None),
                ]
            ],
        ),
        "parts": table(
            ["", *_VIEW_1],
            [[label, *(figure(name, metric, **own) for metric in _VIEW_1.values())] for label, name, own in _PARTS],
        ),
        "speeds": _speeds(docs),
        "recurring": table(
            ["fitted on", "without self-training", "with"],
            [
                ["all 9,525 training faces", *_with_and_without("view1-best", ridge=2)],
                ["a sample of a fifth of them", *_with_and_without("view1-fifth")],
                ["one face of each training person", *_with_and_without("singles")],
            ],
        ),
        "hand_set": ", ".join(f"{count:,}" for count in HAND_SET),
        "itself": table(
            ["gallery", "faces", "people", "components chosen", "AUC", "best AUC by hand"], map(_itself, _GALLERIES)
        ),
        "runs": table(
            ["files", "AUC", "`group`: precision", "recall"],
            [
                [
                    label,
                    *(
                        figure("runs", key, layout=layout, bits=bits)
                        for key in ("all_pairs_auc", "precision", "recall")
                    ),
                ]
                for label, (layout, bits) in runs.items()
            ],
        ),
    }
