"""Where networks may run, and what they can use there."""

import torch


def check_device(device: str) -> None:
    available = ["cpu"]
    if (accelerator := torch.accelerator.current_accelerator(check_available=True)) is not None:
        available += [
            accelerator.type,
            *(f"{accelerator.type}:{i}" for i in range(torch.accelerator.device_count())),
        ]
    if device not in available:
        raise ValueError(f"device {device!r} is not available to this torch; choose from {', '.join(available)}")


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulating it is far slower than float32."""
    if device == "cpu":
        return any(torch.cpu.get_capabilities().get(name, False) for name in ("avx512_bf16", "amx_bf16"))
    return device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
