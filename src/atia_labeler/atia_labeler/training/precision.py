"""Where a network is trained, and in what numbers."""

from contextlib import AbstractContextManager

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fastest_precision() -> AbstractContextManager[object]:
    """bfloat16 only where the hardware has it: elsewhere it is many times slower than float32."""
    if DEVICE.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)
