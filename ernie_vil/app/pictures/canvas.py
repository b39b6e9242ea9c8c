"""Rectangles, text and photos on a sheet, which is saved as SVG or as pixels."""

import base64
import io
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, ImageColor, ImageDraw, ImageFont

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, write_text
from ernie_vil.scene_graph.drawing import xml_text

INK, FAINT = "#1c2330", "#5b6472"
_FONT_SIZE = 13
_SHARPNESS = 2  # pixels for each unit of the sheet, so that small text stays crisp
_PIXEL_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


@dataclass(frozen=True)
class Rectangle:
    width: float
    height: float
    fill: str | None = None
    outline: str | None = None
    thickness: int = 1
    opacity: float = 1
    """Of the fill."""


@dataclass(frozen=True)
class Text:
    """Its place is on the baseline."""

    text: str
    colour: str = INK
    centred: bool = False


@dataclass(frozen=True)
class Pixels:
    image: Image.Image
    width: int
    height: int


Shape = Rectangle | Text | Pixels


@dataclass
class Canvas:
    width: int
    height: int
    title: str = ""
    shapes: list[tuple[float, float, Shape]] = field(default_factory=list)

    def add(self, x: float, y: float, shape: "Shape | Canvas") -> None:
        """A canvas that is added makes this one grow to hold it."""
        if isinstance(shape, Canvas):
            self.shapes += [(x + left, y + top, part) for left, top, part in shape.shapes]
            self.width = max(self.width, round(x + shape.width))
            self.height = max(self.height, round(y + shape.height))
        else:
            self.shapes.append((x, y, shape))

    def svg(self) -> str:
        """Self-contained: photos are inside it."""
        return "\n".join([
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" role="img" font-family="monospace" '
            f'font-size="{_FONT_SIZE}">',
            f"<title>{xml_text(self.title)}</title>",
            f'<rect width="{self.width}" height="{self.height}" fill="white"/>',
            *(_element(*placed) for placed in self.shapes),
            "</svg>\n",
        ])  # fmt: skip

    def image(self) -> Image.Image:
        sheet = Image.new("RGB", (self.width * _SHARPNESS, self.height * _SHARPNESS), "white")
        pen, font = ImageDraw.Draw(sheet, "RGBA"), ImageFont.load_default(_FONT_SIZE * _SHARPNESS)
        for left, top, shape in self.shapes:
            x, y = round(left * _SHARPNESS), round(top * _SHARPNESS)
            if isinstance(shape, Text):
                line = " ".join(shape.text.encode(errors="replace").decode().split())
                pen.text((x, y), line, shape.colour, font, anchor="ms" if shape.centred else "ls")
                continue
            width, height = round(shape.width * _SHARPNESS), round(shape.height * _SHARPNESS)
            if isinstance(shape, Pixels):
                sheet.paste(shape.image.resize((width, height)), (x, y))
                continue
            fill = shape.fill and (*ImageColor.getrgb(shape.fill), round(255 * shape.opacity))
            corners = x, y, x + width, y + height
            pen.rectangle(corners, fill, shape.outline, shape.thickness * _SHARPNESS)
        return sheet

    def save(self, path: Path) -> None:
        """The name's ending chooses the format."""
        require_picture_name(path)
        if path.suffix.lower() == ".svg":
            write_text(path, self.svg())
        else:
            with atomic_path(path) as partial:
                self.image().save(partial, _PIXEL_FORMATS[path.suffix.lower()], quality=90)


def require_picture_name(path: Path, photo: Path | None = None) -> None:
    """Refuse a name of no known format, or that of the `photo` being drawn."""
    if path.suffix.lower() not in (".svg", *_PIXEL_FORMATS):
        remedy = "End the name with .svg, .png, .jpg or .webp."
        raise InputError("not the name of a picture", path, remedy=remedy)
    if photo and photo.exists() and path.exists() and path.samefile(photo):
        raise InputError("the picture would replace the photo", path, remedy="Choose another name.")


def jpeg(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=85, subsampling=0)
    return content.getvalue()


def _element(x: float, y: float, shape: Shape) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}"'
    if isinstance(shape, Text):
        anchor = ' text-anchor="middle"' * shape.centred
        return f'<text {place} fill="{shape.colour}"{anchor}>{xml_text(shape.text)}</text>'
    place += f' width="{shape.width:.1f}" height="{shape.height:.1f}"'
    if isinstance(shape, Pixels):
        content = base64.b64encode(jpeg(shape.image)).decode()
        return (
            f'<image {place} preserveAspectRatio="none" href="data:image/jpeg;base64,{content}"/>'
        )
    return (
        f'<rect {place} fill="{shape.fill or "none"}" fill-opacity="{shape.opacity:g}" '
        f'stroke="{shape.outline or "none"}" stroke-width="{shape.thickness}"/>'
    )
