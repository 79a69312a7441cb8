"""A folder of plain images, and a table that says what is in each."""

from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

from PIL import ExifTags, Image

from atia_core.classes import class_called
from atia_core.errors import InputError
from atia_core.limits import check_image_size
from atia_core.tables import Row, printable, read_table
from atia_labeler.examples import Example, Wanted

TAGS_CSV = "tags.csv"
MOST_COUNT = 300
MOST_IMAGES = 200_000
_ON_ITS_SIDE = (5, 6, 7, 8)  # EXIF orientations.


def read_tags(folder: Path) -> list[Example]:
    """A count is the least that are in view. An image holds none of a class that it is not tagged with."""
    counts: dict[Path, dict[str, int]] = defaultdict(dict)
    sizes: dict[Path, tuple[int, int]] = {}
    for row in read_table(folder / TAGS_CSV, ["image", "class"]):
        image = folder / row.text("image").replace("\\", "/")
        sizes[image] = sizes.get(image) or _size(image, row)
        typed = printable(normalize("NFKC", row.optional_text("class") or ""))
        own, name = counts[image], class_called(typed.lower().rstrip("."))
        count = 1 if row.optional_number("count") is None else row.integer("count")
        if not 0 <= count <= MOST_COUNT:
            raise row.error(f"`count` is {count}, but must be from 0 to {MOST_COUNT}")
        if any(mark in name for mark in ",;|"):
            raise row.error("`class` holds several tags; give each a row of its own")
        if name and own.setdefault(name, count) != count:
            raise row.error(f"this image has an earlier row for `{name}`, with another count; keep one")
        if len(counts) > MOST_IMAGES:
            raise InputError(f"{folder / TAGS_CSV} lists over {MOST_IMAGES:,} images; choose fewer")
    return [
        Example(
            image,
            sizes[image],
            wanted=tuple(Wanted(name) for name, count in sorted(own.items()) for _ in range(count)),
            scene=str(image.parent),
            by_exif=True,
        )
        for image, own in sorted(counts.items())
    ]


def _size(image: Path, row: Row) -> tuple[int, int]:
    try:
        with Image.open(image) as opened:
            width, height = opened.size
            turned = opened.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE
        check_image_size(width, height)
    except InputError as error:
        raise row.error(str(error)) from None
    except FileNotFoundError:
        raise row.error(f"there is no {image}; paths start from the table's folder") from None
    except (OSError, ImportError, Image.DecompressionBombError):
        raise row.error(f"{image} is not an image that can be read") from None
    return (height, width) if turned else (width, height)
