"""kiln on NumPy's arrays and, where it is installed, on PyTorch's tensors, with no copies."""

import kiln
import numpy as np

SAXPY = """
__global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"""
GAP = "float (float a, float b) { return fabsf(a - b); }"


def with_numpy() -> None:
    dev = kiln.Device("cpu")
    xs, ys = np.arange(5, dtype=np.float32), np.ones(5, dtype=np.float32)
    x, y = dev.from_dlpack(xs), dev.from_dlpack(ys)
    dev.launch(SAXPY, "saxpy", 5, 2.0, x, y, 5)
    widest = np.from_dlpack(dev.map(GAP, x, y).fold("max"))
    print(f"NumPy on {dev.name}: y = {ys.tolist()}, widest gap {widest.item()}")


def with_pytorch() -> None:
    try:
        import torch
    except ImportError:
        print("PyTorch is not installed")
        return
    place = "cuda" if torch.cuda.is_available() else "cpu"
    dev = kiln.Device(place)
    xs, ys = torch.arange(5.0, device=place), torch.ones(5, device=place)
    x, y = dev.from_dlpack(xs), dev.from_dlpack(ys)
    dev.launch(SAXPY, "saxpy", 5, 2.0, x, y, 5)
    # Taking a tensor from kiln orders PyTorch's stream after kiln's work so far.
    widest = torch.from_dlpack(dev.map(GAP, x, y).fold("max"))
    print(f"PyTorch on {dev.name}: y = {ys.tolist()}, widest gap {widest.item()}")


if __name__ == "__main__":
    with_numpy()
    with_pytorch()
