"""One camera's final frames as pictures: the image, the view from above, and a legend."""

import cv2
import numpy as np

from atia_core.arrays import Pixels
from atia_core.drawing import pen
from atia_core.drawing.camera_view import draw_camera_view
from atia_core.lens import Lens
from atia_core.records import FinalFrame
from atia_labeler.drawing.plan_view import PlanView

VIEW_BOUNDS_PX = (1240, 576)
LEAST_PLAN_PX = 480
LEGEND_PX = 32


class Painter:
    """Give it the frames in order. Every picture has the same size, which is even, as video codecs need."""

    def __init__(self, lens: Lens, reach_m: float) -> None:
        scale = min(VIEW_BOUNDS_PX[0] / lens.width, VIEW_BOUNDS_PX[1] / lens.height)
        self._view_px = 2 * round(lens.width * scale / 2), 2 * round(lens.height * scale / 2)
        self._side_px = max(self._view_px[1], LEAST_PLAN_PX)
        self._palette = pen.Palette()
        self._plan = PlanView(self._side_px, reach_m, self._palette)
        self.size_px = self._view_px[0] + self._side_px, self._side_px + LEGEND_PX

    def paint(self, final: FinalFrame) -> Pixels:
        width_px, height_px = self._view_px
        above_px = (self._side_px - height_px) // 2
        view = draw_camera_view(final, width_px, height_px, self._palette)
        below_px = self.size_px[1] - height_px - above_px
        canvas = cv2.copyMakeBorder(
            view,
            above_px,
            below_px,
            0,
            self._side_px,
            cv2.BORDER_CONSTANT,
            value=pen.mix(pen.BACKGROUND, (0, 0, 0), 0.6),
        )
        canvas[: self._side_px, width_px:] = self._plan.draw(final)
        self._draw_legend(canvas, final)
        return canvas

    def _draw_legend(self, canvas: Pixels, final: FinalFrame) -> None:
        row_px = self._side_px + 21
        pen.text(canvas, f"{final.frame.t_s:.1f} s   frame {final.frame.index}", 12, row_px, pen.BRIGHT)
        left_px = 190
        for words, colour, width in (
            ("train, confirmed by radio", pen.hue(1), 2),
            ("train", pen.BRIGHT, 1),
            ("ignore", pen.MUTED, 0),
        ):
            swatch = (left_px, row_px - 12, left_px + 15, row_px + 3)
            if width:
                cv2.rectangle(canvas, swatch[:2], swatch[2:], colour, width)
            else:
                pen.dashed_box(canvas, swatch, colour)
            left_px += 44 + pen.text(canvas, words, left_px + 22, row_px, pen.MUTED)

        left_px = max(left_px, self._view_px[0] + 16)
        pen.fill(canvas, np.array([left_px + 6, row_px - 4]) + 6 * pen.DIAMOND, pen.ANCHOR)
        left_px += 40 + pen.text(canvas, "anchor", left_px + 18, row_px, pen.MUTED)
        pen.dot(canvas, np.array([left_px + 6, row_px - 4]), 6, pen.MUTED, 1)
        left_px += 40 + pen.text(canvas, "measured range", left_px + 18, row_px, pen.MUTED)
        pen.text(canvas, f"{len(final.unplaced)} heard but not placed", left_px, row_px, pen.MUTED)
