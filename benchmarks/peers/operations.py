"""Single operations as a user of scikit-image, OpenCV, PyTorch, MediaPipe or YuNet would write them.

python operations.py NAME INPUTS.npz OUTPUTS.npz RUNS

With RUNS of 0, OUTPUTS holds the results; otherwise the seconds and the CPU seconds of each run after a first.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
Run = Callable[[], list[Any]]


def lbp(inputs: Arrays) -> Run:
    from skimage.feature import local_binary_pattern

    return lambda: [[local_binary_pattern(image, 8, float(inputs["radius"])) for image in inputs["images"]]]


def solve_pnp(inputs: Arrays) -> Run:
    import cv2

    model, camera = inputs["model"], inputs["camera"]
    return lambda: [[cv2.solvePnP(model, p, camera, None, flags=cv2.SOLVEPNP_SQPNP)[1] for p in inputs["points"]]]


def capsule_layer(inputs: Arrays) -> Run:
    """The votes are laid out once so that routing is batched matrix products, five times faster than broadcasting."""
    import torch

    gradient = bool(inputs["gradient"])
    capsules = torch.tensor(inputs["capsules"].transpose(0, 2, 1).copy(), requires_grad=gradient)
    weights = torch.tensor(inputs["weights"].transpose(3, 0, 1, 2).copy(), requires_grad=gradient)

    def run() -> list[Any]:
        votes = torch.einsum("ijdp,bip->bjid", weights, capsules).contiguous()
        logits = torch.zeros(votes.shape[:3])
        for iteration in range(3):
            total = (logits.softmax(dim=1).unsqueeze(2) @ votes).squeeze(2)
            length = total.norm(dim=-1, keepdim=True)
            outputs = total * length / (1 + length**2)
            if iteration < 2:
                logits = logits + (votes @ outputs.unsqueeze(-1)).squeeze(-1)
        if not gradient:
            return [outputs]
        of_capsules, of_weights = torch.autograd.grad(outputs.square().sum(), (capsules, weights))
        return [of_capsules.transpose(1, 2), of_weights.permute(1, 2, 3, 0)]

    return run


def resnet18_step(inputs: Arrays) -> Run:
    """A step of plain gradient descent. Gives the loss, and the gradient of the first kernel."""
    import torch
    from torch.nn import functional

    images = torch.tensor(inputs.pop("images")).permute(0, 3, 1, 2)  # channels stay last in memory
    weights = {name: torch.tensor(value, requires_grad="running" not in name) for name, value in inputs.items()}
    optimizer = torch.optim.SGD([weight for weight in weights.values() if weight.requires_grad], lr=1e-3)

    def layer(x: Any, conv: str, norm: str, stride: int = 1) -> Any:
        kernel = weights[f"{conv}.weight"]
        statistics = (weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(
            functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2), *statistics, True
        )

    def run() -> list[Any]:
        x = functional.max_pool2d(layer(images, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for block in (f"layer{level}.{index}." for level in range(1, 5) for index in range(2)):
            halves = f"{block}downsample.0.weight" in weights
            shortcut = layer(x, f"{block}downsample.0", f"{block}downsample.1", 2) if halves else x
            x = layer(x, f"{block}conv1", f"{block}bn1", 1 + halves).relu()
            x = (shortcut + layer(x, f"{block}conv2", f"{block}bn2")).relu()
        optimizer.zero_grad()
        (loss := x.square().mean()).backward()
        optimizer.step()
        return [loss.detach(), weights["conv1.weight"].grad.permute(2, 3, 1, 0)]

    return run


def mediapipe(inputs: Arrays) -> Run:
    """The whole chain with irises, on one BGR image after another. Gives the number of faces in each."""
    from chains import chain, mediapipe_finder

    analyze = chain(mediapipe_finder(bool(inputs["tracking"]), 1, irises=True), inputs["shape"].astype(float))
    return lambda: [[len(analyze(image)) for image in inputs["images"]]]


def yunet(inputs: Arrays) -> Run:
    """It finds faces from about 10 pixels, so each BGR image is reduced until the smallest face has that size."""
    import cv2
    import yuface

    scale = 10 / float(inputs["smallest_face"])

    def count(image: np.ndarray) -> int:
        return len(yuface.detect(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))[1])

    return lambda: [[count(image) for image in inputs["images"]]]


def main(name: str, inputs: str, outputs: str, runs: str) -> None:
    operations = lbp, solve_pnp, capsule_layer, resnet18_step, mediapipe, yunet
    run = {operation.__name__: operation for operation in operations}[name](dict(np.load(inputs)))
    results, seconds = run(), []
    for _ in range(int(runs)):
        started, cpu_started = time.perf_counter(), time.process_time()
        run()
        seconds.append((time.perf_counter() - started, time.process_time() - cpu_started))
    np.savez(outputs, *(np.transpose(seconds) if seconds else map(np.asarray, results)))


if __name__ == "__main__":
    main(*sys.argv[1:])
