"""Exports Ultralytics weights for OpenVINO. It is a program, so that its caller never imports torch.

python -m atia_core.detectors.export_job WEIGHTS FOLDER
"""

import os
import shutil
import sys
from pathlib import Path

from atia_core.detectors.exports import CARD, NETWORK, Card
from atia_core.detectors.quiet_openvino import openvino
from atia_core.detectors.quiet_ultralytics import YOLO, ultralytics


def export(weights: Path, folder: Path) -> None:
    """Where the model is not a plain detector, only a card is written, which says so."""
    model = YOLO(shutil.copyfile(weights, folder / "weights.pt"))  # An export lands beside its weights.
    card = Card()
    if type(model.model.model[-1]) is ultralytics.nn.modules.Detect:
        exported = Path(model.export(format="openvino", dynamic=True, device="cpu"))
        facts = ultralytics.utils.YAML.load(exported / "metadata.yaml")
        if not facts["end2end"] and facts["channels"] == 3:
            openvino.save_model(_taking_pixels(exported / "weights.xml"), folder / NETWORK, False)
            names = [name.lower() for _, name in sorted(model.names.items())]
            card = Card(names=names, side_px=max(facts["imgsz"]), stride_px=facts["stride"])
        shutil.rmtree(exported)
    (folder / "weights.pt").unlink()
    (folder / CARD).write_text(card.model_dump_json())


def _taking_pixels(network: Path) -> openvino.Model:
    """The network then takes OpenCV's own images, and no float copy of one is made in Python."""
    wrapper = openvino.preprocess.PrePostProcessor(openvino.Core().read_model(network))
    wrapper.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    wrapper.input().model().set_layout(openvino.Layout("NCHW"))
    wrapper.input().preprocess().convert_element_type(openvino.Type.f32).reverse_channels().scale(255.0)
    return wrapper.build()


if __name__ == "__main__":
    os.nice(10)  # Nodes may be running beside it.
    export(*map(Path, sys.argv[1:]))
