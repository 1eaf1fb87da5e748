"""The options that several commands share."""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

from typer import Option

from dface.errors import SettingError
from dface.recipe import LIST_KEYS, PRESETS, AlignmentName, WhichFaces, refuse_unknown
lazy from dface.pipeline.cluster import connect

_RECIPE, _WORK = "Recipe", "Where the work runs"
ALIGN_HELP = (
    "detect: any photos. crop: each image is a face crop. lfw: images in LFW's 250×250 frame. "
    "eyes: positions from a manifest."
)

Align = Annotated[AlignmentName, Option(help=ALIGN_HELP, case_sensitive=False)]
Which = Annotated[
    WhichFaces | None,
    Option("--faces", help="Of each photo, with detect.", show_default="all", case_sensitive=False),
]
Detector = Annotated[
    str | None, Option(metavar="FILE", help="A copy of YuNet.", show_default="DFACE_DETECTOR, or downloaded once")
]
Prune = Annotated[bool, Option("--prune", help="Drop the faces whose images are gone, even if most are.")]
Refit = Annotated[bool, Option("--refit", help="Replace the model, rather than keep it as the gallery changes.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only estimate the time, memory and storage.")]
ChunkSize = Annotated[int | None, Option(help="Faces in one task and one file.", rich_help_panel=_WORK)]
Raw = Annotated[bool, Option("--raw", help="Keep the histograms too: 459 kB a view with the paper's recipe.")]
Bits = Annotated[int, Option(help="Of each stored number of a descriptor: 32, or 8 for a quarter of the size.")]
KeepWork = Annotated[bool, Option("--keep-work", help="Keep MODEL.work, with the patches and histograms.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object to standard output.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]

Preset = Annotated[str | None, Option(help=f"{', '.join(PRESETS)}.", show_default="paper", rich_help_panel=_RECIPE)]
RecipeFile = Annotated[str | None, Option(metavar="FILE.toml", help="Settings.", rich_help_panel=_RECIPE)]
Seed = Annotated[int | None, Option(help="Of every random choice.", show_default="0", rich_help_panel=_RECIPE)]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="One setting, such as words=1024. Repeat it.",
        rich_help_panel=_RECIPE,
    ),
]
From = Annotated[
    str | None,
    Option("--from", metavar="MODEL", help="Keep its filters and codebooks.", rich_help_panel=_RECIPE),
]

Workers = Annotated[int | None, Option(help="Cores to use here.", show_default="all", rich_help_panel=_WORK)]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster.", rich_help_panel=_WORK)]
SchedulerFile = Annotated[str | None, Option(metavar="FILE", help="Of a Dask cluster.", rich_help_panel=_WORK)]


def parse_settings(assignments: list[str] | None, seed: int | None, *, sweeps: bool = False) -> dict[str, Any]:
    """Values stay text, which the recipe converts. Commas part the values of a list or a sweep."""
    settings: dict[str, Any] = {}
    for assignment in assignments or []:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise SettingError(f"--set takes KEY=VALUE, not {assignment!r}")
        refuse_unknown([key])
        values = [part.strip() for part in value.split(",")]
        if len(values) > 1 and not sweeps and key not in LIST_KEYS:
            raise SettingError(f"{key}={value} has several values, which only 'dface evaluate' takes")
        settings[key] = values if len(values) > 1 or key in LIST_KEYS else value
    return settings | ({} if seed is None else {"seed": seed})


def cluster(workers: int | None, address: str | None, file: str | None) -> AbstractContextManager[None]:
    if sum(choice is not None for choice in (workers, address, file)) > 1:
        raise SettingError("give only one of --workers, --scheduler and --scheduler-file")
    if address is None and file is None:
        return nullcontext()
    return connect(address, file)
